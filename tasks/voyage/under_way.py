"""What is left of a passage at the issue time: all of it, or the rest from where the ship is."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from schemas import geo
from schemas.errors import CyclaneError
from schemas.period import HOUR
from schemas.units import KM_PER_NMI
from tasks.voyage.overland import STEP_NMI, land_notes
from tasks.voyage.passage import ROUNDING_H, Passage, nearest_minute, plan_passage
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import Route

POSITION_NAME = "Position now"
# A ship this near a point of its route is at that point.
AT_POINT_NMI = 5
# Where a route comes by twice, each pass that is at most this much further than the nearest may be the ship's.
SAME_PASS_NMI = 10
# Further from the route than the first, the answer says so. The second is a wrong sign or the wrong route.
OFF_ROUTE_NMI = 20
MAX_OFF_ROUTE_NMI = 600
SEARCH_STEP_NMI = 2
MINUTE = timedelta(minutes=1)


class ArrivedError(CyclaneError):
    """Nothing is left of the passage."""


@dataclass(frozen=True)
class Remaining:
    passage: Passage
    # If so, the passage starts at the issue time from the ship's position.
    is_under_way: bool


def remaining_passage(route: Route, request: VoyageRequest, at: datetime) -> Remaining:
    """The part of the passage that is still to be sailed at that time. Raises ArrivedError if there is none."""
    if request.position:
        return _from_position(route, request, request.position, at)
    return _on_schedule(plan_passage(route, request.departs_at, request.speed_kt), at)


def _on_schedule(passage: Passage, at: datetime) -> Remaining:
    # Times are given to the minute, so a ship that leaves "now" has not left a few seconds later.
    if passage.departs_at > at - MINUTE:
        return Remaining(replace(passage, departs_at=max(passage.departs_at, at)), is_under_way=False)
    rest = _rest_at(passage, at)
    note = (
        f"The ship left on {_time_text(passage.departs_at)}, and is taken to be on schedule at {_start_text(rest)}. "
        "If it is elsewhere, give its position."
    )
    return Remaining(_noted(rest, [note]), is_under_way=True)


def _from_position(route: Route, request: VoyageRequest, position: tuple[float, float], at: datetime) -> Remaining:
    position_at = request.position_at or at
    if position_at > at:
        raise CyclaneError(f"The position's time ({_time_text(position_at)}) is still to come; give it in UTC.")
    first_times = route.schedule.table.iloc[0][["eta", "etd"]]
    has_timetable = bool(request.departs_at or first_times.notna().any())
    planned = plan_passage(route, request.departs_at if has_timetable else position_at, request.speed_kt)
    scheduled_h = (position_at - planned.departs_at) / HOUR
    sailed_h, off_route_nmi = _nearest_pass(planned, position, scheduled_h)
    # On a round trip the first point is also the last, so the ship is alongside only on its first pass.
    is_alongside = _miles_to_point(planned, 0, position) <= AT_POINT_NMI and sailed_h < planned.duration_h / 2
    if is_alongside:
        return _on_schedule(_leaving_no_sooner(planned, position_at), at)

    joined = _joined(planned, position, position_at, sailed_h, scheduled_h if has_timetable else None)
    notes = [_position_note(planned, joined, off_route_nmi), *_overland_notes(joined)]
    if position_at < at:
        joined = _rest_at(joined, at)
        age_h = (at - position_at) / HOUR
        notes.append(f"That position is {age_h:,.1f} h old, so the ship is reckoned on to {_start_text(joined)}.")
    return Remaining(_noted(joined, notes), is_under_way=True)


def _leaving_no_sooner(planned: Passage, position_at: datetime) -> Passage:
    if planned.departs_at >= position_at:
        return planned
    note = f"The ship was still at the first point on {_time_text(position_at)}, and is taken to leave then."
    return _noted(replace(planned, departs_at=position_at), [note])


def _overland_notes(joined: Passage) -> list[str]:
    """The route's own legs have been checked for land, but not the way from the position back to them."""
    legs_nmi = joined.legs_km / KM_PER_NMI
    hours = np.linspace(joined.departures_h[0], joined.arrivals_h[1], int(legs_nmi[0] / STEP_NMI) + 2)
    if not land_notes(np.zeros(len(hours), int), *joined.places(hours), legs_nmi):
        return []
    return ["That course crosses land. It is assessed as drawn, so check the position, or give a route from there."]


