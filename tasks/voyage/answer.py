"""A voyage's whole answer. The verdict is worked out at once, and all else when it is first asked for."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from schemas.period import HOUR
from schemas.tables.tracks import THRESHOLDS_KT
from schemas.units import KM_PER_NMI
from tasks.reports.bulletin import BEST_TRACK_NOTE
from tasks.risk.known import KnownStorms
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import FLOOR_KT, GALE_KT, Met, Weather
from tasks.voyage.advice import Advice, advise
from tasks.voyage.assess import Assessment, Way, assess
from tasks.voyage.conditions import (
    Berth,
    Conditions,
    Point,
    after_arrival,
    before_departure,
    conditions_along,
    route_points,
)
from tasks.voyage.encounter import Approach, Spread, spread_of
from tasks.voyage.passage import ROUNDING_H, Passage
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import Route
from tasks.voyage.under_way import remaining_passage
from tasks.voyage.verdict import CAUTION_SHARE, Verdict, verdict_of

SCOPE = (
    "This covers the 1-minute sustained wind and the seas of tropical cyclones, those not yet formed included. "
    "It leaves out distant swell and other weather, and does not replace official warnings."
)
# The other departures that are assessed, in hours later than planned.
SHIFTS_H = (-24, -12, -6, 6, 12, 24)
# The name of the ship's own limit among the thresholds, which gives `p_limit` beside `p34` in the JSON.
LIMIT_NAME = "_limit"
# A storm concerns the ship if it has this chance of bringing the wind, or its track comes this near.
CONCERN_CHANCE = 0.01
CONCERN_KM = 600 * KM_PER_NMI


@dataclass(frozen=True)
class Threat:
    """A storm that concerns the passage."""

    storm: KnownStorm
    # Its own chance of bringing the wind that the verdict is about.
    chance: float
    # None if its track has ended before the ship leaves.
    approach: Approach | None


@dataclass(frozen=True, eq=False)
class Answer:
    weather: Weather
    request: VoyageRequest
    way: Way
    planned: Assessment
    # None if the status is unknown.
    conditions: Conditions | None
    # The ship's own wind limit, from the request or else from the route.
    limit_kt: float | None
    is_under_way: bool
    is_replay: bool
    is_simulated: bool

    @property
    def known(self) -> KnownStorms:
        return self.weather.known

    @property
    def issued_at(self) -> datetime:
        return self.known.at

    @property
    def passage(self) -> Passage:
        """What is left of the passage as planned."""
        return self.planned.passage

    @property
    def speed_kt(self) -> float:
        """The ship's mean speed, leaving out its stays."""
        sailing_h = (self.passage.arrivals_h[1:] - self.passage.departures_h[:-1]).sum()
        return float(self.passage.distance_nmi / max(sailing_h, ROUNDING_H))

    @property
    def status(self) -> str:
        return self.planned.status

    @property
    def thresholds_kt(self) -> dict[str, float]:
        return _thresholds_kt(self.limit_kt)

    @property
    def wind_kt(self) -> float:
        """The wind that the verdict is about."""
        return self.limit_kt or GALE_KT

    @property
    def chance(self) -> float | None:
        """The chance of that wind."""
        return self.planned.chance(self.wind_kt)

    @property
    def is_wind_near_limit(self) -> bool:
        """True if that chance is enough, by itself, to keep the passage from being clear."""
        return (self.chance or 0) > CAUTION_SHARE * self.request.accepted_chance

    @property
    def is_wind_a_concern(self) -> bool:
        return self.is_wind_near_limit or (self.chance or 0) >= CONCERN_CHANCE

    @property
    def high_seas_chance(self) -> float | None:
        return self.conditions.high_seas_chance if self.conditions else None

    @property
    def has_high_seas(self) -> bool:
        """A ship whose own limit is above a gale has said that it takes a gale's seas."""
        return self.wind_kt <= GALE_KT and (self.high_seas_chance or 0) > self.request.accepted_chance

    @property
    def has_unread_alert(self) -> bool:
        """Other alerts count in the chances, but one with no position cannot."""
        return any(disturbance.fix is None for disturbance in self.planned.steps.disturbances)

    @property
    def is_destination_at_risk(self) -> bool:
        return self.destination is not None and self.destination.chance > self.request.accepted_chance

    @property
    def is_origin_at_risk(self) -> bool:
        return self.origin is not None and self.origin.chance > self.request.accepted_chance

    @property
    def calls_for_caution(self) -> bool:
        """True if what is known would keep the passage from being clear, were all the rest assessed."""
        is_an_end_at_risk = self.is_origin_at_risk or self.is_destination_at_risk
        return self.is_wind_near_limit or self.has_high_seas or self.has_unread_alert or is_an_end_at_risk

    @property
    def verdict(self) -> Verdict:
        by_wind = verdict_of(self.status, self.chance, self.request.accepted_chance)
        return Verdict.CAUTION if by_wind is Verdict.CLEAR and self.calls_for_caution else by_wind

    def time_at(self, lead_h: float) -> datetime:
        return self.issued_at + lead_h * HOUR

    def lead_h(self, time: datetime) -> float:
        return (time - self.issued_at) / HOUR

    def moment(self, step: int) -> tuple[datetime, float, float]:
        """The time, latitude and longitude of one of the planned passage's steps."""
        leads_h, latitudes, longitudes = self.planned.steps.places
        return self.time_at(leads_h[step]), float(latitudes[step]), float(longitudes[step])

    @property
    def last_known_step(self) -> int | None:
        """The step at which the assessment ends, or None if it never starts."""
        known_count = int(np.logical_and.accumulate(self.planned.steps.is_known).sum())
        return known_count - 1 if known_count else None

    def onset(self, assessment: Assessment, wind_kt: float) -> datetime | None:
        """The earliest time at which the ship should expect that wind, or None if it is too unlikely.

        It is taken back to the hour, since its minutes mean nothing, but not to before the ship leaves.
        """
        if wind_kt not in assessment.onsets_h:
            return None
        whole_hour = self.time_at(assessment.onsets_h[wind_kt]).replace(minute=0, second=0, microsecond=0)
        return max(whole_hour, assessment.passage.departs_at)

    @cached_property
    def advice(self) -> Advice | None:
        """Safer plans, if the passage is over the accepted chance."""
        if self.verdict is not Verdict.AVOID or not self.request.wants_advice:
            return None
        request = self.request
        return advise(
            self.weather, self.passage, self.wind_kt, request.accepted_chance, request.speed_range_kt, self.is_under_way
        )

    @cached_property
    def shifted(self) -> dict[int, Assessment]:
        """The other departures, by hours later than planned. A ship under way has none."""
        if self.is_under_way:
            return {}
        winds_kt = list(self.thresholds_kt.values())
        shifted = {}
        for shift_h in SHIFTS_H:
            steps = self.way.steps(shift_h)
            shifted[shift_h] = assess(steps, Met(self.weather, *steps.places, floor_kt=min(winds_kt)), winds_kt)
        return shifted

    @cached_property
    def origin(self) -> Berth | None:
        """The risk at the first point until the ship leaves, even if that is after the forecast ends."""
        return before_departure(self.weather, self.way, self.wind_kt)

    @cached_property
    def destination(self) -> Berth | None:
        """The risk at the last point after arrival, if the forecast reaches that far."""
        if self.status == "unknown":
            return None
        return after_arrival(self.weather, self.way, self.wind_kt)

    @cached_property
    def arrivals(self) -> list[Point]:
        """Each point of the route, with the wind and the seas at its time."""
        return route_points(self.weather, self.way)

    @property
    def basins(self) -> list[str]:
        """The basins that the ship may be in within the forecast, even if it leaves a day early."""
        return sorted(set(self.way.basins))

    @cached_property
    def storms(self) -> list[KnownStorm]:
        """The storms that are in the passage's basins, that may reach it, or that put it in doubt."""
        return [
            storm
            for storm in self.known.storms
            if storm.basin in self.basins
            or self._casts_doubt(storm)
            or storm.scenarios.may_reach(self.way.latitudes, self.way.longitudes).any()
        ]

    def _casts_doubt(self, storm: KnownStorm) -> bool:
        return storm.state is State.OVERDUE and any(doubt is storm.doubt for doubt in self.planned.steps.doubts)

    @cached_property
    def threats(self) -> list[Threat]:
        """The storms that concern the passage or either of its ends: the most dangerous first, and then the nearest."""
        approaches = {approach.storm: approach for approach in self.planned.approaches}
        chances = self.conditions.storm_chances if self.conditions else {}
        ends = [end for end in (self.origin, self.destination) if end]
        storms_at_ends = [end.storm for end in ends if end.chance >= CONCERN_CHANCE]
        threats = []
        for storm in self.storms:
            threat = Threat(storm, chances.get(storm, 0.0), approaches.get(storm))
            is_likely = threat.chance >= min(CONCERN_CHANCE, self.request.accepted_chance)
            if is_likely or _distance_km(threat) < CONCERN_KM or storm in storms_at_ends or self._casts_doubt(storm):
                threats.append(threat)
        return sorted(threats, key=lambda threat: (-threat.chance, _distance_km(threat)))

    def spread(self, approach: Approach) -> Spread:
        """How the scenarios differ about one of the planned passage's approaches."""
        if approach.storm not in self._spreads:
            self._spreads[approach.storm] = spread_of(approach, self.planned.steps.places)
        return self._spreads[approach.storm]

    @cached_property
    def _spreads(self) -> dict[KnownStorm, Spread]:
        return {}

    @property
    def hindsight_notes(self) -> list[str]:
        """What makes a replay better than the answer could have been at the time."""
        notes = []
        if any(storm.is_best_track for storm in self.storms):
            notes.append(BEST_TRACK_NOTE)
        if any(storm.modelled and storm.modelled.is_seen for storm in self.storms):
            notes.append("TCDM learnt from these very days, so its forecast looks better than it is.")
        return notes


