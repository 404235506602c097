"""What happened: the places that a best track's analysed wind radii passed over."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H, HOURS
from model.risk.plane import resampled
from schemas.geo import bearing_rad, distance_km
from schemas.period import HOUR, Period
from schemas.tables.tracks import QUADRANTS, RADII, THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from warehouse.query import Connection

HORIZON = timedelta(hours=HORIZON_H)
# Each truth's share of the analysed radii. A radius is its quadrant's greatest, and NHC takes 0.85 of it as the mean.
MEAN_RADII = "mean radii"
WHOLE_RADII = "whole radii"
TRUTHS = {MEAN_RADII: 0.85, WHOLE_RADII: 1.0}
# The archives that have the US agencies' radii.
SOURCES = "('hurdat2', 'jtwc', 'ibtracs')"
# Fixes between the cycles, such as landfalls, often lack radii. Where two archives have one fix, one is taken.
FIXES = f"""
    WITH analysed AS (
        FROM tracks WHERE source IN {SOURCES} AND agency = 'USA' AND hour(time) % 6 = 0 AND minute(time) = 0
    )
    SELECT *, coalesce(status IN ('tropical', 'subtropical'), true) AS is_tropical FROM analysed
    WHERE storm_id IN (SELECT storm_id FROM analysed WHERE time BETWEEN ? AND ?)
    QUALIFY row_number() OVER (PARTITION BY storm_id, time ORDER BY is_best_track DESC, source, track_id) = 1
    ORDER BY storm_id, time
"""


@dataclass(frozen=True, eq=False)
class BestTrack:
    """One storm's 6-hourly analyses. Before the first and after the last, it brings no wind."""

    storm_id: str
    fixes: pd.DataFrame

    @cached_property
    def times(self) -> list[datetime]:
        return list(self.fixes["time"].dt.to_pydatetime())

    @cached_property
    def tropical_times(self) -> list[datetime]:
        """When it was a tropical or subtropical cyclone."""
        return [time for time, is_tropical in zip(self.times, self.fixes["is_tropical"], strict=True) if is_tropical]

    @cached_property
    def is_analysed(self) -> bool:
        """False if it blew a gale and has no radii, so that nobody knows where."""
        blew_gale = self.fixes["wind_ms"].max() * KNOTS_PER_MS >= THRESHOLDS_KT[0]
        return bool(self._radii_km.any() or not blew_gale)

    def meets_forecast(self, at: datetime) -> bool:
        """True if some of it lies within the horizon of a forecast from that time."""
        return self.times[0] <= at + HORIZON and at <= self.times[-1]

    def basins_ahead(self, at: datetime) -> set[str]:
        """The basins that it is in, within the horizon of a forecast from that time."""
        return {basin for time, basin in zip(self.times, self._basins, strict=True) if at <= time <= at + HORIZON}

    def first_hours(self, at: datetime, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """Truth by wind by place: the first whole hour from `at` at which the radii cover it, or infinity."""
        first_hours = np.full((len(TRUTHS), len(THRESHOLDS_KT), len(latitudes)), np.inf)
        fix_hours = np.array([(time - at) / HOUR for time in self.times])
        hours = HOURS[(fix_hours[0] <= HOURS) & (fix_hours[-1] >= HOURS)]
        if not len(hours):
            return first_hours
        centre_latitudes, centre_longitudes = resampled(self._centres, fix_hours, hours)
        centres = centre_latitudes, centre_longitudes
        radii_km = resampled(self._radii_km, fix_hours, hours)
        near = np.flatnonzero(_may_be_covered(centres, radii_km.max(), latitudes, longitudes))

        # From here on, the last two axes are place by hour.
        places = latitudes[near, None], longitudes[near, None]
        ranges_km = distance_km(*centres, *places)
        quadrants = (bearing_rad(*centres, *places) // (np.pi / 2)).astype(int) % len(QUADRANTS)
        facing_radii_km = radii_km[:, quadrants, np.arange(len(hours))]
        for truth, share in enumerate(TRUTHS.values()):
            is_covered = ranges_km < share * facing_radii_km
            first_hours[truth][:, near] = np.where(is_covered, hours, np.inf).min(axis=-1)
        return first_hours

    @cached_property
    def _basins(self) -> list[str]:
        return list(self.fixes["basin"])

    @cached_property
    def _centres(self) -> np.ndarray:
        """Latitude and longitude by fix. Longitudes run on past the date line."""
        return np.array([self.fixes["latitude"], np.unwrap(self.fixes["longitude"], period=360)], float)

    @cached_property
    def _radii_km(self) -> np.ndarray:
        """Wind by quadrant by fix."""
        radii_km = self.fixes[list(RADII)].fillna(0).to_numpy(float)
        return radii_km.T.reshape(len(THRESHOLDS_KT), len(QUADRANTS), -1)


def _may_be_covered(
    centres: tuple[np.ndarray, np.ndarray], radius_km: float, latitudes: np.ndarray, longitudes: np.ndarray
) -> np.ndarray:
    """Whether each place is inside a circle that holds that radius round every centre."""
    halfway = len(centres[0]) // 2
    middle = centres[0][halfway], centres[1][halfway]
    track_radius_km = distance_km(*middle, *centres).max()
    return distance_km(*middle, latitudes, longitudes) < track_radius_km + radius_km


def read_best_tracks(connection: Connection, period: Period) -> dict[str, BestTrack]:
    """By storm id, the whole track of each storm that a forecast from that period could meet."""
    fixes = connection.execute(FIXES, [period.start, period.end + HORIZON]).df()
    return {storm_id: BestTrack(storm_id, own_fixes) for storm_id, own_fixes in fixes.groupby("storm_id")}
