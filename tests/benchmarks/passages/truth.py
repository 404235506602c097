"""What happened, by the gale radii of NHC's best tracks, and where the archive of its advisories has holes."""

from datetime import datetime

import numpy as np

from model.risk.plane import offsets_km
from model.risk.vortex import QUADRANT_MEAN
from schemas.geo import distance_km
from schemas.period import HOUR
from schemas.tables.tracks import QUADRANTS

EPOCH = datetime(2000, 1, 1)
RADII = [f"r34_{quadrant}_km" for quadrant in QUADRANTS]
# A radius is its quadrant's greatest, so the whole of it overstates the gale's area. Both readings are scored.
READINGS = {"analysed radii": 1.0, "quadrant means": QUADRANT_MEAN}
# The hours from each fix to the nearest advisory on its storm, if there is any.
FIXES = """
    SELECT *, (
        SELECT min(abs(epoch(issued_at) - epoch(time))) / 3600 FROM advisories
        WHERE is_forecast AND advisories.track_id = tracks.track_id
    ) AS from_advisory_h
    FROM tracks WHERE source = 'hurdat2' AND time >= ? AND time < ? ORDER BY time, track_id
"""
# A best track may start a little before the first advisory. A longer silence is taken for a hole in the archive.
LONGEST_SILENCE_H = 24
HOLE_REACH_KM = 1000


def hours_of(time):
    return (time - EPOCH) / HOUR


class Truth:
    def __init__(self, connection, period):
        fixes = connection.execute(FIXES, [period.start, period.end]).df()
        fixes = fixes.assign(hours=hours_of(fixes["time"]), **{name: fixes[name].fillna(0) for name in RADII})
        self.tracks = [track for _, track in fixes.groupby("track_id")]
        self.spans_h = np.array([[track["hours"].min(), track["hours"].max()] for track in self.tracks])
        is_warned_on = fixes["status"].isin(["tropical", "subtropical"]) & fixes[RADII].any(axis=1)
        is_archived = fixes["from_advisory_h"].fillna(np.inf) <= LONGEST_SILENCE_H
        self.gale_fixes = fixes[is_warned_on & is_archived]
        self.holes = fixes[is_warned_on & ~is_archived]

    def first_gales_h(self, hours, latitudes, longitudes):
        """For each of READINGS, the first of those hours at which the ship is within a gale's radius, or NaN."""
        share_of_radius = np.full(len(hours), np.inf)
        for number in np.flatnonzero((self.spans_h[:, 0] <= hours[-1]) & (self.spans_h[:, 1] >= hours[0])):
            share_of_radius = np.fmin(
                share_of_radius, _share_of_radius(self.tracks[number], hours, latitudes, longitudes)
            )
        return {name: min(hours[share_of_radius < share], default=np.nan) for name, share in READINGS.items()}

    def has_hole_near(self, first_h, last_h, latitudes, longitudes):
        """True if a storm whose advisories are missing came near any of the places between those hours."""
        holes = self.holes[self.holes["hours"].between(first_h, last_h)]
        centres = holes["latitude"].to_numpy()[:, None], holes["longitude"].to_numpy()[:, None]
        return bool((distance_km(*centres, latitudes, longitudes) < HOLE_REACH_KM).any())


def _share_of_radius(track, hours, latitudes, longitudes):
    """The ship's range from the centre, over the gale's radius in its quadrant."""
    latitude = np.interp(hours, track["hours"], track["latitude"])
    longitude = np.interp(hours, track["hours"], np.unwrap(track["longitude"], period=360))
    north_km, east_km = offsets_km(latitude, longitude, latitudes, longitudes)
    radii_km = np.array([np.interp(hours, track["hours"], track[name], left=0, right=0) for name in RADII])
    quadrants = (np.arctan2(east_km, north_km) // (np.pi / 2)).astype(int) % 4
    radius_km = radii_km[quadrants, np.arange(len(hours))]
    return np.divide(np.hypot(north_km, east_km), radius_km, out=np.full(len(hours), np.inf), where=radius_km > 0)
