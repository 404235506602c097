"""ECMWF's ensemble tracks: its open data's BUFR files, and where each run's file is."""

from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from schemas.errors import CyclaneError, RefusedError
from schemas.geo import wrap_longitude
from schemas.period import CLOCK_TOLERANCE
from schemas.settings import Settings
from schemas.tables import ENSEMBLE_TRACKS
from schemas.tables.ensembles import FIRST_UNFORMED_NUMBER, RUN_EVERY, RUN_PUBLISHED_AFTER, WHOLE_RUN_SYSTEMS
from schemas.units import utc_now
from tasks.sources.base import Batch, Context, Probe, Source
from tasks.sources.clients import http
from tasks.sources.formats.bufr import read_tracks
from tasks.sources.mirrors import fetch_from_first

# A file is named for its last step, which was 240 h in older runs.
LAST_STEPS_H = (360, 240)


def read(path: Path, context: Context) -> Batch:
    rows = read_tracks(path)
    if rows.empty:
        raise RefusedError("It holds no track; give the file of another run.")
    if rows["member"].nunique() == 1:
        raise RefusedError("It holds one forecast, not an ensemble; give the run's enfo-tf file, not its oper-tf.")
    if rows["run_at"].max() > utc_now() + CLOCK_TOLERANCE:
        raise RefusedError("Its run is still to come; check this machine's clock.")
    rows = rows.assign(longitude=wrap_longitude(rows["longitude"])).round({"latitude": 2, "longitude": 2, "wind_ms": 1})
    whole_runs = [str(run_at) for run_at, run in rows.groupby("run_at") if _is_whole(run)]
    if not whole_runs:
        return Batch(rows, notes=("it is not a whole run, so the chances do not use it by itself",))
    return Batch(rows, replacing={"run_at": list(whole_runs)})


def _is_whole(run: pd.DataFrame) -> bool:
    numbers = pd.to_numeric(run["system_id"].drop_duplicates().str[:-1], errors="coerce")
    return (numbers >= FIRST_UNFORMED_NUMBER).sum() >= WHOLE_RUN_SYSTEMS


def newest_run_due(now: datetime) -> datetime:
    """The start of the last run that should have been published."""
    started_by = now - RUN_PUBLISHED_AFTER
    return started_by - (started_by - datetime.min) % RUN_EVERY


def urls(settings: Settings, run_at: datetime) -> list[str]:
    """Where the run's file may be, in the order to try."""
    roots = settings.ensemble_url.split()
    if not roots:
        raise CyclaneError("ensemble_url names no server; set it to the root of ECMWF's run folders.")
    stem = f"{run_at:%Y%m%d/%H}z/ifs/0p25/enfo/{run_at:%Y%m%d%H}0000"
    return [f"{root.rstrip('/')}/{stem}-{step_h}h-enfo-tf.bufr" for step_h in LAST_STEPS_H for root in roots]


def _ask_for_a_run(settings: Settings) -> None:
    """Raises unless some server has the run before the newest, which is surely out."""
    fetch_from_first(urls(settings, newest_run_due(utc_now()) - RUN_EVERY), partial(http.probe, settings))


def probes(settings: Settings) -> list[Probe]:
    return [Probe("ECMWF's ensemble", partial(_ask_for_a_run, settings), is_needed=False)]


SOURCE = Source("ensemble", ENSEMBLE_TRACKS, read, takes_bundles=True)
