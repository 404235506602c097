"""The chances that the scenarios give a moving ship, and how much of its passage they cover."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from model.risk.exposure import HORIZON_H
from schemas.period import HOUR
from tasks.risk.doubt import Doubt
from tasks.risk.known import Disturbance, KnownStorms
from tasks.risk.weather import Met
from tasks.voyage.encounter import Approach, Places, closest_approach
from tasks.voyage.passage import ROUNDING_H, Passage
from warehouse.query import basins_of

# A fast ship and a fast storm close by about 25 km in this time, less than an eyewall's width.
SHIP_STEP_H = 1 / 3
# The onset is the time by which this share of the scenarios that meet a wind have met it, if enough do.
ONSET_SHARE = 0.05
MIN_ONSET_CHANCE = 0.01


class Steps(NamedTuple):
    """One departure's part of the way, as far as the forecast goes."""

    passage: Passage
    places: Places
    basins: set[str]
    # For each place, False if a doubt gets there no later than the ship.
    is_known: np.ndarray
    doubts: list[Doubt]
    # The invests and formation alerts within reach.
    disturbances: list[Disturbance]


class Way:
    """The places that a passage goes through, and what is known of each. Any departure goes through the same ones."""

    def __init__(self, known: KnownStorms, passage: Passage, most_early_h: float) -> None:
        self.passage = passage
        self.departure_h = (passage.departs_at - known.at) / HOUR
        earliest_departure_h = max(self.departure_h - most_early_h, 0)
        last_h = np.clip(HORIZON_H - earliest_departure_h, 0, passage.duration_h)
        self.sailed_h = np.append(np.arange(0, last_h - ROUNDING_H, SHIP_STEP_H), last_h)
        self.latitudes, self.longitudes = passage.places(self.sailed_h)
        self.basins = basins_of(self.latitudes, self.longitudes)

        # The route's own points are asked about with the steps, since each asking has a fixed cost.
        points = passage.route.points
        latitudes = np.append(self.latitudes, points["latitude"].to_numpy(float))
        longitudes = np.append(self.longitudes, points["longitude"].to_numpy(float))
        self._doubts = [(doubt, doubt.arrives_h(latitudes, longitudes)) for doubt in known.doubts]
        self._disturbances = list(known.disturbances_at(self.latitudes, self.longitudes).items())

    @property
    def points_in_doubt_from_h(self) -> np.ndarray:
        """For each point of the route, the first lead at which any doubt reaches it, or infinity."""
        from_h = np.full(len(self.passage.arrivals_h), np.inf)
        for _, arrives_h in self._doubts:
            from_h = np.minimum(from_h, arrives_h[len(self.sailed_h) :])
        return from_h

    def steps(self, shift_h: float = 0) -> Steps:
        """For the ship that leaves so many hours later than planned. There are none if that is outside the forecast."""
        departure_h = self.departure_h + shift_h
        leads_h = departure_h + self.sailed_h
        count = int((leads_h <= HORIZON_H + ROUNDING_H).sum()) if 0 <= departure_h < HORIZON_H else 0
        leads_h = np.minimum(leads_h[:count], HORIZON_H)

        is_known = np.ones(count, bool)
        doubts = []
        for doubt, arrives_h in self._doubts:
            is_reached = arrives_h[:count] <= leads_h
            if is_reached.any():
                is_known &= ~is_reached
                doubts.append(doubt)
        disturbances = [each for each, arrives_h in self._disturbances if (arrives_h[:count] <= leads_h).any()]
        places = Places(leads_h, self.latitudes[:count], self.longitudes[:count])
        return Steps(self.passage.shifted(shift_h), places, set(self.basins[:count]), is_known, doubts, disturbances)


@dataclass(frozen=True)
class Assessment:
    """What one departure may meet. It keeps no scenario, so a whole fleet's take little memory."""

    steps: Steps
    # "assessed", "partial" or "unknown".
    status: str
    # Why it is not simply assessed.
    reasons: list[str]
    # By wind in knots: the share of the scenarios in which the ship ever meets it. Empty if the status is unknown.
    chances: dict[float, float]
    # By wind in knots: the earliest lead at which the ship should expect it, unless it is too unlikely.
    onsets_h: dict[float, float]
    # The part of the chance of 34 kt that only storms not yet formed bring.
    unformed_chance: float | None
    approaches: list[Approach]

    @property
    def passage(self) -> Passage:
        return self.steps.passage

    def chance(self, wind_kt: float) -> float | None:
        return self.chances.get(wind_kt)

    @property
    def closest(self) -> Approach | None:
        return min(self.approaches, key=lambda approach: approach.distance_km, default=None)


def assess(steps: Steps, met: Met, winds_kt: list[float]) -> Assessment:
    """The chances of each of those winds. `met` is the weather along the steps."""
    known = met.weather.known
    departure_h = (steps.passage.departs_at - known.at) / HOUR
    if departure_h < 0:
        return _unknown(steps, ["It leaves before the issue time."])
    if departure_h >= HORIZON_H:
        return _unknown(steps, [f"It leaves after the forecast's {HORIZON_H} h."])
    reasons = [doubt.reason for doubt in steps.doubts]
    status = known.status(steps.basins, is_in_doubt=bool(reasons), is_reached=met.is_reached)
    if status == "unknown":
        return _unknown(steps, reasons)

    beyond_h = departure_h + steps.passage.duration_h - HORIZON_H
    if beyond_h > ROUNDING_H:
        status = "partial"
        reasons.append(f"The last {beyond_h:,.1f} h of the passage are beyond the forecast's {HORIZON_H} h.")

    chances = {}
    onsets_h = {}
    peaks_kt = met.winds_kt.max(axis=1)
    for wind_kt in winds_kt:
        is_ever_met = peaks_kt >= wind_kt
        chances[wind_kt] = float(is_ever_met.mean())
        if chances[wind_kt] >= MIN_ONSET_CHANCE:
            first_steps = (met.winds_kt[is_ever_met] >= wind_kt).argmax(axis=1)
            onsets_h[wind_kt] = float(np.quantile(steps.places.leads_h[first_steps], ONSET_SHARE, method="lower"))

    relevant = [storm for storm in known.storms if storm.basin in steps.basins or storm in met.by_storm]
    approaches = [approach for storm in relevant if (approach := closest_approach(storm, steps.places))]
    return Assessment(steps, status, reasons, chances, onsets_h, met.unformed_chance(), approaches)


def _unknown(steps: Steps, reasons: list[str]) -> Assessment:
    return Assessment(steps, "unknown", reasons, chances={}, onsets_h={}, unformed_chance=None, approaches=[])
