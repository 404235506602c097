"""The briefing's map: the land, the chance of a gale, the storms' tracks and the route, as parts of an SVG."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H
from schemas.geo import wrap_longitude
from schemas.period import HOUR
from tasks.sources.geography import shorelines
from tasks.voyage.answer import Answer
from tasks.voyage.chart import CONTOUR_CHANCES, Box, Chart, TrackLines, longitude_scale, ship_line
from tasks.voyage.svg import WIDTH, Tick, closed_path, day_and_hour, line_path, tick_step

# One for each of CONTOUR_CHANCES.
COLOURS = ("#fdf0c2", "#fbd38d", "#f6a262", "#e86a4f")
GRID_STEPS_DEG = (2, 5, 10, 20, 40)
ROUGH_KM_PER_DEG = 111
# The rest are in drawing units. Land is cut off this far outside the map, where its outline does not show.
LAND_OVERHANG = 2
# A mark that is nearer to the edge is left out.
MARK_MARGIN = 8
# The room that a label needs from the last one, across; and how many times less it needs up or down.
LABEL_ROOM = 56
LABEL_ASPECT = 2.5


class Mark(NamedTuple):
    x: float
    y: float
    label: str


class Band(NamedTuple):
    """The area that has at least this chance of a gale."""

    chance: float
    colour: str
    path: str


class DrawnStorm(NamedTuple):
    name: str
    past_path: str
    forecast_path: str
    marks: list[Mark]


@dataclass(frozen=True)
class RouteMap:
    height: int
    bands: list[Band]
    land_path: str
    meridians: list[Tick]
    parallels: list[Tick]
    storms: list[DrawnStorm]
    route_path: str
    ship_marks: list[Mark]


class Projection:
    """An equirectangular map of the box, true to scale at its middle latitude."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.x_per_deg = WIDTH / (box.east - box.west)
        middle_latitude = (box.south + box.north) / 2
        self.y_per_deg = self.x_per_deg * (-1 / longitude_scale(middle_latitude))
        self.height = round(float(self.y(box.south)))

    def x(self, longitude: float) -> float:
        return (longitude - self.box.west) * self.x_per_deg

    def y(self, latitude: float) -> float:
        return (latitude - self.box.north) * self.y_per_deg

    def project(self, line: np.ndarray) -> np.ndarray:
        """Points of longitude and latitude as points of x and y."""
        return (line - [self.box.west, self.box.north]) * [self.x_per_deg, self.y_per_deg]


def draw_map(answer: Answer, chart: Chart) -> RouteMap:
    projection = Projection(chart.box)
    meridians, parallels = _graticule(projection)
    return RouteMap(
        height=projection.height,
        bands=_bands(projection, chart),
        land_path=land_path(projection),
        meridians=meridians,
        parallels=parallels,
        storms=[_draw_storm(projection, answer, name, track) for name, track in chart.tracks],
        route_path=line_path(projection.project(chart.route)),
        ship_marks=_ship_marks(projection, answer),
    )


def _bands(projection: Projection, chart: Chart) -> list[Band]:
    # contourpy fills between two levels, and no chance is above this one.
    above_certain = 2
    bands = []
    for chance, colour in zip(CONTOUR_CHANCES, COLOURS, strict=True):
        rings = []
        # A polygon is its outline and then its holes, in one array, with the offsets at which those start and end.
        for points, offsets in zip(*chart.contours.filled(chance, above_certain), strict=True):
            rings += np.split(points, offsets[1:-1])
        path = "".join(closed_path(projection.project(ring)) for ring in rings)
        bands.append(Band(chance, colour, path))
    return bands


