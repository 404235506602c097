"""The wind that the official forecasts' vortices would bring to a waypoint. No best track enters it."""

from datetime import timedelta

import numpy as np
import pandas as pd

from model.madiff.config import LEADS
from model.risk.plane import offsets_km, resampled
from model.risk.scenarios import Course
from model.risk.vortex import MOTION_SHARE, SHAPE, Vortex
from schemas.period import CYCLE_H, WARNING_DELAY
from tasks.modelling.madiff.one_minute import with_one_minute_winds
from warehouse.query import Connection

# From the issue time to the last lead.
HOURS = np.arange(LEADS + 1.0)
# Where a cycle has no forecast of its own, one that is up to this much older stands in.
MAX_AGE_H = 12
# A cycle's advisory is due 3 h after it, and may be a little late. A special advisory after that has seen more.
PUBLISHED_WITHIN = WARNING_DELAY + timedelta(minutes=30)

# For each storm and cycle, the newest forecast that was out by then, as first issued. Of two agencies', it is the
# first by name. A forecast that does not say when it was published is taken to have been on time.
# The share of a storm's motion that shows in this input (Lin and Chavas 2012). Trained models depend on it, so it does
# not follow the scenarios' share.
INPUT_MOTION_SHARE = 0.55
FORECASTS = f"""
    WITH forecasts AS (
        SELECT storm_id, agency, track_id, issued_at, revision,
            min(published_at) AS published_at, min(received_at) AS received_at
        FROM advisories
        WHERE is_forecast AND wind_ms IS NOT NULL AND issued_at BETWEEN $first - INTERVAL {MAX_AGE_H} HOURS AND $last
        GROUP BY ALL HAVING count(*) > 1
    ), chosen AS (
        SELECT *, issued_at + to_hours(age_h) AS time
        FROM forecasts, range(0, {MAX_AGE_H + 1}, {CYCLE_H}) AS ages (age_h)
        WHERE time IN (SELECT unnest($times)) AND coalesce(published_at, issued_at) <= time + $published_within
        QUALIFY row_number() OVER (
            PARTITION BY storm_id, time ORDER BY age_h, agency, track_id, published_at, received_at, revision
        ) = 1
    )
    SELECT time, storm_id, agency, issued_at, lead_h - age_h AS hour, latitude, longitude, wind_ms, wind_averaging_min
    FROM chosen JOIN advisories USING (storm_id, agency, track_id, issued_at, revision)
    WHERE is_forecast AND wind_ms IS NOT NULL
    ORDER BY time, storm_id, hour
"""


def official_winds_ms(connection: Connection, cases: pd.DataFrame) -> np.ndarray:
    """Case by hour from 0 to the last lead: the strongest wind that any storm's forecast brings to the waypoint.

    It is NaN unless the nearest storm has a forecast for that hour. The calm of the others says nothing of that one.
    """
    winds_ms = np.zeros((len(cases), len(HOURS)), np.float32)
    is_known = np.zeros_like(winds_ms, bool)
    rows_by_time = cases.groupby("time").indices
    positions = cases[["latitude", "longitude"]].to_numpy()
    nearest_storm_ids = cases["storm_id"].to_numpy()
    for (time, storm_id), leads in _forecasts(connection, cases).groupby(["time", "storm_id"]):
        rows = rows_by_time[time]
        storm_winds_ms = _vortex_winds_ms(leads, positions[rows])
        winds_ms[rows] = np.fmax(winds_ms[rows], storm_winds_ms)
        is_nearest = nearest_storm_ids[rows] == storm_id
        is_known[rows[is_nearest]] = ~np.isnan(storm_winds_ms[is_nearest])
    return np.where(is_known, winds_ms, np.nan)


def official_sources(connection: Connection, cases: pd.DataFrame) -> pd.DataFrame:
    """For each case, who made its nearest storm's forecast and when. Both are missing if it has none."""
    forecasts = _forecasts(connection, cases)[["time", "storm_id", "agency", "issued_at"]].drop_duplicates()
    used = cases[["waypoint_id", "time", "storm_id"]].merge(forecasts, how="left")
    return used.rename(columns={"agency": "source", "issued_at": "made_at"})


def _forecasts(connection: Connection, cases: pd.DataFrame) -> pd.DataFrame:
    """The leads of the forecasts that stand at the cases' times, with 1-minute winds. `hour` counts from that time."""
    times = cases["time"].drop_duplicates()
    parameters = {
        "first": times.min(),
        "last": times.max(),
        "times": list(times),
        "published_within": PUBLISHED_WITHIN,
    }
    return with_one_minute_winds(connection.execute(FORECASTS, parameters).df())


def _vortex_winds_ms(leads: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
    """Position by hour: one forecast's wind at each latitude and longitude, NaN after its last lead."""
    course = Course(
        hours=leads["hour"].to_numpy(float),
        latitude=leads["latitude"].to_numpy(),
        longitude=np.unwrap(leads["longitude"], period=360),
        wind_ms=leads["wind_ms"].to_numpy(),
    )
    latitude, longitude = course.places(HOURS)
    north_km, east_km = offsets_km(latitude, longitude, positions[:, :1], positions[:, 1:])
    maximum_ms = resampled(course.wind_ms, course.hours, HOURS)
    north_ms, east_ms = course.motion_ms(HOURS).T * INPUT_MOTION_SHARE / MOTION_SHARE
    # A vortex that is fitted to the forecast's wind radii tells the model less than one of average size.
    average_shape = np.zeros(len(SHAPE))
    vortex = Vortex(latitude, maximum_ms, north_ms, east_ms, *average_shape)
    return np.where(course.hours[-1] >= HOURS, vortex.wind_ms(north_km, east_km), np.nan)
