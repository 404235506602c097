"""What a master should know of a plan although it was not chosen by it: its seas, and any crossing ahead of a storm."""

from dataclasses import dataclass
from functools import cached_property

from tasks.risk.weather import HIGH_SEAS_M, Met, Weather
from tasks.voyage.encounter import Places, closest_approach, spread_of

# A crossing is told of if it is in this share of the scenarios.
CROSSING_SHARE = 0.1


@dataclass(frozen=True)
class Crossing:
    storm_name: str
    # The share of the scenarios in which the ship crosses ahead, and their median hours before the centre comes by.
    share: float
    ahead_h: float


@dataclass(frozen=True, eq=False)
class SideRisks:
    """Each is worked out when it is asked for, since most plans are never shown."""

    weather: Weather
    # From leaving to arriving, as far as the forecast goes.
    ship: Places

    @cached_property
    def high_seas_chance(self) -> float:
        if not len(self.ship.leads_h):
            return 0.0
        return float((Met(self.weather, *self.ship).seas_m >= HIGH_SEAS_M).any(axis=1).mean())

    @cached_property
    def crossings(self) -> list[Crossing]:
        crossings = []
        for system in self.weather.systems_near(self.ship.latitudes, self.ship.longitudes):
            approach = system.storm and closest_approach(system.storm, self.ship)
            if not approach:
                continue
            spread = spread_of(approach, self.ship)
            if spread.ahead_h is not None and spread.crossing_share >= CROSSING_SHARE:
                crossings.append(Crossing(approach.storm.name, spread.crossing_share, spread.ahead_h))
        return crossings
