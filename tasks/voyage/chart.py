"""What the map and the GeoJSON show. Longitudes run on past the date line, so that every line is unbroken."""

from dataclasses import dataclass

import contourpy
import numpy as np

from model.risk.exposure import HORIZON_H, HOURS
from schemas.geo import wrap_longitude
from schemas.period import HOUR
from schemas.tables.live import THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS
from tasks.voyage.answer import Answer, iso
from tasks.voyage.assess import central_hours

CHANCES = (0.05, 0.3, 0.6, 0.9)
# The contours are a picture, so they make do with fewer scenarios and times than the chances do.
GRID_POINTS = 44
CONTOUR_SCENARIOS = 200
CONTOUR_HOURS = HOURS[::2]
MARGIN_DEG = 3.0
MIN_SPAN_DEG = 12.0
# A storm that stays further from the ship is not brought into view.
IN_VIEW_KM = 1500


@dataclass(frozen=True)
class Chart:
    # West, east, south and north.
    box: tuple[float, float, float, float]
    # Each is points of longitude and latitude.
    route: np.ndarray
    # By storm: its past fixes, and its central track hour by hour.
    tracks: dict[str, tuple[np.ndarray, np.ndarray]]
    # The chance of 34 kt at fixed places within the forecast.
    contours: contourpy.ContourGenerator


def chart_of(answer: Answer) -> Chart:
    passage = answer.planned.passage
    hours = np.union1d(
        np.linspace(0, passage.arrivals_h[-1], 300), passage.arrivals_h[:: len(passage.arrivals_h) // 300 + 1]
    )
    latitudes, longitudes = passage.places(hours)
    route = np.column_stack([np.unwrap(longitudes, period=360), latitudes])
    # Of a long voyage, the days that the forecast is about.
    shown = route[hours <= max(HORIZON_H - (passage.departs_at - answer.known.at) / HOUR, 24) + 24]
    tracks, in_view = {}, [shown]
    for storm in answer.storms:
        past, count = storm.outlook.past, len(central_hours(storm))
        lines = (
            np.column_stack([past.longitude, past.latitude]),
            np.column_stack([storm.central.longitude[0], storm.central.latitude[0]])[:count],
        )
        before, ahead = (
            line - [360 * round((line[place, 0] - shown[:, 0].mean()) / 360), 0]
            for line, place in zip(lines, (-1, 0), strict=True)
        )
        tracks[storm.name] = before, ahead
        near = [each for each in answer.planned.approaches if each.storm is storm and each.distance_km < IN_VIEW_KM]
        in_view += [ahead[: int((each.time - storm.at) / HOUR) + 25] for each in near]
    box = _box(np.vstack(in_view))
    return Chart(box, route, tracks, _contours(answer, box))


def _box(points: np.ndarray) -> tuple[float, float, float, float]:
    """Between square and half as wide again as it is high."""
    (east, north), (across_deg, up_deg) = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0) + 2 * MARGIN_DEG
    narrowing = max(np.cos(np.radians(north)), 0.3)
    up_deg = max(up_deg, across_deg * narrowing / 1.5, MIN_SPAN_DEG)
    across_deg = max(across_deg, 1.15 * up_deg / narrowing)
    return east - across_deg / 2, east + across_deg / 2, max(north - up_deg / 2, -89), min(north + up_deg / 2, 89)


def _contours(answer: Answer, box: tuple[float, float, float, float]) -> contourpy.ContourGenerator:
    longitudes, latitudes = np.meshgrid(np.linspace(*box[:2], GRID_POINTS), np.linspace(*box[2:], GRID_POINTS))
    gale_ms, is_reached = THRESHOLDS_KT[0] / KNOTS_PER_MS, np.zeros((CONTOUR_SCENARIOS, longitudes.size), bool)
    for storm in answer.storms:
        few = storm.scenarios.first(CONTOUR_SCENARIOS).at(CONTOUR_HOURS)
        is_reached |= (
            few.peaks_ms(latitudes.ravel(), longitudes.ravel(), gale_ms, [len(CONTOUR_HOURS) - 1])[0] >= gale_ms
        )
    chances = is_reached.mean(axis=0).reshape(longitudes.shape)
    return contourpy.contour_generator(longitudes, latitudes, chances, line_type="Separate", fill_type="OuterOffset")


def cut_at_date_line(line: np.ndarray) -> list[list]:
    """As RFC 7946 asks: in parts that each end on the date line."""
    laps, parts = np.floor((line[:, 0] + 180) / 360), [[line[0]]]
    for before, point, lap_before, lap in zip(line, line[1:], laps, laps[1:], strict=False):
        if lap != lap_before:
            edge = 360 * max(lap, lap_before) - 180
            crossing = np.array(
                [edge, before[1] + (point[1] - before[1]) * (edge - before[0]) / (point[0] - before[0])]
            )
            parts[-1].append(crossing)
            parts.append([crossing])
        parts[-1].append(point)
    return [
        (part - [360 * np.floor((part[:, 0].mean() + 180) / 360), 0]).round(3).tolist()
        for part in map(np.array, parts)
        if len(part) > 1
    ]


def as_geojson(answer: Answer, chart: Chart, summary: dict) -> dict:
    """`summary` is the answer as JSON."""

    def feature(geometry: str, coordinates: list, **properties: object) -> dict:
        return {"type": "Feature", "geometry": {"type": geometry, "coordinates": coordinates}, "properties": properties}

    def lines(each: list, **properties: object) -> list[dict]:
        parts = [part for line in each for part in cut_at_date_line(line)]
        return [feature("MultiLineString", parts, **properties)] if parts else []

    features = lines(
        [chart.route],
        kind="route",
        **{name: value for name, value in summary.items() if not isinstance(value, list | dict)},
    )
    features += [
        feature("Point", [each["longitude"], each["latitude"]], kind="waypoint", **each)
        for each in summary["waypoints"]
    ]
    for name, (past, ahead) in chart.tracks.items():
        features += lines([past], kind="past track", storm=name) + lines(
            [ahead[::3]], kind="forecast track", storm=name
        )
        for hour in range(0, len(ahead), 12):
            place = [round(float(wrap_longitude(ahead[hour, 0])), 3), round(float(ahead[hour, 1]), 3)]
            features.append(feature("Point", place, kind="storm", storm=name, time=iso(answer.time(hour))))
    for chance in CHANCES:
        features += lines(chart.contours.lines(chance), kind="contour", p34=chance, within_h=HORIZON_H)  # type: ignore[arg-type]
    return {"type": "FeatureCollection", "features": features}
