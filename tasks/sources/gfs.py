"""GFS's analyses and first hours, which fill in for ERA5 until that is published. Never a training label."""

import io
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from schemas.errors import CyclaneError, RefusedError
from schemas.period import CYCLE, HOUR, Period, cycle_of
from schemas.settings import Settings
from schemas.sources.gfs import COVERAGE
from schemas.tables import SURFACE
from schemas.units import utc_now
from tasks.sources.base import Batch, Context, Download, DownloadableSource, Probe, RemoteFile, Request, Wanted
from tasks.sources.clients import http
from tasks.sources.feeds.client import side_by_side
from tasks.sources.formats.grib import messages, valid_time, waypoint_indices
from tasks.sources.mirrors import fetch_from_first
from tasks.sources.missing import missing_times, requests_by_day
from warehouse.home import Home

# ecCodes' ids.
EAST_WIND = 165
NORTH_WIND = 166
TEMPERATURE = 167
PRESSURE = 260074
# Each field's name and level in a file's index, and its id.
FIELDS = {
    ("UGRD", "10 m above ground"): EAST_WIND,
    ("VGRD", "10 m above ground"): NORTH_WIND,
    ("TMP", "2 m above ground"): TEMPERATURE,
    ("PRMSL", "mean sea level"): PRESSURE,
}
TRANSFER_BYTES = 3_500_000
STORED_BYTES = 2000
# Its hours are worth keeping only until ERA5 comes.
WORTH_KEEPING_FOR = timedelta(days=8)
SURELY_OUT_AFTER = timedelta(hours=12)
STORED_HOURS = "SELECT DISTINCT waypoint_id, time FROM surface WHERE source IN ('era5', 'gfs') AND wind_ms IS NOT NULL"


def read(path: Path, context: Context) -> Batch:
    # Each hour's values at the waypoints, by the field's id.
    hours: dict[datetime, dict[int, np.ndarray]] = {}
    waypoint_ids = None
    for message in messages(path):
        field_id = message.get("paramId")
        if field_id not in FIELDS.values():
            continue
        if message.get("centre") != "kwbc":
            raise RefusedError("It is not from NCEP; load ERA5 with `cyclane ingest era5`.")
        if waypoint_ids is None:
            waypoint_ids, places = waypoint_indices(message, context.waypoints)
        fields = hours.setdefault(valid_time(message), {})
        fields[field_id] = message.get_array("values")[places]
    if waypoint_ids is None or any(len(fields) < len(FIELDS) for fields in hours.values()):
        raise RefusedError("It lacks the 10 m wind, the 2 m temperature or the sea-level pressure; fetch it again.")
    if max(hours) > utc_now():
        raise RefusedError("It holds hours that are still to come; load only those that have passed.")
    return Batch(pd.concat(_rows(time, waypoint_ids, fields) for time, fields in hours.items()))


def _rows(time: datetime, waypoint_ids: np.ndarray, fields: dict[int, np.ndarray]) -> pd.DataFrame:
    values = {
        "wind_ms": np.hypot(fields[EAST_WIND], fields[NORTH_WIND]),
        "temperature_k": fields[TEMPERATURE],
        "pressure_hpa": fields[PRESSURE] / 100,
    }
    rows = pd.DataFrame(values).round(3)
    return rows.assign(waypoint_id=waypoint_ids, time=time, source="gfs", is_preliminary=False)


def missing(home: Home, wanted: Wanted) -> list[Request]:
    """The hours at which any waypoint has a wind from neither ERA5 nor GFS."""
    every_waypoint = replace(wanted, waypoint_ids=())
    times = missing_times(home, every_waypoint, step_h=1, stored=STORED_HOURS)
    return requests_by_day(_remote_file(time) for time in times)


def _remote_file(time: datetime) -> RemoteFile:
    name = f"gfs-{time:%Y%m%d%H}.grib2"
    is_due = time + COVERAGE.due_after <= utc_now()
    return RemoteFile(name, name, Period(time, time + HOUR), is_due, TRANSFER_BYTES, STORED_BYTES)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    """Takes the hour from the latest cycle at or before it or, while that is not out, from the one before."""
    time = file.period.start
    cycle = cycle_of(time)
    urls = _urls(home.settings, cycle, time) + _urls(home.settings, cycle - CYCLE, time)
    return fetch_from_first(urls, partial(_fetch_fields, home.settings, target=target))


def _urls(settings: Settings, cycle: datetime, time: datetime) -> list[str]:
    """On each mirror, the file of that cycle's forecast for that time."""
    step_h = (time - cycle) // HOUR
    urls = settings.gfs_url.replace("{day}", f"{cycle:%Y%m%d}")
    urls = urls.replace("{hour}", f"{cycle:%H}")
    urls = urls.replace("{step}", f"{step_h:03d}")
    return urls.split()


def _fetch_fields(settings: Settings, url: str, target: Path) -> None:
    """Downloads only the four fields of a file, by the byte ranges that its index gives."""
    with http.explained(url), requests.Session() as session, target.open("wb") as output:
        body = io.BytesIO()
        http.get(settings, session, f"{url}.idx", body)
        for span in _spans(body.getvalue().decode("latin1"), url):
            http.get(settings, session, url, body, span, is_range_needed=True)
            output.write(body.getvalue())


def _spans(index: str, url: str) -> list[range]:
    """The bytes of each of FIELDS. A line of the index is `number:start:cycle:name:level:step:`."""
    starts = set()
    start_of_field: dict[tuple[str, str], int] = {}
    for line in index.splitlines():
        cells = line.split(":")
        if len(cells) > 5 and cells[1].isdigit():
            starts.add(int(cells[1]))
            start_of_field.setdefault((cells[3], cells[4]), int(cells[1]))
    spans = []
    for name, level in FIELDS:
        if (name, level) not in start_of_field:
            raise CyclaneError(f"{http.without_password(url)}.idx lists no {name}; check gfs_url.")
        start = start_of_field[name, level]
        # A message ends where the next begins. The last has no end listed, so it is given a generous one.
        end = min((later for later in starts if later > start), default=start + TRANSFER_BYTES)
        spans.append(range(start, end))
    return spans


def _ask_every_mirror(settings: Settings) -> None:
    """Raises unless some mirror has the index of a cycle that is surely out."""
    cycle = cycle_of(utc_now() - SURELY_OUT_AFTER)
    urls = _urls(settings, cycle, cycle)
    if not urls:
        raise CyclaneError("gfs_url names no template.")
    calls = [partial(http.probe, settings, f"{url}.idx") for url in urls]
    outcomes = side_by_side(calls, settings.http_timeout_s + 1)
    errors = [outcome for outcome in outcomes if isinstance(outcome, CyclaneError)]
    if len(errors) == len(urls):
        raise errors[0]


def probes(settings: Settings) -> list[Probe]:
    return [Probe("GFS", partial(_ask_every_mirror, settings))]


def live_reaches_back_to(home: Home, now: datetime, nightly_start: datetime) -> datetime:
    """Where GFS takes over from ERA5."""
    return now - WORTH_KEEPING_FOR


SOURCE = DownloadableSource(
    "gfs",
    SURFACE,
    read,
    download=Download(
        title="GFS",
        first_day=date(2021, 3, 23),
        missing=missing,
        fetch=fetch,
        probes=probes,
        live_reaches_back_to=live_reaches_back_to,
        requests_at_once=2,
    ),
)
