"""The geometry of a ship and one storm: how near they pass, on which side, and whether the ship crosses ahead."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from model.risk.exposure import HOURS, Scenarios
from model.risk.plane import offsets_km, resampled
from schemas.geo import bearing_rad, distance_km
from schemas.period import HOUR
from schemas.units import KNOTS_PER_MS
from tasks.risk.storm import KnownStorm

# A central track means something while the storm is at least a depression, and for a day past its official forecast.
DEPRESSION_KT = 20
TRACK_OUTLASTS_FORECAST_H = 24
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
# Shares of the scenarios are given to a few percent, for which this many are enough.
SAMPLE = slice(250)
# The near pass is the distance that this percentage of the scenarios come within.
NEAR_PASS_PERCENT = 10
# Crossings are sought between straight pieces of this many of the ship's steps, and of this many of the storm's hours.
SHIP_PIECE_STEPS = 12
STORM_PIECE_H = 6
# To cross a track longer than this before the centre comes is not to cross ahead of the storm.
MAX_AHEAD_H = 48
# At sea, a cyclone's wind blows in towards the centre by about this angle.
INFLOW_DEG = 20
# A direction is given if the mean of the scenarios' unit vectors is this long, as for a spread of about 40°.
MIN_STEADINESS = 0.8


class Places(NamedTuple):
    """Where the ship is at each of some hours after the issue time."""

    leads_h: np.ndarray
    latitudes: np.ndarray
    longitudes: np.ndarray

    def select(self, index: slice | np.ndarray) -> "Places":
        return Places(self.leads_h[index], self.latitudes[index], self.longitudes[index])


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
class Spread:
    """How the scenarios differ from the central track's approach."""

    near_pass_km: float
    # The share that pass on the same side.
    side_share: float
    # The share in which the ship crosses ahead, and their median hours before the centre comes by.
    crossing_share: float
    ahead_h: float | None


def central_hours(storm: KnownStorm) -> np.ndarray:
    """The whole hours from the issue time for which the storm's central track means anything."""
    is_at_least_depression = storm.central.vortex.maximum_ms[0] * KNOTS_PER_MS >= DEPRESSION_KT
    last_h = HOURS[is_at_least_depression].max(initial=0)
    official = storm.outlook.official
    if official:
        last_h = min(last_h, official.hours[-1] + TRACK_OUTLASTS_FORECAST_H)
    return HOURS[: max(int(last_h), 0) + 1]


def closest_approach(storm: KnownStorm, ship: Places) -> Approach | None:
    """None if the storm's central track has ended before the ship leaves."""
    ship = ship.select(ship.leads_h <= central_hours(storm)[-1])
    if not len(ship.leads_h):
        return None
    latitudes, longitudes = _centres(storm.central, ship.leads_h)
    distances_km = distance_km(latitudes[0], longitudes[0], ship.latitudes, ship.longitudes)
    step = distances_km.argmin()

    centre = latitudes[0, step], longitudes[0, step]
    place = ship.latitudes[step], ship.longitudes[step]
    is_right = bool(_is_right_of_track(storm.central, ship.leads_h[[step]], *offsets_km(*centre, *place))[0])
    # The dangerous semicircle is right of the track in the north, and left of it in the south.
    is_northern = centre[0] > 0
    return Approach(
        storm,
        distance_km=float(distances_km[step]),
        time=storm.at + ship.leads_h[step] * HOUR,
        bearing=compass_point(float(np.degrees(bearing_rad(*centre, *place)))),
        side="right" if is_right else "left",
        is_dangerous_side=is_right if is_northern else not is_right,
    )


def spread_of(approach: Approach, ship: Places) -> Spread:
    """Repeats the approach in each scenario, for as long as the central track lasts."""
    storm = approach.storm
    scenarios = storm.scenarios.part(SAMPLE)
    hours = central_hours(storm)
    ship = ship.select(ship.leads_h <= hours[-1])
    north_km, east_km = offsets_km(*_centres(scenarios, ship.leads_h), ship.latitudes, ship.longitudes)
    closest_steps = (north_km**2 + east_km**2).argmin(axis=1)
    rows = np.arange(len(closest_steps))
    north_km, east_km = north_km[rows, closest_steps], east_km[rows, closest_steps]
    is_right = _is_right_of_track(scenarios, ship.leads_h[closest_steps], north_km, east_km)

    ahead_h = _hours_ahead(scenarios, hours, ship)
    crosses = ahead_h <= MAX_AHEAD_H
    return Spread(
        near_pass_km=float(np.percentile(np.hypot(north_km, east_km), NEAR_PASS_PERCENT)),
        side_share=float((is_right == (approach.side == "right")).mean()),
        crossing_share=float(crosses.mean()),
        ahead_h=float(np.median(ahead_h[crosses])) if crosses.any() else None,
    )


