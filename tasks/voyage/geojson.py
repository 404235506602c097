"""A voyage's chart as GeoJSON, for a chart plotter or a GIS."""

from itertools import pairwise
from typing import Any

import numpy as np

from model.risk.exposure import HORIZON_H
from schemas.geo import wrap_longitude
from tasks.voyage.answer import Answer
from tasks.voyage.chart import Chart
from tasks.voyage.sea_grid import CONTOUR_CHANCES, sea_grid_of
from tasks.voyage.summary import iso_minute, planned_json, waypoints_json
from tasks.voyage.weather_map import TrackLines, track_lines

# About 100 m.
DECIMALS = 3
TRACK_POINT_EVERY_H = 3
STORM_MARK_EVERY_H = 12


def as_geojson(answer: Answer, chart: Chart) -> dict:
    """The route, its waypoints, any advised route, the storms and the contours."""
    single_values = {name: value for name, value in planned_json(answer).items() if not isinstance(value, list | dict)}
    features = _line_features([chart.route], kind="route", **single_values)
    for waypoint in waypoints_json(answer):
        features.append(_feature("Point", [waypoint["longitude"], waypoint["latitude"]], kind="waypoint", **waypoint))
    if chart.detour is not None:
        features += _line_features([chart.detour], kind="advised route", is_draft=True)
    for storm in answer.storms:
        features += _storm_features(answer, storm.name, track_lines(storm, chart.box.middle_longitude))
    contours = sea_grid_of(answer.weather).gale_contours(chart.box)
    for chance in CONTOUR_CHANCES:
        features += _line_features(list(contours.lines(chance)), kind="contour", p34=chance, within_h=HORIZON_H)
    return {"type": "FeatureCollection", "features": features}


def _storm_features(answer: Answer, name: str, track: TrackLines) -> list[dict]:
    features = _line_features([track.past], kind="past track", storm=name)
    features += _line_features([track.forecast[::TRACK_POINT_EVERY_H]], kind="forecast track", storm=name)
    for lead_h in range(0, len(track.forecast), STORM_MARK_EVERY_H):
        longitude, latitude = track.forecast[lead_h]
        place = [round(float(wrap_longitude(longitude)), DECIMALS), round(float(latitude), DECIMALS)]
        features.append(_feature("Point", place, kind="storm", storm=name, time=iso_minute(answer.time_at(lead_h))))
    return features


def _feature(geometry: str, coordinates: list, **properties: object) -> dict:
    return {"type": "Feature", "geometry": {"type": geometry, "coordinates": coordinates}, "properties": properties}


def _line_features(lines: list, **properties: object) -> list[dict]:
    """One feature for all the lines, or none if there is nothing to draw."""
    parts = []
    for line in lines:
        parts += cut_at_date_line(line)
    return [_feature("MultiLineString", parts, **properties)] if parts else []


def cut_at_date_line(line: np.ndarray) -> list[list]:
    """The line in parts that end on the date line, with longitudes from -180 to 180, as RFC 7946 asks."""
    turns = _turns(line[:, 0])
    if len(line) > 1 and (turns == turns[0]).all():
        return [_wrapped(line)]
    parts = [[line[0]]]
    for start, end in pairwise(line):
        if _turns(start[0]) != _turns(end[0]):
            crossing = _date_line_crossing(start, end)
            parts[-1].append(crossing)
            parts.append([crossing])
        parts[-1].append(end)
    return [_wrapped(np.array(part)) for part in parts if len(part) > 1]


def _turns(longitude: Any) -> Any:
    """How many times the date line has been crossed eastward to get to that longitude."""
    return np.floor((longitude + 180) / 360)


def _date_line_crossing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    start_longitude, start_latitude = start
    end_longitude, end_latitude = end
    longitude = 360 * _turns(max(start_longitude, end_longitude)) - 180
    northward_deg = (end_latitude - start_latitude) * (longitude - start_longitude) / (end_longitude - start_longitude)
    return np.array([longitude, start_latitude + northward_deg])


def _wrapped(part: np.ndarray) -> list:
    """The part is moved as a whole, since its end on the date line may have to be either 180 or -180."""
    turns = _turns(part[:, 0].mean())
    return (part - [360 * turns, 0]).round(DECIMALS).tolist()
