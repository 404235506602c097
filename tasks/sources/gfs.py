"""GFS's analyses and first hours, which stand in for ERA5 until that is published. Never a training label."""

import io
from datetime import date, datetime, timedelta
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from schemas.errors import CyclaneError, NotPublishedError, RefusedError
from schemas.period import DUE_AFTER, Period, cycle_of
from schemas.settings import Settings
from schemas.tables import SURFACE
from schemas.units import utc_now
from tasks.sources.base import Batch, Context, Download, RemoteFile, Request, Source, Wanted
from tasks.sources.clients import http
from tasks.sources.feeds.client import side_by_side
from tasks.sources.formats.grib import messages, places_of, valid_time
from warehouse.home import Home
from warehouse.query import connect

CYCLE_H = 6
# Each field's name and level in the index, and its ecCodes id.
FIELDS = {
    ("UGRD", "10 m above ground"): 165,
    ("VGRD", "10 m above ground"): 166,
    ("TMP", "2 m above ground"): 167,
    ("PRMSL", "mean sea level"): 260074,
}
HOUR_BYTES = 3_500_000
MISSING_HOURS = """
    SELECT time
    FROM range(date_trunc('hour', $start::TIMESTAMP), least($end::TIMESTAMP, utc_now()), INTERVAL 1 HOUR) t (time)
    WHERE time >= $start AND EXISTS (FROM waypoints) AND ($reload OR time NOT IN (
        SELECT time FROM surface
        WHERE source IN ('era5', 'gfs') AND wind_ms IS NOT NULL AND time >= $start AND time < $end
        GROUP BY time HAVING count(DISTINCT waypoint_id) = (SELECT count(*) FROM waypoints)
    )) ORDER BY time
"""


def read(path: Path, context: Context) -> Batch:
    hours: dict[datetime, dict] = {}
    ids = places = None
    for message in messages(path):
        if message.get("paramId") in FIELDS.values():
            if message.get("centre") != "kwbc":
                raise RefusedError("It is not from NCEP; load ERA5 with `cyclane ingest era5`.")
            if ids is None:
                ids, places = places_of(message, context.waypoints)
            hours.setdefault(valid_time(message), {})[message.get("paramId")] = message.get_array("values")[places]
    if not hours or any(len(fields) < len(FIELDS) for fields in hours.values()):
        raise RefusedError("It lacks the 10 m wind, the 2 m temperature or the sea-level pressure; fetch it again.")
    if max(hours) > utc_now():
        raise RefusedError("It holds hours that are still to come; load only those that have passed.")
    return Batch(
        pd.concat(_rows(time, ids, *(fields[each] for each in FIELDS.values())) for time, fields in hours.items())
    )


def _rows(time: datetime, ids: np.ndarray | None, *fields: np.ndarray) -> pd.DataFrame:
    east_ms, north_ms, temperature_k, pressure_pa = fields
    values = {"wind_ms": np.hypot(east_ms, north_ms), "temperature_k": temperature_k, "pressure_hpa": pressure_pa / 100}
    return pd.DataFrame(values).round(3).assign(waypoint_id=ids, time=time, source="gfs", is_preliminary=False)


def missing(home: Home, wanted: Wanted) -> list[Request]:
    parameters = {"start": wanted.period.start, "end": wanted.period.end, "reload": wanted.reload}
    with connect(home) as connection:
        files = [_remote_file(time) for (time,) in connection.execute(MISSING_HOURS, parameters).fetchall()]
    return [Request(str(day), tuple(group)) for day, group in groupby(files, key=lambda file: file.period.first_day)]


def _remote_file(time: datetime) -> RemoteFile:
    name, is_due = f"gfs-{time:%Y%m%d%H}.grib2", time + DUE_AFTER["gfs"] <= utc_now()
    return RemoteFile(name, name, Period(time, time + timedelta(hours=1)), is_due, HOUR_BYTES, 2000)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    """From the latest cycle at or before the hour, or while that is not out, from the one before."""
    time, errors = file.period.start, []
    for step_h in (time.hour % CYCLE_H, time.hour % CYCLE_H + CYCLE_H):
        cycle = time - timedelta(hours=step_h)
        for url in _urls(home.settings, cycle, step_h):
            try:
                _fetch_fields(home, url, target)
            except CyclaneError as error:
                errors.append(error)
            else:
                return http.without_password(url)
    raise next((error for error in errors if not isinstance(error, NotPublishedError)), errors[0])


def _urls(settings: Settings, cycle: datetime, step_h: int) -> list[str]:
    fields = {"{day}": f"{cycle:%Y%m%d}", "{hour}": f"{cycle:%H}", "{step}": f"{step_h:03d}"}
    templates = settings.gfs_url
    for name, value in fields.items():
        templates = templates.replace(name, value)
    return templates.split()


def probe(settings: Settings) -> None:
    """Asks every mirror at once for the index of a cycle that is surely out."""
    urls = _urls(settings, cycle_of(utc_now() - timedelta(hours=12)), 0)
    calls = [partial(http.probe, settings, f"{url}.idx") for url in urls]
    outcomes = side_by_side(calls, settings.http_timeout_s + 1)
    errors = [outcome for outcome in outcomes if outcome]
    if len(errors) == len(urls):
        raise errors[0] if errors else CyclaneError("gfs_url names no template.")


def _fetch_fields(home: Home, url: str, target: Path) -> None:
    with http.explained(url), requests.Session() as session, target.open("wb") as output:
        body = io.BytesIO()
        http.get(home.settings, session, f"{url}.idx", body)
        for span in _spans(body.getvalue().decode("latin1"), url):
            http.get(home.settings, session, url, body, span, is_range_needed=True)
            output.write(body.getvalue())


def _spans(index: str, url: str) -> list[range]:
    """A message ends where the next begins. The last has no end listed, so it is given a generous one."""
    lines = [fields for line in index.splitlines() if len(fields := line.split(":")) > 5 and fields[1].isdigit()]
    starts = sorted({int(fields[1]) for fields in lines})
    ends = dict(pairwise([*starts, *(start + HOUR_BYTES for start in starts[-1:])]))
    found = {(fields[3], fields[4]): int(fields[1]) for fields in reversed(lines)}
    if lacking := [name for name, level in FIELDS if (name, level) not in found]:
        raise CyclaneError(f"{http.without_password(url)}.idx lists no {lacking[0]}; check gfs_url.")
    return [range(found[field], ends[found[field]]) for field in FIELDS]


SOURCE = Source(
    "gfs", SURFACE, read, Download(date(2021, 3, 23), missing, fetch, requests_at_once=2, is_live=True, probe=probe)
)
