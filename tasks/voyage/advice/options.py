"""The plans that the search tries."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, product

import numpy as np

from model.risk.plane import moved
from schemas.geo import along_rhumb_line, rhumb_distance_km
from schemas.units import KM_PER_NMI
from tasks.voyage.advice.sea_room import STEP_NMI, has_sea_room
from tasks.voyage.advice.track import Track
from tasks.voyage.passage import ROUNDING_H

MAX_DELAY_H = 120
WAIT_STEP_H = 1
COMBINED_WAIT_STEP_H = 4
RETREAT_WAIT_STEP_H = 6
SPEED_STEP_KT = 0.5
# Speeds this near to the planned one are not another plan.
SAME_SPEED_KT = 0.2
# A schedule's rounded times can put its speeds out by this much.
ROUNDED_TIMES_SHARE = 0.01
# How many speeds, and how many points of the route, are tried for each purpose.
SPEEDS = 16
WAITING_POINTS = 5
RESUMING_POINTS = 8
LEAVING_POINTS = 3
REJOINING_POINTS = 3
# A detour leaves and rejoins within this many hours' sailing of the danger.
DETOUR_SPAN_H = 96
# It turns at one of these ranges and bearings from the danger.
TURN_RANGES_NMI = np.array([40, 80, 120, 165, 215, 270, 335, 410, 500, 620])
# The best is then tried again at these from where it turns.
NEAR_TURN_RANGES_NMI = np.array([25, 60])
# A retreat goes this far from where the ship first has sea room.
RETREAT_RANGES_NMI = np.array([60, 130, 220])
TURN_BEARINGS_RAD = np.radians(np.arange(0, 360, 30))
# Ice is not known, so it never turns further than this from the equator.
MAX_TURN_LATITUDE = 60


@dataclass(frozen=True)
class Option:
    """A track, and the waits to try at one of its points. Points are counted along that track."""

    track: Track
    waits_h: np.ndarray = field(default_factory=lambda: np.zeros(1))
    waits_at: int = 0
    speed_kt: float | None = None
    speed_until: int = 0
    # The point at which a detour turns. It leaves at the one before, and rejoins at the one after.
    turns_at: int | None = None
    # The ship's range of speeds, if the track has been retimed to keep within it.
    kept_range_kt: tuple[float, float] | None = None


@dataclass(frozen=True)
class Options:
    """The ways to avoid a danger that the ship would meet at about `danger_h` after it leaves."""

    track: Track
    cruising_kt: float
    danger_h: float
    speed_range_kt: tuple[float, float]
    is_under_way: bool
    # The hours from its departure to the forecast's end. No wait lasts beyond that.
    forecast_h: float
    is_retimed: bool = False

    def within_range(self) -> "Options":
        """The same, but if the planned speeds lie outside the ship's range, with every plan brought within it."""
        track = self.track.within(*self.speed_range_kt, self.cruising_kt)
        if np.abs(track.legs_h - self.track.legs_h).sum() <= ROUNDED_TIMES_SHARE * self.track.legs_h.sum():
            return self
        danger_h = float(np.interp(self.danger_h, self.track.arrivals_h, track.arrivals_h))
        cruising_kt = float(np.clip(self.cruising_kt, *self.speed_range_kt))
        return replace(self, track=track, cruising_kt=cruising_kt, danger_h=danger_h, is_retimed=True)

    @cached_property
    def _unchanged(self) -> Option:
        return Option(self.track, kept_range_kt=self.speed_range_kt if self.is_retimed else None)

    def waits(self) -> list[Option]:
        return [self._waiting(self._unchanged, point, WAIT_STEP_H) for point in self._waiting_points]

    def speeds(self) -> list[Option]:
        """Faster all the way, or slower until one of the points before the danger."""
        resuming_points = _spread(np.arange(1, max(self._danger_point, 1) + 1), RESUMING_POINTS)
        faster = [self._at_speed(self._unchanged, speed_kt, self.track.last) for speed_kt in self._faster_kt]
        slower = [self._at_speed(self._unchanged, *each) for each in product(self._slower_kt, resuming_points)]
        retimed = [self._unchanged] if self.is_retimed else []
        return [*retimed, *faster, *slower]

    def detours(self) -> list[Option]:
        return [detour for same_turn in self._detours_by_turn for detour in same_turn]

    def detours_near(self, detour: Option) -> list[Option]:
        """Those that turn close to where that one does."""
        assert detour.turns_at
        turn = detour.track.latitudes[detour.turns_at], detour.track.longitudes[detour.turns_at]
        by_turn = self._detours_through(*_places_round(*turn, NEAR_TURN_RANGES_NMI), self._ends_of_detours)
        return [each for same_turn in by_turn for each in same_turn]

    def combinations(self, sooner_than_h: float) -> list[Option]:
        """Those that may take less than that many hours in all."""
        routes = [self._unchanged, *(same_turn[0] for same_turn in self._detours_by_turn)]
        hurried = [self._at_speed(each, kt, each.track.last) for each in routes for kt in self._faster_kt[-1:]]
        sailings = [each for each in (*routes[1:], *hurried) if each.track.duration_h < sooner_than_h]

        options = [each for each in sailings if each.speed_kt and each.turns_at]
        for sailing in sailings:
            options += [self._waiting(sailing, point, COMBINED_WAIT_STEP_H) for point in self._stops_on(sailing)]
        for detour, speed_kt in product(routes[1:], self._slower_kt[:1]):
            options.append(self._at_speed(detour, speed_kt, detour.turns_at or 0))
        return options

    def retreats(self) -> list[Option]:
        """Leaving the route as soon as there is sea room, to stand off at a place round there, and coming back."""
        if len(self._open_points) < 2:
            return []
        leaves, next_point = self._open_points[:2]
        last_point = self._kept_points[self._kept_points > leaves].min(initial=self.track.last)
        _, past_danger = self._ends_of_detours
        rejoining = [point for point in (next_point, *past_danger[-1:]) if leaves < point <= last_point]
        places = _places_round(self.track.latitudes[leaves], self.track.longitudes[leaves], RETREAT_RANGES_NMI)
        by_turn = self._detours_through(*places, ends=([leaves], rejoining))
        return [self._waiting(detour, leaves + 1, RETREAT_WAIT_STEP_H) for detour in chain(*by_turn)]

    def _stops_on(self, sailing: Option) -> list[int]:
        """Where it may wait: on a detour, at the first place that it can, and where it turns."""
        if sailing.turns_at is None:
            return self._waiting_points
        before_detour = [point for point in self._waiting_points if point < sailing.turns_at]
        return [*before_detour[:1], sailing.turns_at]

    def _waiting(self, option: Option, point: int, step_h: int) -> Option:
        longest_h = self.forecast_h - option.track.departures_h[point]
        return replace(option, waits_h=np.arange(step_h, longest_h, step_h, dtype=float), waits_at=point)

    def _at_speed(self, option: Option, speed_kt: float, until: int) -> Option:
        track = option.track.at_speed(speed_kt, until, self.cruising_kt)
        return replace(option, track=track, speed_kt=float(speed_kt), speed_until=until)

    @cached_property
    def _speeds_kt(self) -> np.ndarray:
        slowest_kt, fastest_kt = self.speed_range_kt
        steps_kt = SPEED_STEP_KT * np.arange(np.ceil(slowest_kt / SPEED_STEP_KT), fastest_kt / SPEED_STEP_KT)
        speeds_kt = np.unique([slowest_kt, *steps_kt, fastest_kt])
        return speeds_kt[speeds_kt > 0]

    @property
    def _faster_kt(self) -> list[float]:
        return _spread(self._speeds_kt[self._speeds_kt > self.cruising_kt + SAME_SPEED_KT], SPEEDS)

    @property
    def _slower_kt(self) -> list[float]:
        return _spread(self._speeds_kt[self._speeds_kt < self.cruising_kt - SAME_SPEED_KT], SPEEDS)

    @cached_property
    def _danger_point(self) -> int:
        """The last point that the ship reaches before the danger."""
        return max(int(np.searchsorted(self.track.arrivals_h, self.danger_h, side="right")) - 1, 0)

    @cached_property
    def _stay_points(self) -> np.ndarray:
        return np.flatnonzero(self.track.stays_h[:-1] > ROUNDING_H)

    @cached_property
    def _kept_points(self) -> np.ndarray:
        """The stays and calls, which no plan may miss."""
        return np.union1d(self._stay_points, np.flatnonzero(self.track.is_call))

    @cached_property
    def _open_points(self) -> np.ndarray:
        """The points with sea room, as far as a detour may go."""
        near = np.flatnonzero(self.track.arrivals_h <= self.danger_h + DETOUR_SPAN_H)
        return near[has_sea_room(self.track.latitudes[near], self.track.longitudes[near])]

    @cached_property
    def _waiting_points(self) -> list[int]:
        """The port of departure, the route's own stays, and some points in open water."""
        last_point = min(self._danger_point, self.track.last - 1)
        in_port = [] if self.is_under_way else [0]
        stays = self._stay_points[self._stay_points <= last_point]
        at_sea = self._open_points[(self._open_points > 0) & (self._open_points <= last_point)]
        return sorted({*in_port, *_spread(stays, WAITING_POINTS), *_spread(at_sea, WAITING_POINTS)})

    @cached_property
    def _detours_by_turn(self) -> list[list[Option]]:
        latitude, longitude = self.track.places(np.array([self.danger_h]))
        return self._detours_through(*_places_round(latitude[0], longitude[0], TURN_RANGES_NMI), self._ends_of_detours)

    def _detours_through(
        self, latitudes: np.ndarray, longitudes: np.ndarray, ends: tuple[list[int], list[int]]
    ) -> list[list[Option]]:
        """For each of those places that has any, the detours by it that keep their sea room, the quickest first."""
        leaving, rejoining = ends
        legs_nmi = {end: self._clear_legs_nmi(end, latitudes, longitudes) for end in (*leaving, *rejoining)}
        spans = [span for span in product(leaving, rejoining) if self._sails_between(*span)]
        by_turn = []
        for number, turn in enumerate(zip(latitudes, longitudes, strict=True)):
            detours = []
            for leaves, rejoins in spans:
                out_and_back_nmi = np.array([legs_nmi[leaves][number], legs_nmi[rejoins][number]])
                if np.isfinite(out_and_back_nmi.sum()):
                    track = self.track.by_way_of(leaves, turn, rejoins, out_and_back_nmi)
                    detours.append(replace(self._unchanged, track=track, turns_at=leaves + 1))
            if detours:
                by_turn.append(sorted(detours, key=lambda detour: detour.track.duration_h))
        return by_turn

    def _sails_between(self, first: int, last: int) -> bool:
        between = slice(first + 1, last + 1)
        return bool(self.track.legs_nmi[between].any() and self.track.legs_h[between].any())

    @cached_property
    def _ends_of_detours(self) -> tuple[list[int], list[int]]:
        """The points at which one may leave the route, and those at which it may rejoin, missing no stay or call."""
        kept = self._kept_points
        first_point = kept[kept <= self._danger_point].max(initial=0)
        last_point = kept[kept > self._danger_point].min(initial=self.track.last)
        points = self._open_points[(first_point <= self._open_points) & (self._open_points <= last_point)]
        points = points[self.track.departures_h[points] >= self.danger_h - DETOUR_SPAN_H]
        if len(points) < 2:
            return [], []
        # Near a port the danger may lie before the first such point, or after the last.
        split = np.searchsorted(points, self._danger_point, side="right").clip(1, len(points) - 1)
        leaving = _spread_short_of_end(points[:split], LEAVING_POINTS)
        rejoining = _spread_short_of_end(points[split:][::-1], REJOINING_POINTS)
        return leaving, rejoining

    def _clear_legs_nmi(self, point: int, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """The length of the rhumb line between that point and each place, or infinity if it lacks sea room anywhere."""
        ends = self.track.latitudes[point], self.track.longitudes[point], latitudes[:, None], longitudes[:, None]
        legs_nmi = rhumb_distance_km(*ends)[:, 0] / KM_PER_NMI
        shares = np.linspace(0, 1, int(legs_nmi.max(initial=0) / STEP_NMI) + 2)
        is_clear = has_sea_room(*along_rhumb_line(*ends, shares)).all(axis=1)
        return np.where(is_clear, legs_nmi, np.inf)


def _places_round(latitude: float, longitude: float, ranges_nmi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes of the places to turn at, at those ranges from one."""
    ranges_km = KM_PER_NMI * ranges_nmi[:, None]
    north_km = (ranges_km * np.cos(TURN_BEARINGS_RAD)).ravel()
    east_km = (ranges_km * np.sin(TURN_BEARINGS_RAD)).ravel()
    latitudes, longitudes = moved(np.array(latitude), np.array(longitude), north_km, east_km)
    is_usable = (np.abs(latitudes) <= MAX_TURN_LATITUDE) & has_sea_room(latitudes, longitudes)
    return latitudes[is_usable], longitudes[is_usable]


def _spread(values: np.ndarray, count: int) -> list:
    """At most that many of the values, evenly spaced from the first to the last."""
    places = np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)
    return values[places].tolist()


def _spread_short_of_end(values: np.ndarray, count: int) -> list:
    """The same, but stopping a step short of the last, which lies in the danger."""
    return _spread(values, count + 1)[:count]
