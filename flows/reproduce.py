"""The MADiff paper's whole experiment: its waypoints, its years, its ablations, and its transfer to other basins."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flows.demo.home import WAYPOINTS_CSV, simulated_home
from flows.runtime import environment
from schemas.period import Period
from schemas.waypoints import paper_waypoints_csv, transfer_waypoints_csv
from tasks.download.backfill_request import BackfillRequest
from tasks.ingest.load import add_waypoints
from warehouse.home import Home, create_home

if TYPE_CHECKING:
    from flows.outcome import Outcome

SOURCE_NAMES = ["cma", "ibtracs", "era5", "gridsat"]
SIMULATED_TRANSFER_WAYPOINTS_CSV = """waypoint_id,latitude,longitude,kind,holdout
SIM5,23.0,-72.0,coastal,true
SIM6,21.0,-69.0,open,true
SIM7,17.0,86.0,coastal,true
SIM8,15.0,89.0,open,true
"""


@dataclass(frozen=True)
class Protocol:
    """Where and when an experiment trains and tests."""

    # In the basin that the model is trained on.
    waypoints_csv: str
    # In the other basins, which only the test years need.
    transfer_waypoints_csv: str
    train_years: str
    validate_years: str
    test_years: str
    seeds: int
    # Changes to the preset, as NAME=VALUE.
    settings: tuple[str, ...] = ()

    def backfill_requests(self, allowance_gb: float) -> list[BackfillRequest]:
        """Two backfills: the training and validation years in the training basin, then the test years everywhere."""
        training = Period.of_years(self.train_years)
        validation = Period.of_years(self.validate_years)
        test = Period.of_years(self.test_years)
        rows = self.waypoints_csv.splitlines()[1:]
        training_basin_ids = [row.partition(",")[0] for row in rows]
        return [
            _backfill_request(Period(training.start, validation.end), allowance_gb, ",".join(training_basin_ids)),
            _backfill_request(test, allowance_gb),
        ]


PAPER = Protocol(
    waypoints_csv=paper_waypoints_csv(),
    transfer_waypoints_csv=transfer_waypoints_csv(),
    train_years="2015:2019",
    validate_years="2020",
    test_years="2021:2022",
    seeds=5,
)
SIMULATED = Protocol(
    waypoints_csv=WAYPOINTS_CSV,
    transfer_waypoints_csv=SIMULATED_TRANSFER_WAYPOINTS_CSV,
    train_years="2021-07-20:2021-07-31",
    validate_years="2021-08-01:2021-08-06",
    test_years="2021-08-07:2021-08-13",
    seeds=2,
    settings=("recipe.max_epochs=4",),
)


def _backfill_request(period: Period, allowance_gb: float, waypoints: str = "") -> BackfillRequest:
    return BackfillRequest(
        first_day=period.first_day,
        last_day=period.last_day,
        storm_name="",
        season=None,
        source_names=SOURCE_NAMES,
        waypoints=waypoints,
        reload=False,
        all_imagery=False,
        allowance_gb=allowance_gb,
    )


@contextmanager
def paper_home(is_simulated: bool) -> Iterator[tuple[Home, Protocol]]:
    """Gives a home with the protocol's waypoints in it, and the protocol.

    The home is its own unless CYCLANE_HOME is set, since a nightly run would go on to keep those waypoints.
    """
    if is_simulated:
        with simulated_home("cyclane-paper-simulated", "transfer") as home:
            add_waypoints(home, SIMULATED.transfer_waypoints_csv, "simulated waypoints in other basins")
            yield home, SIMULATED
        return
    path = environment.home_path_or("cyclane-paper")
    environment.use_home(path)
    home = create_home(path)
    add_waypoints(home, PAPER.waypoints_csv, "the MADiff paper, Table 2")
    add_waypoints(home, PAPER.transfer_waypoints_csv, "waypoints for the MADiff paper's section 5.6")
    yield home, PAPER


def run_protocol(
    protocol: Protocol, allowance_gb: float, studies: str, preset: str, settings: str, seeds: int | None
) -> "list[Outcome]":
    """Downloads the data, then runs the experiment, within a Prefect session. Both go on where they last stopped."""
    # Prefect is imported only once its environment is set.
    from flows.backfill import SourceName, backfill
    from flows.modelling import experiment

    sources = [SourceName(name) for name in SOURCE_NAMES]
    for request in protocol.backfill_requests(allowance_gb):
        backfill(
            request.first_day, request.last_day, sources=sources, waypoints=request.waypoints, allowance_gb=allowance_gb
        )
    return experiment(  # type: ignore[call-overload]
        model="madiff",
        studies=studies,
        train_years=protocol.train_years,
        validate_years=protocol.validate_years,
        test_years=protocol.test_years,
        preset=preset,
        target="era5",
        settings=" ".join([*protocol.settings, settings]),
        seeds=seeds or protocol.seeds,
    )
