"""Which GridSat-B1 images to fetch, and from where."""

from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

from schemas.errors import CyclaneError, NotPublishedError
from schemas.period import DUE_AFTER, Period
from schemas.units import utc_now
from tasks.services import http
from tasks.services.ranges import fetch_variable
from tasks.sources.base import WANTED_WAYPOINTS, RemoteFile, Request, Wanted
from tasks.sources.gridsat.read import VARIABLE
from warehouse.home import Home
from warehouse.query import connect

STEP = timedelta(hours=3)
# The infrared variable is about 9 MB of a 30-55 MB file. Tiles overlap, so a scene stops growing with them.
TRANSFER_BYTES = 9_500_000
TILE_BYTES = 110_000
SCENE_BYTES = 11_000_000
# How far past a missing image to look for signs that the producer has gone on.
LOOK_AHEAD = (STEP, timedelta(days=1), timedelta(days=7), timedelta(days=30))

MISSING_TIMES = f"""
    WITH chosen AS {WANTED_WAYPOINTS}
    SELECT time, (SELECT count(*) FROM waypoints)
    FROM range($start::TIMESTAMP, least($end::TIMESTAMP, utc_now()), INTERVAL 3 HOURS) AS times (time)
    WHERE ($all_imagery OR time IN (FROM imagery_needed)) AND EXISTS (FROM chosen) AND ($reload OR time NOT IN (
        SELECT time FROM tiles SEMI JOIN chosen USING (waypoint_id)
        WHERE source = 'gridsat' AND time >= $start AND time < $end
        GROUP BY time HAVING count(*) = (SELECT count(*) FROM chosen)
    ))
    ORDER BY time
"""


def missing(home: Home, wanted: Wanted) -> list[Request]:
    parameters = wanted.sql_parameters | {"all_imagery": wanted.all_imagery, "reload": wanted.reload}
    with connect(home) as connection:
        files = [_remote_file(*row) for row in connection.execute(MISSING_TIMES, parameters).fetchall()]
    return [Request(str(day), tuple(group)) for day, group in groupby(files, key=lambda file: file.period.first_day)]


def _address(time: datetime) -> str:
    return f"{time.year}/GRIDSAT-B1.{time:%Y.%m.%d.%H}.v02r01.nc"


def _remote_file(time: datetime, waypoints: int) -> RemoteFile:
    address = _address(time)
    is_due = Period.of_days(time.date(), time.date()).end + DUE_AFTER["gridsat"] <= utc_now()
    stored_bytes = min(waypoints * TILE_BYTES, SCENE_BYTES)
    return RemoteFile(Path(address).name, address, Period(time, time + STEP), is_due, TRANSFER_BYTES, stored_bytes)


def mirror_urls(home: Home, address: str) -> list[str]:
    return [f"{base.rstrip('/')}/{address}" for base in home.settings.gridsat_url.split()]


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    """From the first mirror that delivers. It is unpublished only if every mirror says so."""
    errors: list[CyclaneError] = []
    for url in mirror_urls(home, file.address):
        try:
            fetch_variable(home.settings, url, VARIABLE, target)
        except CyclaneError as error:
            errors.append(error)
        else:
            return http.without_password(url)
    failures = [error for error in errors if not isinstance(error, NotPublishedError)]
    # A mirror that is down must not turn the first one's "not yet" into a failure every night.
    if failures and (file.is_due or failures[0] is errors[0]):
        raise failures[0]
    raise errors[0]


def passed_over(home: Home, lacking: list[RemoteFile]) -> list[RemoteFile]:
    """Those with a later image on a mirror. A wrong URL, an outage or a halt in production has none."""
    published_to, passed = datetime.min, []
    for file in sorted(lacking, key=lambda file: file.period.start):
        if file.period.start >= published_to:
            later = [file.period.start + step for step in reversed(LOOK_AHEAD)]
            found = next((time for time in later if time < utc_now() and _exists(home, time)), None)
            if not found:
                break
            published_to = found
        passed.append(file)
    return passed


def _exists(home: Home, time: datetime) -> bool:
    return any(http.exists(home.settings, url) for url in mirror_urls(home, _address(time)))
