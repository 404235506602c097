"""The wind and the seas that the planned passage should expect: step by step, at their worst, and at either end."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from model.risk.exposure import HORIZON_H
from schemas.period import HOUR
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import FLOOR_KT, FLOOR_SEAS_M, HIGH_SEAS_M, Met, Weather
from tasks.voyage.assess import Steps, Way
from tasks.voyage.encounter import Places, wind_from_deg
from tasks.voyage.passage import ROUNDING_H

# The percentiles of the scenarios that are shown as the low, median and high value.
RANGE_PERCENTS = (5, 50, 95)
# How long after arrival the destination is watched.
AFTER_ARRIVAL_H = 48


@dataclass(frozen=True)
class Worst:
    """The moment at which a wind is most to be feared."""

    step: int
    # The storm that is the most likely to bring that wind, or None if it is one not yet formed.
    storm: KnownStorm | None
    wind_from_deg: float | None


@dataclass(frozen=True)
class Conditions:
    """What the scenarios bring to the planned passage, beyond the chances of its winds."""

    # RANGE_PERCENTS by step. What is under the floor is 0.
    winds_kt: np.ndarray
    seas_m: np.ndarray
    high_seas_chance: float
    # The step at which high seas are most to be feared, if any scenario has them.
    highest_seas_step: int | None
    # These three are about the wind that the verdict is about. None if no scenario has it.
    worst: Worst | None
    storm_chances: dict[KnownStorm | None, float]
    chance_before_doubt: float


@dataclass(frozen=True)
class Berth:
    """The chance of a wind at one end of the route, before the ship leaves or after it arrives."""

    hours: int
    chance: float
    # False if the chance is only a lower bound for those hours.
    is_known: bool
    storm: KnownStorm | None


@dataclass(frozen=True)
class Point:
    """A place on the passage, with what is expected when the ship is there."""

    name: str
    time: datetime
    latitude: float
    longitude: float
    # Each has RANGE_PERCENTS. They are lower bounds unless it is assessed.
    winds_kt: list[float]
    seas_m: list[float]
    wind_from_deg: float | None
    is_assessed: bool


def conditions_along(steps: Steps, met: Met, wind_kt: float) -> Conditions:
    """`met` is the weather along the steps, and `wind_kt` is what the verdict is about."""
    storm_chances = _storm_chances(met, wind_kt)
    is_before_doubt = np.logical_and.accumulate(steps.is_known)
    return Conditions(
        winds_kt=ranges(met.winds_kt, FLOOR_KT),
        seas_m=ranges(met.seas_m, FLOOR_SEAS_M),
        high_seas_chance=_chance(met.seas_m, HIGH_SEAS_M),
        highest_seas_step=_worst_step(met.seas_m, HIGH_SEAS_M),
        worst=_worst(steps.places, met, wind_kt, _likeliest(storm_chances)),
        storm_chances=storm_chances,
        chance_before_doubt=_chance(met.winds_kt[:, : is_before_doubt.sum()], wind_kt),
    )


def ranges(values: np.ndarray, floor: float) -> np.ndarray:
    """RANGE_PERCENTS by step, from scenario by step. What is under the floor counts as 0."""
    # Most steps are calm in nearly every scenario, and need no sorting.
    is_felt = (values >= floor).mean(axis=0) >= (100 - RANGE_PERCENTS[-1]) / 100
    in_order = np.sort(values[:, is_felt].T)
    ranks = np.rint(np.array(RANGE_PERCENTS) / 100 * (len(values) - 1)).astype(int)
    percentiles = np.zeros((len(RANGE_PERCENTS), values.shape[1]))
    percentiles[:, is_felt] = in_order[:, ranks].T
    return np.where(percentiles >= floor, percentiles, 0.0)


def _chance(values: np.ndarray, level: float) -> float:
    return float((values >= level).any(axis=1).mean())


def _storm_chances(met: Met, wind_kt: float) -> dict[KnownStorm | None, float]:
    """Each storm's own chance of bringing that wind. None stands for all that have not yet formed."""
    chances: dict[KnownStorm | None, float] = {storm: _chance(each, wind_kt) for storm, each in met.by_storm.items()}
    chances[None] = _chance(met.unformed_kt, wind_kt)
    return chances


def _likeliest(storm_chances: dict[KnownStorm | None, float]) -> KnownStorm | None:
    storm = max(storm_chances, key=storm_chances.__getitem__)
    return storm if storm_chances[storm] else None