def _distance_km(threat: Threat) -> float:
    return threat.approach.distance_km if threat.approach else np.inf


def _thresholds_kt(limit_kt: float | None) -> dict[str, float]:
    """Each wind that is given a chance, by its name in the JSON."""
    thresholds_kt: dict[str, float] = {str(kt): kt for kt in THRESHOLDS_KT}
    if limit_kt:
        thresholds_kt[LIMIT_NAME] = limit_kt
    return thresholds_kt


def answer_voyage(
    weather: Weather, route: Route, request: VoyageRequest, is_replay: bool = False, is_simulated: bool = False
) -> Answer:
    """Assesses what is left of the passage at the weather's time. It reads nothing, so many ships can share a draw.

    Raises ArrivedError if nothing is left, and CyclaneError if the route and the request make no passage.
    """
    remaining = remaining_passage(route, request, weather.known.at)
    limit_kt = request.limit_kt or route.limit_kt
    way = Way(weather.known, remaining.passage, most_early_h=-min(SHIFTS_H))
    steps = way.steps()
    wind_kt = limit_kt or GALE_KT
    met = Met(weather, *steps.places, floor_kt=min(FLOOR_KT, wind_kt))
    planned = assess(steps, met, list(_thresholds_kt(limit_kt).values()))
    conditions = None if planned.status == "unknown" else conditions_along(steps, met, wind_kt)
    return Answer(weather, request, way, planned, conditions, limit_kt, remaining.is_under_way, is_replay, is_simulated)
