"""A map of the storms, their chances and the unknown water, under any lines and marks. templates/map.html draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import contourpy
import numpy as np

from model.risk.exposure import HORIZON_H
from schemas.period import HOUR, midnight_of
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import Weather
from tasks.voyage.base_map import Box, Projection, graticule, land_path, turned_near
from tasks.voyage.encounter import central_hours
from tasks.voyage.labels import LINE_HEIGHT, Label, Labeller, shortened
from tasks.voyage.sea_grid import CONTOUR_CHANCES, Leads, sea_grid_of
from tasks.voyage.svg import WIDTH, closed_path, day_and_hour, line_path

# One for each of CONTOUR_CHANCES.
BAND_COLOURS = ("#fdf0c2", "#fbd38d", "#f6a262", "#e86a4f")
STORM_COLOUR = "#6b1414"
SHIP_COLOUR = "#0b4f9e"
AXIS_COLOUR = "#4a5666"
MARK_EVERY_H = 12
MAX_STORM_NAME_CHARACTERS = 14
# Each label is tried against all before it, and more than this would not fit anyway.
MAX_LABELS = 80
# Of marks that are closer than this many drawing units, nobody could tell which a small label belongs to.
LABELLED_APART = 11
# By shape, in drawing units.
MARK_RADII = {"dot": 2.5, "disc": 5, "ring": 5, "diamond": 6, "square": 4.5}


class Mark(NamedTuple):
    """A place to be marked."""

    longitude: float
    latitude: float
    label: str = ""
    colour: str = SHIP_COLOUR
    # One of MARK_RADII.
    shape: str = "dot"
    # An important label is bold and always finds room. The others are left out where they would crowd.
    is_important: bool = False

    @classmethod
    def at(
        cls, point: np.ndarray, label: str, colour: str = SHIP_COLOUR, shape: str = "dot", is_important: bool = False
    ) -> "Mark":
        """At one point of a line."""
        longitude, latitude = point
        return cls(float(longitude), float(latitude), label, colour, shape, is_important)


class Line(NamedTuple):
    # Longitudes and latitudes, with the longitudes of the map's box.
    points: np.ndarray
    colour: str = SHIP_COLOUR
    width: float = 2.2
    # As in SVG's stroke-dasharray.
    dashes: str = ""
    # True for a line through water of which nothing is known.
    is_hatched: bool = False


class TrackLines(NamedTuple):
    # A storm's fixes.
    past: np.ndarray
    # Its central track, hour by hour from the issue time.
    forecast: np.ndarray


class Band(NamedTuple):
    """The area that has at least this chance of a gale."""

    chance: float
    colour: str
    path: str


class DrawnMark(NamedTuple):
    x: float
    y: float
    radius: float
    mark: Mark


@dataclass(frozen=True)
class WeatherMap:
    """The parts of an SVG, in drawing units."""

    width: int
    height: int
    bands: list[Band]
    unknown_path: str
    land_path: str
    graticule_path: str
    # Each with its path.
    lines: list[tuple[str, Line]]
    marks: list[DrawnMark]
    labels: list[Label]

    @property
    def has_hatching(self) -> bool:
        return bool(self.unknown_path) or any(line.is_hatched for _, line in self.lines)


def draw_weather_map(
    weather: Weather, box: Box, marks: Sequence[Mark] = (), lines: Sequence[Line] = (), known_by_h: Leads = HORIZON_H
) -> WeatherMap:
    """Every storm that shows in the box, and then the lines and marks. Water in doubt by `known_by_h` is hatched."""
    projection = Projection(box)
    storm_lines: list[Line] = []
    storm_marks: list[Mark] = []
    for storm in weather.known.storms:
        track = track_lines(storm, box.middle_longitude)
        if _is_within(np.vstack(track), box).any():
            storm_lines += _storm_lines(track)
            storm_marks += _storm_marks(storm, track, box)

    labeller = Labeller(WIDTH, projection.height)
    drawn_lines = []
    for line in (*storm_lines, *lines):
        points = projection.project(line.points)
        labeller.shun(points)
        drawn_lines.append((line_path(points), line))
    drawn_marks = _on_map([*storm_marks, *marks], projection)
    graticule_path = _label(labeller, drawn_marks, projection)

    grid = sea_grid_of(weather)
    gale_contours = grid.gale_contours(box)
    bands = [
        Band(chance, colour, _filled_path(gale_contours, chance, projection))
        for chance, colour in zip(CONTOUR_CHANCES, BAND_COLOURS, strict=True)
    ]
    return WeatherMap(
        WIDTH,
        projection.height,
        bands,
        unknown_path=_filled_path(grid.doubt_contours(box, known_by_h), 0.5, projection),
        land_path=land_path(projection),
        graticule_path=graticule_path,
        lines=drawn_lines,
        marks=drawn_marks,
        labels=labeller.labels,
    )


def track_lines(storm: KnownStorm, near_longitude: float) -> TrackLines:
    """The storm's lines, moved by whole turns of the globe to bring its present place near that longitude."""
    past = np.column_stack([storm.outlook.past.longitude, storm.outlook.past.latitude])
    central = np.column_stack([storm.central.longitude[0], storm.central.latitude[0]])
    forecast = turned_near(central[: len(central_hours(storm))], near_longitude)
    return TrackLines(turned_near(past, forecast[0, 0], point=-1), forecast)


