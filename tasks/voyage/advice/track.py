"""A passage as plain arrays, which are quick to cut, join and retime."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from schemas.geo import bearing_rad
from schemas.units import KM_PER_NMI
from tasks.voyage.passage import Passage

# The number of a point that is not one of the user's.
ADDED = -1
# A leg that is planned at under this share of the cruising speed is taken for pilotage, and is never hurried.
PILOTAGE_SHARE = 0.75
# No point is added this near to one of the user's.
LEAST_LEG_H = 0.25
TURNING_BACK_DEG = 120
# The name of the point at which a detour turns.
TURN_NAME = "Detour (draft)"


@dataclass(frozen=True)
class Track:
    """Every array has a value for each point. A leg belongs to the point that it ends at."""

    # Each point's place in the user's route, or ADDED.
    numbers: np.ndarray
    latitudes: np.ndarray
    # These run on past the date line.
    longitudes: np.ndarray
    is_great_circle: np.ndarray
    legs_nmi: np.ndarray
    legs_h: np.ndarray
    stays_h: np.ndarray
    # True where the user's route turns back on itself, as it does at a place that the ship has business at.
    is_call: np.ndarray

    @cached_property
    def departures_h(self) -> np.ndarray:
        return (self.legs_h + self.stays_h).cumsum()

    @cached_property
    def arrivals_h(self) -> np.ndarray:
        return self.departures_h - self.stays_h

    @property
    def duration_h(self) -> float:
        return self.arrivals_h[-1]

    @property
    def last(self) -> int:
        return len(self.numbers) - 1

    def places(self, hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Roughly where the ship is: on straight lines in latitude and longitude between the points."""
        knots_h = np.column_stack([self.arrivals_h, self.departures_h]).ravel()
        latitudes = np.interp(hours, knots_h, self.latitudes.repeat(2))
        longitudes = np.interp(hours, knots_h, self.longitudes.repeat(2))
        return latitudes, longitudes

    def at_speed(self, speed_kt: float, until: int, cruising_kt: float) -> "Track":
        """The track with that speed as far as the point `until`."""
        new_legs_h = self.legs_nmi / speed_kt
        legs_h = np.where(self._is_pilotage(cruising_kt), np.maximum(self.legs_h, new_legs_h), new_legs_h)
        legs_h[until + 1 :] = self.legs_h[until + 1 :]
        return replace(self, legs_h=legs_h)

    def within(self, slowest_kt: float, fastest_kt: float, cruising_kt: float) -> "Track":
        """The track with no leg faster than that range, and none but pilotage slower."""
        longest_h = np.where(self._is_pilotage(cruising_kt), np.inf, self.legs_nmi / slowest_kt)
        return replace(self, legs_h=self.legs_h.clip(self.legs_nmi / fastest_kt, longest_h))

    def _is_pilotage(self, cruising_kt: float) -> np.ndarray:
        return self.legs_nmi <= PILOTAGE_SHARE * cruising_kt * self.legs_h

    def by_way_of(self, leaves: int, turn: tuple[float, float], rejoins: int, legs_nmi: np.ndarray) -> "Track":
        """The track with two rhumb lines of those lengths, through `turn`, instead of all between two of its points.

        The turn is the point `leaves + 1`. The ship keeps the mean speed of the legs that it misses.
        """
        latitude, longitude = turn
        missed = slice(leaves + 1, rejoins + 1)
        speed_kt = self.legs_nmi[missed].sum() / self.legs_h[missed].sum()
        new_points = {
            "numbers": [ADDED, self.numbers[rejoins]],
            "latitudes": [latitude, self.latitudes[rejoins]],
            "longitudes": [longitude, self.longitudes[rejoins]],
            "is_great_circle": [False, False],
            "legs_nmi": legs_nmi,
            "legs_h": legs_nmi / speed_kt,
            "is_call": [False, self.is_call[rejoins]],
            "stays_h": [0.0, self.stays_h[rejoins]],
        }
        arrays = {name: getattr(self, name) for name in new_points}
        return Track(
            **{
                name: np.concatenate([array[: leaves + 1], new_points[name], array[rejoins + 1 :]])
                for name, array in arrays.items()
            }
        )

    def with_wait(self, point: int, wait_h: float) -> "Track":
        stays_h = self.stays_h.copy()
        stays_h[point] += wait_h
        return replace(self, stays_h=stays_h)

    def keeping(self, is_kept: np.ndarray) -> "Track":
        """The track without some points, which must lie along legs and have no stay."""
        kept = Track(*[getattr(self, field.name)[is_kept] for field in fields(self)])
        legs_nmi = np.diff(self.legs_nmi.cumsum()[is_kept], prepend=0)
        legs_h = np.diff(self.legs_h.cumsum()[is_kept], prepend=0)
        return replace(kept, legs_nmi=legs_nmi, legs_h=legs_h)


def track_of(passage: Passage, hourly_until_h: float) -> Track:
    """The passage, with a point added at each hour's sailing, where a plan may wait, turn off or change speed."""
    hours = np.arange(1.0, min(passage.duration_h, hourly_until_h))
    next_points = np.searchsorted(passage.arrivals_h, hours)
    is_past_last_point = hours > passage.departures_h[next_points - 1] + LEAST_LEG_H
    is_short_of_next_point = hours < passage.arrivals_h[next_points] - LEAST_LEG_H
    is_between_points = is_past_last_point & is_short_of_next_point
    hours = hours[is_between_points]
    next_points = next_points[is_between_points]

    def merged(of_users: np.ndarray, of_added: np.ndarray | float) -> np.ndarray:
        return np.insert(np.asarray(of_users), next_points, of_added)

    points = passage.route.points
    added_latitudes, added_longitudes = passage.places(hours)
    sailed_nmi = np.concatenate([[0], passage.legs_km.cumsum()]) / KM_PER_NMI
    arrivals_h = merged(passage.arrivals_h, hours)
    departures_h = merged(passage.departures_h, hours)
    is_great_circle = points["is_great_circle"].to_numpy(bool)
    return Track(
        numbers=merged(np.arange(len(points)), ADDED),
        latitudes=merged(points["latitude"].to_numpy(float), added_latitudes),
        longitudes=np.unwrap(merged(points["longitude"].to_numpy(float), added_longitudes), period=360),
        is_great_circle=merged(is_great_circle, is_great_circle[next_points]),
        legs_nmi=np.diff(merged(sailed_nmi, passage.sailed_nmi(hours)), prepend=0),
        legs_h=arrivals_h - np.concatenate([[0], departures_h[:-1]]),
        stays_h=np.maximum(departures_h - arrivals_h, 0),
        is_call=merged(_turns_back(passage), False),
    )


def _turns_back(passage: Passage) -> np.ndarray:
    """For each point, whether the course changes there by more than a route round anything would need."""
    points = passage.route.points
    latitudes = points["latitude"].to_numpy(float)
    longitudes = points["longitude"].to_numpy(float)
    # A point that is given twice has no course between its two.
    legs = np.flatnonzero(passage.legs_km > 0)
    starts = latitudes[legs], longitudes[legs]
    ends = latitudes[legs + 1], longitudes[legs + 1]
    turns_rad = bearing_rad(*starts, *ends)[1:] - bearing_rad(*ends, *starts)[:-1] - np.pi
    turns_back = np.zeros(len(points), bool)
    turns_back[legs[1:]] = np.cos(turns_rad) < np.cos(np.radians(TURNING_BACK_DEG))
    # Earlier advice may have sent the ship to shelter, where it need not go now.
    return turns_back & (points["name"] != TURN_NAME).to_numpy()
