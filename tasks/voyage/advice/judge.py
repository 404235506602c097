"""What counts against a plan: the wind while it waits, sails and lies at its destination, and the doubt that it enters.

A quarter of the scenarios choose among the plans. The rest score the chosen, so that luck flatters none of them.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Protocol

import numpy as np

from model.risk.exposure import HORIZON_H, Scenarios
from model.risk.plane import moved
from schemas.geo import wrap_longitude
from schemas.period import HOUR
from schemas.tables.tracks import THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from tasks.risk.weather import Met, Weather
from tasks.voyage.advice.footprints import Footprints, carried_on
from tasks.voyage.advice.plan import Score
from tasks.voyage.advice.side_risks import SideRisks
from tasks.voyage.assess import SHIP_STEP_H
from tasks.voyage.encounter import Places
from tasks.voyage.passage import ROUNDING_H, Passage, nearest_minute

CHOOSING_SHARE = 0.25
# A plan answers for the wind at its destination for this long after it arrives, or after it was planned to.
AFTER_ARRIVAL_H = 24
# Past the forecast, each scenario is carried on to this lead, so that no plan passes by putting the danger off.
LAST_LEAD_H = 2 * HORIZON_H
# Storms are looked for this far to each side of the passage, at every so many of its steps.
DETOUR_REACH_KM = 1000
PROBE_STEPS = 36
# A passage that is partly in doubt as planned may be so for this much more of its time.
DOUBT_SHARE_TOLERANCE = 0.1


class Judge(Protocol):
    """What the search asks of the weather."""

    @property
    def wind_kt(self) -> float: ...

    @property
    def accepted_chance(self) -> float: ...

    @property
    def departure_h(self) -> float:
        """The lead at which the ship was planned to leave. Every plan is judged from then."""

    @property
    def planned_duration_h(self) -> float: ...

    @property
    def choosing_count(self) -> int: ...

    @property
    def allowed_doubt_share(self) -> float: ...

    @property
    def last_lead_h(self) -> float:
        """Nothing counts after this."""

    def danger(self) -> tuple[float, float]:
        """The chance of the passage as planned, and the middle of its danger, in hours after it leaves."""

    def meets(self, lead_h: int, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """Place by choosing scenario: whether the wind blows there then."""

    def doubt_from_h(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """For each place, the first lead at which it is in doubt, or infinity."""

    def score(self, passage: Passage) -> Score: ...


@dataclass(frozen=True)
class Path:
    """The ship's place at each of some leads."""

    leads_h: np.ndarray
    latitudes: np.ndarray
    longitudes: np.ndarray

    def where(self, is_kept: np.ndarray) -> "Path":
        return Path(self.leads_h[is_kept], self.latitudes[is_kept], self.longitudes[is_kept])

    @property
    def within_forecast(self) -> "Path":
        return self.where(self.leads_h <= HORIZON_H + ROUNDING_H)

    @property
    def beyond_forecast(self) -> "Path":
        return self.where(self.leads_h > HORIZON_H + ROUNDING_H)


