"""NOAA's hourly infrared mosaic, in kelvin on GridSat-B1's grid. It fills in until GridSat-B1 is published."""

import io
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from schemas import grid
from schemas.errors import NotPublishedError, RefusedError
from schemas.period import HOUR, Period
from schemas.settings import Settings
from schemas.sources.gmgsi import COVERAGE
from schemas.tables import TILES
from schemas.units import utc_now
from tasks.sources.base import Batch, Context, Download, DownloadableSource, Probe, RemoteFile, Request, Wanted
from tasks.sources.clients import http
from tasks.sources.formats.netcdf import open_netcdf
from tasks.sources.gridsat.read import tile_batch
from tasks.sources.gridsat.remote import scene_bytes
from tasks.sources.missing import IS_IMAGERY_NEEDED, missing_times, requests_by_day
from warehouse.home import Home
from warehouse.query import connect

FILE_BYTES = 7_300_000
# Only GridSat-B1's times are kept.
STEP_H = 3
MAX_COUNT = 255
SURELY_OUT_AFTER = timedelta(hours=12)
STORED_TILES = "SELECT waypoint_id, time FROM tiles"


def kelvin_of(counts: np.ndarray) -> np.ndarray:
    """The brightness temperature of the file's values, which are 8-bit counts although its units say K.

    Cold is high, in steps that double at 242 K.
    """
    return np.where(counts <= 176, 330 - counts / 2, 418 - counts)


def read(path: Path, context: Context) -> Batch:
    with open_netcdf(path) as dataset:
        if not {"data", "lat", "lon", "time"} <= set(dataset.variables) or dataset["lat"].ndim != 2:
            raise RefusedError("It has no data with two-dimensional lat and lon; give a GMGSI longwave file.")
        time = pd.Timestamp(dataset["time"].values.ravel()[0]).round("h").to_pydatetime()
        latitudes = dataset["lat"][:, 0].values
        longitudes = dataset["lon"][0].values
        counts = dataset["data"].values.reshape(len(latitudes), len(longitudes))
    if (counts > MAX_COUNT).any():
        raise RefusedError("Its values are not counts from 0 to 255; give a GMGSI longwave file as it was published.")
    image = _packed_on_grid(counts, latitudes, longitudes)
    corners = {
        waypoint.waypoint_id: grid.tile_corner(waypoint.latitude, waypoint.longitude)
        for waypoint in context.waypoints.itertuples()
    }
    return tile_batch("gmgsi", [(time, image)], corners)


def _packed_on_grid(counts: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """The mosaic as GridSat-B1 would hold it: the nearest pixel's temperature, packed."""
    grid_latitudes = grid.SOUTH_DEG + grid.STEP_DEG * np.arange(grid.ROWS)
    grid_longitudes = grid.WEST_DEG + grid.STEP_DEG * np.arange(grid.COLUMNS)
    rows = _nearest(latitudes, grid_latitudes)
    # Its first column is at +180, and the rest run east from -180.
    columns = _nearest((longitudes + 180) % 360 - 180, grid_longitudes)
    # A look-up table, with one more entry for a missing pixel.
    missing_count = MAX_COUNT + 1
    packed_by_count = np.append(grid.pack(kelvin_of(np.arange(missing_count))), np.int16(grid.FILL))
    whole_counts = np.where(counts >= 0, np.rint(counts), missing_count).astype(np.int16)
    image = packed_by_count[whole_counts[np.ix_(rows, columns)]]
    image[rows < 0] = grid.FILL
    image[:, columns < 0] = grid.FILL
    return image


def _nearest(axis_deg: np.ndarray, wanted_deg: np.ndarray) -> np.ndarray:
    """Indices into an axis of any order and spacing, or -1 past its ends."""
    ascending = np.argsort(axis_deg)
    sorted_axis = pd.Index(axis_deg[ascending].astype(float))
    places = sorted_axis.get_indexer(wanted_deg, "nearest", tolerance=grid.STEP_DEG)
    return np.where(places < 0, -1, ascending[places])


def missing(home: Home, wanted: Wanted) -> list[Request]:
    """The times that a sample can use, at which any waypoint has a tile from neither GridSat-B1 nor GMGSI."""
    every_waypoint = replace(wanted, waypoint_ids=())
    times = missing_times(home, every_waypoint, STEP_H, STORED_TILES, IS_IMAGERY_NEEDED)
    stored_bytes = scene_bytes(home)
    return requests_by_day(_remote_file(time, stored_bytes) for time in times)


def _remote_file(time: datetime, stored_bytes: int) -> RemoteFile:
    return RemoteFile(
        name=f"gmgsi-{time:%Y%m%d%H}.nc",
        address=_folder(time),
        period=Period(time, time + STEP_H * HOUR),
        is_due=time + COVERAGE.due_after <= utc_now(),
        transfer_bytes=FILE_BYTES,
        stored_bytes=stored_bytes,
    )


def _folder(time: datetime) -> str:
    return f"GMGSI_LW/{time:%Y/%m/%d/%H}/"


def _list_images(settings: Settings, folder: str) -> list[str]:
    """The keys of an hour's images, with the newest layout last."""
    url = f"{settings.gmgsi_url.rstrip('/')}/?list-type=2&prefix={folder}"
    body = io.BytesIO()
    with http.explained(url), requests.Session() as session:
        http.get(settings, session, url, body)
    listing = body.getvalue().decode("latin1")
    return sorted(re.findall(rf"<Key>({folder}GLOBCOMPLIR_[\w.]+)</Key>", listing))


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    # A file's name holds the moment that it was made, so it has to be listed.
    keys = _list_images(home.settings, file.address)
    if not keys:
        raise NotPublishedError(f"GMGSI has no image in {file.address} yet.")
    url = f"{home.settings.gmgsi_url.rstrip('/')}/{keys[-1]}"
    http.download(home.settings, url, target)
    return http.without_password(url)


def _ask_for_a_listing(settings: Settings) -> None:
    """Raises unless an hour's folder can be listed. It may be empty, since the mosaic misses some hours."""
    _list_images(settings, _folder(utc_now() - SURELY_OUT_AFTER))


def probes(settings: Settings) -> list[Probe]:
    return [Probe("GMGSI", partial(_ask_for_a_listing, settings))]


def passed_over(home: Home, lacking: list[RemoteFile]) -> list[RemoteFile]:
    """The files that are older than an image that is stored."""
    latest = _latest_tile_time(home, "gmgsi")
    return [file for file in lacking if file.period.start < latest]


def live_reaches_back_to(home: Home, now: datetime, nightly_start: datetime) -> datetime:
    """Where GMGSI takes over from GridSat-B1."""
    return max(_latest_tile_time(home, "gridsat"), nightly_start)


def _latest_tile_time(home: Home, source: str) -> datetime:
    """The earliest possible time if the source has no tile."""
    with connect(home) as connection:
        ((latest,),) = connection.execute("SELECT max(time) FROM tiles WHERE source = ?", [source]).fetchall()
    return latest or datetime.min


SOURCE = DownloadableSource(
    "gmgsi",
    TILES,
    read,
    download=Download(
        title="GMGSI",
        first_day=date(2021, 7, 1),
        missing=missing,
        fetch=fetch,
        probes=probes,
        live_reaches_back_to=live_reaches_back_to,
        passed_over=passed_over,
    ),
)
