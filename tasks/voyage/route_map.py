"""The briefing's map: the ship's route, its worst moment and the advised plan, over the map of the weather."""

from functools import partial

import numpy as np

from model.risk.exposure import HORIZON_H
from schemas.period import HOUR
from tasks.voyage.advice import Plan
from tasks.voyage.answer import Answer
from tasks.voyage.base_map import longitude_scale
from tasks.voyage.chart import SHOWN_AFTER_H, Chart, ship_line
from tasks.voyage.labels import shortened
from tasks.voyage.passage import Passage
from tasks.voyage.svg import day_and_hour
from tasks.voyage.weather_map import SHIP_COLOUR, Line, Mark, WeatherMap, draw_weather_map, times_to_mark

ADVICE_COLOUR = "#08703c"
WORST_COLOUR = "#111111"
UNKNOWN_COLOUR = "#39424e"
MAX_PORT_CHARACTERS = 14
PASSING_POINTS = 100


def draw_map(answer: Answer, chart: Chart) -> WeatherMap:
    lines = _route_lines(answer, chart)
    marks = [*_moment_marks(answer), *_ship_marks(answer)]
    if chart.detour is not None:
        lines.insert(0, Line(chart.detour, ADVICE_COLOUR, width=3))
    if answer.advice and answer.advice.best:
        marks += _advice_marks(answer.advice.best)
        if chart.detour is not None:
            marks += _time_marks(answer, answer.advice.best.passage, ADVICE_COLOUR)
    return draw_weather_map(answer.weather, chart.box, marks, lines, partial(_passing_leads_h, answer, chart))


def _passing_leads_h(answer: Answer, chart: Chart, longitudes: np.ndarray, latitudes: np.ndarray) -> np.ndarray:
    """The lead at which the ship is nearest to each place, so that the hatching meets the route where doubt does."""
    stride = len(chart.route) // PASSING_POINTS + 1
    route_longitudes, route_latitudes = chart.route[::stride].T
    east_deg = (longitudes[..., None] - route_longitudes) * longitude_scale(latitudes.mean())
    north_deg = latitudes[..., None] - route_latitudes
    sailed_h = chart.route_hours[::stride][(east_deg**2 + north_deg**2).argmin(axis=-1)]
    return np.minimum(answer.lead_h(answer.passage.departs_at) + sailed_h, HORIZON_H)


def _route_lines(answer: Answer, chart: Chart) -> list[Line]:
    """The route, which is dotted and hatched from where the assessment ends."""
    if answer.status == "assessed":
        return [Line(chart.route)]
    last_known_step = answer.last_known_step
    if last_known_step is None:
        return [Line(chart.route, dashes="2 4", is_hatched=True)]
    known_h = answer.way.sailed_h[last_known_step]
    end = [np.interp(known_h, chart.route_hours, axis) for axis in chart.route.T]
    known = np.vstack([chart.route[chart.route_hours < known_h], end])
    unknown = np.vstack([end, chart.route[chart.route_hours > known_h]])
    return [Line(unknown, dashes="2 4", is_hatched=True), Line(known)]


def _moment_marks(answer: Answer) -> list[Mark]:
    """The worst moment, and the end of the assessment."""
    marks = []
    worst = answer.conditions.worst if answer.conditions else None
    if worst and answer.is_wind_near_limit:
        time, latitude, longitude = answer.moment(worst.step)
        marks.append(Mark(longitude, latitude, f"Worst {day_and_hour(time)}", WORST_COLOUR, "diamond", True))
    if answer.status != "assessed" and answer.last_known_step is not None:
        time, latitude, longitude = answer.moment(answer.last_known_step)
        marks.append(Mark(longitude, latitude, f"Unknown from {day_and_hour(time)}", UNKNOWN_COLOUR, "square", True))
    return marks


def _ship_marks(answer: Answer) -> list[Mark]:
    """The two ends, and the ship's place at each 00 and 12 UTC."""
    passage = answer.passage
    start, end = ship_line(passage, np.array([0, passage.duration_h]))
    names = passage.route.points["name"]
    start_name = "Now" if answer.is_under_way else shortened(names.iloc[0] or "Leaves", MAX_PORT_CHARACTERS)
    end_name = shortened(names.iloc[-1] or "Arrives", MAX_PORT_CHARACTERS)
    return [
        Mark.at(start, f"{start_name} {day_and_hour(passage.departs_at)}", shape="disc", is_important=True),
        Mark.at(end, f"{end_name} {day_and_hour(passage.arrives_at)}", shape="ring", is_important=True),
        *_time_marks(answer, passage, SHIP_COLOUR),
    ]


def _time_marks(answer: Answer, passage: Passage, colour: str) -> list[Mark]:
    last_shown_at = max(answer.time_at(HORIZON_H), passage.departs_at) + SHOWN_AFTER_H * HOUR
    times = times_to_mark(passage.departs_at, min(passage.arrives_at, last_shown_at))
    places = ship_line(passage, np.array([(time - passage.departs_at) / HOUR for time in times]))
    return [Mark.at(place, day_and_hour(time), colour) for place, time in zip(places, times, strict=True)]


def _advice_marks(plan: Plan) -> list[Mark]:
    """A mark for each thing that the plan does."""
    steps = []
    if plan.detour:
        steps.append((plan.detour.turns.longitude, plan.detour.turns.latitude, "Go round (draft)"))
    if plan.wait:
        place = plan.wait.place
        steps.append((place.longitude, place.latitude, f"Wait until {day_and_hour(plan.wait.until)}"))
    if plan.speed:
        until = plan.speed.until
        longitude, latitude = (until.longitude, until.latitude) if until else ship_line(plan.passage, np.zeros(1))[0]
        steps.append((longitude, latitude, f"{plan.speed.speed_kt:g} kt {'to here' if until else 'from here'}"))
    return [Mark(*step, ADVICE_COLOUR, "ring", is_important=True) for step in steps]
