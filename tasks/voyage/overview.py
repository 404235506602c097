"""Draws the dashboard's maps of the storms, the fleet and the waypoints, and stores them with what they rest on."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from model.risk.exposure import HORIZON_H
from schemas.errors import CyclaneError
from schemas.geo import BASIN_NAMES, distance_km, wrap_longitude
from schemas.period import HOUR
from schemas.tables import WAYPOINTS
from schemas.units import KNOTS_PER_MS
from tasks.reports.overview import DatedInput, Overview, OverviewMap, Place, StormSummary, store_overview
from tasks.reports.page import TEMPLATES
from tasks.risk.known import KnownStorms
from tasks.risk.state import State
from tasks.risk.storm import Input, KnownStorm
from tasks.risk.weather import Weather
from tasks.sources.feeds.registry import FEEDS
from tasks.voyage.base_map import Box, Projection, box_round, turned_near
from tasks.voyage.chart import ship_line
from tasks.voyage.fleet.ships import read_ships
from tasks.voyage.sea_grid import CONTOUR_CHANCES
from tasks.voyage.under_way import remaining_passage
from tasks.voyage.weather_map import BAND_COLOURS, Line, Mark, draw_weather_map, track_lines
from warehouse.home import Home
from warehouse.query import basins_of, read_table

# A storm shares its map with the ships, waypoints and other storms that come this near its track.
NEAR_KM = 1200
TRACK_STEP_H = 6
ROUTE_POINTS = 60
# More than this would hide the weather: the first lose their names and routes, and the second are left out.
MAX_NAMED = 12
MAX_WAYPOINTS_DRAWN = 500
SVG = '{% from "map.html" import weather_map %}{{ weather_map(map, description, name) }}'


class Watched(NamedTuple):
    """A ship or a waypoint."""

    kind: Literal["ship", "waypoint"]
    name: str
    # Longitudes and latitudes: its place, and then a ship's route through the forecast.
    line: np.ndarray


class Region(NamedTuple):
    title: str
    box: Box


def write_overview(home: Home, weather: Weather) -> None:
    known = weather.known
    watched = [*_waypoints(home), *_ships(home, known.at)]
    regions = _regions(known.storms, watched)
    overdue = [storm.doubt.reason for storm in known.storms if storm.state is State.OVERDUE]
    overview = Overview(
        issued_at=known.at,
        maps=[_draw(weather, region, watched, f"map{number}") for number, region in enumerate(regions)],
        colours=dict(zip(CONTOUR_CHANCES, BAND_COLOURS, strict=True)),
        storms=[_summary(storm) for storm in known.storms],
        inputs=_inputs(known),
        doubts=[*overdue, *_unknown_seas(known)],
        notes=[*(disturbance.sentence for disturbance in known.disturbances), *known.unformed.notes],
    )
    store_overview(home, overview)


def _waypoints(home: Home) -> list[Watched]:
    rows = read_table(home, WAYPOINTS).itertuples()
    return [Watched("waypoint", row.waypoint_id, np.array([[row.longitude, row.latitude]])) for row in rows]


def _ships(home: Home, at: datetime) -> list[Watched]:
    ships = []
    for ship in read_ships(home):
        # It has arrived, or has no passage that can be reckoned. Its assessment says which.
        with suppress(CyclaneError):
            passage = remaining_passage(ship.route, ship.request, at).passage
            hours = np.linspace(0, min(passage.duration_h, HORIZON_H), ROUTE_POINTS)
            ships.append(Watched("ship", ship.name, ship_line(passage, hours)))
    return ships


def _regions(storms: list[KnownStorm], watched: list[Watched]) -> list[Region]:
    """One for each group of storms, with most to watch first. If none has anything to watch, that gets its own."""
    regions = [_region_of(group, watched) for group in _groups(storms)]
    if watched and not any(_in_view(watched, region.box) for region in regions):
        regions.append(_busiest_basin(watched))
    return sorted(regions, key=lambda region: -len(_in_view(watched, region.box)))


def _track(storm: KnownStorm) -> np.ndarray:
    """Its last fix and its forecast."""
    track = track_lines(storm, near_longitude=storm.merged.fix.longitude)
    return np.vstack([track.past[-1:], track.forecast[::TRACK_STEP_H]])


def _are_near(line: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each point of the line, whether it is near any of the other's."""
    ranges_km = distance_km(line[:, 1, None], line[:, 0, None], other[:, 1], other[:, 0])
    return ranges_km.min(axis=1) < NEAR_KM


def _groups(storms: list[KnownStorm]) -> list[list[KnownStorm]]:
    if not storms:
        return []
    tracks = [_track(storm) for storm in storms]
    are_neighbours = np.array([[_are_near(track, other).any() for other in tracks] for track in tracks])
    group_count, groups = connected_components(are_neighbours, directed=False)
    return [[storms[index] for index in np.flatnonzero(groups == group)] for group in range(group_count)]


