"""One draw of all the cyclones' wind and seas, formed or not, and what it brings to places and to ships."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from model.risk.exposure import NEVER, SCENARIOS, Scenarios
from model.risk.seas import Seas, draw_seas
from schemas.tables.tracks import THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from tasks.risk.known import KnownStorms
from tasks.risk.seas import seas_of
from tasks.risk.storm import KnownStorm

GALE_KT = THRESHOLDS_KT[0]
HIGH_SEAS_M = 4.0
# A cyclone's wind and seas under these are lost in the weather round it.
FLOOR_KT = 10
FLOOR_SEAS_M = 2.0
# Memory grows with scenarios times places, so the places are taken this many at a time.
PLACES_AT_ONCE = 2500
ALL = slice(None)


@dataclass(frozen=True)
class _System:
    """The chosen scenarios of one storm, or with no `storm`, of those that may form in one basin."""

    whole: Scenarios
    storm: KnownStorm | None
    chosen: slice

    @cached_property
    def scenarios(self) -> Scenarios:
        return self.whole.part(self.chosen)

    @cached_property
    def seas(self) -> Seas:
        """They are drawn for the whole, so that a scenario has the same seas in every part."""
        if self.storm:
            seas = seas_of(self.storm)
        else:
            seed = zlib.crc32(self.whole.longitude[:, 0].tobytes())
            seas = draw_seas(self.whole, np.random.default_rng(seed))
        return seas.select(self.whole.rows_of(self.chosen))


@dataclass(frozen=True)
class Met:
    """What a ship meets along a path. Every array is scenario by step, and is computed when it is first asked for."""

    weather: "Weather"
    leads_h: np.ndarray
    latitudes: np.ndarray
    longitudes: np.ndarray
    floor_kt: float = FLOOR_KT

    @cached_property
    def winds_kt(self) -> np.ndarray:
        """The strongest of all the storms' winds, formed or not."""
        return np.maximum(self.formed_kt, self.unformed_kt)

    @cached_property
    def by_storm(self) -> dict[KnownStorm, np.ndarray]:
        """The wind of each formed storm that may reach the path, in knots."""
        return {system.storm: self._wind_kt(system) for system in self._systems if system.storm}

    @cached_property
    def formed_kt(self) -> np.ndarray:
        return self._greatest(list(self.by_storm.values()))

    @cached_property
    def unformed_kt(self) -> np.ndarray:
        return self._greatest([self._wind_kt(system) for system in self._systems if not system.storm])

    @cached_property
    def seas_m(self) -> np.ndarray:
        path = self.leads_h, self.latitudes, self.longitudes
        return self._greatest([system.scenarios.along(*path, FLOOR_SEAS_M, system.seas) for system in self._systems])

    @property
    def is_reached(self) -> bool:
        """True if a formed storm brings the path any wind. What may yet form shows nothing about what has."""
        return bool(self.formed_kt.any())

    def unformed_chance(self, wind_kt: float = GALE_KT) -> float:
        """The share of the scenarios in which the ship meets that wind, and only from storms not yet formed."""
        meets_unformed = (self.unformed_kt >= wind_kt).any(axis=1)
        meets_formed = (self.formed_kt >= wind_kt).any(axis=1)
        return float((meets_unformed & ~meets_formed).mean())

    @cached_property
    def _systems(self) -> list[_System]:
        return self.weather.systems_near(self.latitudes, self.longitudes)

    def _wind_kt(self, system: _System) -> np.ndarray:
        floor_ms = self.floor_kt / KNOTS_PER_MS
        return KNOTS_PER_MS * system.scenarios.along(self.leads_h, self.latitudes, self.longitudes, floor_ms)

    def _greatest(self, arrays: list[np.ndarray]) -> np.ndarray:
        greatest = np.zeros((self.weather.scenario_count, len(self.leads_h)), np.float32)
        for array in arrays:
            np.maximum(greatest, array, out=greatest)
        return greatest


@dataclass(frozen=True)
class Onsets:
    """When winds first reach fixed places. Every array is scenario by place, in whole hours, or NEVER."""

    # By threshold in knots, from all storms.
    winds: dict[int, np.ndarray]
    # A gale from what is there already.
    formed_gale: np.ndarray

    def add_wind(self, place: int, wind_kt: int, first_hours: np.ndarray) -> None:
        """Takes in another forecast of that wind at one place, which has a first hour for each scenario."""
        self.winds[wind_kt][:, place] = np.minimum(self.winds[wind_kt][:, place], first_hours)
        if wind_kt == GALE_KT:
            self.formed_gale[:, place] = np.minimum(self.formed_gale[:, place], first_hours)

    def chances(self, leads_h: np.ndarray) -> dict[str, np.ndarray]:
        """Each of wind_risk's chances of wind by its name, lead by place."""
        chances = {f"p{wind_kt}": shares_by(leads_h, hours) for wind_kt, hours in self.winds.items()}
        # Rounding takes off the floating-point dust that a difference leaves.
        unformed_part = (chances[f"p{GALE_KT}"] - shares_by(leads_h, self.formed_gale)).round(9)
        return {**chances, "p34_unformed": unformed_part}


