"""What the storms' scenarios bring to a moving ship."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from model.risk.exposure import HORIZON_H, HOURS
from model.risk.plane import offsets_km
from model.risk.scenarios import SCENARIOS
from schemas.geo import bearing_rad, distance_km
from schemas.period import HOUR
from schemas.units import KNOTS_PER_MS
from tasks.risk.known import Disturbance, KnownStorms
from tasks.risk.storm import KnownStorm
from tasks.voyage.passage import ROUNDING_H, Passage
from warehouse.query import basins_of

# A fast ship and a fast storm close by about 25 km in this time, less than an eyewall's width.
SHIP_STEP_H = 1 / 3
# A cyclone's wind under this is lost in the weather round it.
FLOOR_KT = 10
# The onset is the time by which this share of the scenarios that meet a wind have met it, if enough do.
ONSET_SHARE = 0.05
MIN_ONSET_CHANCE = 0.01
# A central track means something while the storm is at least a depression, and for a day past its official forecast.
DEPRESSION_KT = 20
TRACK_OUTLASTS_FORECAST_H = 24
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


@dataclass(frozen=True)
class Approach:
    """The ship's least distance from a storm's central track."""

    storm: KnownStorm
    distance_km: float
    time: datetime
    # Where the ship is from the centre, and which side of the track that is.
    bearing: str
    side: str
    is_dangerous_side: bool


@dataclass(frozen=True)
class Assessment:
    """What one passage may meet."""

    passage: Passage
    # "assessed", "partial" or "unknown".
    status: str
    # Why it is not simply assessed.
    reasons: list[str]
    # Hours after the issue time, for the part of the passage within the forecast.
    leads_h: np.ndarray
    # Scenario by those leads: the wind at the ship.
    winds_kt: np.ndarray
    approaches: list[Approach]
    # The invests and formation alerts within reach.
    disturbances: list[Disturbance]

    def chance(self, wind_kt: float) -> float | None:
        """The share of the scenarios in which the ship meets that wind at any time, or None if that is unknown."""
        if self.status == "unknown":
            return None
        is_ever_met = (self.winds_kt >= wind_kt).any(axis=1)
        return float(is_ever_met.mean())

    def onset_h(self, wind_kt: float) -> float | None:
        """The earliest lead at which the ship should expect that wind, or None if it is too unlikely or unknown."""
        chance = self.chance(wind_kt)
        if chance is None or chance < MIN_ONSET_CHANCE:
            return None
        is_met = self.winds_kt >= wind_kt
        is_ever_met = is_met.any(axis=1)
        first_met_h = self.leads_h[is_met[is_ever_met].argmax(axis=1)]
        return float(np.quantile(first_met_h, ONSET_SHARE, method="lower"))

    @property
    def closest(self) -> Approach | None:
        return min(self.approaches, key=lambda approach: approach.distance_km, default=None)


def assess(known: KnownStorms, passage: Passage) -> Assessment:
    """Sails the passage through every scenario, as far as the forecast goes."""
    departure_h = (passage.departs_at - known.at) / HOUR
    if departure_h < 0:
        return _outside_forecast(passage, "It leaves before the issue time.")
    if departure_h >= HORIZON_H:
        return _outside_forecast(passage, f"It leaves after the forecast's {HORIZON_H} h.")
    arrival_h = departure_h + passage.duration_h
    leads_h = _ship_steps_h(departure_h, min(arrival_h, HORIZON_H))
    latitudes, longitudes = passage.places(leads_h - departure_h)
    winds_kt = winds_along_kt(known.storms, leads_h, latitudes, longitudes)

    basins = set(basins_of(latitudes, longitudes))
    reasons = _reaching_ship(known.doubts_at(latitudes, longitudes), leads_h)
    status = known.status(basins, is_in_doubt=bool(reasons), is_reached=bool(winds_kt.any()))
    disturbances = _reaching_ship(known.disturbances_at(latitudes, longitudes), leads_h)
    if status == "unknown":
        return Assessment(passage, status, reasons, leads_h, winds_kt, approaches=[], disturbances=disturbances)

    if arrival_h > HORIZON_H + ROUNDING_H:
        status = "partial"
        beyond_h = arrival_h - HORIZON_H
        reasons.append(f"The last {beyond_h:,.1f} h of the passage are beyond the forecast's {HORIZON_H} h.")
    approaches = []
    for storm in known.storms:
        is_relevant = storm.basin in basins or storm.scenarios.may_reach(latitudes, longitudes).any()
        approach = _closest_approach(storm, leads_h, latitudes, longitudes) if is_relevant else None
        if approach:
            approaches.append(approach)
    return Assessment(passage, status, reasons, leads_h, winds_kt, approaches, disturbances)


def _outside_forecast(passage: Passage, reason: str) -> Assessment:
    no_winds_kt = np.empty((SCENARIOS, 0))
    return Assessment(passage, "unknown", [reason], np.empty(0), no_winds_kt, approaches=[], disturbances=[])


def _ship_steps_h(first_h: float, last_h: float) -> np.ndarray:
    step_count = int(np.ceil((last_h - first_h) / SHIP_STEP_H))
    return np.linspace(first_h, last_h, step_count + 1)


def _reaching_ship(first_leads_h: dict, leads_h: np.ndarray) -> list:
    """The keys that get to any of the ship's places no later than it does. Each has its first lead at each place."""
    return [key for key, first_lead_h in first_leads_h.items() if (first_lead_h <= leads_h).any()]


