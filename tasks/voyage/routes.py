"""Routes as RTZ, GPX or CSV."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from schemas.units import KNOTS_PER_MS
from tasks.sources.formats.cells import parse_numbers, parse_times, refuse_first
from tasks.sources.formats.text import read_columns, read_text
from tasks.sources.waypoints import HEADERS, positions

MAX_ROUTE_BYTES = 20 * 2**20
MAX_POINTS = 10_000
IS_GREAT_CIRCLE = {"loxodrome": False, "rhumb": False, "rhumb line": False, "rl": False}
IS_GREAT_CIRCLE |= {"orthodrome": True, "great circle": True, "gc": True}
CSV_HEADERS = {
    "latitude": HEADERS["latitude"],
    "longitude": HEADERS["longitude"],
    "name": ("name", "waypoint_id", "waypoint", "id"),
    "eta": ("time", "eta", "time_utc", "eta_utc"),
    "speed_kt": ("speed_kt", "speed", "knots", "speed_knots"),
    "geometry": ("geometry",),
}
SCHEDULE_COLUMNS = {"eta": pd.NaT, "etd": pd.NaT, "speed_kt": np.nan, "stay_h": np.nan}


@dataclass(frozen=True)
class Route:
    name: str
    # name, latitude, longitude and is_great_circle. A leg belongs to the point that it ends at.
    points: pd.DataFrame
    # For each point, any of SCHEDULE_COLUMNS; or why the file's schedule cannot be used.
    schedule: pd.DataFrame | str
    limit_kt: float | None = None
    notes: list[str] = field(default_factory=list)


def read_route(path: Path, encoding: str | None = None, schedule_id: str | None = None) -> Route:
    if path.stat().st_size > MAX_ROUTE_BYTES:
        raise RefusedError(f"It is larger than {MAX_ROUTE_BYTES // 2**20} MB; give a file that holds only the route.")
    if path.suffix.lower() in (".rtz", ".gpx", ".xml") or path.read_bytes().lstrip(b"\xef\xbb\xbf \r\n\t").startswith(
        b"<"
    ):
        route = _read_xml(path, schedule_id)
    else:
        route = _read_csv(path, encoding)
    if not 2 <= len(route.points) <= MAX_POINTS:
        raise RefusedError(f"It has {len(route.points):,} points; give a route of 2 to {MAX_POINTS:,}.")
    return route


def _read_csv(path: Path, encoding: str | None) -> Route:
    cells = read_columns(
        read_text(path, encoding), CSV_HEADERS, ("latitude", "longitude"), "start it with latitude,longitude"
    )
    cells = cells.reindex(columns=list(CSV_HEADERS), fill_value="").astype("str")
    words = cells["geometry"].str.lower().str.replace(r"[_-]", " ", regex=True)
    refuse_first(
        cells["geometry"], ~words.isin([*IS_GREAT_CIRCLE, ""]), "which is not known; write rhumb or great circle"
    )
    points = pd.DataFrame(
        {"name": cells["name"], **positions(cells), "is_great_circle": words.map(IS_GREAT_CIRCLE).eq(True)}
    )
    given = cells["eta"][cells["eta"] != ""]
    schedule = pd.DataFrame({"speed_kt": parse_numbers(cells["speed_kt"])}).assign(
        eta=parse_times(given) if len(given) else pd.NaT
    )
    return Route(path.stem, points.reset_index(drop=True), schedule.reset_index(drop=True))


def _read_xml(path: Path, schedule_id: str | None) -> Route:
    try:
        root = ElementTree.parse(path, forbid_dtd=True).getroot()
    except DefusedXmlException:
        raise RefusedError("It has a DTD or entities, which no route needs; export it again without them.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise RefusedError(f"It is not well-formed XML ({error}); export it again.") from None
    kind = root.tag.rpartition("}")[2]
    if kind not in ("route", "gpx"):
        raise RefusedError(f"It is XML for a {kind[:40]!r}; give an RTZ, GPX or CSV route.")
    return _read_rtz(root, path, schedule_id) if kind == "route" else _read_gpx(root, path)


def _point(position: Element | None, name: str | None, number: int) -> dict:
    try:
        latitude, longitude = (float(position.attrib[each]) for each in ("lat", "lon"))  # type: ignore[union-attr]
    except (AttributeError, KeyError, ValueError):
        latitude = longitude = np.nan
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise RefusedError(f"Waypoint {number} has no latitude and longitude on the globe; correct it.")
    return {"name": (name or "").strip(), "latitude": latitude, "longitude": wrap_longitude(longitude)}


def _read_gpx(root: Element, path: Path) -> Route:
    """A point's own time says when it was drawn, so only OpenCPN's plan is read as a schedule."""
    if len(routes := root.findall("{*}rte")) != 1:
        raise RefusedError(f"It holds {len(routes)} routes; export one route, not a track or loose waypoints.")
    marks = routes[0].findall("{*}rtept")
    points = pd.DataFrame(_point(each, each.findtext("{*}name"), number) for number, each in enumerate(marks, start=1))
    plan = {
        name: routes[0].findtext(f"{{*}}extensions/{{*}}planned_{key}")
        for name, key in (("etd", "departure"), ("speed", "speed"))
    }
    schedule = _schedule(
        [
            {key: text for key, text in plan.items() if text and (key == "speed" or not place)}
            for place in range(len(marks))
        ]
    )
    return Route(routes[0].findtext("{*}name") or path.stem, points.assign(is_great_circle=False), schedule)


def _read_rtz(root: Element, path: Path, schedule_id: str | None) -> Route:
    marks = root.findall("{*}waypoints/{*}waypoint")
    ids = pd.Index([each.get("id") for each in marks])
    if ids.dropna().has_duplicates:
        raise RefusedError(
            f"Two waypoints have the id {ids.dropna()[ids.dropna().duplicated()][0]!r}; give each its own."
        )
    default = _is_great_circle(root.find("{*}waypoints/{*}defaultWaypoint"), False)
    points = pd.DataFrame(
        _point(each.find("{*}position"), each.get("name"), number)
        | {"is_great_circle": _is_great_circle(each, default)}
        for number, each in enumerate(marks, start=1)
    )
    info = next((each.attrib for each in root.findall("{*}routeInfo")), {})
    schedule, notes = _rtz_schedule(root.findall("{*}schedules/{*}schedule"), ids, schedule_id)
    limit_kt = pd.to_numeric(info.get("vesselMaxWind", "0"), errors="coerce") * KNOTS_PER_MS
    return Route(
        info.get("routeName") or path.stem, points, schedule, round(limit_kt) if 1 <= limit_kt < 250 else None, notes
    )


def _is_great_circle(mark: Element | None, default: bool) -> bool:
    leg = None if mark is None else mark.find("{*}leg")
    geometry = None if leg is None else leg.get("geometryType")
    if geometry and geometry.lower() not in ("loxodrome", "orthodrome"):
        raise RefusedError(f"A leg's geometryType is {geometry[:40]!r}; write Loxodrome or Orthodrome.")
    return IS_GREAT_CIRCLE[geometry.lower()] if geometry else default


def _rtz_schedule(
    schedules: list[Element], ids: pd.Index, wanted_id: str | None
) -> tuple[pd.DataFrame | str, list[str]]:
    """The calculated times, where there are any, stand over the manual ones."""
    listed = ", ".join(str(each.get("id")) for each in schedules)
    chosen = [each for each in schedules if wanted_id in (None, each.get("id"))][:1]
    if wanted_id and not chosen:
        raise RefusedError(f"It has no schedule {wanted_id!r}; choose from {listed or 'none'}.")
    entries: dict[str | None, dict] = {each: {} for each in ids}
    for part in ("manual", "calculated"):
        # RTZ 1.0's schema spells it without the c.
        for element in (
            each
            for schedule in chosen
            for name in ("scheduleElement", "sheduleElement")
            for each in schedule.findall(f"{{*}}{part}/{{*}}{name}")
        ):
            if element.get("waypointId") not in entries:
                return f"it names a waypoint {str(element.get('waypointId'))[:20]!r} that the route lacks", []
            entries[element.get("waypointId")] |= element.attrib
    notes = [f"The file has the schedules {listed}, and {chosen[0].get('id')} is used."] if len(schedules) > 1 else []
    return _schedule([entries[each] for each in ids]), notes


def _schedule(entries: list[dict]) -> pd.DataFrame | str:
    texts = pd.DataFrame(entries, columns=["eta", "etd", "speed", "stay"], dtype=object)
    try:
        times = {
            name: pd.to_datetime(texts[name], format="ISO8601", utc=True).dt.tz_localize(None)
            for name in ("eta", "etd")
        }
        stays_h = pd.to_timedelta(texts["stay"]) / timedelta(hours=1)
        return pd.DataFrame(times).assign(speed_kt=pd.to_numeric(texts["speed"]), stay_h=stays_h)
    except (ValueError, OverflowError) as error:
        return f"a value cannot be read: {str(error).split('. You might')[0][:100]}"
