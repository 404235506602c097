"""Where wide land lies, for the seas: it leaves a storm less room to raise them, and stops them at the far shore.

The map is made from the GSHHG shorelines by `python -m tests.benchmarks.fit_seas`.
"""

from dataclasses import dataclass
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
# A place's fetch is judged by the surroundings of the point so far upwind of it.
UPWIND_KM = 200.0


def land_share_round(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """The share of wide land within three degrees of each position."""
    return _values_at(_surroundings(), *_row_and_column(latitude, longitude))


@dataclass(frozen=True)
class Line:
    """Lines on the map, each from a storm's centre to a place. Its arrays have one shape."""

    row: np.ndarray
    column: np.ndarray
    rows_away: np.ndarray
    columns_away: np.ndarray
    length_km: np.ndarray
    # The length of a column, as a share of a row's.
    column_width: np.ndarray

    @classmethod
    def of(cls, latitude: np.ndarray, longitude: np.ndarray, north_km: np.ndarray, east_km: np.ndarray) -> "Line":
        column_width = np.cos(latitude * (np.pi / 180))
        away = north_km * CELLS_PER_KM, east_km * CELLS_PER_KM / column_width
        length_km = np.sqrt(north_km**2 + east_km**2)
        return cls(*np.broadcast_arrays(*_row_and_column(latitude, longitude), *away, length_km, column_width))

    def barrier_km(self) -> np.ndarray:
        """How much of it is wide land between two seas.

        The land that the centre itself is on does not count, since its winds blow on every side of that.
        """
        # Most lines lie wholly in the open surroundings of their middle, and need no closer look.
        is_long = np.maximum(np.abs(self.rows_away), np.abs(self.columns_away)) > 2 * SURROUNDING_CELLS
        land_share = _values_at(_surroundings(), self.row + self.rows_away / 2, self.column + self.columns_away / 2)
        doubtful = np.flatnonzero(is_long | (land_share > 0))
        courses = [each.take(doubtful) for each in (self.row, self.column, self.rows_away, self.columns_away)]
        parts_of_land = np.zeros(self.row.size, np.uint8)
        parts_of_land[doubtful] = _parts_of_land(*courses)
        return parts_of_land.reshape(self.row.shape) * self.length_km / LINE_PARTS

    def land_share_upwind(self) -> np.ndarray:
        """The share of wide land round a point upwind of its far end. The wind there blows square to the line."""
        # The wind turns anticlockwise in the north, and clockwise in the south.
        share_of_length = np.copysign(UPWIND_KM / np.maximum(self.length_km, 1), self.row - ROWS / 2)
        row = self.row + self.rows_away - share_of_length * self.columns_away * self.column_width
        column = self.column + self.columns_away + share_of_length * self.rows_away / self.column_width
        return _values_at(_surroundings(), row, column)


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
