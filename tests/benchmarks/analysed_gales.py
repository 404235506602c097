"""The gales that best tracks' analysed radii put on a grid at sea, from storms that were not known at an issue time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H, NEVER
from model.risk.plane import offsets_km
from model.risk.vortex import QUADRANT_MEAN
from schemas.tables.tracks import RADII, THRESHOLDS_KT
from tasks.sources.geography import is_land
from tests.benchmarks.fit_unformed import hours_between

HOUR = pd.Timedelta(hours=1)
# Further than any analysed radius.
SEARCH_DEG = 15


def sea_grid(step_deg):
    """The latitudes and longitudes of the grid's points at sea within 60° of the equator."""
    axes = np.arange(-60 + step_deg / 2, 60, step_deg), np.arange(-180 + step_deg / 2, 180, step_deg)
    latitudes, longitudes = (axis.ravel() for axis in np.meshgrid(*axes))
    is_sea = ~is_land(latitudes, longitudes)
    return latitudes[is_sea], longitudes[is_sea]


@dataclass(frozen=True)
class Swath:
    """Each hour and grid point at which one storm blew that hard, in the order of time."""

    basin: str
    known_at: pd.Timestamp
    # From `known_at`.
    hours: np.ndarray
    points: np.ndarray

    def first_hours(self, issued_at):
        """The points that it reached within the horizon, and when. None if the storm was known by then."""
        notice_h = (self.known_at - issued_at) / HOUR
        leads_h = self.hours + notice_h
        is_counted = (notice_h > 0) & (leads_h >= 0) & (leads_h <= HORIZON_H)
        points, firsts = np.unique(self.points[is_counted], return_index=True)
        return points, leads_h[is_counted][firsts]


def swath_of(fixes, known_at, grid, wind_kt=34):
    """One storm's swath until the horizon after it was known. Places and radii are interpolated to the hour."""
    given_h = hours_between(known_at, fixes["time"]).to_numpy()
    hours = np.arange(given_h[0], min(given_h[-1], HORIZON_H) + 1)
    latitude = np.interp(hours, given_h, fixes["latitude"])
    longitude = np.interp(hours, given_h, np.unwrap(fixes["longitude"], period=360))
    first = 4 * THRESHOLDS_KT.index(wind_kt)
    radii_km = np.column_stack([np.interp(hours, given_h, fixes[name].fillna(0)) for name in RADII[first : first + 4]])

    from_middle_deg = np.abs((grid[1] - (longitude.min() + longitude.max()) / 2 + 180) % 360 - 180)
    is_near = (grid[0] > latitude.min() - SEARCH_DEG) & (grid[0] < latitude.max() + SEARCH_DEG)
    near = np.flatnonzero(is_near & (from_middle_deg < np.ptp(longitude) / 2 + SEARCH_DEG))
    north_km, east_km = offsets_km(latitude[:, None], longitude[:, None], grid[0][near], grid[1][near])
    quadrants = np.where(east_km >= 0, np.where(north_km >= 0, 0, 1), np.where(north_km < 0, 2, 3))
    reach_km = QUADRANT_MEAN * np.take_along_axis(radii_km, quadrants, axis=1)
    steps, columns = np.nonzero(north_km**2 + east_km**2 < reach_km**2)
    return Swath(fixes["basin"].iloc[0], known_at, hours[steps], near[columns])


def swaths_of(fixes, known_column, grid, wind_kt=34):
    """The swath of each storm that has a time in that column."""
    storms = fixes.dropna(subset=known_column).groupby("storm_id")
    return [swath_of(storm, storm[known_column].iloc[0], grid, wind_kt) for _, storm in storms]


def seen_first_hours(swaths, issued_at, point_count):
    """For each point, the first hour at which a storm that was unknown at the issue time reached it, or NEVER."""
    first_hours = np.full(point_count, float(NEVER))
    for swath in swaths:
        points, hours = swath.first_hours(issued_at)
        first_hours[points] = np.minimum(first_hours[points], hours)
    return first_hours