def _worst_step(values: np.ndarray, level: float) -> int | None:
    """Each scenario that is at the level counts by its value, so among certain gales the strongest is the worst."""
    scores = np.where(values >= level, values, 0).sum(axis=0)
    return int(scores.argmax()) if scores.any() else None


def _worst(ship: Places, met: Met, wind_kt: float, storm: KnownStorm | None) -> Worst | None:
    winds_kt = met.by_storm[storm] if storm else met.unformed_kt
    step = _worst_step(winds_kt, wind_kt)
    if step is None:
        return None
    only = slice(step, step + 1)
    from_deg = wind_from_deg(storm, ship.select(only), winds_kt[:, only])[0] if storm else np.nan
    return Worst(step, storm, None if np.isnan(from_deg) else float(from_deg))


def route_points(weather: Weather, way: Way) -> list[Point]:
    passage = way.passage
    points = passage.route.points
    leads_h = way.departure_h + passage.arrivals_h
    is_forecast = leads_h <= HORIZON_H + ROUNDING_H
    is_known = is_forecast & (leads_h < way.points_in_doubt_from_h)
    latitudes = points["latitude"].to_numpy(float)
    longitudes = points["longitude"].to_numpy(float)

    winds_kt = np.zeros((len(points), len(RANGE_PERCENTS)))
    seas_m = np.zeros_like(winds_kt)
    from_deg = np.full(len(points), np.nan)
    if is_forecast.any():
        ship = Places(np.minimum(leads_h, HORIZON_H), latitudes, longitudes).select(is_forecast)
        met = weather.along(*ship)
        winds_kt[is_forecast] = ranges(met.winds_kt, FLOOR_KT).T
        seas_m[is_forecast] = ranges(met.seas_m, FLOOR_SEAS_M).T
        from_deg[is_forecast] = _directions_deg(ship, met)
    has_direction = ~np.isnan(from_deg) & winds_kt.any(axis=1)
    return [
        Point(
            name,
            passage.departs_at + passage.arrivals_h[index] * HOUR,
            float(latitudes[index]),
            float(longitudes[index]),
            winds_kt[index].tolist(),
            seas_m[index].tolist(),
            float(from_deg[index]) if has_direction[index] else None,
            bool(is_known[index]),
        )
        for index, name in enumerate(points["name"])
    ]


def _directions_deg(ship: Places, met: Met) -> np.ndarray:
    """For each place, where the wind of the strongest storm there comes from, or NaN if that cannot be said."""
    from_deg = np.full(len(ship.leads_h), np.nan)
    strongest_kt = met.unformed_kt.mean(axis=0)
    for storm, winds_kt in met.by_storm.items():
        mean_kt = winds_kt.mean(axis=0)
        is_strongest = mean_kt > strongest_kt
        from_deg[is_strongest] = wind_from_deg(storm, ship.select(is_strongest), winds_kt[:, is_strongest])
        strongest_kt = np.maximum(strongest_kt, mean_kt)
    return from_deg


def before_departure(weather: Weather, way: Way, wind_kt: float) -> Berth | None:
    """The ship is taken to lie at the first point until then. None if it leaves within the hour."""
    return _at_berth(weather, way, point=0, leads_h=(0, min(way.departure_h, HORIZON_H)), wind_kt=wind_kt)


def after_arrival(weather: Weather, way: Way, wind_kt: float) -> Berth | None:
    """None if the ship arrives within an hour of the forecast's end, or later."""
    arrival_h = way.departure_h + way.passage.duration_h
    until_h = min(arrival_h + AFTER_ARRIVAL_H, HORIZON_H)
    return _at_berth(weather, way, point=-1, leads_h=(arrival_h, until_h), wind_kt=wind_kt)


def _at_berth(weather: Weather, way: Way, point: int, leads_h: tuple[float, float], wind_kt: float) -> Berth | None:
    first_h, last_h = leads_h
    hours = int(last_h - first_h + ROUNDING_H)
    if hours < 1:
        return None
    steps_h = first_h + np.arange(hours + 1)
    place = way.passage.route.points.iloc[point]
    latitudes = np.full(len(steps_h), place["latitude"])
    longitudes = np.full(len(steps_h), place["longitude"])
    met = Met(weather, steps_h, latitudes, longitudes, floor_kt=wind_kt)
    is_known = bool(steps_h[-1] < way.points_in_doubt_from_h[point])
    return Berth(hours, _chance(met.winds_kt, wind_kt), is_known, _likeliest(_storm_chances(met, wind_kt)))
