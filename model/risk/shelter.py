"""Where wide land lies, for the seas: it leaves a storm less room to raise them, and stops them at the far shore.

The map is made from the GSHHG shorelines by `python -m tests.benchmarks.fit_seas`.
"""

from functools import cache
from pathlib import Path

import numpy as np

from model.risk.plane import KM_PER_DEG

MAP_FILE = Path(__file__).with_name("wide_land.npz")
CELLS_PER_DEG = 2
CELLS_PER_KM = CELLS_PER_DEG / KM_PER_DEG
ROWS = 180 * CELLS_PER_DEG
COLUMNS = 360 * CELLS_PER_DEG
# A storm's surroundings run so many cells each way from its centre.
SURROUNDING_CELLS = 3 * CELLS_PER_DEG
# The line from the centre to a place is looked at in the middle of each of so many equal parts.
LINE_PARTS = 6


def land_share_round(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """The share of wide land within three degrees of each position."""
    return _values_at(_surroundings(), *_row_and_column(latitude, longitude))


def barrier_km(latitude: np.ndarray, longitude: np.ndarray, north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray:
    """How much wide land lies between two seas, on the line from a centre to that offset.

    The land that the centre itself is on does not count, since its winds blow on every side of that.
    """
    latitude, longitude, north_km, east_km = np.broadcast_arrays(latitude, longitude, north_km, east_km)
    row, column = _row_and_column(latitude, longitude)
    rows_away = north_km * CELLS_PER_KM
    columns_away = east_km * CELLS_PER_KM / np.cos(latitude * (np.pi / 180))

    # Most lines lie wholly in the open surroundings of their middle, and need no closer look.
    is_long = np.maximum(np.abs(rows_away), np.abs(columns_away)) > 2 * SURROUNDING_CELLS
    land_share = _values_at(_surroundings(), row + rows_away / 2, column + columns_away / 2)
    lines = np.flatnonzero(is_long | (land_share > 0))
    parts_of_land = np.zeros(row.size, np.uint8)
    parts_of_land[lines] = _parts_of_land(*(each.take(lines) for each in (row, column, rows_away, columns_away)))
    return parts_of_land.reshape(row.shape) * np.sqrt(north_km**2 + east_km**2) / LINE_PARTS


def _parts_of_land(row: np.ndarray, column: np.ndarray, rows_away: np.ndarray, columns_away: np.ndarray) -> np.ndarray:
    """For each line on the map, how many of its parts are wide land with sea before them."""
    has_been_at_sea = ~_values_at(_wide_land(), row, column)
    count = np.zeros(len(row), np.uint8)
    for part in range(LINE_PARTS):
        share = (part + 0.5) / LINE_PARTS
        is_land = _values_at(_wide_land(), row + share * rows_away, column + share * columns_away)
        count += is_land & has_been_at_sea
        has_been_at_sea |= ~is_land
    return count


def _row_and_column(latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a position is on the map, in cells from the south pole and the date line."""
    wrapped_longitude = longitude - 360 * np.rint(longitude * (1 / 360))
    return (latitude + 90) * CELLS_PER_DEG, (wrapped_longitude + 180) * CELLS_PER_DEG


def _values_at(grid: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """A column past the date line comes round on the other side, one row off, which is near enough."""
    cells = np.floor(row) * COLUMNS + column
    return grid.take(cells.astype(np.int32), mode="clip")


@cache
def _wide_land() -> np.ndarray:
    """Row by column: whether the whole cell is land. So small islands and the fringe of a coast shelter nothing."""
    with np.load(MAP_FILE) as stored:
        return np.unpackbits(stored["is_land"]).reshape(ROWS, COLUMNS).astype(bool)


@cache
def _surroundings() -> np.ndarray:
    shifts = range(-SURROUNDING_CELLS, SURROUNDING_CELLS + 1)
    counts = _wide_land().astype(np.uint8)
    for axis in (0, 1):
        counts = np.sum([np.roll(counts, shift, axis) for shift in shifts], axis=0, dtype=np.uint8)
    return counts / np.float32(len(shifts) ** 2)
