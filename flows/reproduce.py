"""The MADiff paper's whole experiment: its waypoints, its years, its ablations, and its transfer to other basins."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from flows.demo.run import WAYPOINTS, simulated_home
from schemas.period import Period
from schemas.settings import home_path
from schemas.waypoints import paper_waypoints_csv, transfer_waypoints_csv
from tasks.download.backfill_request import BackfillRequest
from tasks.ingest.load import add_waypoints
from warehouse.home import Home, create_home

if TYPE_CHECKING:
    from flows.modelling import Outcome

SOURCES = ["cma", "ibtracs", "era5", "gridsat"]


@dataclass(frozen=True)
class Protocol:
    # As CSV: those of the training basin, and those of the others, which only the test years need.
    waypoints: str
    transfer_waypoints: str
    train: str
    validate: str
    test: str
    seeds: int
    settings: tuple[str, ...] = ()

    def requests(self, allowance_gb: float) -> list[BackfillRequest]:
        learnt = Period(Period.of_years(self.train).start, Period.of_years(self.validate).end)
        own_ids = ",".join(line.partition(",")[0] for line in self.waypoints.splitlines()[1:])
        return [
            BackfillRequest(period.first_day, period.last_day, "", None, SOURCES, ids, False, False, allowance_gb)
            for period, ids in ((learnt, own_ids), (Period.of_years(self.test), ""))
        ]


PAPER = Protocol(paper_waypoints_csv(), transfer_waypoints_csv(), "2015:2019", "2020", "2021:2022", seeds=5)
SIMULATED = Protocol(
    WAYPOINTS,
    "waypoint_id,latitude,longitude,kind,holdout\n"
    "SIM5,23.0,-72.0,coastal,true\nSIM6,21.0,-69.0,open,true\nSIM7,17.0,86.0,coastal,true\nSIM8,15.0,89.0,open,true\n",
    "2021-07-20:2021-07-31",
    "2021-08-01:2021-08-06",
    "2021-08-07:2021-08-13",
    seeds=2,
    settings=("recipe.max_epochs=4",),
)


@contextmanager
def paper_home(is_simulated: bool) -> Iterator[tuple[Home, Protocol]]:
    """A home of its own unless CYCLANE_HOME is set, since this adds waypoints that a nightly run would then keep."""
    if is_simulated:
        with simulated_home("cyclane-paper-simulated", "transfer") as home:
            add_waypoints(home, SIMULATED.transfer_waypoints, "simulated waypoints in other basins")
            yield home, SIMULATED
        return
    path = home_path() if os.environ.get("CYCLANE_HOME") else Path("cyclane-paper").resolve()
    os.environ["CYCLANE_HOME"] = str(path)
    home = create_home(path)
    add_waypoints(home, PAPER.waypoints, "the MADiff paper, Table 2")
    add_waypoints(home, PAPER.transfer_waypoints, "waypoints for the MADiff paper's section 5.6")
    yield home, PAPER


def run_protocol(
    protocol: Protocol, allowance_gb: float, studies: str, preset: str, settings: str, seeds: int | None
) -> "list[Outcome]":
    """Both halves go on where an earlier run stopped."""
    from flows.backfill import SourceName, backfill
    from flows.modelling import experiment

    for each in protocol.requests(allowance_gb):
        sources = [SourceName(name) for name in SOURCES]
        backfill(each.first_day, each.last_day, sources=sources, waypoints=each.waypoints, allowance_gb=allowance_gb)
    years, settings = (protocol.train, protocol.validate, protocol.test), " ".join([*protocol.settings, settings])
    return experiment("madiff", studies, *years, preset, "era5", settings, seeds or protocol.seeds)  # type: ignore[call-overload]
