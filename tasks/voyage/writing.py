"""Writes a passage with its schedule, as RTZ, GPX or CSV, so that Cyclane and a chart system can read it."""

import csv
import io
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from schemas.errors import CyclaneError
from schemas.geo import wrap_longitude
from schemas.period import HOUR
from schemas.units import KM_PER_NMI, KNOTS_PER_MS
from tasks.voyage.passage import Passage, in_rhumb_lines
from tasks.voyage.routes.gpx import OWN_CREATOR
from tasks.voyage.routes.table import as_text_cell

RTZ_NAMESPACE = "http://www.cirm.org/RTZ/1/2"
GPX_NAMESPACE = "http://www.topografix.com/GPX/1/1"
OPENCPN_NAMESPACE = "http://www.opencpn.org"
# About a decimetre.
POSITION_DECIMALS = 6
# XML cannot hold these, and a line break has no place in a name.
UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class _Point:
    """A point as text. A field is empty where it does not apply, and a leg belongs to the point that it ends at."""

    name: str
    latitude: str
    longitude: str
    is_great_circle: bool
    speed_kt: str
    eta: str
    etd: str


def require_route_suffix(path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise CyclaneError(f"{path.name!r} is not named as a route; end it with .rtz, .gpx or .csv.")


def write_passage(passage: Passage, path: Path) -> None:
    require_route_suffix(path)
    content = WRITERS[path.suffix.lower()](passage)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise CyclaneError(f"{path} cannot be written ({error.strerror}); give a file in a folder of yours.") from None


def _rtz(passage: Passage) -> bytes:
    """RTZ 1.2, which gives winds in m/s."""
    route = passage.route
    root = Element("route", xmlns=RTZ_NAMESPACE, version="1.2")
    slowest_kt, fastest_kt = route.speed_range_kt or (0, 0)
    ship = {
        "vesselMaxWind": (route.limit_kt or 0) / KNOTS_PER_MS,
        "vesselServiceMin": slowest_kt,
        "vesselServiceMax": fastest_kt,
    }
    stated = {name: f"{value:.2f}" for name, value in ship.items() if value}
    SubElement(root, "routeInfo", stated, routeName=_writable(route.name))
    waypoints = SubElement(root, "waypoints")
    schedule = SubElement(SubElement(SubElement(root, "schedules"), "schedule", id="1"), "calculated")
    for number, point in enumerate(_points(passage), start=1):
        waypoint = SubElement(waypoints, "waypoint", id=str(number), revision="0", name=point.name)
        SubElement(waypoint, "position", lat=point.latitude, lon=point.longitude)
        if number > 1:
            SubElement(waypoint, "leg", geometryType="Orthodrome" if point.is_great_circle else "Loxodrome")
        timing = _stated(eta=point.eta, etd=point.etd, speed=point.speed_kt)
        SubElement(schedule, "scheduleElement", timing, waypointId=str(number))
    return _xml(root)


def _gpx(passage: Passage) -> bytes:
    """GPX 1.1, with the plan as OpenCPN keeps it too. GPX has only rhumb lines, so a great circle becomes many."""
    points = _points(in_rhumb_lines(passage))
    root = Element("gpx", {"xmlns:opencpn": OPENCPN_NAMESPACE}, xmlns=GPX_NAMESPACE, version="1.1", creator=OWN_CREATOR)
    line = SubElement(root, "rte")
    SubElement(line, "name").text = _writable(passage.route.name)
    if passage.route.notes:
        SubElement(line, "desc").text = _writable(" ".join(passage.route.notes))
    SubElement(SubElement(line, "extensions"), "opencpn:planned_departure").text = points[0].etd
    for point in points:
        element = SubElement(line, "rtept", lat=point.latitude, lon=point.longitude)
        SubElement(element, "time").text = point.eta or point.etd
        SubElement(element, "name").text = point.name
        plan = _stated(planned_speed=point.speed_kt, etd=point.etd)
        SubElement(SubElement(element, "extensions"), "opencpn:rte_properties", plan)
    return _xml(root)


def _csv(passage: Passage) -> bytes:
    text = io.StringIO()
    # A spreadsheet that splits at semicolons leaves a quoted name whole.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["name", "latitude", "longitude", "geometry", "speed_kt", "eta", "etd"])
    for number, point in enumerate(_points(passage)):
        geometry = "great circle" if point.is_great_circle else "rhumb"
        place = [as_text_cell(point.name), point.latitude, point.longitude]
        writer.writerow([*place, geometry if number else "", point.speed_kt, point.eta, point.etd])
    # Without the mark, Excel takes UTF-8 for the machine's own code page.
    return text.getvalue().encode("utf-8-sig")


WRITERS = {".rtz": _rtz, ".gpx": _gpx, ".csv": _csv}


def _points(passage: Passage) -> list[_Point]:
    """The passage's points. A route starts as its ship leaves, so a stay at the first takes a second point there."""
    points = passage.route.points
    legs_nmi = np.concatenate([[0], passage.legs_km / KM_PER_NMI])
    legs_h = passage.arrivals_h - np.concatenate([[0], passage.departures_h[:-1]])
    longitudes = wrap_longitude(points["longitude"].to_numpy(float).round(POSITION_DECIMALS))
    written = []
    for number, point in enumerate(points.itertuples()):
        place = _writable(point.name), f"{point.latitude:.6f}", f"{longitudes[number]:.6f}"
        eta = _time_text(passage.departs_at + passage.arrivals_h[number] * HOUR)
        etd = _time_text(passage.departs_at + passage.departures_h[number] * HOUR)
        has_stay = etd != eta and number < len(points) - 1
        speed_kt = f"{legs_nmi[number] / legs_h[number]:.2f}" if legs_nmi[number] and legs_h[number] > 0 else ""
        if number == 0:
            written.append(_Point(*place, False, "", "", eta))
        if number > 0 or has_stay:
            written.append(_Point(*place, point.is_great_circle, speed_kt, eta, etd if has_stay else ""))
    return written


def _time_text(time: datetime) -> str:
    return f"{time + timedelta(seconds=0.5):%Y-%m-%dT%H:%M:%S}Z"


def _writable(text: str) -> str:
    return UNWRITABLE.sub(" ", text).strip()


def _stated(**attributes: str) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if value}


def _xml(root: Element) -> bytes:
    indent(root)
    return tostring(root, encoding="UTF-8", xml_declaration=True) + b"\n"
