"""GridSat-B1's images."""

import re
from datetime import datetime, timedelta

import numpy as np

from schemas import grid
from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.archives import Archives, month_start
from tasks.simulation.weather import CENTRES, REGION_DEG, Season

# A month's images are posted on the 4th of the next.
DELAY = timedelta(days=3)
STEP = timedelta(hours=3)
# The water-vapour channel sees nothing warmer, which is lower in the air.
VAPOUR_K = 240.0


def answer(stand_in: Archives, path: str) -> bytes | None:
    match = re.fullmatch(r"(\d{4})/GRIDSAT-B1\.(\1\.\d\d\.\d\d\.\d\d)\.v02r01\.nc", path)
    if not match:
        return None
    time = datetime.strptime(match[2], "%Y.%m.%d.%H")
    last_published = stand_in.gridsat_edge or month_start(utc_now() - DELAY) - STEP
    return stand_in.image(time) if time <= last_published else None


def image_file(season: Season, time: datetime, has_vapour: bool) -> bytes:
    """A file of the whole grid, with pixels only in the regions that have storms."""
    packed = np.full((grid.ROWS, grid.COLUMNS), grid.FILL, np.int16)
    for latitude, longitude in {CENTRES[storm.basin] for storm in season.storms}:
        rows = np.flatnonzero(np.abs(files.GRIDSAT_LATITUDES - latitude) <= REGION_DEG)
        columns = np.flatnonzero(np.abs(files.GRIDSAT_LONGITUDES - longitude) <= REGION_DEG)
        infrared_k = season.infrared_k(time, files.GRIDSAT_LATITUDES[rows, None], files.GRIDSAT_LONGITUDES[columns])
        packed[np.ix_(rows, columns)] = grid.pack(infrared_k)
    vapour = np.minimum(packed, grid.pack(np.array(VAPOUR_K))) if has_vapour else None
    return files.written_bytes(lambda target: files.write_gridsat(target, time, packed, vapour))
