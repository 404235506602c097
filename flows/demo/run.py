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

from flows.demo.weather import DEMO_SEASON
from flows.engine import configure
from schemas.errors import CyclaneError
from schemas.settings import SETTINGS_FILE, home_path
from tasks.ingest import File, ingest
from tasks.progress import log
from tasks.report import Bulletin
from tasks.sources.base import Context
from tasks.sources.registry import SOURCES
from warehouse.home import Home, create_home, open_home

if TYPE_CHECKING:
    from flows.forecast import Forecast
    from tasks.madiff.train import Trained

LAST_DAY = date(2021, 8, 25)
WAYPOINTS = """waypoint_id,latitude,longitude,kind,holdout
SIM1,20.0,128.0,open,false
SIM2,21.5,126.25,open,false
SIM3,23.0,123.75,coastal,false
SIM4,20.5,124.5,open,true
"""
SETTINGS = """# Small encoders, so that the demo downloads little.
image_encoder = "microsoft/resnet-18"
text_encoder = "cross-encoder/ms-marco-TinyBERT-L2-v2"
"""


def run_demo() -> tuple[Home, "Trained", "list[Forecast]"]:
    home = _demo_home()
    log.info("Simulating %d storms and loading them into %s.", len(DEMO_SEASON.storms), home.path)
    with _stand_in_process() as environment:
        # A server or proxy that the user has set up for real work must see none of this.
        os.environ.update(environment, CYCLANE_HOME=str(home.path), PREFECT_HOME=str(home.folder("prefect")))
        os.environ["no_proxy"] = ",".join(
            filter(None, ["127.0.0.1", os.environ.get("no_proxy", os.environ.get("NO_PROXY"))])
        )
        os.environ.pop("PREFECT_API_URL", None)
        configure(home)
        from flows.backfill import backfill
        from flows.forecast import forecast

        done = backfill(DEMO_SEASON.start.date(), LAST_DAY, is_simulated=True)
        assert done.trained
        # The last storm, which the model has not seen, as it bears down on the waypoints.
        issued_at = DEMO_SEASON.storms[-1].born_at + timedelta(hours=42)
        return home, done.trained, forecast(issued_at, issued_at + timedelta(hours=1))


@contextmanager
def _stand_in_process() -> Iterator[dict[str, str]]:
    """In a process of its own, so that simulating one file overlaps loading the last."""
    # -P keeps a `tasks.py` in the working folder from shadowing ours.
    command = [sys.executable, "-P", "-m", "flows.demo.services"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())


def _demo_home() -> Home:
    path = home_path() if os.environ.get("CYCLANE_HOME") else Path("cyclane-demo").resolve()
    create_home(path, is_simulated=True)
    if not (path / SETTINGS_FILE).exists():
        (path / SETTINGS_FILE).write_text(SETTINGS)
    home = open_home(path)
    file = home.path / "waypoints.csv"
    file.write_text(WAYPOINTS)
    if problems := ingest(SOURCES["waypoints"], [File(file, "the demo")], Context(home)).problems:
        raise CyclaneError(problems[0])
    return home


def next_commands(home: Home, bulletin: Bulletin) -> list[str]:
    """Each works on its own when pasted, whether or not this `cyclane` is on the path."""
    program = Path(sys.argv[0]).resolve()
    on_path = shutil.which("cyclane")
    name = "cyclane" if on_path and Path(on_path).resolve() == program else _short(program)
    prefix = f"CYCLANE_HOME={shlex.quote(_short(home.path))} {shlex.quote(name)}"
    time = f"{bulletin.issued_at:%Y-%m-%dT%H:%M}"
    return [
        f"{prefix} status",
        f'{prefix} sql "FROM texts ORDER BY distance_km LIMIT 3"',
        f"{prefix} tile SIM1 {time} -o tile.png",
        f"{prefix} forecast --at {bulletin.issued_at + timedelta(hours=12):%Y-%m-%dT%H:%M}",
    ]


def _short(path: Path) -> str:
    return f"./{path.relative_to(Path.cwd())}" if path.is_relative_to(Path.cwd()) else str(path)