class ScenarioJudge:
    """Judges plans for one passage by the weather's scenarios."""

    last_lead_h = LAST_LEAD_H

    def __init__(self, weather: Weather, planned: Passage, wind_kt: float, accepted_chance: float) -> None:
        self.weather = weather
        self.planned = planned
        self.wind_kt = wind_kt
        self.accepted_chance = accepted_chance
        self.departure_h = self._lead_h(planned)
        self.planned_duration_h = planned.duration_h
        self.choosing_count = int(CHOOSING_SHARE * weather.scenario_count)

    def danger(self) -> tuple[float, float]:
        if self.departure_h >= HORIZON_H:
            return 0.0, 0.0
        is_met = self._met_as_planned.winds_kt >= self.wind_kt
        if not is_met.any():
            return 0.0, 0.0
        met_by_step = is_met.sum(axis=0)
        middle_lead_h = np.quantile(self._met_as_planned.leads_h, 0.5, weights=met_by_step, method="inverted_cdf")
        return float(is_met.any(axis=1).mean()), float(middle_lead_h - self.departure_h)

    def meets(self, lead_h: int, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        is_met = np.zeros((len(latitudes), self.choosing_count), bool)
        is_forecast = lead_h <= HORIZON_H
        hour = lead_h if is_forecast else lead_h - HORIZON_H
        for footprints in self._choosing_within if is_forecast else self._choosing_beyond:
            is_met[footprints.meetings(hour, latitudes, longitudes)] = True
        return is_met

    def doubt_from_h(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        by_doubt = self.weather.known.doubts_at(latitudes, longitudes).values()
        return np.min([np.full(len(latitudes), np.inf), *by_doubt], axis=0)

    @cached_property
    def allowed_doubt_share(self) -> float:
        """The share of its time that a plan may spend in doubt: none, unless the passage as planned spends some."""
        share, _ = self._doubts(self.judged_path(self.planned))
        return float(share + DOUBT_SHARE_TOLERANCE) if share else 0.0

    def score(self, passage: Passage) -> Score:
        path = self.judged_path(passage)
        peaks_kt = self._peaks_kt(path)
        scoring_kt = peaks_kt[self.choosing_count :]
        if self._is_safe_enough(scoring_kt) and not self._is_safe_enough(peaks_kt):
            # It must pass on all the scenarios too, or `voyage` would turn down the very plan that it advised.
            scoring_kt = peaks_kt
        chances = {wind_kt: float((scoring_kt >= wind_kt).mean()) for wind_kt in (*THRESHOLDS_KT, self.wind_kt)}
        chance = chances[self.wind_kt]

        doubt_share, doubts = self._doubts(path)
        passes = bool(chance <= self.accepted_chance and doubt_share <= self.allowed_doubt_share)

        unassessed_from = {**self._beyond_forecast(passage), **doubts}
        sentences = sorted(unassessed_from, key=lambda sentence: unassessed_from[sentence])
        return Score(
            chance,
            chances,
            passes,
            sentences,
            assessed_until=min(unassessed_from.values(), default=None),
            counts_arrival=self._lead_h(passage) + passage.duration_h + AFTER_ARRIVAL_H <= LAST_LEAD_H,
            side_risks=SideRisks(self.weather, self._at_sea(passage, path)),
        )

    def _is_safe_enough(self, peaks_kt: np.ndarray) -> bool:
        return bool((peaks_kt >= self.wind_kt).mean() <= self.accepted_chance)

    def _at_sea(self, passage: Passage, path: Path) -> Places:
        sailed_h = path.leads_h - self._lead_h(passage)
        is_at_sea = (sailed_h > -ROUNDING_H) & (sailed_h < passage.duration_h + SHIP_STEP_H)
        at_sea = path.where(is_at_sea).within_forecast
        return Places(at_sea.leads_h, at_sea.latitudes, at_sea.longitudes)

    def judged_path(self, passage: Passage) -> Path:
        """From the planned departure, through any wait, to a day after arrival."""
        arrival_h = max(self._lead_h(passage) + passage.duration_h, self.departure_h + self.planned_duration_h)
        return self._path(passage, min(arrival_h + AFTER_ARRIVAL_H, LAST_LEAD_H))

    @cached_property
    def _met_as_planned(self) -> Met:
        path = self._path(self.planned, min(self.departure_h + self.planned_duration_h, HORIZON_H))
        return Met(self.weather, path.leads_h, path.latitudes, path.longitudes, floor_kt=self.wind_kt)

    def _path(self, passage: Passage, last_lead_h: float) -> Path:
        """Its steps are those of the passage's own assessment, so that the two agree on what is over a chance."""
        leads_h = np.append(np.arange(max(self.departure_h, 0), last_lead_h - ROUNDING_H, SHIP_STEP_H), last_lead_h)
        return Path(leads_h, *passage.places(leads_h - self._lead_h(passage)))

    def _lead_h(self, passage: Passage) -> float:
        return (passage.departs_at - self.weather.known.at) / HOUR

    def _peaks_kt(self, path: Path) -> np.ndarray:
        """For each scenario, the strongest wind along the path."""
        floor_kt = min(self.wind_kt, *THRESHOLDS_KT)
        within = path.within_forecast
        winds_kt = self.weather.winds_along_kt(within.leads_h, within.latitudes, within.longitudes, floor_kt)
        peaks_kt = winds_kt.max(axis=1)
        beyond = path.beyond_forecast
        if not len(beyond.leads_h):
            return peaks_kt
        for carried in self._carried_on:
            hours = beyond.leads_h - HORIZON_H
            winds_ms = carried.along(hours, beyond.latitudes, beyond.longitudes, floor_kt / KNOTS_PER_MS)
            peaks_kt = np.maximum(peaks_kt, KNOTS_PER_MS * winds_ms.max(axis=1))
        return peaks_kt

    @cached_property
    def _systems(self) -> list:
        """The storms, formed or not, that may reach the passage or any detour."""
        path = self.judged_path(self.planned)
        latitudes, longitudes = path.latitudes[::PROBE_STEPS, None], path.longitudes[::PROBE_STEPS, None]
        north_km, east_km = DETOUR_REACH_KM * np.array([[0, 1, 1, -1, -1], [0, 1, -1, 1, -1]])
        latitudes, longitudes = moved(latitudes, longitudes, north_km, east_km)
        return self.weather.systems_near(latitudes.ravel(), wrap_longitude(longitudes.ravel()))

    @cached_property
    def _carried_on(self) -> list[Scenarios]:
        """The storms that are followed past the forecast. Those yet to form are, if they are much of the danger."""
        unformed_chance = (self._met_as_planned.unformed_kt >= self.wind_kt).any(axis=1).mean()
        is_unformed_a_danger = unformed_chance > self.accepted_chance / 2
        return [carried_on(system.scenarios) for system in self._systems if system.storm or is_unformed_a_danger]

    @cached_property
    def _choosing_within(self) -> list[Footprints]:
        return [self._for_choosing(system.scenarios) for system in self._systems]

    @cached_property
    def _choosing_beyond(self) -> list[Footprints]:
        return [self._for_choosing(scenarios) for scenarios in self._carried_on]

    def _for_choosing(self, scenarios: Scenarios) -> Footprints:
        return Footprints(scenarios.part(slice(self.choosing_count)), self.wind_kt / KNOTS_PER_MS)

    def _doubts(self, path: Path) -> tuple[float, dict[str, datetime]]:
        """The share of the path that is in doubt, and a sentence for each doubt with the time at which it begins."""
        path = path.within_forecast
        is_in_doubt = np.zeros(len(path.leads_h), bool)
        doubts = {}
        for reason, from_h in self.weather.known.doubts_at(path.latitudes, path.longitudes).items():
            is_reached = from_h <= path.leads_h
            is_in_doubt |= is_reached
            if is_reached.any():
                time = self._time(path.leads_h[is_reached][0])
                doubts[f"The plan is in doubt from {time:%d %b %H:%M} UTC. {reason}"] = time
        return float(is_in_doubt.mean()), doubts

    def _beyond_forecast(self, passage: Passage) -> dict[str, datetime]:
        """A sentence on what is left to sail at the forecast's end, if anything is, with that time."""
        forecast_h = HORIZON_H - self._lead_h(passage)
        if passage.duration_h <= forecast_h + ROUNDING_H:
            return {}
        left_nmi = passage.distance_nmi - passage.sailed_nmi(forecast_h)
        time = self._time(HORIZON_H)
        sentence = (
            f"The plan's last {left_nmi:,.0f} nmi, after {time:%d %b %H:%M} UTC, are beyond the forecast. They are "
            "checked only against the present storms, held to their last course and strength."
        )
        if self._lead_h(passage) + passage.duration_h + AFTER_ARRIVAL_H > LAST_LEAD_H:
            sentence += f" Nothing is checked after {self._time(LAST_LEAD_H):%d %b %H:%M} UTC."
        return {sentence: time}

    def _time(self, lead_h: float) -> datetime:
        return nearest_minute(self.weather.known.at + lead_h * HOUR)