def winds_along_kt(
    storms: list[KnownStorm], leads_h: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray
) -> np.ndarray:
    """Scenario by lead: the strongest of the storms' winds, along a path that has one place for each lead."""
    winds_ms = np.zeros((SCENARIOS, len(leads_h)), np.float32)
    for storm in storms:
        is_near = storm.scenarios.may_reach(latitudes, longitudes)
        if not is_near.any():
            continue
        path = leads_h[is_near], latitudes[is_near], longitudes[is_near]
        storm_ms = storm.scenarios.along(*path, FLOOR_KT / KNOTS_PER_MS)
        winds_ms[:, is_near] = np.maximum(winds_ms[:, is_near], storm_ms)
    return winds_ms * KNOTS_PER_MS


def central_hours(storm: KnownStorm) -> np.ndarray:
    """The whole hours from the issue time for which the storm's central track means anything."""
    is_at_least_depression = storm.central.vortex.maximum_ms[0] * KNOTS_PER_MS >= DEPRESSION_KT
    last_h = HOURS[is_at_least_depression].max(initial=0)
    official = storm.outlook.official
    if official:
        last_h = min(last_h, official.hours[-1] + TRACK_OUTLASTS_FORECAST_H)
    return HOURS[: int(last_h) + 1]


def _closest_approach(
    storm: KnownStorm, leads_h: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray
) -> Approach | None:
    """None if the storm's central track has ended before the ship leaves."""
    is_tracked = leads_h <= central_hours(storm)[-1]
    if not is_tracked.any():
        return None
    central = storm.central.at(leads_h)
    storm_latitudes = central.latitude[0]
    storm_longitudes = central.longitude[0]
    distances_km = distance_km(storm_latitudes, storm_longitudes, latitudes, longitudes)
    closest = np.where(is_tracked, distances_km, np.inf).argmin()

    centre = storm_latitudes[closest], storm_longitudes[closest]
    ship = latitudes[closest], longitudes[closest]
    north_km, east_km = offsets_km(*centre, *ship)
    storm_north_ms = central.vortex.north_ms[0, closest]
    storm_east_ms = central.vortex.east_ms[0, closest]
    is_right_of_track = bool(east_km * storm_north_ms - north_km * storm_east_ms > 0)
    # The dangerous semicircle is right of the track in the north, and left of it in the south.
    is_northern = storm_latitudes[closest] > 0
    return Approach(
        storm,
        distance_km=float(distances_km[closest]),
        time=storm.at + leads_h[closest] * HOUR,
        bearing=_compass_point(float(np.degrees(bearing_rad(*centre, *ship)))),
        side="right" if is_right_of_track else "left",
        is_dangerous_side=is_right_of_track if is_northern else not is_right_of_track,
    )


def _compass_point(bearing_deg: float) -> str:
    degrees_per_point = 360 / len(COMPASS)
    return COMPASS[round(bearing_deg / degrees_per_point) % len(COMPASS)]
