"""What the map and the GeoJSON show.

A line is an array of points of longitude and latitude. Longitudes run on past the date line, so that it is unbroken.
"""

from dataclasses import dataclass
from typing import NamedTuple

import contourpy
import numpy as np

from model.risk.exposure import HORIZON_H, NEVER
from schemas.tables.tracks import THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from tasks.risk.storm import KnownStorm
from tasks.voyage.answer import Answer
from tasks.voyage.assess import central_hours
from tasks.voyage.passage import Passage

CONTOUR_CHANCES = (0.05, 0.3, 0.6, 0.9)
# The contours are a picture, so they make do with fewer scenarios and times than the chances do.
GRID_POINTS = 44
CONTOUR_SCENARIOS = 200
# A route is drawn through this many evenly timed places, and at most as many of its own points.
ROUTE_POINTS = 300
# A storm that stays further from the ship is not brought into view.
IN_VIEW_KM = 1500
MARGIN_DEG = 3.0
MIN_HEIGHT_DEG = 12.0
# The limits of the map's width over its height.
MIN_ASPECT = 1.15
MAX_ASPECT = 1.5


class Box(NamedTuple):
    west: float
    east: float
    south: float
    north: float


class TrackLines(NamedTuple):
    # A storm's fixes.
    past: np.ndarray
    # Its central track, hour by hour from the issue time.
    forecast: np.ndarray


@dataclass(frozen=True)
class Chart:
    box: Box
    route: np.ndarray
    # Each with its storm's name, which two may share as one agency hands over to another.
    tracks: list[tuple[str, TrackLines]]
    # The chance of 34 kt at fixed places within the forecast.
    contours: contourpy.ContourGenerator


def chart_of(answer: Answer) -> Chart:
    """The route, the tracks and the contours, in a box round the days that the forecast is about."""
    route_hours = _route_hours(answer.passage)
    route = ship_line(answer.passage, route_hours)
    within_forecast_h = HORIZON_H - answer.lead_h(answer.passage.departs_at)
    route_in_view = route[route_hours <= max(within_forecast_h, 24) + 24]

    tracks = []
    in_view = [route_in_view]
    for storm in answer.storms:
        track = _track_lines(storm, near_longitude=route_in_view[:, 0].mean())
        tracks.append((storm.name, track))
        for approach in answer.planned.approaches:
            if approach.storm is storm and approach.distance_km < IN_VIEW_KM:
                day_after_h = int(answer.lead_h(approach.time)) + 24
                in_view.append(track.forecast[: day_after_h + 1])
    box = _box_round(np.vstack(in_view))
    return Chart(box, route, tracks, _gale_contours(answer.storms, box))


def ship_line(passage: Passage, hours: np.ndarray) -> np.ndarray:
    """The line through the ship's places at those hours after departure."""
    latitudes, longitudes = passage.places(hours)
    return np.column_stack([np.unwrap(longitudes, period=360), latitudes])


def longitude_scale(latitude: float) -> float:
    """How long a map draws a degree of longitude, in degrees of latitude. Near a pole it is held up."""
    return max(np.cos(np.radians(latitude)), 0.3)


def _route_hours(passage: Passage) -> np.ndarray:
    evenly_h = np.linspace(0, passage.duration_h, ROUTE_POINTS)
    stride = len(passage.arrivals_h) // ROUTE_POINTS + 1
    return np.union1d(evenly_h, passage.arrivals_h[::stride])


def _track_lines(storm: KnownStorm, near_longitude: float) -> TrackLines:
    """The storm's lines, moved by whole turns of the globe to bring its present place near that longitude."""
    past = np.column_stack([storm.outlook.past.longitude, storm.outlook.past.latitude])
    central = np.column_stack([storm.central.longitude[0], storm.central.latitude[0]])
    forecast = central[: len(central_hours(storm))]
    past_turns = round((past[-1, 0] - near_longitude) / 360)
    forecast_turns = round((forecast[0, 0] - near_longitude) / 360)
    return TrackLines(past - [360 * past_turns, 0], forecast - [360 * forecast_turns, 0])


def _box_round(points: np.ndarray) -> Box:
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


def _gale_contours(storms: list[KnownStorm], box: Box) -> contourpy.ContourGenerator:
    longitudes, latitudes = np.meshgrid(
        np.linspace(box.west, box.east, GRID_POINTS), np.linspace(box.south, box.north, GRID_POINTS)
    )
    gale_ms = THRESHOLDS_KT[0] / KNOTS_PER_MS
    has_gale = np.zeros((CONTOUR_SCENARIOS, longitudes.size), bool)
    for storm in storms:
        scenarios = storm.scenarios.part(slice(CONTOUR_SCENARIOS))
        has_gale |= scenarios.first_hours(latitudes.ravel(), longitudes.ravel(), gale_ms) < NEVER
    chances = has_gale.mean(axis=0).reshape(longitudes.shape)
    return contourpy.contour_generator(longitudes, latitudes, chances, line_type="Separate", fill_type="OuterOffset")
