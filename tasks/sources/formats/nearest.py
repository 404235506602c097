"""The cell of a regular grid that is nearest each waypoint."""

import numpy as np
import pandas as pd

from schemas.geo import wrap_longitude

# ERA5's and GFS's. A grid of one point does not show its own.
CELL_DEG = 0.25
# Coordinates are often float32.
ROUNDING_DEG = 1e-4


def nearest_cells(waypoints: pd.DataFrame, latitudes: np.ndarray, longitudes: np.ndarray) -> pd.DataFrame:
    """waypoint_id, row and column, for the waypoints within half a cell of a grid point."""
    cells = pd.DataFrame(
        {
            "waypoint_id": waypoints["waypoint_id"],
            "row": _nearest(waypoints["latitude"].to_numpy(), latitudes),
            "column": _nearest(waypoints["longitude"].to_numpy(), longitudes),
        }
    )
    return cells[(cells["row"] >= 0) & (cells["column"] >= 0)]


def _nearest(wanted_deg: np.ndarray, axis_deg: np.ndarray) -> np.ndarray:
    """Indices into the axis, or -1. Modulo 360, so any convention for longitude works."""
    axis_deg = np.atleast_1d(axis_deg).astype(float)
    steps = np.abs(wrap_longitude(np.diff(axis_deg)))
    cell_deg = np.median(steps) if steps.size else CELL_DEG
    # The nudge sends a tie north or east, as xarray does.
    offsets = np.abs((axis_deg - wanted_deg[:, None] - 1e-9 + 180) % 360 - 180)
    return np.where(offsets.min(axis=1) <= cell_deg / 2 + ROUNDING_DEG, offsets.argmin(axis=1), -1)
