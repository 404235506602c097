"""The demo: the ordinary flows, pointed at the stand-ins."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from flows.runtime.connection import prefect_session
from schemas.errors import CyclaneError
from schemas.settings import SETTINGS_FILE, home_path
from tasks.console import log
from tasks.ingest.load import File, add_waypoints, ingest
from tasks.simulation.feeds import deck_text
from tasks.simulation.weather import DEMO_SEASON
from tasks.sources.base import Context
from tasks.sources.registry import SOURCES
from warehouse.home import Home, create_home, open_home

if TYPE_CHECKING:
    from flows.modelling import Modelled
    from tasks.reports.bulletin import Bulletin
    from tasks.voyage.run import Briefed

FIRST_DAY, LAST_DAY = DEMO_SEASON.start.date(), date(2021, 8, 25)
# The last storm, which the model has not seen, as it bears down on the waypoints.
SHOWN_AT = DEMO_SEASON.storms[-1].born_at + timedelta(hours=42)
WAYPOINTS = """waypoint_id,latitude,longitude,kind,holdout
SIM1,20.0,128.0,open,false
SIM2,21.5,126.25,open,false
SIM3,23.0,123.75,coastal,false
SIM4,20.5,124.5,open,true
"""
ROUTE_FILE = "Kaohsiung to Okinawa.csv"
ROUTE = """name,latitude,longitude
Kaohsiung,22.5,120.2
Off Eluanbi,21.6,120.8
Off Lanyu,21.8,121.9
South of Miyako,24.2,125.6
Naha,26.2,127.6
"""
DEPARTS_AT, SPEED_KT = SHOWN_AT + timedelta(hours=12), 14
SETTINGS = """# Small encoders, so that the demo downloads little.
image_encoder = "microsoft/resnet-18"
text_encoder = "cross-encoder/ms-marco-TinyBERT-L2-v2"
"""


@contextmanager
def simulated_home(folder: str = "cyclane-demo", season: str = "demo") -> Iterator[Home]:
    """In `folder` unless CYCLANE_HOME is set, with every service's URL pointed at the stand-ins."""
    path = _prepare_home(folder)
    with _stand_in_process(season) as environment:
        os.environ.update(environment, CYCLANE_HOME=str(path), CYCLANE_SERVICES_ARE_SIMULATED="true")
        os.environ.update(CYCLANE_TCDM_IMAGERY="false", CYCLANE_TCDM_SHIPS="false")
        # What the user has set up for real work must see none of this.
        for name in ("PREFECT_API_URL", "PREFECT_HOME", "CYCLANE_NOTIFY_BLOCK", "CYCLANE_NOTIFY_WEBHOOK_URL"):
            os.environ.pop(name, None)
        yield open_home()


def run_demo(home: Home) -> "Modelled":
    log.info("Simulating %d storms and loading them into %s.", len(DEMO_SEASON.storms), home.path)
    with prefect_session(home):
        from flows.backfill import backfill
        from flows.modelling import forecast

        modelled = backfill(FIRST_DAY, LAST_DAY).modelled
        _load_advisories(home)
        modelled.forecasts = forecast(SHOWN_AT, SHOWN_AT + timedelta(hours=1))
    return modelled


def risk_today(home: Home) -> "Bulletin":
    """The first two steps of a live run, on simulated storms that are active now."""
    from tasks.download.feeds import read_feeds
    from tasks.reports.risks import read_risks, risk_bulletin
    from tasks.risk.table import issue_live_risk
    from tasks.sources.feeds.client import UNATTENDED

    read_feeds(home, UNATTENDED)
    issued_at = issue_live_risk(home).at
    return risk_bulletin(read_risks(home, [issued_at], is_live=True), home.is_simulated)


def _load_advisories(home: Home) -> None:
    """The last storm's radii and official forecasts, which the archives lack."""
    deck = home.folder("scratch") / "simulated-deck.dat"
    deck.write_text("".join(deck_text(DEMO_SEASON, -1, technique, SHOWN_AT) for technique in ("BEST", "JTWC")))
    if problems := ingest(SOURCES["atcf"], [File(deck, "the demo")], Context(home)).problems:
        raise CyclaneError(problems[0])


def brief_voyage(home: Home) -> "Briefed":
    """For a ship that means to cross ahead of the last storm."""
    from tasks.voyage.answer import answer_voyage
    from tasks.voyage.passage import plan_passage
    from tasks.voyage.routes import read_route
    from tasks.voyage.run import write_briefing

    (home.path / ROUTE_FILE).write_text(ROUTE)
    passage = plan_passage(read_route(home.path / ROUTE_FILE), DEPARTS_AT, SPEED_KT)
    return write_briefing(home, answer_voyage(home, passage, SHOWN_AT, None, is_replay=True))


def serve_demo(home: Home, port: int) -> None:
    from flows.serve import serve

    guide = (
        "The Prefect UI is at {url}, with simulated services behind it.\n"
        "Open Deployments, then backfill, then Run and Custom run. Give the storm Simalpha and the season 2021, "
        f"or the days {FIRST_DAY} to {LAST_DAY} for the whole job.\nMeanwhile, in another terminal: "
    )
    status = next_commands(home)[0]
    serve(home, "127.0.0.1", port, lambda url: print(f"{guide.format(url=url)}{status}\nCtrl-C stops it.", flush=True))


@contextmanager
def _stand_in_process(season: str) -> Iterator[dict[str, str]]:
    """In a process of its own, so that simulating one file overlaps loading the last."""
    # -P keeps a `tasks.py` in the working folder from shadowing ours.
    command = [sys.executable, "-P", "-m", "tasks.simulation.services", season]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())


def _prepare_home(folder: str) -> Path:
    path = home_path() if os.environ.get("CYCLANE_HOME") else Path(folder).resolve()
    create_home(path, is_simulated=True)
    if not (path / SETTINGS_FILE).exists():
        (path / SETTINGS_FILE).write_text(SETTINGS)
    add_waypoints(open_home(path), WAYPOINTS, "the demo")
    return path


def next_commands(home: Home) -> list[str]:
    """Each works on its own when pasted, whether or not this `cyclane` is on the path."""
    program = Path(sys.argv[0]).resolve()
    on_path = shutil.which("cyclane")
    name = "cyclane" if on_path and Path(on_path).resolve() == program else _short(program)
    prefix = f"CYCLANE_HOME={shlex.quote(_short(home.path))} {shlex.quote(name)}"
    return [
        f"{prefix} status",
        f'{prefix} sql "FROM texts ORDER BY distance_km LIMIT 3"',
        f"{prefix} tile SIM1 {SHOWN_AT:%Y-%m-%dT%H:%M} -o tile.png",
        f"{prefix} forecast --at {SHOWN_AT + timedelta(hours=12):%Y-%m-%dT%H:%M}",
        f"{prefix} voyage {shlex.quote(_short(home.path / ROUTE_FILE))} "
        f"--at {SHOWN_AT:%Y-%m-%dT%H:%M} --depart now --speed 18",
    ]


def _short(path: Path) -> str:
    return f"./{path.relative_to(Path.cwd())}" if path.is_relative_to(Path.cwd()) else str(path)