def _centres(scenarios: Scenarios, leads_h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scenario by lead: the latitudes and the longitudes."""
    return resampled(scenarios.latitude, HOURS, leads_h), resampled(scenarios.longitude, HOURS, leads_h)


def _is_right_of_track(
    scenarios: Scenarios, leads_h: np.ndarray, north_km: np.ndarray, east_km: np.ndarray
) -> np.ndarray:
    """For each scenario, at its own lead and its own offset from the centre."""
    cells = np.arange(len(leads_h)), np.rint(leads_h).astype(int)
    return east_km * scenarios.vortex.north_ms[cells] - north_km * scenarios.vortex.east_ms[cells] > 0


def _hours_ahead(scenarios: Scenarios, hours: np.ndarray, ship: Places) -> np.ndarray:
    """For each scenario, the least time by which the ship crosses its track before the centre does, or infinity."""
    ship = ship.select(_ends_of_pieces(len(ship.leads_h), SHIP_PIECE_STEPS))
    storm_h = _ends_of_pieces(len(hours), STORM_PIECE_H)
    # Whether two short lines cross does not depend on the projection, so degrees will do.
    ship_longitudes = np.unwrap(ship.longitudes, period=360)
    turns = np.rint((ship_longitudes.mean() - scenarios.longitude[0, storm_h].mean()) / 360)
    ship_line = np.array([ship_longitudes - 360 * turns, ship.latitudes], np.float32)
    storm_lines = np.array([scenarios.longitude[:, storm_h], scenarios.latitude[:, storm_h]], np.float32)

    # Past the first axis, of longitude and latitude, these are scenario by storm's piece by ship's piece.
    ship_moves = np.diff(ship_line)[:, None, None, :]
    storm_moves = np.diff(storm_lines)[..., None]
    gaps = storm_lines[..., :-1, None] - ship_line[:, None, None, :-1]
    turn = _cross(ship_moves, storm_moves)
    with np.errstate(divide="ignore", invalid="ignore"):
        ship_shares = _cross(gaps, storm_moves) / turn
        storm_shares = _cross(gaps, ship_moves) / turn
    is_crossing = (ship_shares >= 0) & (ship_shares <= 1) & (storm_shares >= 0) & (storm_shares <= 1)

    rows, storm_pieces, ship_pieces = np.nonzero(is_crossing)
    ship_there_h = np.interp(ship_pieces + ship_shares[is_crossing], np.arange(len(ship.leads_h)), ship.leads_h)
    storm_there_h = np.interp(storm_pieces + storm_shares[is_crossing], np.arange(len(storm_h)), storm_h)
    is_ahead = storm_there_h >= ship_there_h
    ahead_h = np.full(len(scenarios.longitude), np.inf)
    np.minimum.at(ahead_h, rows[is_ahead], (storm_there_h - ship_there_h)[is_ahead])
    return ahead_h


def _ends_of_pieces(count: int, piece_length: int) -> np.ndarray:
    return np.union1d(np.arange(0, count, piece_length), [count - 1])


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[0] * second[1] - first[1] * second[0]


def wind_from_deg(storm: KnownStorm, ship: Places, winds_kt: np.ndarray) -> np.ndarray:
    """For each place, where the storm's wind comes from, or NaN if the scenarios disagree or bring none.

    `winds_kt` is the storm's own wind, scenario by place, and each scenario counts by it.
    """
    weights = winds_kt[SAMPLE]
    latitudes, longitudes = _centres(storm.scenarios.part(slice(len(weights))), ship.leads_h)
    north_km, east_km = offsets_km(latitudes, longitudes, ship.latitudes, ship.longitudes)
    # It blows anticlockwise in the north, so due north of the centre it comes from a little north of east.
    turn_rad = np.radians(90 - INFLOW_DEG) * np.where(latitudes < 0, -1, 1)
    from_rad = np.arctan2(east_km, north_km) + turn_rad
    northward = (weights * np.cos(from_rad)).sum(axis=0)
    eastward = (weights * np.sin(from_rad)).sum(axis=0)
    is_steady = np.hypot(northward, eastward) > MIN_STEADINESS * weights.sum(axis=0)
    return np.where(is_steady, np.degrees(np.arctan2(eastward, northward)) % 360, np.nan)


def compass_point(bearing_deg: float) -> str:
    degrees_per_point = 360 / len(COMPASS)
    return COMPASS[round(bearing_deg / degrees_per_point) % len(COMPASS)]
