"""The lines of a voyage that the map and the GeoJSON show, and the box that holds what matters."""

from dataclasses import dataclass

import numpy as np

from model.risk.exposure import HORIZON_H
from tasks.risk.state import State
from tasks.voyage.answer import Answer
from tasks.voyage.base_map import Box, box_round, turned_near
from tasks.voyage.passage import Passage
from tasks.voyage.weather_map import track_lines

# A route is drawn through this many evenly timed places, and at most as many of its own points.
ROUTE_POINTS = 200
# The map goes on for this long after the forecast's end, and after a storm has passed the ship.
SHOWN_AFTER_H = 24


@dataclass(frozen=True)
class Chart:
    box: Box
    route: np.ndarray
    # The hours after departure at which the ship is at each point of `route`.
    route_hours: np.ndarray
    # The whole route of the advised plan, if that leaves the ship's own.
    detour: np.ndarray | None


def chart_of(answer: Answer) -> Chart:
    """A box round the days that the forecast is about, and the storms that concern them."""
    route_hours = _route_hours(answer.passage)
    route = ship_line(answer.passage, route_hours)
    shown_h = max(HORIZON_H - answer.lead_h(answer.passage.departs_at), 0) + SHOWN_AFTER_H
    in_view = [ship_line(answer.passage, np.linspace(0, min(shown_h, answer.passage.duration_h), ROUTE_POINTS))]
    middle_longitude = in_view[0][:, 0].mean()

    for threat in answer.threats:
        track = track_lines(threat.storm, middle_longitude)
        if threat.approach or threat.storm.state is State.OVERDUE:
            in_view.append(track.past[-1:])
        if threat.approach:
            in_view.append(track.forecast[: int(answer.lead_h(threat.approach.time)) + SHOWN_AFTER_H + 1])

    plan = answer.advice.best if answer.advice else None
    detour = None
    if plan and plan.detour:
        detour_hours = _route_hours(plan.passage)
        detour = turned_near(ship_line(plan.passage, detour_hours), route[0, 0])
        in_view.append(detour[detour_hours <= shown_h])
    return Chart(box_round(np.vstack(in_view)), route, route_hours, detour)


def ship_line(passage: Passage, hours: np.ndarray) -> np.ndarray:
    """The line through the ship's places at those hours after departure."""
    latitudes, longitudes = passage.places(hours)
    return np.column_stack([np.unwrap(longitudes, period=360), latitudes])


def _route_hours(passage: Passage) -> np.ndarray:
    evenly_h = np.linspace(0, passage.duration_h, ROUTE_POINTS)
    stride = len(passage.arrivals_h) // ROUTE_POINTS + 1
    return np.union1d(evenly_h, passage.arrivals_h[::stride])