def shares_by(leads_h: np.ndarray, first_hours: np.ndarray) -> np.ndarray:
    """Lead by place: the share of the scenarios whose first hour has come."""
    scenario_count, place_count = first_hours.shape
    counts = np.zeros((NEVER + 1, place_count), np.int32)
    for place in np.flatnonzero(first_hours.min(axis=0) < NEVER):
        counts[:, place] = np.bincount(first_hours[:, place], minlength=NEVER + 1)
    return counts.cumsum(axis=0)[np.asarray(leads_h, int)] / scenario_count


class Weather:
    """The scenarios of everything that is known at one time. Each is drawn once, when it is first needed."""

    def __init__(self, known: KnownStorms, chosen: slice = ALL) -> None:
        self.known = known
        self._chosen = chosen
        self._systems: dict[Scenarios, _System] = {}

    @property
    def scenario_count(self) -> int:
        return len(range(SCENARIOS)[self._chosen])

    def part(self, chosen: slice) -> "Weather":
        """Some of its scenarios. Any run of them is a fair sample."""
        numbers = range(SCENARIOS)[self._chosen][chosen]
        return Weather(self.known, slice(numbers.start, numbers.stop, numbers.step))

    def along(self, leads_h: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray) -> Met:
        """What is met along a path that has one place for each lead."""
        return Met(self, leads_h, latitudes, longitudes)

    def winds_along_kt(
        self, leads_h: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray, floor_kt: float = FLOOR_KT
    ) -> np.ndarray:
        """Scenario by step. A wind under `floor_kt` may be given as 0, which saves most of the work."""
        return Met(self, leads_h, latitudes, longitudes, floor_kt).winds_kt

    def first_hours(self, latitudes: np.ndarray, longitudes: np.ndarray, wind_kt: float) -> np.ndarray:
        """Scenario by place: the first whole hour at which any storm brings that wind, or NEVER."""
        return self._first_wind_hours(self.systems_near(latitudes, longitudes), latitudes, longitudes, wind_kt)

    def first_seas_hours(
        self, latitudes: np.ndarray, longitudes: np.ndarray, seas_m: float = HIGH_SEAS_M
    ) -> np.ndarray:
        """The same for seas of that height."""
        first_hours = self._never(len(latitudes))
        for system in self.systems_near(latitudes, longitudes):
            own_hours = system.scenarios.first_hours(latitudes, longitudes, seas_m, system.seas)
            np.minimum(first_hours, own_hours, out=first_hours)
        return first_hours

    def onsets(self, latitudes: np.ndarray, longitudes: np.ndarray) -> Onsets:
        systems = self.systems_near(latitudes, longitudes)
        formed = [system for system in systems if system.storm]
        unformed = [system for system in systems if not system.storm]
        formed_gale = self._first_wind_hours(formed, latitudes, longitudes, GALE_KT)
        weaker = np.minimum(formed_gale, self._first_wind_hours(unformed, latitudes, longitudes, GALE_KT))
        winds = {GALE_KT: weaker}
        for wind_kt in THRESHOLDS_KT[1:]:
            # Only where some scenario has the weaker wind can any have this one.
            is_open = weaker.min(axis=0) < NEVER
            open_places = latitudes[is_open], longitudes[is_open]
            winds[wind_kt] = self._never(len(latitudes))
            winds[wind_kt][:, is_open] = self._first_wind_hours(systems, *open_places, wind_kt)
            weaker = winds[wind_kt]
        return Onsets(winds, formed_gale)

    def chances(self, latitudes: np.ndarray, longitudes: np.ndarray, leads_h: np.ndarray) -> dict[str, np.ndarray]:
        """Each of wind_risk's chances of wind by its name, lead by place."""
        starts = range(0, max(len(latitudes), 1), PLACES_AT_ONCE)
        batches = [slice(start, start + PLACES_AT_ONCE) for start in starts]
        parts = [self.onsets(latitudes[batch], longitudes[batch]).chances(leads_h) for batch in batches]
        return {name: np.hstack([part[name] for part in parts]) for name in parts[0]}

    def systems_near(self, latitudes: np.ndarray, longitudes: np.ndarray) -> list[_System]:
        """Those that may reach any of the places."""
        near = [storm for storm in self.known.storms if storm.scenarios.may_reach(latitudes, longitudes).any()]
        formed = [self._system(storm.scenarios, storm) for storm in near]
        unformed = [self._system(each, None) for each in self.known.unformed.near(latitudes, longitudes)]
        return formed + unformed

    def _system(self, scenarios: Scenarios, storm: KnownStorm | None) -> _System:
        if scenarios not in self._systems:
            self._systems[scenarios] = _System(scenarios, storm, self._chosen)
        return self._systems[scenarios]

    def _first_wind_hours(
        self, systems: list[_System], latitudes: np.ndarray, longitudes: np.ndarray, wind_kt: float
    ) -> np.ndarray:
        first_hours = self._never(len(latitudes))
        for system in systems:
            own_hours = system.scenarios.first_hours(latitudes, longitudes, wind_kt / KNOTS_PER_MS)
            np.minimum(first_hours, own_hours, out=first_hours)
        return first_hours

    def _never(self, place_count: int) -> np.ndarray:
        # In the order of Scenarios.first_hours, with each place's scenarios together.
        return np.full((self.scenario_count, place_count), NEVER, np.uint8, order="F")
