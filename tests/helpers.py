"""Small steps that many tests share."""

import os
import subprocess
import sys
import time
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from requests.adapters import HTTPAdapter, Retry

from schemas.tables import SURFACE, WAYPOINTS
from tasks.ingest.load import File, ingest
from tasks.simulation import files
from tasks.sources.base import Context, Options
from tasks.sources.registry import SOURCES
from warehouse.commit import upsert
from warehouse.query import connect, current_states

IMAGE_ENCODER = "microsoft/resnet-18"
TEXT_ENCODER = "cross-encoder/ms-marco-TinyBERT-L2-v2"
ROOT = Path(__file__).parents[1]
# Real public files, which are not ours to redistribute.
DATA = Path(os.environ.get("REAL_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="no real data here; set REAL_DATA to its folder")
CYCLANE = Path(sys.executable).with_name("cyclane")


def query(home, sql, *parameters):
    with connect(home) as connection:
        return connection.execute(sql, parameters).fetchall()


def frame(home, sql):
    with connect(home) as connection:
        return connection.sql(sql).df()


def fixed_clock(time):
    """In place of `schemas.units.datetime`, it sets Cyclane's and the stand-ins' time, and no library's."""

    class Clock(datetime):
        @staticmethod
        def now(zone):
            return time.replace(tzinfo=zone)

    return Clock


def versions(home):
    return {name: state.version for name, state in current_states(home).items()}


def add_waypoints(home, **positions):
    rows = [{"waypoint_id": name, "latitude": north, "longitude": east} for name, (north, east) in positions.items()]
    upsert(home, WAYPOINTS, pd.DataFrame(rows))


def load(home, source, *paths, **options):
    return ingest(SOURCES[source], [File(path, str(path)) for path in paths], Context(home, Options(**options)))


def write(home, content, name=None):
    """Writes a file in a new folder beside the home, and returns its path."""
    path = home.path.parent / uuid.uuid4().hex / (name or "file.txt")
    path.parent.mkdir()
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def load_text(home, source, content, name=None, **options):
    return load(home, source, write(home, content, name), **options)


def refusal(report):
    """The one problem of a load that took no file."""
    assert report.files == 0
    (problem,) = report.problems
    return problem


def hours(start, count):
    return [start + timedelta(hours=hour) for hour in range(count)]


def surface_rows(count=3, start=datetime(2020, 1, 1), **columns):
    rows = {"waypoint_id": "A", "time": hours(start, count), "source": "era5", "is_preliminary": False}
    return pd.DataFrame(rows | columns)


def write_era5(home, times, expver="0001", latitudes=(20.25, 20.0), longitudes=(125.0, 125.25), **values):
    """Each value is a number, or anything that broadcasts to time by latitude by longitude."""
    shape = len(times), len(latitudes), len(longitudes)
    fields = {name: np.broadcast_to(value, shape) for name, value in values.items()}
    path = write(home, b"", "era5.nc")
    files.write_era5(path, times, np.array(latitudes), np.array(longitudes), fields, [expver] * len(times))
    return path


def store_season(home, season, days):
    """Ingests the season's tracks, and stores station winds at three waypoints, the last held out."""
    positions = {"A": (20.0, 128.0), "B": (21.5, 126.25), "HELD": (23.0, 123.75)}
    lines = [f"{name},{north},{east},{name == 'HELD'}" for name, (north, east) in positions.items()]
    load_text(home, "waypoints", "\n".join(["waypoint_id,latitude,longitude,holdout", *lines]))
    load_text(home, "cma", files.cma_text(season))
    latitudes, longitudes = np.array(list(positions.values())).T
    rows = []
    for hour in hours(season.start, 24 * days):
        now = season.surface(hour, latitudes, longitudes)
        values = zip(positions, np.hypot(now["u10"], now["v10"]), now["msl"] / 100, strict=True)
        rows += [
            {"waypoint_id": name, "time": hour, "wind_ms": wind, "pressure_hpa": hpa} for name, wind, hpa in values
        ]
    upsert(home, SURFACE, pd.DataFrame(rows).assign(source="station", is_preliminary=False))


def cyclane(*arguments, cwd=None, **environment):
    return subprocess.run(
        [CYCLANE, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )


def api(url, path, **body):
    """Posts to Prefect's API. It answers 503 while SQLite is busy, so this tries again as its own clients do."""
    with requests.Session() as session:
        retry = Retry(6, allowed_methods=None, status_forcelist=[503], backoff_factor=0.2)
        session.mount("http://", HTTPAdapter(max_retries=retry))
        response = session.post(f"{url}/{path}", json=body, timeout=60)
    response.raise_for_status()
    return response.json()


def wait_for(condition, deadline_s=120):
    """Returns the condition's first true value. The deadline only ends a hang; no test measures speed by it."""
    deadline = time.monotonic() + deadline_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.25)
    return result


def data_calls(stand_in, word=""):
    """The paths with that word that were asked for, without the polling of CDS's jobs."""
    return [path for method, path in stand_in.calls if word in path and (method == "POST" or "/api/" not in path)]


def brief_request(model, settings="", years=("", ""), seed=0):
    """A training request that takes a few steps. `years` are those to train and to validate on."""
    # Imported here so that tests of ingestion never wait for torch.
    from tasks.modelling.request import TrainingRequest

    train_years, validate_years = years
    settings = f"recipe.max_epochs=2 recipe.min_epoch_steps=3 {settings}"
    return TrainingRequest.from_form(model, train_years, validate_years, settings=settings, seed=seed)


def train_briefly(home, model, settings="", **request):
    # Imported here for the same reason.
    from tasks.modelling.train import train_model

    return train_model(home, brief_request(model, settings, **request))
