"""Where the ship is at any time: along rhumb lines and great circles, by its schedule or at one speed."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from schemas import geo
from schemas.errors import CyclaneError
from schemas.period import HOUR
from schemas.units import KM_PER_NMI
from tasks.voyage.overland import STEP_NMI, land_notes
from tasks.voyage.routes import Route
from tasks.voyage.routes.route import MAX_SPEED_KT, Schedule
from tasks.voyage.routes.unread import unread_clause

SPEED_LIMITS_KT = (0.1, MAX_SPEED_KT)
MAX_DAYS = 1000
# Hours that differ by less than this differ only by floating-point rounding.
ROUNDING_H = 1e-6
# A schedule's times agree with its speeds and stays if they differ by less than either of these.
AGREEMENT_H = 1
AGREEMENT_SHARE = 0.1
# Rhumb lines this long stay within 0.3 nmi of a great circle, as far as 60 degrees from the equator.
RHUMB_PIECE_NMI = 60


@dataclass(frozen=True)
class Passage:
    """A route with its times."""

    route: Route
    departs_at: datetime
    legs_km: np.ndarray
    # For each point, the hours after departure at which the ship reaches it and leaves it.
    arrivals_h: np.ndarray
    departures_h: np.ndarray

    @property
    def duration_h(self) -> float:
        return self.arrivals_h[-1]

    @property
    def arrives_at(self) -> datetime:
        return self.departs_at + self.duration_h * HOUR

    @property
    def distance_nmi(self) -> float:
        return self.legs_km.sum() / KM_PER_NMI

    @property
    def cruising_kt(self) -> float:
        """The median speed by distance, which a slow leg in a harbour does not move."""
        legs_h = self.arrivals_h[1:] - self.departures_h[:-1]
        is_sailed = (legs_h > 0) & (self.legs_km > 0)
        if not is_sailed.any():
            return 0.0
        legs_nmi = self.legs_km[is_sailed] / KM_PER_NMI
        return float(np.quantile(legs_nmi / legs_h[is_sailed], 0.5, weights=legs_nmi, method="inverted_cdf"))

    def shifted(self, hours: float) -> "Passage":
        """The same passage, so many hours later."""
        return replace(self, departs_at=self.departs_at + hours * HOUR)

    def sailed_nmi(self, hours: np.ndarray | float) -> np.ndarray:
        """How far the ship has sailed at those hours after departure."""
        at_points_nmi = np.concatenate([[0], self.legs_km.cumsum()]) / KM_PER_NMI
        arrivals_and_departures_h = np.column_stack([self.arrivals_h, self.departures_h]).ravel()
        return np.interp(hours, arrivals_and_departures_h, at_points_nmi.repeat(2))

    def places(self, hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ship's latitudes and longitudes at those hours after departure."""
        points = self.route.points
        # A progress of 2.25 is a quarter of the way from point 2 to point 3. It stands still during a stay.
        arrivals_and_departures_h = np.column_stack([self.arrivals_h, self.departures_h]).ravel()
        progress = np.interp(hours, arrivals_and_departures_h, np.arange(len(points)).repeat(2))
        leg = np.minimum(progress.astype(int), len(points) - 2)
        return _along_legs(points, leg, progress - leg)


def nearest_minute(time: datetime) -> datetime:
    return (time + timedelta(seconds=30)).replace(second=0, microsecond=0)


