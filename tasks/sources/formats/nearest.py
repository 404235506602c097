"""The cell of a regular grid that is nearest each waypoint."""

import numpy as np
import pandas as pd

from schemas.geo import wrap_longitude

# ERA5's and GFS's. A grid of one point does not show its own.
CELL_DEG = 0.25
# Coordinates are often float32.
ROUNDING_DEG = 1e-4
# Sends a waypoint that is midway between two cells north or east, as xarray does.
TIE_BREAK_DEG = 1e-9
OFF_GRID = -1


def nearest_cells(waypoints: pd.DataFrame, latitudes: np.ndarray, longitudes: np.ndarray) -> pd.DataFrame:
    """waypoint_id, row and column, for the waypoints within half a cell of a grid point."""
    cells = pd.DataFrame(
        {
            "waypoint_id": waypoints["waypoint_id"],
            "row": _nearest_indices(waypoints["latitude"].to_numpy(), latitudes),
            "column": _nearest_indices(waypoints["longitude"].to_numpy(), longitudes),
        }
    )
    return cells[(cells["row"] != OFF_GRID) & (cells["column"] != OFF_GRID)]


def _nearest_indices(wanted_deg: np.ndarray, axis_deg: np.ndarray) -> np.ndarray:
    """Indices into the axis, or OFF_GRID. Angles are compared modulo 360, so any convention for longitude works."""
    axis_deg = np.atleast_1d(axis_deg).astype(float)
    steps_deg = np.abs(wrap_longitude(np.diff(axis_deg)))
    cell_deg = np.median(steps_deg) if steps_deg.size else CELL_DEG
    offsets_deg = axis_deg - wanted_deg[:, None] - TIE_BREAK_DEG
    # Not wrap_longitude, which rounds to the size of the tie-break.
    distances_deg = np.abs((offsets_deg + 180) % 360 - 180)
    is_on_grid = distances_deg.min(axis=1) <= cell_deg / 2 + ROUNDING_DEG
    return np.where(is_on_grid, distances_deg.argmin(axis=1), OFF_GRID)
