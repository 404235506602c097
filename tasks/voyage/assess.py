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
from tasks.voyage.passage import Passage
from warehouse.query import basins_of

# A fast ship and a fast storm close by about 25 km in this time, less than an eyewall's width.
SHIP_STEP_H = 1 / 3
SHIFTS_H = (-24, -12, -6, 6, 12, 24)
# A cyclone's wind under this is lost in the weather round it.
FLOOR_KT = 10
# The onset is the time by which this share of the scenarios that meet a wind have met it, if enough do.
ONSET_SHARE = 0.05
MIN_ONSET_CHANCE = 0.01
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
    passage: Passage
    status: str
    # Why it is not simply assessed.
    reasons: list[str]
    # Hours after the issue time, for the part of the passage within the forecast.
    hours: np.ndarray
    # Scenario by those hours.
    winds_kt: np.ndarray
    approaches: list[Approach]
    # The invests and formation alerts within reach.
    disturbances: list[Disturbance]

    def chance(self, wind_kt: float) -> float | None:
        return None if self.status == "unknown" else float((self.winds_kt >= wind_kt).any(axis=1).mean())

    def onset_h(self, wind_kt: float) -> float | None:
        if (self.chance(wind_kt) or 0) < MIN_ONSET_CHANCE:
            return None
        is_met = self.winds_kt >= wind_kt
        return float(np.quantile(self.hours[is_met.argmax(axis=1)[is_met.any(axis=1)]], ONSET_SHARE, method="lower"))

    @property
    def closest(self) -> Approach | None:
        return min(self.approaches, key=lambda each: each.distance_km, default=None)


def assess(known: KnownStorms, passage: Passage) -> Assessment:
    start_h = (passage.departs_at - known.at) / HOUR
    end_h = start_h + passage.arrivals_h[-1]
    if not 0 <= start_h < HORIZON_H:
        reason = "It leaves before the issue time." if start_h < 0 else f"It leaves after the forecast's {HORIZON_H} h."
        return Assessment(passage, "unknown", [reason], np.empty(0), np.empty((SCENARIOS, 0)), [], [])
    last_h = min(end_h, HORIZON_H)
    hours = np.linspace(start_h, last_h, int(np.ceil((last_h - start_h) / SHIP_STEP_H)) + 1)
    places = passage.places(hours - start_h)
    winds_kt = winds_along_kt(known.storms, hours, *places)
    basins = set(basins_of(*places))
    reasons = [reason for reason, arrives_h in known.doubts_at(*places).items() if (arrives_h <= hours).any()]
    status = known.status(basins, is_in_doubt=bool(reasons), is_reached=bool(winds_kt.any()))
    if status != "unknown" and end_h > HORIZON_H + 1e-6:
        status = "partial"
        reasons.append(f"The last {end_h - HORIZON_H:,.1f} h of the passage are beyond the forecast's {HORIZON_H} h.")
    storms = [each for each in known.storms if each.basin in basins or each.scenarios.may_reach(*places).any()]
    approaches = [_approach(storm, hours, *places) for storm in storms if status != "unknown"]
    disturbances = [each for each, arrives_h in known.disturbances_at(*places).items() if (arrives_h <= hours).any()]
    return Assessment(passage, status, reasons, hours, winds_kt, [each for each in approaches if each], disturbances)


def winds_along_kt(
    storms: list[KnownStorm], hours: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray
) -> np.ndarray:
    """Scenario by time: the strongest of the storms' winds."""
    winds_ms = np.zeros((SCENARIOS, len(hours)), np.float32)
    for storm in storms:
        if (is_near := storm.scenarios.may_reach(latitudes, longitudes)).any():
            own_ms = storm.scenarios.at(hours[is_near]).along(
                latitudes[is_near], longitudes[is_near], FLOOR_KT / KNOTS_PER_MS
            )
            winds_ms[:, is_near] = np.maximum(winds_ms[:, is_near], own_ms)
    return winds_ms * KNOTS_PER_MS


def central_hours(storm: KnownStorm) -> np.ndarray:
    """The hours for which its central track means anything: while it is forecast to be at least a depression."""
    is_alive = storm.central.vortex.maximum_ms[0] * KNOTS_PER_MS >= 20
    last_h = HOURS[is_alive].max(initial=0)
    official = storm.outlook.official
    return HOURS[: int(min(last_h, official.hours[-1] + 24) if official else last_h) + 1]


def _approach(storm: KnownStorm, hours: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray) -> Approach | None:
    central = storm.central.at(hours)
    distances_km = np.where(
        hours <= central_hours(storm)[-1],
        distance_km(central.latitude[0], central.longitude[0], latitudes, longitudes),
        np.inf,
    )
    if np.isinf(distances_km[at := distances_km.argmin()]):
        return None
    ends = central.latitude[0, at], central.longitude[0, at], latitudes[at], longitudes[at]
    north_km, east_km = offsets_km(*ends)
    is_right = bool(east_km * central.vortex.north_ms[0, at] - north_km * central.vortex.east_ms[0, at] > 0)
    bearing = COMPASS[round(float(np.degrees(bearing_rad(*ends))) / 45) % 8]
    side = "right" if is_right else "left"
    return Approach(
        storm, float(distances_km[at]), storm.at + hours[at] * HOUR, bearing, side, is_right == bool(ends[0] > 0)
    )