def plan_passage(route: Route, departs_at: datetime | None, speed_kt: float | None) -> Passage:
    """Gives each point of the route its time, and adds to the route's notes what the plan leaves out or doubts.

    A given departure shifts the whole schedule, and a given speed replaces its times but not its stays.
    """
    problem = route.schedule.problem
    if problem and not (departs_at and speed_kt):
        raise CyclaneError(f"The route's schedule is unusable ({problem}); correct it, or give --depart and --speed.")
    scheduled_at = _scheduled_departure(route.schedule.table)
    departs_at = departs_at or scheduled_at
    if departs_at is None:
        raise CyclaneError(
            f"The route has no departure time{unread_clause(route.notes)}; "
            "give one with --depart, such as now, or 2018-09-13T12:00 in UTC."
        )

    timing = _timing(route.schedule.table, scheduled_at or departs_at, speed_kt)
    legs_km = _legs_km(route.points)
    arrivals_h, departures_h = _arrivals_and_departures_h(legs_km / KM_PER_NMI, timing, unread_clause(route.notes))
    passage = Passage(route, departs_at, legs_km, arrivals_h, departures_h)

    notes = [*_land_notes(passage), *route.notes, *_first_point_notes(route, timing), *_schedule_notes(passage, timing)]
    return replace(passage, route=replace(route, notes=notes))


def timed_passage(route: Route, departs_at: datetime, arrivals_h: np.ndarray, departures_h: np.ndarray) -> Passage:
    """The passage that keeps those times, which become the route's schedule."""
    hours = np.array([arrivals_h, departures_h])
    etas, etds = np.datetime64(departs_at, "us") + (3600 * hours).round().astype("timedelta64[s]")
    unstated = np.full(len(etas), np.nan)
    schedule = Schedule(pd.DataFrame({"eta": etas, "etd": etds, "speed_kt": unstated, "stay_h": unstated}))
    return Passage(replace(route, schedule=schedule), departs_at, _legs_km(route.points), arrivals_h, departures_h)


def in_rhumb_lines(passage: Passage) -> Passage:
    """The same passage, with each great circle cut into short rhumb lines at points that have no name."""
    points = passage.route.points
    all_legs = np.arange(len(passage.legs_km))
    piece_counts = np.ceil(passage.legs_km / KM_PER_NMI / RHUMB_PIECE_NMI).clip(min=1).astype(int)
    piece_counts[~_is_great_circle(points, all_legs)] = 1
    legs = all_legs.repeat(piece_counts - 1)
    shares = np.concatenate([np.arange(1, count) / count for count in piece_counts])
    latitudes, longitudes = _along_legs(points, legs, shares)
    hours = passage.departures_h[legs] + shares * (passage.arrivals_h[legs + 1] - passage.departures_h[legs])

    added = {"name": np.full(len(legs), ""), "latitude": latitudes, "longitude": longitudes}
    columns = {name: np.insert(points[name].to_numpy(), legs + 1, values) for name, values in added.items()}
    route = replace(passage.route, points=pd.DataFrame({**columns, "is_great_circle": False}))
    arrivals_h = np.insert(passage.arrivals_h, legs + 1, hours)
    departures_h = np.insert(passage.departures_h, legs + 1, hours)
    return timed_passage(route, passage.departs_at, arrivals_h, departures_h)


def _scheduled_departure(schedule: pd.DataFrame) -> datetime | None:
    """When the schedule leaves its first point: at its etd, or else after its eta and any stay."""
    first = schedule.iloc[0]
    if pd.notna(first["etd"]):
        return first["etd"].to_pydatetime()
    if pd.isna(first["eta"]):
        return None
    stay_h = np.nan_to_num(first["stay_h"])
    _require_days_within_limit(stay_h)
    return first["eta"].to_pydatetime() + stay_h * HOUR


