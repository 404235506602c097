"""GridSat-B1's grid, on which all imagery is stored. Row 0 is the south, column 0 the date line."""

import numpy as np

STEP_DEG = 0.07
SOUTH_DEG = -70.0
WEST_DEG = -180.0
ROWS = 2000
COLUMNS = 5143
TILE_PX = 256

# Pixels are packed as the producer packs them.
SCALE_K = 0.01
OFFSET_K = 200.0
FILL = -31999
VALID_RANGE_K = (140.0, 375.0)


def nearest_row(latitude: np.ndarray | float) -> np.ndarray:
    """The row nearest each latitude. It is off the grid beyond 70 degrees."""
    north_of_first_deg = np.asarray(latitude, float) - SOUTH_DEG
    return np.rint(north_of_first_deg / STEP_DEG).astype(int)


def nearest_column(longitude: np.ndarray | float) -> np.ndarray:
    """The column nearest each longitude, wrapping at the date line."""
    east_of_first_deg = (np.asarray(longitude, float) - WEST_DEG) % 360.0
    return np.rint(east_of_first_deg / STEP_DEG).astype(int) % COLUMNS


def tile_corner(latitude: float, longitude: float) -> tuple[int, int]:
    """The south row and west column of the tile whose pixel (128, 128) is nearest the position."""
    half_px = TILE_PX // 2
    south_row = int(nearest_row(latitude)) - half_px
    west_column = (int(nearest_column(longitude)) - half_px) % COLUMNS
    return south_row, west_column


def tile_indices(south_row: int, west_column: int) -> tuple[np.ndarray, np.ndarray]:
    """A tile's rows, which may run off the grid, and its columns, which wrap at the date line."""
    steps = np.arange(TILE_PX)
    rows = south_row + steps
    columns = (west_column + steps) % COLUMNS
    return rows, columns


def pack(kelvin: np.ndarray) -> np.ndarray:
    """Kelvin as int16. NaN and unphysical values become the fill value."""
    coldest_k, warmest_k = VALID_RANGE_K
    # A value that rounds to a limit is within it.
    is_valid = (kelvin > coldest_k - SCALE_K / 2) & (kelvin < warmest_k + SCALE_K / 2)
    packed = np.rint((kelvin - OFFSET_K) / SCALE_K)
    return np.where(is_valid, packed, FILL).astype(np.int16)


def cleaned(packed: np.ndarray) -> np.ndarray:
    """A copy of packed pixels in which unphysical values are the fill value."""
    coldest_k, warmest_k = VALID_RANGE_K
    least = round((coldest_k - OFFSET_K) / SCALE_K)
    most = round((warmest_k - OFFSET_K) / SCALE_K)
    is_valid = (packed >= least) & (packed <= most)
    return np.where(is_valid, packed, np.int16(FILL))


def unpack(packed: np.ndarray) -> np.ndarray:
    """Packed pixels as kelvin, with NaN for the fill value."""
    kelvin = packed * SCALE_K + OFFSET_K
    return np.where(packed == FILL, np.nan, kelvin).astype(np.float32)
