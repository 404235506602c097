"""Turns one of the search's options into a passage that can be scored, shown and saved."""

from dataclasses import replace

import numpy as np
import pandas as pd

from schemas.geo import wrap_longitude
from schemas.period import HOUR
from tasks.voyage.advice.judge import Judge
from tasks.voyage.advice.options import Option
from tasks.voyage.advice.plan import Detour, Place, Plan, SpeedChange, Wait
from tasks.voyage.advice.sea_room import SEA_ROOM_NMI
from tasks.voyage.advice.track import ADDED, TURN_NAME, Track
from tasks.voyage.passage import ROUNDING_H, Passage, timed_passage

DRAFT_NOTE = (
    f"A detour is a draft for the navigator. It keeps {SEA_ROOM_NMI} nmi off land, but nothing has checked it for "
    "depths, reefs, ice, traffic schemes or closed areas."
)
ADVISED = " (advised)"
ADVISED_DRAFT = " (advised draft)"


def draft_plan(judge: Judge, planned: Passage, option: Option, is_under_way: bool) -> Plan:
    """`option` has one wait, which may be of no hours."""
    passage = _passage(planned, option, is_under_way)
    wait = _wait(planned, option, is_under_way)
    speed = _speed_change(planned, option)
    detour = _detour(planned, option)
    kinds = [kind for kind, change in (("wait", wait), ("speed", speed), ("detour", detour)) if change]
    # With no other change, keeping within the ship's range is the plan.
    kinds = kinds or ["speed"]
    return Plan(
        kinds[0] if len(kinds) == 1 else "combined",
        passage,
        delay_h=(passage.arrives_at - planned.arrives_at) / HOUR,
        extra_nmi=float(passage.distance_nmi - planned.distance_nmi),
        score=judge.score(passage),
        wait=wait,
        speed=speed,
        detour=detour,
        kept_range_kt=option.kept_range_kt,
    )


def _passage(planned: Passage, option: Option, is_under_way: bool) -> Passage:
    """A wait before the ship has sailed is a later departure. Any other is a stay."""
    (wait_h,) = option.waits_h
    is_late_departure = option.waits_at == 0 and not is_under_way
    track = option.track if is_late_departure else option.track.with_wait(option.waits_at, wait_h)
    departs_at = planned.departs_at + wait_h * HOUR if is_late_departure else planned.departs_at

    names = np.where(track.numbers == ADDED, "", planned.route.points["name"].to_numpy(object)[track.numbers])
    is_kept = track.numbers != ADDED
    for point, name in _turning_points(option).items():
        is_kept[point] = True
        if track.numbers[point] == ADDED:
            names[point] = name
    track = track.keeping(is_kept)

    points = {
        "name": pd.Series(names[is_kept], dtype="str"),
        "latitude": track.latitudes,
        "longitude": wrap_longitude(track.longitudes),
        "is_great_circle": track.is_great_circle,
    }
    is_draft = option.turns_at is not None
    name = _advised_name(planned.route.name, is_draft)
    route = replace(planned.route, name=name, points=pd.DataFrame(points), notes=[DRAFT_NOTE] if is_draft else [])
    return timed_passage(route, departs_at, track.arrivals_h, track.departures_h)


def _advised_name(name: str, is_draft: bool) -> str:
    """A route that was advised before is marked once, and stays a draft if it was one."""
    if name.endswith(ADVISED_DRAFT):
        return name
    return name.removesuffix(ADVISED) + (ADVISED_DRAFT if is_draft else ADVISED)


def _turning_points(option: Option) -> dict[int, str]:
    """The points at which the plan does something, with a name for each in case it is not the user's."""
    names = {}
    if option.speed_kt:
        names[option.speed_until] = "Resume speed"
    if option.waits_h[0]:
        names[option.waits_at] = "Wait"
    if option.turns_at:
        names[option.turns_at - 1] = "Leave route (draft)"
        names[option.turns_at] = TURN_NAME
        names[option.turns_at + 1] = "Rejoin route (draft)"
    return names


def _place(planned: Passage, track: Track, point: int) -> Place:
    number = track.numbers[point]
    name = "" if number == ADDED else planned.route.points["name"].iloc[number]
    return Place(float(track.latitudes[point]), float(wrap_longitude(track.longitudes[point])), name)


def _wait(planned: Passage, option: Option, is_under_way: bool) -> Wait | None:
    (wait_h,) = option.waits_h
    if not wait_h:
        return None
    point = option.waits_at
    until = planned.departs_at + (option.track.departures_h[point] + wait_h) * HOUR
    is_in_port = (point == 0 and not is_under_way) or option.track.stays_h[point] > ROUNDING_H
    return Wait(_place(planned, option.track, point), float(wait_h), until, is_at_sea=not is_in_port)


def _speed_change(planned: Passage, option: Option) -> SpeedChange | None:
    if not option.speed_kt:
        return None
    is_all_the_way = option.speed_until == option.track.last
    return SpeedChange(option.speed_kt, None if is_all_the_way else _place(planned, option.track, option.speed_until))


def _detour(planned: Passage, option: Option) -> Detour | None:
    if not option.turns_at:
        return None
    return Detour(*[_place(planned, option.track, option.turns_at + step) for step in (-1, 0, 1)])
