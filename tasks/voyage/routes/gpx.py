"""GPX: one route, with OpenCPN's plan if it has one, or else one track."""

import re
from xml.etree.ElementTree import Element

import pandas as pd

from schemas.errors import RefusedError
from tasks.voyage.routes.markup import left_unread, take, take_position, take_text
from tasks.voyage.routes.route import Route, require_point_count
from tasks.voyage.routes.schedule import read_schedule
from tasks.voyage.routes.unread import unread_notes

# These set an alarm and a display.
HARMLESS = ("arrival_radius", "time_display")
# OpenCPN once kept a leg's speed and a point's departure in its description.
PLAN_IN_DESCRIPTION = re.compile(r"\b(?:VMG|ETD)=")
# OpenCPN writes a speed of zero for one that is not set.
UNSET_SPEED = r"0*\.?0*"
# In the files that Cyclane writes, a point's time is its eta.
OWN_CREATOR = "Cyclane"
TIMES_READ_NOTE = "The times of the route's points are read as its schedule."
TIMES_UNREAD_NOTE = "The times of the route's points are not read, since they may only say when each was drawn."


def read_gpx(root: Element, file_name: str) -> Route:
    routes = [route for route in root.findall("{*}rte") if route.find("{*}rtept") is not None]
    tracks = root.findall("{*}trk")
    line = _only_line(routes, tracks)
    elements = line.findall("{*}rtept" if routes else "{*}trkseg/{*}trkpt")
    require_point_count(len(elements))
    points = pd.DataFrame([_point(element, number) for number, element in enumerate(elements, start=1)])
    name = take_text(line, "{*}name") or file_name

    stated = _opencpn_plan(line, elements)
    times = [take_text(element, "{*}time") for element in elements]
    has_plan = (stated != "").any(axis=None)
    is_by_opencpn = "opencpn" in root.get("creator", "").lower()
    notes = []
    if not routes or root.get("creator") == OWN_CREATOR:
        stated["eta"] = times
    elif all(times) and not has_plan and not is_by_opencpn:
        stated["eta"] = times
        notes.append(TIMES_READ_NOTE)
    elif any(times):
        notes.append(TIMES_UNREAD_NOTE)

    notes += _notes_on_the_rest(root, line)
    unread = [*left_unread(line, HARMLESS), *_plans_in_descriptions(elements)]
    return Route(name, points, read_schedule(stated), notes=[*notes, *unread_notes(unread)])


def _only_line(routes: list[Element], tracks: list[Element]) -> Element:
    lines = routes or tracks
    if len(lines) != 1:
        raise RefusedError(f"It holds {len(routes)} routes and {len(tracks)} tracks; export one route or one track.")
    return lines[0]


def _point(element: Element, number: int) -> dict:
    return {"name": take_text(element, "{*}name"), **take_position(element, number), "is_great_circle": False}


def _opencpn_plan(line: Element, elements: list[Element]) -> pd.DataFrame:
    """Each point's etd and the speed of the leg to it, as text. A point's own stands over the whole route's."""
    properties = [element.find("{*}extensions/{*}rte_properties") for element in elements]
    etds = [take(each, "etd") for each in properties]
    departure = take_text(line, "{*}extensions/{*}planned_departure")
    etds[0] = etds[0] or departure

    speeds = [_speed(take(each, "planned_speed")) for each in properties]
    route_speed = _speed(take_text(line, "{*}extensions/{*}planned_speed"))
    speeds[1:] = [speed or route_speed for speed in speeds[1:]]
    return pd.DataFrame({"etd": etds, "speed": speeds})


def _speed(text: str) -> str:
    return "" if re.fullmatch(UNSET_SPEED, text) else text


def _plans_in_descriptions(elements: list[Element]) -> list[str]:
    descriptions = [element.findtext("{*}desc", "") for element in elements]
    return [description for description in descriptions if PLAN_IN_DESCRIPTION.search(description)]


def _notes_on_the_rest(root: Element, line: Element) -> list[str]:
    """Notes on the tracks and loose waypoints beside the line that is sailed, and on the breaks in it."""
    notes = []
    if any(track is not line for track in root.findall("{*}trk")):
        notes.append("The file holds a route and a track, and the route is used.")
    if root.find("{*}wpt") is not None:
        notes.append("The file's loose waypoints are not part of the passage.")
    piece_count = len(line.findall("{*}trkseg"))
    if piece_count > 1:
        notes.append(f"The track's {piece_count:,} pieces are joined by rhumb lines.")
    return notes + unread_notes(name for each in root.findall("{*}extensions") for name in left_unread(each, HARMLESS))