def _miles_to_point(passage: Passage, point: int, position: tuple[float, float]) -> float:
    place = passage.route.points.iloc[point]
    return float(geo.distance_km(place["latitude"], place["longitude"], *position)) / KM_PER_NMI


def _nearest_pass(passage: Passage, position: tuple[float, float], scheduled_h: float) -> tuple[float, float]:
    """The hours after departure at which the plan passes nearest to the position, and how far off that is, in nmi.

    Of several passes, as on a round trip, it is the one that is nearest in time to the schedule.
    """
    step_counts = np.ceil(passage.legs_km / KM_PER_NMI / SEARCH_STEP_NMI).astype(int) + 1
    legs = zip(passage.departures_h[:-1], passage.arrivals_h[1:], step_counts, strict=True)
    hours = np.concatenate([np.linspace(*leg) for leg in legs])
    ranges_nmi = geo.distance_km(*passage.places(hours), *position) / KM_PER_NMI
    if ranges_nmi.min() > MAX_OFF_ROUTE_NMI:
        raise CyclaneError(
            f"The position {geo.position_text(*position)} is {ranges_nmi.min():,.0f} nmi from the route; "
            "check its signs, or give a route that starts there."
        )
    near = np.flatnonzero(ranges_nmi <= ranges_nmi.min() + SAME_PASS_NMI)
    passes = np.split(near, np.flatnonzero(np.diff(near) > 1) + 1)
    nearest_steps = [steps[ranges_nmi[steps].argmin()] for steps in passes]
    step = min(nearest_steps, key=lambda each: abs(hours[each] - scheduled_h))
    return float(hours[step]), float(ranges_nmi[step])


def _joined(
    planned: Passage, position: tuple[float, float], at: datetime, sailed_h: float, scheduled_h: float | None
) -> Passage:
    """The passage from the position to the end of the leg that it is beside, and on at the planned speeds."""
    last_point = len(planned.arrivals_h) - 1
    next_point = min(_next_point(planned, sailed_h), last_point)
    stays_h = planned.departures_h - planned.arrivals_h
    wait_h = 0.0
    for point in (next_point - 1, next_point):
        is_in_port = stays_h[point] > ROUNDING_H and _miles_to_point(planned, point, position) <= AT_POINT_NMI
        if is_in_port and point < last_point:
            until_due_h = np.inf if scheduled_h is None else planned.departures_h[point] - scheduled_h
            # A ship that is there after it was due to leave has come late, and its stay is still ahead.
            wait_h = float(min(until_due_h, stays_h[point]) if until_due_h > 0 else stays_h[point])
            next_point = point + 1
            break
    if next_point == last_point and _miles_to_point(planned, last_point, position) <= AT_POINT_NMI:
        raise ArrivedError(f"The position {geo.position_text(*position)} is the route's end; give the next route.")
    leg_h = _leg_km(planned, position, next_point) / _speed_km_per_h(planned, next_point)
    return _starting_from(planned, position, at, next_point, wait_h, leg_h)


def _rest_at(passage: Passage, at: datetime) -> Passage:
    """The rest of a passage that has kept its times."""
    sailed_h = (at - passage.departs_at) / HOUR
    if sailed_h >= passage.duration_h - ROUNDING_H:
        raise ArrivedError(
            f"The passage ended on {_time_text(passage.arrives_at)}, before the issue time ({_time_text(at)}); "
            "give a later --depart, the ship's --position, or replay that day with --at."
        )
    next_point = _next_point(passage, sailed_h)
    latitudes, longitudes = passage.places(np.array([sailed_h]))
    wait_h = max(passage.departures_h[next_point - 1] - sailed_h, 0.0)
    leg_h = passage.arrivals_h[next_point] - sailed_h - wait_h
    return _starting_from(passage, (float(latitudes[0]), float(longitudes[0])), at, next_point, wait_h, leg_h)


