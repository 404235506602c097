"""Each storm's strongest wind at a buoy, by the vortex on its best track and as measured. No forecast enters."""

import numpy as np
import pandas as pd

from model.risk.plane import offsets_km, resampled
from model.risk.scenarios import Course
from model.risk.vortex import Vortex, fit_shape
from schemas.geo import distance_km
from schemas.tables.tracks import RADII, THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from tests.benchmarks.fit_scenarios.records import read_best_tracks

# HURDAT2's radii begin in 2004.
YEARS = (2004, 2024)
NEAR_KM = 600
MIN_WATCHED_SHARE = 0.75
HOUR = pd.Timedelta(hours=1)


def read_modelled_winds(connection, buoys):
    """For each storm that came near a buoy, its wind in knots: hour by buoy from its first fix, missing when far."""
    winds = []
    for _, fixes in read_best_tracks(connection, YEARS).groupby("storm_id"):
        centres = fixes[["latitude"]].to_numpy(), fixes[["longitude"]].to_numpy()
        if (distance_km(*centres, buoys["latitude"].to_numpy(), buoys["longitude"].to_numpy()) < NEAR_KM).any():
            winds.append(_modelled_kt(fixes, buoys))
    return winds


def peaks(modelled_winds, winds_kt):
    """A row for each storm that passed a buoy that was reporting."""
    rows = []
    for modelled_kt in modelled_winds:
        measured_kt = winds_kt.reindex(modelled_kt.index).where(modelled_kt.notna())
        is_watched = measured_kt.count() > MIN_WATCHED_SHARE * modelled_kt.count()
        both = {"modelled_kt": modelled_kt.where(measured_kt.notna()).max(), "measured_kt": measured_kt.max()}
        rows.append(pd.DataFrame(both)[is_watched].assign(year=modelled_kt.index[0].year))
    return pd.concat(rows).reset_index()


def oldest_storm_near(modelled_winds, winds_kt):
    """Hour by buoy: when the oldest storm that was near had its first fix, or missing if none was."""
    began_at = pd.DataFrame(pd.NaT, winds_kt.index, winds_kt.columns)
    for modelled_kt in sorted(modelled_winds, key=lambda each: each.index[0], reverse=True):
        for buoy, own_kt in modelled_kt.items():
            began_at.loc[own_kt.dropna().index.intersection(winds_kt.index), buoy] = modelled_kt.index[0]
    return began_at


def _modelled_kt(fixes, buoys):
    times = pd.date_range(fixes["time"].iloc[0], fixes["time"].iloc[-1], freq="h")
    hours = np.arange(len(times), dtype=float)
    course = Course(
        ((fixes["time"] - times[0]) / HOUR).to_numpy(),
        fixes["latitude"].to_numpy(),
        np.unwrap(fixes["longitude"], period=360),
        fixes["wind_ms"].to_numpy(),
    )
    states = np.column_stack([course.latitude, course.wind_ms, course.motion_ms(course.hours)])
    radii_km = fixes[list(RADII)].to_numpy(float).reshape(len(fixes), len(THRESHOLDS_KT), -1)
    winds_ms = np.array(THRESHOLDS_KT) / KNOTS_PER_MS
    shapes = [fit_shape(state, winds_ms, own_km, np.nan) for state, own_km in zip(states, radii_km, strict=True)]
    vortex = Vortex(*resampled(np.hstack([states, shapes]).T, course.hours, hours))

    north_km, east_km = offsets_km(
        *course.places(hours), buoys[["latitude"]].to_numpy(), buoys[["longitude"]].to_numpy()
    )
    winds_kt = np.where(np.hypot(north_km, east_km) < NEAR_KM, vortex.wind_ms(north_km, east_km) * KNOTS_PER_MS, np.nan)
    return pd.DataFrame(winds_kt.T, times, buoys["waypoint_id"])
