"""Which GridSat-B1 images to fetch, and from where."""

from itertools import groupby
from pathlib import Path

from schemas import grid
from schemas.period import DUE_AFTER, Period
from schemas.tables import WAYPOINTS
from tasks.sources.base import WANTED_WAYPOINTS, RemoteFile, Request, Wanted
from tasks.sources.clients.ranges import fetch_variables
from tasks.sources.gridsat.read import VARIABLE
from tasks.sources.mirrors import Mirrors
from warehouse.home import Home
from warehouse.query import connect, read_table
from warehouse.scenes import block_places

MIRRORS = Mirrors("gridsat_url", lambda time: f"{time:%Y/GRIDSAT-B1.%Y.%m.%d.%H}.v02r01.nc", DUE_AFTER["gridsat"])
# The infrared variable is about 9 MB of a 30-55 MB file.
TRANSFER_BYTES = 9_500_000
# A scene's block, compressed. It is twice the benchmark's, since real clouds may be rougher.
BLOCK_BYTES = 5000
# A commit and its validation cost as much as four images, so overdue days go in pairs.
DAYS_PER_REQUEST = 2

MISSING_TIMES = f"""
    WITH chosen AS {WANTED_WAYPOINTS}
    SELECT time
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
        times = connection.execute(MISSING_TIMES, parameters).fetchall()
    stored_bytes = scene_bytes(home)
    files = [MIRRORS.remote_file(time, TRANSFER_BYTES, stored_bytes) for (time,) in times]
    groups = (tuple(group) for _, group in groupby(files, key=_request_key))
    return [Request(str(Period(group[0].period.start, group[-1].period.end)), group) for group in groups]


def scene_bytes(home: Home) -> int:
    waypoints = read_table(home, WAYPOINTS)
    return BLOCK_BYTES * len(block_places(map(grid.tile_corner, waypoints["latitude"], waypoints["longitude"])))


def _request_key(file: RemoteFile) -> tuple[bool, int]:
    return file.is_due, file.period.first_day.toordinal() // (DAYS_PER_REQUEST if file.is_due else 1)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    return MIRRORS.fetch(home, file, lambda url: fetch_variables(home.settings, url, [VARIABLE], target))
