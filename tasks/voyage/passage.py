"""Where the ship is at any time: along rhumb lines and great circles, by its schedule or at one speed."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from schemas import geo
from schemas.errors import CyclaneError
from schemas.period import HOUR
from schemas.units import KM_PER_NMI
from tasks.voyage.routes import SCHEDULE_COLUMNS, Route

SPEED_LIMITS_KT = (0.1, 80.0)
MAX_DAYS = 1000


@dataclass(frozen=True)
class Passage:
    route: Route
    departs_at: datetime
    legs_km: np.ndarray
    # For each point, the hours after departure at which the ship reaches it and leaves it.
    arrivals_h: np.ndarray
    departures_h: np.ndarray

    @property
    def arrives_at(self) -> datetime:
        return self.departs_at + self.arrivals_h[-1] * HOUR

    def shifted(self, hours: float) -> "Passage":
        return replace(self, departs_at=self.departs_at + hours * HOUR)

    def places(self, hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At those hours after departure."""
        points = self.route.points
        progress = np.interp(
            hours, np.column_stack([self.arrivals_h, self.departures_h]).ravel(), np.arange(len(points)).repeat(2)
        )
        leg = np.minimum(progress.astype(int), len(points) - 2)
        ends = [points[name].to_numpy()[leg + side] for side in (0, 1) for name in ("latitude", "longitude")]
        ends.append(progress - leg)
        circle, rhumb = geo.along_great_circle(*ends), geo.along_rhumb_line(*ends)
        latitude, longitude = np.where(points["is_great_circle"].to_numpy()[leg + 1], circle, rhumb)
        return latitude, geo.wrap_longitude(longitude)


def plan_passage(route: Route, departs_at: datetime | None, speed_kt: float | None) -> Passage:
    """A given departure shifts the whole schedule, and a given speed replaces its times but not its stays."""
    schedule = route.schedule
    if isinstance(schedule, str):
        if not (departs_at and speed_kt):
            raise CyclaneError(
                f"The route's schedule is unusable ({schedule}); correct it, or give --depart and --speed."
            )
        schedule = pd.DataFrame(index=route.points.index)
    schedule = pd.DataFrame(
        {name: schedule.get(name, empty) for name, empty in SCHEDULE_COLUMNS.items()}, schedule.index
    )
    planned_at = next((time for time in schedule.loc[0, ["etd", "eta"]] if pd.notna(time)), None)
    if not (departs_at or planned_at):
        raise CyclaneError("The route has no departure time; give one with --depart, such as 2018-09-13T12:00 in UTC.")
    eta_h, etd_h = ((schedule[name] - (planned_at or departs_at)) / HOUR for name in ("eta", "etd"))
    stays_h = (etd_h - eta_h).fillna(schedule["stay_h"]).fillna(0)
    if speed_kt is not None:
        eta_h, etd_h, schedule = eta_h * np.nan, etd_h * np.nan, schedule.assign(speed_kt=speed_kt)
    legs_km = _legs_km(route.points)
    # A speed on the first point alone is meant for the whole route.
    times_h = _times_h(
        legs_km / KM_PER_NMI,
        schedule["speed_kt"].ffill().to_numpy(),
        eta_h.to_numpy(),
        etd_h.to_numpy(),
        stays_h.to_numpy(),
    )
    return Passage(route, departs_at or planned_at.to_pydatetime(), legs_km, *times_h)  # type: ignore[union-attr]


def _legs_km(points: pd.DataFrame) -> np.ndarray:
    ends = [points[name].to_numpy()[side] for side in (slice(-1), slice(1, None)) for name in ("latitude", "longitude")]
    return np.where(points["is_great_circle"][1:], geo.distance_km(*ends), geo.rhumb_distance_km(*ends))


def _times_h(
    legs_nmi: np.ndarray, speeds_kt: np.ndarray, eta_h: np.ndarray, etd_h: np.ndarray, stays_h: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A point's stated time stands. One without is reached at its leg's speed, or on the way to the next with one."""
    run_nmi, timed = np.concatenate([[0], legs_nmi.cumsum()]), np.flatnonzero(~np.isnan(eta_h))
    arrivals_h, departures_h = np.zeros((2, len(run_nmi)))
    for point, leg_nmi in enumerate(legs_nmi, start=1):
        leg_h = leg_nmi / speeds_kt[point] if speeds_kt[point] else np.inf
        if len(ahead := timed[np.searchsorted(timed, point) :]) and (ahead[0] == point or np.isnan(leg_h)):
            left_nmi = run_nmi[ahead[0]] - run_nmi[point - 1]
            leg_h = (eta_h[ahead[0]] - departures_h[point - 1]) * (leg_nmi / left_nmi if left_nmi else 1)
        arrivals_h[point] = departures_h[point - 1] + leg_h
        departures_h[point] = arrivals_h[point] + stays_h[point] if np.isnan(etd_h[point]) else etd_h[point]
        _require_possible(point + 1, leg_nmi, leg_h, departures_h[point] - arrivals_h[point])
    if not 0 < arrivals_h[-1] <= 24 * MAX_DAYS:
        raise CyclaneError(f"The passage takes {arrivals_h[-1] / 24:,.0f} days; check its points and its speed.")
    return arrivals_h, departures_h


def _require_possible(number: int, leg_nmi: float, leg_h: float, stay_h: float) -> None:
    if np.isnan(leg_h):
        raise CyclaneError(f"Nothing says when the ship reaches waypoint {number}; give --speed in knots.")
    if leg_h < 0 or stay_h < -1e-6:
        raise CyclaneError(f"The schedule runs backwards at waypoint {number}; correct it, or give --speed.")
    # Times are rounded to the minute, which makes nonsense of a short leg's speed.
    if leg_nmi > SPEED_LIMITS_KT[1] * (leg_h + 1 / 60):
        raise CyclaneError(
            f"The leg to waypoint {number} needs over {SPEED_LIMITS_KT[1]:.0f} knots; check its times, or give --speed."
        )
