"""What every map stands on: its box and projection, the land and the graticule.

A line is an array of points of longitude and latitude. Longitudes run on past the date line, so that it is unbroken.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from schemas.geo import wrap_longitude
from tasks.sources.geography import shorelines
from tasks.voyage.svg import WIDTH, Tick, closed_path, tick_step

MARGIN_DEG = 3.0
MIN_HEIGHT_DEG = 12.0
# The limits of the map's width over its height.
MIN_ASPECT = 1.15
MAX_ASPECT = 1.5
GRID_STEPS_DEG = (2, 5, 10, 20, 40)
# Smaller islands do not show on the closest map.
MIN_ISLAND_KM2 = 10
# The rest are in drawing units. Land is cut off this far outside the map, where its outline does not show.
LAND_OVERHANG = 2
MIN_ISLAND_SIZE = 1.5


class Box(NamedTuple):
    west: float
    east: float
    south: float
    north: float

    @property
    def middle_longitude(self) -> float:
        return (self.west + self.east) / 2


def longitude_scale(latitude: float) -> float:
    """How long a map draws a degree of longitude, in degrees of latitude. Near a pole it is held up."""
    return max(np.cos(np.radians(latitude)), 0.3)


def box_round(points: np.ndarray) -> Box:
    """A box with a margin round the points, widened or heightened to a shape that suits the page."""
    middle_longitude, middle_latitude = (points.min(axis=0) + points.max(axis=0)) / 2
    width_deg, height_deg = np.ptp(points, axis=0) + 2 * MARGIN_DEG
    scale = longitude_scale(middle_latitude)
    height_deg = max(height_deg, width_deg * scale / MAX_ASPECT, MIN_HEIGHT_DEG)
    width_deg = max(width_deg, MIN_ASPECT * height_deg / scale)
    return Box(
        west=middle_longitude - width_deg / 2,
        east=middle_longitude + width_deg / 2,
        south=max(middle_latitude - height_deg / 2, -89),
        north=min(middle_latitude + height_deg / 2, 89),
    )


def turned_near(line: np.ndarray, longitude: float, point: int = 0) -> np.ndarray:
    """The line, moved by whole turns of the globe to bring that point of it near the longitude."""
    turns = round((line[point, 0] - longitude) / 360)
    return line - [360 * turns, 0]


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


@cache
def _land_masses() -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Every outline, then the north-west and the south-east corner of each."""
    outlines = shorelines(-90, 90, MIN_ISLAND_KM2)
    starts = np.cumsum([0, *map(len, outlines[:-1])])
    points = np.vstack(outlines)
    west, south = np.minimum.reduceat(points, starts).T
    east, north = np.maximum.reduceat(points, starts).T
    return outlines, np.column_stack([west, north]), np.column_stack([east, south])


def land_path(projection: Projection) -> str:
    """SVG path data for all the land on the map that is large enough to see."""
    box = projection.box
    outlines, north_wests, south_easts = _land_masses()
    top_left = np.array([-LAND_OVERHANG, -LAND_OVERHANG])
    bottom_right = np.array([WIDTH + LAND_OVERHANG, projection.height + LAND_OVERHANG])
    # A map that runs past the date line shows the land again, a whole turn of the globe further on.
    first_turn = int((box.west + 180) // 360)
    last_turn = int((box.east + 180) // 360)
    paths = []
    for turn in range(first_turn, last_turn + 1):
        shift = np.array([360 * turn, 0])
        lows = projection.project(north_wests + shift)
        highs = projection.project(south_easts + shift)
        is_in_view = (highs > top_left).all(axis=1) & (lows < bottom_right).all(axis=1)
        is_whole = np.asarray(((lows > top_left) & (highs < bottom_right)).all(axis=1))
        for index in np.flatnonzero(is_in_view & ((highs - lows).max(axis=1) >= MIN_ISLAND_SIZE)):
            outline = projection.project(outlines[index] + shift)
            paths.append(closed_path(outline if is_whole[index] else _clipped(outline, top_left, bottom_right)))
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


def graticule(projection: Projection) -> tuple[list[Tick], list[Tick]]:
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
