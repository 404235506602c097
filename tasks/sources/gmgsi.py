"""NOAA's hourly infrared mosaic, in kelvin on GridSat-B1's grid. It stands in until GridSat-B1 is published."""

import io
import re
from datetime import date, datetime, timedelta
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from schemas import grid
from schemas.errors import NotPublishedError, RefusedError
from schemas.period import DUE_AFTER, Period
from schemas.settings import Settings
from schemas.tables import TILES
from schemas.units import utc_now
from tasks.sources.base import Batch, Context, Download, RemoteFile, Request, Source, Wanted
from tasks.sources.clients import http
from tasks.sources.formats.netcdf import open_netcdf
from tasks.sources.gridsat.read import tile_batch
from tasks.sources.gridsat.remote import scene_bytes
from warehouse.home import Home
from warehouse.query import connect

FILE_BYTES = 7_300_000
MISSING_TIMES = """
    SELECT time
    FROM range(date_trunc('day', $start::TIMESTAMP), least($end::TIMESTAMP, utc_now()), INTERVAL 3 HOURS) t (time)
    WHERE time >= $start AND EXISTS (FROM waypoints) AND time IN (FROM imagery_needed) AND ($reload OR time NOT IN (
        SELECT time FROM tiles WHERE time >= $start GROUP BY time HAVING count(*) = (SELECT count(*) FROM waypoints)
    )) ORDER BY time
"""


def kelvin_of(counts: np.ndarray) -> np.ndarray:
    """The file's values are 8-bit counts, although its units say K. Cold is high, in steps that double at 242 K."""
    return np.where(counts <= 176, 330 - counts / 2, 418 - counts)


def read(path: Path, context: Context) -> Batch:
    with open_netcdf(path) as dataset:
        if not {"data", "lat", "lon", "time"} <= set(dataset.variables) or dataset["lat"].ndim != 2:
            raise RefusedError("It has no data with two-dimensional lat and lon; give a GMGSI longwave file.")
        time = pd.Timestamp(dataset["time"].values.ravel()[0]).round("h").to_pydatetime()
        latitudes, longitudes = dataset["lat"][:, 0].values, dataset["lon"][0].values
        counts = dataset["data"].values.reshape(len(latitudes), len(longitudes))
    if (counts > 255).any():
        raise RefusedError("Its values are not counts from 0 to 255; give a GMGSI longwave file as it was published.")
    rows = _nearest(latitudes, grid.SOUTH_DEG + grid.STEP_DEG * np.arange(grid.ROWS))
    # Its first column is at +180, and the rest run east from -180.
    columns = _nearest((longitudes + 180) % 360 - 180, grid.WEST_DEG + grid.STEP_DEG * np.arange(grid.COLUMNS))
    packed = np.append(grid.pack(kelvin_of(np.arange(256))), np.int16(grid.FILL))
    image = packed[np.where(counts >= 0, np.rint(counts), 256).astype(np.int16)[np.ix_(rows, columns)]]
    image[rows < 0], image[:, columns < 0] = grid.FILL, grid.FILL
    corners = {
        each.waypoint_id: grid.tile_corner(each.latitude, each.longitude) for each in context.waypoints.itertuples()
    }
    return tile_batch("gmgsi", [(time, image)], corners)


def _nearest(axis_deg: np.ndarray, wanted_deg: np.ndarray) -> np.ndarray:
    """Indices into an axis of any order and spacing, or -1 past its ends."""
    order = np.argsort(axis_deg)
    places = pd.Index(axis_deg[order].astype(float)).get_indexer(wanted_deg, "nearest", tolerance=grid.STEP_DEG)
    return np.where(places < 0, -1, order[places])


def missing(home: Home, wanted: Wanted) -> list[Request]:
    parameters = {"start": wanted.period.start, "end": wanted.period.end, "reload": wanted.reload}
    with connect(home) as connection:
        times = connection.execute(MISSING_TIMES, parameters).fetchall()
    stored_bytes = scene_bytes(home)
    files = [_remote_file(time, stored_bytes) for (time,) in times]
    return [Request(str(day), tuple(group)) for day, group in groupby(files, key=lambda file: file.period.first_day)]


def _remote_file(time: datetime, stored_bytes: int) -> RemoteFile:
    period, is_due = Period(time, time + timedelta(hours=3)), time + DUE_AFTER["gmgsi"] <= utc_now()
    sizes = FILE_BYTES, stored_bytes
    return RemoteFile(f"gmgsi-{time:%Y%m%d%H}.nc", f"GMGSI_LW/{time:%Y/%m/%d/%H}/", period, is_due, *sizes)


def _keys(settings: Settings, prefix: str) -> list[str]:
    """A file's name holds the moment that it was made, so it has to be listed. The newest layout comes last."""
    url, body = f"{settings.gmgsi_url.rstrip('/')}/?list-type=2&prefix={prefix}", io.BytesIO()
    with http.explained(url), requests.Session() as session:
        http.get(settings, session, url, body)
    return sorted(re.findall(rf"<Key>({prefix}GLOBCOMPLIR_[\w.]+)</Key>", body.getvalue().decode("latin1")))


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    if not (keys := _keys(home.settings, file.address)):
        raise NotPublishedError(f"GMGSI has no image in {file.address} yet.")
    url = f"{home.settings.gmgsi_url.rstrip('/')}/{keys[-1]}"
    http.download(home.settings, url, target)
    return http.without_password(url)


def probe(settings: Settings) -> None:
    """Lists an hour's folder. It may be empty, since the mosaic misses some hours."""
    _keys(settings, f"GMGSI_LW/{utc_now() - timedelta(hours=12):%Y/%m/%d/%H}/")


def passed_over(home: Home, lacking: list[RemoteFile]) -> list[RemoteFile]:
    """Those older than an image that is stored."""
    with connect(home) as connection:
        ((latest,),) = connection.sql("SELECT max(time) FROM tiles WHERE source = 'gmgsi'").fetchall()
    return [file for file in lacking if latest and file.period.start < latest]


SOURCE = Source(
    "gmgsi", TILES, read, Download(date(2021, 7, 1), missing, fetch, passed_over=passed_over, is_live=True, probe=probe)
)