def _region_of(storms: list[KnownStorm], watched: list[Watched]) -> Region:
    tracks = np.vstack([_track(storm) for storm in storms])
    near = [each.line for each in watched if _are_near(each.line, tracks).any()]
    # Of a long route, only the ship's place and the part near the storms are kept in view.
    shown = [tracks, *(line[:1] for line in near), *(line[_are_near(line, tracks)] for line in near)]
    names = ", ".join(storm.name for storm in storms)
    return Region(f"{names} in the {BASIN_NAMES[storms[0].basin]}", _box_round(np.vstack(shown)))


def _busiest_basin(watched: list[Watched]) -> Region:
    places = np.array([each.line[0] for each in watched])
    basins = basins_of(places[:, 1], wrap_longitude(places[:, 0]))
    [(basin, _)] = Counter(basins).most_common(1)
    return Region(f"The {BASIN_NAMES[basin]}", _box_round(places[basins == basin]))


def _box_round(points: np.ndarray) -> Box:
    """It takes the short way over the date line."""
    first_longitude = points[0, 0]
    longitudes = first_longitude + wrap_longitude(points[:, 0] - first_longitude)
    return box_round(np.column_stack([longitudes, points[:, 1]]))


def _in_view(watched: list[Watched], box: Box) -> list[Watched]:
    """Those whose place is in the box, each with the box's longitudes."""
    turned = [each._replace(line=turned_near(each.line, box.middle_longitude)) for each in watched]
    return [
        each for each in turned if box.west < each.line[0, 0] < box.east and box.south < each.line[0, 1] < box.north
    ]


def _draw(weather: Weather, region: Region, watched: list[Watched], name: str) -> OverviewMap:
    in_view = _in_view(watched, region.box)
    ships = [each for each in in_view if each.kind == "ship"]
    waypoints = [each for each in in_view if each.kind == "waypoint"]
    if len(waypoints) > MAX_WAYPOINTS_DRAWN:
        waypoints = []
    marks = [_mark(waypoint, is_named=len(waypoints) <= MAX_NAMED) for waypoint in waypoints]
    lines = []
    if len(ships) <= MAX_NAMED:
        marks += [_mark(ship, is_named=True) for ship in ships]
        lines = [Line(ship.line, width=1.4) for ship in ships]
    drawn = draw_weather_map(weather, region.box, marks, lines)
    description = f"{region.title}: the storms' tracks, the chance of 34 knots, the ships and the waypoints"
    svg = TEMPLATES.from_string(SVG).render(map=drawn, description=description, name=name)
    places = [_place(each, Projection(region.box)) for each in (*waypoints, *ships)]
    return OverviewMap(title=region.title, width=drawn.width, height=drawn.height, svg=svg, places=places)


def _mark(watched: Watched, is_named: bool) -> Mark:
    longitude, latitude = watched.line[0]
    is_ship = watched.kind == "ship"
    label = watched.name if is_named else ""
    return Mark(longitude, latitude, label, shape="diamond" if is_ship else "dot", is_important=is_ship)


def _place(watched: Watched, projection: Projection) -> Place:
    x, y = projection.project(watched.line[0]).round(1)
    return Place(kind=watched.kind, name=watched.name, x=x, y=y)


def _summary(storm: KnownStorm) -> StormSummary:
    fix = storm.merged.fix
    wind_kt = fix.wind_ms * KNOTS_PER_MS if fix.wind_ms else None
    return StormSummary(
        name=storm.name,
        state=storm.state,
        latitude=fix.latitude,
        longitude=fix.longitude,
        wind_kt=wind_kt,
        fix_at=fix.time,
    )


def _inputs(known: KnownStorms) -> list[DatedInput]:
    """Each storm's inputs, of which those with one source share a line, and then that of the storms not yet formed."""

    def dated(subject: str, origin: Input) -> DatedInput:
        time = None if origin.age_h is None else known.at - origin.age_h * HOUR
        return DatedInput(subject=subject, source=origin.source, time=time)

    inputs = []
    for storm in known.storms:
        for origin in dict.fromkeys(storm.inputs.values()):
            parts = " and ".join(part for part, own in storm.inputs.items() if own == origin)
            inputs.append(dated(f"{storm.name}'s {parts}", origin))
    return [*inputs, dated("Storms not yet formed", known.unformed.input)]


def _unknown_seas(known: KnownStorms) -> list[str]:
    """A sentence on them, if there are any. One that no feed ever covers is no news."""
    fed_basins = {basin for feed in FEEDS.values() for basin in feed.basins}
    seas = ", ".join(BASIN_NAMES[basin] for basin in known.gaps if basin in fed_basins)
    return [f"No feed vouches for these seas, so they may hold other storms: {seas}."] if seas else []