def _next_point(passage: Passage, sailed_h: float) -> int:
    return int(np.searchsorted(passage.arrivals_h, sailed_h, side="right"))


def _leg_km(passage: Passage, position: tuple[float, float], point: int) -> float:
    end = passage.route.points.iloc[point]
    measure = geo.distance_km if end["is_great_circle"] else geo.rhumb_distance_km
    return float(measure(*position, end["latitude"], end["longitude"]))


def _speed_km_per_h(passage: Passage, point: int) -> float:
    """The planned speed on the leg to that point, or the whole passage's if that leg is too short to have one."""
    sailing_h = passage.arrivals_h[1:] - passage.departures_h[:-1]
    leg = point - 1
    if passage.legs_km[leg] > KM_PER_NMI and sailing_h[leg] > ROUNDING_H:
        return passage.legs_km[leg] / sailing_h[leg]
    return max(passage.legs_km.sum(), KM_PER_NMI) / max(sailing_h.sum(), ROUNDING_H)


def _starting_from(
    passage: Passage, position: tuple[float, float], at: datetime, next_point: int, wait_h: float, leg_h: float
) -> Passage:
    """Waits at the position, takes `leg_h` to the next point, and keeps the later legs and stays as they are."""
    route = passage.route
    # A point with no name is known by its number, which must not change as the ship sails on.
    numbers = pd.Series(np.arange(1, len(route.points) + 1), route.points.index).astype(str)
    names = route.points["name"].where(route.points["name"].fillna("").astype(bool), numbers)
    points = route.points.assign(name=names).iloc[next_point - 1 :].reset_index(drop=True)
    points = points.astype({"latitude": float, "longitude": float})
    points.loc[0, ["name", "latitude", "longitude"]] = [POSITION_NAME, *position]
    points.loc[0, "is_great_circle"] = points.loc[1, "is_great_circle"]
    schedule = replace(route.schedule, table=route.schedule.table.iloc[next_point - 1 :].reset_index(drop=True))

    shift_h = wait_h + leg_h - passage.arrivals_h[next_point]
    return replace(
        passage,
        route=replace(route, points=points, schedule=schedule),
        departs_at=at,
        legs_km=np.array([_leg_km(passage, position, next_point), *passage.legs_km[next_point:]]),
        arrivals_h=np.array([0.0, *(passage.arrivals_h[next_point:] + shift_h)]),
        departures_h=np.array([wait_h, *(passage.departures_h[next_point:] + shift_h)]),
    )


def _position_note(planned: Passage, joined: Passage, off_route_nmi: float) -> str:
    next_number = len(planned.arrivals_h) - len(joined.arrivals_h) + 2
    off_route = f", {off_route_nmi:,.0f} nmi off its route," if off_route_nmi > OFF_ROUTE_NMI else ","
    wait_h = joined.departures_h[0]
    wait = f"stay {wait_h:,.1f} h more and then " if wait_h > ROUNDING_H else ""
    return (
        f"The ship was at {_start_text(joined)} on {_time_text(joined.departs_at)}{off_route} and is taken to "
        f"{wait}steer straight for waypoint {next_number}, at the planned speeds."
    )


def _noted(passage: Passage, notes: list[str]) -> Passage:
    return replace(passage, route=replace(passage.route, notes=[*notes, *passage.route.notes]))


def _start_text(passage: Passage) -> str:
    start = passage.route.points.iloc[0]
    return geo.position_text(start["latitude"], start["longitude"])


def _time_text(time: datetime) -> str:
    return f"{nearest_minute(time):%Y-%m-%d %H:%M} UTC"
