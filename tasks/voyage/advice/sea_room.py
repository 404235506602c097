"""Where a ship is at least 20 nmi from any shore."""

from functools import cache

import numpy as np

from tasks.sources.geography import is_land, shore_points

SEA_ROOM_NMI = 20
NMI_PER_DEG = 60
CELLS_PER_DEG = 20
# A line is looked at this often.
STEP_NMI = 4
# The ship and the shore may each be at a corner of its cell (4.3 nmi in all), the line may come nearer between two
# looks (0.1), and the shore between two of its points (0.1), and GSHHG's line is good to a kilometre.
ALLOWANCE_NMI = 5
TILE_DEG = 10
TILE_CELLS = TILE_DEG * CELLS_PER_DEG
TILE_COLUMNS = 360 // TILE_DEG
# No water beyond this latitude counts as open.
MAX_LATITUDE = 70


def has_sea_room(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """True only where the nearest shore is at least SEA_ROOM_NMI off. It may be False up to 10 nmi further out."""
    rows = np.floor((latitudes + 90) * CELLS_PER_DEG).astype(int)
    columns = np.floor((longitudes + 180) * CELLS_PER_DEG).astype(int) % (360 * CELLS_PER_DEG)
    tile_rows, rows_in_tile = np.divmod(rows, TILE_CELLS)
    tile_columns, columns_in_tile = np.divmod(columns, TILE_CELLS)
    tiles = tile_rows * TILE_COLUMNS + tile_columns

    is_at_sea = (np.abs(latitudes) < MAX_LATITUDE) & ~is_land(latitudes, longitudes)
    has_room = np.zeros(tiles.shape, bool)
    for tile in np.flatnonzero(np.bincount(tiles[is_at_sea])):
        is_in_tile = is_at_sea & (tiles == tile)
        is_off_shore = _is_off_shore(*divmod(int(tile), TILE_COLUMNS))
        has_room[is_in_tile] = is_off_shore[rows_in_tile[is_in_tile], columns_in_tile[is_in_tile]]
    return has_room


@cache
def _is_off_shore(tile_row: int, tile_column: int) -> np.ndarray:
    """For each cell of a tile, from its south-west corner: whether it is far enough from every shore."""
    # SciPy takes a while to load, and most voyages need no advice.
    from scipy.ndimage import distance_transform_edt

    south = tile_row * TILE_DEG - 90
    west = tile_column * TILE_DEG - 180
    cell_height_nmi = NMI_PER_DEG / CELLS_PER_DEG
    # Cells are narrowest on the poleward side, so distances from that width are never too long.
    poleward_latitude = max(abs(south), abs(south + TILE_DEG)) + 1
    cell_width_nmi = cell_height_nmi * np.cos(np.radians(poleward_latitude))
    needed_nmi = SEA_ROOM_NMI + ALLOWANCE_NMI
    border_cells = int(needed_nmi / cell_width_nmi) + 1
    side_cells = TILE_CELLS + 2 * border_cells

    border_deg = border_cells / CELLS_PER_DEG
    latitudes, longitudes = shore_points(south - border_deg, south + TILE_DEG + border_deg)
    rows = ((latitudes - south + border_deg) * CELLS_PER_DEG).astype(int)
    columns = ((longitudes - west + border_deg) % 360 * CELLS_PER_DEG).astype(int)
    is_inside = (rows < side_cells) & (columns < side_cells)
    if not is_inside.any():
        return np.ones((TILE_CELLS, TILE_CELLS), bool)

    has_no_shore = np.ones((side_cells, side_cells), bool)
    has_no_shore[rows[is_inside], columns[is_inside]] = False
    from_shore_nmi = distance_transform_edt(has_no_shore, sampling=(cell_height_nmi, cell_width_nmi))
    return from_shore_nmi[border_cells:-border_cells, border_cells:-border_cells] >= needed_nmi
