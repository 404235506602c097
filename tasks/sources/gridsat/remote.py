"""Which GridSat-B1 images to fetch, and from where."""

from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path

from schemas import grid
from schemas.period import Period
from schemas.settings import Settings
from schemas.sources.gridsat import COVERAGE
from schemas.tables import WAYPOINTS
from tasks.sources.base import Probe, RemoteFile, Request, Wanted
from tasks.sources.clients import http
from tasks.sources.clients.ranges import fetch_variables
from tasks.sources.gridsat.read import VARIABLE
from tasks.sources.mirrors import Mirrors
from tasks.sources.missing import IS_IMAGERY_NEEDED, missing_times
from warehouse.home import Home
from warehouse.query import read_table
from warehouse.scenes import block_places

STEP_H = 3
# The infrared variable is about 9 MB of a 30-55 MB file.
TRANSFER_BYTES = 9_500_000
# A scene's block, compressed. It is twice the benchmark's, since real clouds may be rougher.
BLOCK_BYTES = 5000
# A commit and its validation cost as much as four images, so overdue days go in pairs.
DAYS_PER_REQUEST = 2
STORED_TILES = "SELECT waypoint_id, time FROM tiles WHERE source = 'gridsat'"


def _address(time: datetime) -> str:
    return f"{time:%Y}/GRIDSAT-B1.{time:%Y.%m.%d.%H}.v02r01.nc"


MIRRORS = Mirrors("gridsat_url", _address, COVERAGE.due_after)


def missing(home: Home, wanted: Wanted) -> list[Request]:
    """The images that a wanted waypoint lacks: those that a sample can use, unless all imagery is wanted."""
    is_needed = "true" if wanted.all_imagery else IS_IMAGERY_NEEDED
    times = missing_times(home, wanted, STEP_H, STORED_TILES, is_needed)
    stored_bytes = scene_bytes(home)
    files = [MIRRORS.remote_file(time, TRANSFER_BYTES, stored_bytes) for time in times]
    requests = []
    for _, group in groupby(files, key=_request_key):
        together = tuple(group)
        period = Period(together[0].period.start, together[-1].period.end)
        requests.append(Request(str(period), together))
    return requests


def _request_key(file: RemoteFile) -> tuple[bool, int]:
    """The same for the files that are requested together."""
    days_per_request = DAYS_PER_REQUEST if file.is_due else 1
    return file.is_due, file.period.first_day.toordinal() // days_per_request


def scene_bytes(home: Home) -> int:
    """About how much disk one time's tiles take."""
    waypoints = read_table(home, WAYPOINTS)
    corners = map(grid.tile_corner, waypoints["latitude"], waypoints["longitude"])
    return BLOCK_BYTES * len(block_places(corners))


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    return MIRRORS.fetch(home, file, lambda url: fetch_variables(home.settings, url, [VARIABLE], target))


def probes(settings: Settings) -> list[Probe]:
    """One for each mirror, of which only the first is needed."""
    first_url, *spare_urls = MIRRORS.known_urls(settings)
    spares = [
        Probe(f"GridSat-B1 mirror {number}", partial(http.probe, settings, url), is_needed=False)
        for number, url in enumerate(spare_urls, start=2)
    ]
    return [Probe("GridSat-B1", partial(http.probe, settings, first_url)), *spares]


def plan_remark(planned_names: set[str]) -> str | None:
    """Warns that a plan counts too many images while the tracks that would rule some out are still to load."""
    if "cma" in planned_names:
        return "Tracks load first. Until then, every image is counted, and IBTrACS as if CMA had none."
    return None
