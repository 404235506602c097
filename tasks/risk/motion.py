"""Fits a basin's statistical track model to the stored best tracks."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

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
    """The track model fitted to the basin's best tracks before that time, or None if there are too few."""
    since = before - timedelta(days=365 * FITTED_YEARS)
    fixes = connection.execute(STEPS, [basin, since, before]).df()
    if len(fixes) < MIN_STEPS:
        return None
    two_steps_ago = fixes["latitude_before"].to_numpy(), fixes["longitude_before"].to_numpy()
    one_step_ago = fixes["latitude_last"].to_numpy(), fixes["longitude_last"].to_numpy()
    present = fixes["latitude"].to_numpy(), fixes["longitude"].to_numpy()
    one_step_on = fixes["latitude_next"].to_numpy(), fixes["longitude_next"].to_numpy()
    steps = Steps(
        *present,
        day_of_year=fixes["time"].dt.day_of_year.to_numpy(),
        wind_ms=_one_minute_winds_ms(fixes),
        last_km=np.column_stack(offsets_km(*one_step_ago, *present)),
        before_km=np.column_stack(offsets_km(*two_steps_ago, *one_step_ago)),
    )
    next_km = np.column_stack(offsets_km(*present, *one_step_on))
    return Motion(steps, next_km)


def _one_minute_winds_ms(fixes: pd.DataFrame) -> np.ndarray:
    """Each fix's wind as a 1-minute mean, or 0 where it has none."""
    conventions = zip(fixes["agency"], fixes["wind_averaging_min"], strict=True)
    shares = np.array([share_of_one_minute(agency, averaging_min) for agency, averaging_min in conventions])
    return (fixes["wind_ms"] / shares).fillna(0).to_numpy()
