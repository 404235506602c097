"""A home for simulated data, with the stand-ins that fill it."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flows.runtime import environment
from schemas.settings import SETTINGS_FILE
from tasks.ingest.load import add_waypoints
from warehouse.home import Home, create_home, open_home

WAYPOINTS_CSV = """waypoint_id,latitude,longitude,kind,holdout
SIM1,20.0,128.0,open,false
SIM2,21.5,126.25,open,false
SIM3,23.0,123.75,coastal,false
SIM4,20.5,124.5,open,true
"""
SETTINGS_TOML = """# Small encoders, so that the demo downloads little.
image_encoder = "microsoft/resnet-18"
text_encoder = "cross-encoder/ms-marco-TinyBERT-L2-v2"
"""


@contextmanager
def simulated_home(folder: str = "cyclane-demo", season: str = "demo") -> Iterator[Home]:
    """Makes a home in `folder`, or in CYCLANE_HOME if that is set, and points every service at that season's storms."""
    path = environment.home_path_or(folder)
    _prepare_home(path)
    with _stand_in_process(season) as service_variables:
        environment.use_stand_ins(service_variables)
        environment.use_home(path)
        yield open_home(path)


def _prepare_home(path: Path) -> None:
    create_home(path, is_simulated=True)
    settings_path = path / SETTINGS_FILE
    if not settings_path.exists():
        settings_path.write_text(SETTINGS_TOML)
    add_waypoints(open_home(path), WAYPOINTS_CSV, "the demo")


@contextmanager
def _stand_in_process(season: str) -> Iterator[dict[str, str]]:
    """Runs the stand-ins, and gives the variables that point at them.

    They have a process of their own, so that simulating one file overlaps loading the last.
    """
    # -P keeps a `tasks.py` in the working folder from shadowing ours.
    command = [sys.executable, "-P", "-m", "tasks.simulation.services", season]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())