def _along_legs(points: pd.DataFrame, legs: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes at those shares of the way along those legs."""
    ends = _leg_ends(points, legs)
    on_great_circle = geo.along_great_circle(*ends, shares)
    on_rhumb_line = geo.along_rhumb_line(*ends, shares)
    latitudes, longitudes = np.where(_is_great_circle(points, legs), on_great_circle, on_rhumb_line)
    return latitudes, geo.wrap_longitude(longitudes)


def _leg_ends(points: pd.DataFrame, legs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The latitudes and longitudes at which those legs start, then those at which they end."""
    latitudes = points["latitude"].to_numpy()
    longitudes = points["longitude"].to_numpy()
    return latitudes[legs], longitudes[legs], latitudes[legs + 1], longitudes[legs + 1]


def _is_great_circle(points: pd.DataFrame, legs: np.ndarray) -> np.ndarray:
    return points["is_great_circle"].to_numpy()[legs + 1]


def _legs_km(points: pd.DataFrame) -> np.ndarray:
    legs = np.arange(len(points) - 1)
    ends = _leg_ends(points, legs)
    return np.where(_is_great_circle(points, legs), geo.distance_km(*ends), geo.rhumb_distance_km(*ends))


@dataclass(frozen=True)
class _Timing:
    """What is stated for each point, or NaN. Times are hours after departure, and a speed is that of the leg to it."""

    eta_h: np.ndarray
    etd_h: np.ndarray
    speeds_kt: np.ndarray
    stays_h: np.ndarray
    # With a given speed, an etd that has no eta or stay beside it is all that shows a wait.
    waits_until_h: np.ndarray


def _timing(schedule: pd.DataFrame, starts_at: datetime, speed_kt: float | None) -> _Timing:
    eta_h = (schedule["eta"] - starts_at) / HOUR
    etd_h = (schedule["etd"] - starts_at) / HOUR
    stated_stays_h = (etd_h - eta_h).fillna(schedule["stay_h"])
    stays_h = stated_stays_h.fillna(0).to_numpy()
    no_times_h = np.full(len(schedule), np.nan)
    if speed_kt is None:
        # A speed on the first point alone is meant for the whole route.
        speeds_kt = schedule["speed_kt"].ffill().to_numpy()
        return _Timing(eta_h.to_numpy(), etd_h.to_numpy(), speeds_kt, stays_h, no_times_h)
    waits_until_h = etd_h.where(stated_stays_h.isna()).to_numpy()
    return _Timing(no_times_h, no_times_h, np.full(len(schedule), speed_kt), stays_h, waits_until_h)


def _arrivals_and_departures_h(legs_nmi: np.ndarray, timing: _Timing, unread: str) -> tuple[np.ndarray, np.ndarray]:
    """A point's stated time stands. One without is reached at its leg's speed, or on the way to the next with one."""
    sailed_nmi = np.concatenate([[0], legs_nmi.cumsum()])
    points_with_eta = np.flatnonzero(~np.isnan(timing.eta_h))
    arrivals_h = np.zeros(len(sailed_nmi))
    departures_h = np.zeros(len(sailed_nmi))
    for point, leg_nmi in enumerate(legs_nmi, start=1):
        set_out_h = departures_h[point - 1]
        speed_kt = timing.speeds_kt[point]
        leg_h = np.inf if speed_kt == 0 else leg_nmi / speed_kt

        etas_ahead = points_with_eta[np.searchsorted(points_with_eta, point) :]
        if len(etas_ahead) and (etas_ahead[0] == point or np.isnan(leg_h)):
            next_with_eta = etas_ahead[0]
            remaining_h = timing.eta_h[next_with_eta] - set_out_h
            remaining_nmi = sailed_nmi[next_with_eta] - sailed_nmi[point - 1]
            share_of_remaining = leg_nmi / remaining_nmi if remaining_nmi else 1
            leg_h = remaining_h * share_of_remaining
        if np.isnan(timing.eta_h[point]) and set_out_h + leg_h > timing.etd_h[point]:
            leg_h = timing.etd_h[point] - set_out_h

        arrivals_h[point] = set_out_h + leg_h
        if np.isnan(timing.etd_h[point]):
            departures_h[point] = np.fmax(arrivals_h[point] + timing.stays_h[point], timing.waits_until_h[point])
        else:
            departures_h[point] = timing.etd_h[point]
        _require_days_within_limit(arrivals_h[point])
        if np.isnan(leg_h):
            raise CyclaneError(
                f"Nothing says when the ship reaches waypoint {point + 1}{unread}; give --speed in knots."
            )
        _require_possible(point + 1, leg_nmi, leg_h, stay_h=departures_h[point] - arrivals_h[point])
    if arrivals_h[-1] <= 0:
        raise CyclaneError("The passage takes 0 days; check its points and its speed.")
    return arrivals_h, departures_h


def _require_days_within_limit(hours: float) -> None:
    if hours > 24 * MAX_DAYS:
        raise CyclaneError(f"The passage takes over {MAX_DAYS:,} days; check its points, its speeds and its stays.")


def _require_possible(number: int, leg_nmi: float, leg_h: float, stay_h: float) -> None:
    if leg_h < 0 or stay_h < -ROUNDING_H:
        raise CyclaneError(f"The schedule runs backwards at waypoint {number}; correct it, or give --speed.")
    # Times are rounded to the minute, which makes nonsense of a short leg's speed.
    if leg_nmi > MAX_SPEED_KT * (leg_h + 1 / 60):
        raise CyclaneError(
            f"The leg to waypoint {number} needs over {MAX_SPEED_KT:.0f} knots; check its times, or give --speed."
        )


def _land_notes(passage: Passage) -> list[str]:
    legs_nmi = passage.legs_km / KM_PER_NMI
    step_counts = np.ceil(legs_nmi / STEP_NMI).astype(int)
    legs = np.arange(len(legs_nmi)).repeat(step_counts)
    shares = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in step_counts])
    return land_notes(legs, *_along_legs(passage.route.points, legs, shares), legs_nmi)


