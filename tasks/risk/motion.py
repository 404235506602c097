"""Fits a basin's statistical track model to the stored best tracks."""

from datetime import datetime, timedelta

import numpy as np

from model.risk.motion import MIN_STEPS, MOTION_STEP_H, Motion, Steps
from model.risk.plane import offsets_km
from schemas.views import IS_SYNOPTIC
from schemas.winds import share_of_one_minute
from warehouse.query import Connection

FITTED_YEARS = 20
# Each fix, with the two before it and the one after.
STEPS = f"""
    SELECT time, agency, wind_averaging_min, wind_ms, latitude, longitude,
        lag(latitude, 2) OVER storm AS latitude_before, lag(longitude, 2) OVER storm AS longitude_before,
        lag(latitude) OVER storm AS latitude_last, lag(longitude) OVER storm AS longitude_last,
        lead(latitude) OVER storm AS latitude_next, lead(longitude) OVER storm AS longitude_next
    FROM fixes WHERE is_best_track AND basin = ? AND {IS_SYNOPTIC} AND time BETWEEN ? AND ?
    WINDOW storm AS (PARTITION BY storm_id ORDER BY time)
    QUALIFY lead(time) OVER storm - lag(time, 2) OVER storm = INTERVAL {3 * MOTION_STEP_H} HOURS
    ORDER BY time, storm_id
"""


def fit_motion(connection: Connection, basin: str, before: datetime) -> Motion | None:
    """None if the basin has too few best tracks before that time."""
    rows = connection.execute(STEPS, [basin, before - timedelta(days=365 * FITTED_YEARS), before]).df()
    if len(rows) < MIN_STEPS:
        return None

    def place(suffix: str) -> tuple[np.ndarray, np.ndarray]:
        return rows[f"latitude{suffix}"].to_numpy(), rows[f"longitude{suffix}"].to_numpy()

    before_km = np.column_stack(offsets_km(*place("_before"), *place("_last")))
    last_km = np.column_stack(offsets_km(*place("_last"), *place("")))
    next_km = np.column_stack(offsets_km(*place(""), *place("_next")))
    shares = np.array(list(map(share_of_one_minute, rows["agency"], rows["wind_averaging_min"])))
    wind_ms = (rows["wind_ms"] / shares).fillna(0).to_numpy()
    return Motion(Steps(*place(""), rows["time"].dt.day_of_year.to_numpy(), wind_ms, last_km, before_km), next_km)