def land_path(projection: Projection) -> str:
    """SVG path data for all the land on the map that is large enough to see."""
    box = projection.box
    km_per_unit = ROUGH_KM_PER_DEG / abs(projection.y_per_deg)
    top_left = np.array([-LAND_OVERHANG, -LAND_OVERHANG])
    bottom_right = np.array([WIDTH + LAND_OVERHANG, projection.height + LAND_OVERHANG])
    # A map that runs past the date line shows the land again, a whole turn of the globe further on.
    first_turn = int((box.west + 180) // 360)
    last_turn = int((box.east + 180) // 360)
    paths = []
    for shoreline in shorelines(box.south, box.north, km_per_unit**2):
        for turn in range(first_turn, last_turn + 1):
            outline = projection.project(shoreline + np.array([360 * turn, 0]))
            if (outline.max(axis=0) > top_left).all() and (outline.min(axis=0) < bottom_right).all():
                paths.append(closed_path(_clipped(outline, top_left, bottom_right)))
    return "".join(paths)


def _clipped(outline: np.ndarray, top_left: np.ndarray, bottom_right: np.ndarray) -> np.ndarray:
    """The outline with what lies outside pressed onto the edge. Of a run of points along an edge, the ends are kept."""
    points = outline.clip(top_left, bottom_right)
    # A corner that is repeated would seem to lie within two runs, and be lost.
    is_repeat = (points == np.roll(points, 1, axis=0)).all(axis=1)
    points = points[~is_repeat]

    # These three are by point and by x and y.
    is_on_edge = (points == top_left) | (points == bottom_right)
    is_as_previous = points == np.roll(points, 1, axis=0)
    is_as_next = points == np.roll(points, -1, axis=0)
    is_within_run = (is_on_edge & is_as_previous & is_as_next).any(axis=1)
    return points[:1] if is_within_run.all() else points[~is_within_run]


def _graticule(projection: Projection) -> tuple[list[Tick], list[Tick]]:
    """The meridians and the parallels."""
    box = projection.box
    step_deg = tick_step(box.east - box.west, GRID_STEPS_DEG)
    meridians = [
        Tick(round(projection.x(longitude)), _degrees_text(wrap_longitude(longitude), "E", "W"))
        for longitude in _multiples_between(box.west, box.east, step_deg)
    ]
    parallels = [
        Tick(round(projection.y(latitude)), _degrees_text(latitude, "N", "S"))
        for latitude in _multiples_between(box.south, box.north, step_deg)
    ]
    return meridians, parallels


def _multiples_between(low: float, high: float, step: int) -> np.ndarray:
    return np.arange(np.ceil(low / step) * step, high, step)


def _degrees_text(degrees: float, positive_letter: str, negative_letter: str) -> str:
    """Such as 120°E. The equator, Greenwich and the date line have no letter."""
    number = f"{abs(degrees):.0f}°"
    if degrees % 180 == 0:
        return number
    return number + (negative_letter if degrees < 0 else positive_letter)


def _draw_storm(projection: Projection, answer: Answer, name: str, track: TrackLines) -> DrawnStorm:
    times = _times_to_mark(answer.issued_at, answer.time_at(len(track.forecast) - 1))
    leads_h = [round(answer.lead_h(time)) for time in times]
    past_until_now = np.vstack([track.past, track.forecast[:1]])
    return DrawnStorm(
        name,
        past_path=line_path(projection.project(past_until_now)),
        forecast_path=line_path(projection.project(track.forecast)),
        marks=_marks(projection, track.forecast[leads_h], times),
    )


def _ship_marks(projection: Projection, answer: Answer) -> list[Mark]:
    passage = answer.passage
    day_after_forecast = answer.time_at(HORIZON_H + 24)
    times = _times_to_mark(passage.departs_at, min(passage.arrives_at, day_after_forecast))
    sailed_h = np.array([(time - passage.departs_at) / HOUR for time in times])
    return _marks(projection, ship_line(passage, sailed_h), times)


def _times_to_mark(start: datetime, end: datetime) -> list[datetime]:
    """The start, and then each 00 and 12 UTC up to the end."""
    first_half_day = pd.Timestamp(start).floor("12h") + 12 * HOUR
    return [start, *pd.date_range(first_half_day, end, freq="12h")]


def _marks(projection: Projection, places: np.ndarray, times: list[datetime]) -> list[Mark]:
    """A mark for each place on the map, labelled with its time unless that would crowd the last label."""
    marks = []
    label_x = label_y = np.inf
    for (x, y), time in zip(projection.project(places), times, strict=True):
        is_on_map = MARK_MARGIN < x < WIDTH - MARK_MARGIN and MARK_MARGIN < y < projection.height - MARK_MARGIN
        if not is_on_map:
            continue
        label = ""
        if np.hypot(x - label_x, (y - label_y) * LABEL_ASPECT) > LABEL_ROOM:
            label = day_and_hour(time)
            label_x, label_y = x, y
        marks.append(Mark(x.round(1), y.round(1), label))
    return marks