def _first_point_notes(route: Route, timing: _Timing) -> list[str]:
    """No leg ends at the first point, so a speed or a geometry there may show that the file means the legs after."""
    first_kt, second_kt = timing.speeds_kt[:2]
    is_first_circle, is_second_circle = route.points["is_great_circle"][:2]
    is_unused = {"speed": first_kt > 0 and first_kt != second_kt, "geometry": is_first_circle != is_second_circle}
    return [
        f"The first point's {name} is not used, since each point's is that of the leg that ends there."
        for name in is_unused
        if is_unused[name]
    ]


def _schedule_notes(passage: Passage, timing: _Timing) -> list[str]:
    """Notes on the parts of the schedule that the passage does not follow, and on waits that it only implies."""
    schedule = passage.route.schedule
    stays_h = passage.departures_h - passage.arrivals_h
    notes = []
    if schedule.problem:
        notes.append(f"The route's schedule is unusable ({schedule.problem}), so only its stays are kept.")

    sailing_h = passage.arrivals_h[1:] - passage.departures_h[:-1]
    speeds_kt = np.where(timing.speeds_kt > 0, timing.speeds_kt, np.nan)
    off_speed = np.flatnonzero(_disagree(sailing_h, passage.legs_km / KM_PER_NMI / speeds_kt[1:])) + 1
    if len(off_speed):
        notes.append(f"The times and the speeds disagree on the way to {_points_text(off_speed)}; the times are used.")

    stated_stays_h = schedule.table["stay_h"].to_numpy()
    off_stay = np.flatnonzero(_disagree(stays_h[1:-1], stated_stays_h[1:-1])) + 1
    if len(off_stay):
        notes.append(f"The times and the stay disagree at {_points_text(off_stay)}; the times are used.")

    is_held = ~np.isnan(timing.waits_until_h) & (stays_h > ROUNDING_H)
    held = np.flatnonzero(is_held[:-1])
    if len(held):
        notes.append(f"At this speed the ship waits {stays_h[held].sum():,.1f} h for its etd at {_points_text(held)}.")
    if stays_h[-1] >= AGREEMENT_H or timing.stays_h[-1] > 0:
        notes.append("The passage ends on arrival, so the stay at its last point is not assessed.")
    return notes


def _disagree(planned_h: np.ndarray, stated_h: np.ndarray) -> np.ndarray:
    return np.abs(planned_h - stated_h) > np.maximum(AGREEMENT_H, AGREEMENT_SHARE * stated_h)


def _points_text(points: np.ndarray) -> str:
    others = f" and {len(points) - 1:,} more" if len(points) > 1 else ""
    return f"waypoint {points[0] + 1}{others}"