def times_to_mark(start: datetime, end: datetime) -> list[datetime]:
    """Each 00 and 12 UTC after the start, up to the end."""
    midnight = midnight_of(start.date())
    hours = range(0, int((end - midnight) / HOUR) + 1, MARK_EVERY_H)
    return [time for hour in hours if (time := midnight + hour * HOUR) > start]


def _storm_lines(track: TrackLines) -> list[Line]:
    since_fix = np.vstack([track.past[-1:], track.forecast])
    return [Line(track.past, STORM_COLOUR, 1.6), Line(since_fix, STORM_COLOUR, 1.6, dashes="5 3")]


def _storm_marks(storm: KnownStorm, track: TrackLines, box: Box) -> list[Mark]:
    """Its last fix, with its name, and then its forecast places. If the fix is off the map, another has the name."""
    name = shortened(storm.name, MAX_STORM_NAME_CHARACTERS)
    is_overdue = storm.state is State.OVERDUE
    label = f"{name} last seen" if is_overdue else f"{name} {day_and_hour(storm.merged.fix.time)}"
    marks = [Mark.at(track.past[-1], label, STORM_COLOUR, "ring" if is_overdue else "disc", is_important=True)]
    is_named = bool(_is_within(track.past[-1:], box)[0])
    for time in times_to_mark(storm.at, storm.at + (len(track.forecast) - 1) * HOUR):
        place = track.forecast[round((time - storm.at) / HOUR)]
        if is_named:
            marks.append(Mark.at(place, day_and_hour(time), STORM_COLOUR))
        elif _is_within(place[None], box)[0]:
            marks.append(Mark.at(place, f"{name} {day_and_hour(time)}", STORM_COLOUR, is_important=True))
            is_named = True
    return marks


def _is_within(points: np.ndarray, box: Box) -> np.ndarray:
    longitudes, latitudes = points.T
    return (box.west < longitudes) & (longitudes < box.east) & (box.south < latitudes) & (latitudes < box.north)


def _on_map(marks: list[Mark], projection: Projection) -> list[DrawnMark]:
    """Those that are in the box, with the important ones last, so that they lie on top."""
    box = projection.box
    drawn = []
    for mark in sorted(marks, key=lambda mark: mark.is_important):
        longitude = mark.longitude - 360 * round((mark.longitude - box.middle_longitude) / 360)
        if box.west < longitude < box.east and box.south < mark.latitude < box.north:
            x, y = float(projection.x(longitude)), float(projection.y(mark.latitude))
            drawn.append(DrawnMark(round(x, 1), round(y, 1), MARK_RADII[mark.shape], mark))
    return drawn


def _label(labeller: Labeller, marks: list[DrawnMark], projection: Projection) -> str:
    """Labels the important marks, the graticule and the other marks, in that order. Returns the graticule's path."""
    for drawn in marks:
        labeller.keep_clear(drawn.x, drawn.y, drawn.radius)
    labelled = [drawn for drawn in marks if drawn.mark.label]
    for x, y, _, mark in [drawn for drawn in labelled if drawn.mark.is_important][:MAX_LABELS]:
        labeller.put_beside(mark.label, x, y, mark.colour, is_important=True)

    meridians, parallels = graticule(projection)
    for x, text in meridians:
        labeller.put(text, x + 2, projection.height - LINE_HEIGHT, AXIS_COLOUR)
    for y, text in parallels:
        labeller.put(text, 2, y - LINE_HEIGHT, AXIS_COLOUR)

    # Where there is not room for all times, the midnights are kept, so that those shown are evenly spread.
    others = [drawn for drawn in labelled if not drawn.mark.is_important][:MAX_LABELS]
    places = np.array([(drawn.x, drawn.y) for drawn in marks]).reshape(-1, 2)
    for x, y, _, mark in sorted(others, key=lambda drawn: not drawn.mark.label.endswith("/00Z")):
        is_alone = np.count_nonzero(np.hypot(*(places - [x, y]).T) < LABELLED_APART) == 1
        if is_alone:
            labeller.put_beside(mark.label, x, y, mark.colour, is_important=False)
    return "".join([*(f"M{x} 0V{projection.height}" for x, _ in meridians), *(f"M0 {y}H{WIDTH}" for y, _ in parallels)])


def _filled_path(contours: contourpy.ContourGenerator, level: float, projection: Projection) -> str:
    """SVG path data round all that is at least at that level."""
    # contourpy fills between two levels, and no value is above this one.
    above_certain = 2
    rings = []
    # A polygon is its outline and then its holes, in one array, with the offsets at which those start and end.
    for points, offsets in zip(*contours.filled(level, above_certain), strict=True):
        rings += np.split(points, offsets[1:-1])
    return "".join(closed_path(projection.project(ring)) for ring in rings)
