"""RTZ 1.0 to 1.2, the route exchange format of IEC 61174."""

from collections import Counter
from xml.etree.ElementTree import Element

import pandas as pd

from schemas.errors import RefusedError
from schemas.units import KNOTS_PER_MS
from tasks.voyage.routes.markup import left_unread, take, take_position
from tasks.voyage.routes.route import MAX_SPEED_KT, Route, Schedule, require_point_count
from tasks.voyage.routes.schedule import FIELDS, read_schedule
from tasks.voyage.routes.unread import unread_notes

MIN_LIMIT_KT = 10
# A limit of 30 kt, typed where m/s belong, comes to this. Taken without a word, it would pass a storm as clear.
DOUBTFUL_LIMIT_KT = 58
MAX_LIMIT_KT = 250
# These are about the weather or the file's history, not the ship's place or time.
HARMLESS = ("scheduleElement windSpeed", "scheduleElement currentSpeed", "historyItem dateTime")
# RTZ 1.0's schema spells it without the c.
SCHEDULE_ELEMENTS = ("scheduleElement", "sheduleElement")


def read_rtz(root: Element, file_name: str, schedule_id: str | None) -> Route:
    waypoints = root.findall("{*}waypoints/{*}waypoint")
    require_point_count(len(waypoints))
    waypoint_ids = [take(waypoint, "id") for waypoint in waypoints]
    _require_distinct(waypoint_ids)
    points = _points(waypoints, root.find("{*}waypoints/{*}defaultWaypoint"))

    elements, choice_notes = _chosen_schedule(root.findall("{*}schedules/{*}schedule"), schedule_id)
    entries, conflict_notes = _entries(elements)
    schedule = _schedule(entries, waypoint_ids)

    route_info = root.find("{*}routeInfo")
    name = take(route_info, "routeName") or file_name
    limit_kt, limit_notes = _limit_kt(take(route_info, "vesselMaxWind"))
    speed_range_kt, unread = _speed_range_kt(route_info)
    if take(route_info, "vesselMaxWave").strip("0."):
        unread.append("routeInfo vesselMaxWave")
    notes = [*choice_notes, *conflict_notes, *limit_notes, *unread_notes([*left_unread(root, HARMLESS), *unread])]
    return Route(name, points, schedule, limit_kt, notes, speed_range_kt)


def _require_distinct(waypoint_ids: list[str]) -> None:
    for waypoint_id, count in Counter(waypoint_ids).items():
        if waypoint_id and count > 1:
            raise RefusedError(f"Two waypoints have the id {waypoint_id[:20]!r}; give each its own.")


def _points(waypoints: list[Element], default_waypoint: Element | None) -> pd.DataFrame:
    default_geometry = _geometry(default_waypoint)
    stated = [_geometry(waypoint) for waypoint in waypoints]
    # No leg ends at the first point, so unless it says otherwise it agrees with the second.
    stated[0] = stated[0] or stated[1]
    points = []
    for number, (waypoint, geometry) in enumerate(zip(waypoints, stated, strict=True), start=1):
        position = take_position(waypoint.find("{*}position"), number)
        is_great_circle = (geometry or default_geometry) == "orthodrome"
        points.append({"name": take(waypoint, "name"), **position, "is_great_circle": is_great_circle})
    return pd.DataFrame(points)


def _geometry(waypoint: Element | None) -> str:
    """That of the leg to the waypoint: loxodrome, orthodrome, or nothing."""
    leg = None if waypoint is None else waypoint.find("{*}leg")
    geometry = take(leg, "geometryType")
    if geometry.lower() not in ("loxodrome", "orthodrome", ""):
        raise RefusedError(f"A leg's geometryType is {geometry[:40]!r}; write Loxodrome or Orthodrome.")
    return geometry.lower()


def _limit_kt(max_wind: str) -> tuple[float | None, list[str]]:
    """The ship's wind limit, which RTZ gives in m/s; or a note, if it makes no sense. Zero means that there is none."""
    limit_kt = pd.to_numeric(max_wind or "0", errors="coerce") * KNOTS_PER_MS
    if limit_kt == 0:
        return None, []
    if MIN_LIMIT_KT <= limit_kt < DOUBTFUL_LIMIT_KT:
        return round(limit_kt), []
    if DOUBTFUL_LIMIT_KT <= limit_kt < MAX_LIMIT_KT:
        return round(limit_kt), [
            f"The route's vesselMaxWind, {max_wind[:20]}, is read in m/s as RTZ requires, which makes the limit "
            f"{limit_kt:.0f} kt. If it was meant in knots, give --limit."
        ]
    return None, [f"The route's vesselMaxWind, {max_wind[:20]!r}, is no wind in m/s and is not used; give --limit."]


def _speed_range_kt(route_info: Element | None) -> tuple[tuple[float, float] | None, list[str]]:
    """The ship's least and greatest service speed; or, unless it has both and they make sense, what is not used."""
    stated = {name: take(route_info, name) for name in ("vesselServiceMin", "vesselServiceMax")}
    slowest_kt, fastest_kt = pd.to_numeric(list(stated.values()), errors="coerce")
    if 0 < slowest_kt <= fastest_kt <= MAX_SPEED_KT:
        return (float(slowest_kt), float(fastest_kt)), []
    return None, [f"routeInfo {name}" for name, text in stated.items() if text.strip("0.")]


def _chosen_schedule(schedules: list[Element], wanted_id: str | None) -> tuple[list[Element], list[str]]:
    """The elements of the wanted schedule, or else of the first that has any, and a note if there was a choice."""
    listed = ", ".join(str(schedule.get("id")) for schedule in schedules)
    candidates = [schedule for schedule in schedules if not wanted_id or schedule.get("id") == wanted_id]
    if wanted_id and not candidates:
        raise RefusedError(f"It has no schedule {wanted_id!r}; choose from {listed or 'none'}.")
    if not candidates:
        return [], []
    chosen = next((schedule for schedule in candidates if _schedule_elements(schedule)), candidates[0])
    for schedule in schedules:
        if schedule is not chosen:
            schedule.clear()
    notes = [f"The file has the schedules {listed}, and {chosen.get('id')} is used."] if len(schedules) > 1 else []
    return _schedule_elements(chosen), notes


def _schedule_elements(schedule: Element) -> list[Element]:
    """The manual ones and then the calculated ones, so that where both give a value, the calculated one stands."""
    elements = []
    for part in ("manual", "calculated"):
        for spelling in SCHEDULE_ELEMENTS:
            elements += schedule.findall(f"{{*}}{part}/{{*}}{spelling}")
    return elements


def _entries(elements: list[Element]) -> tuple[dict[str, dict[str, str]], list[str]]:
    """What the elements say of each waypoint's id, and a note on the first value that another overrules."""
    entries: dict[str, dict[str, str]] = {}
    notes = []
    for element in elements:
        waypoint_id = take(element, "waypointId")
        entry = entries.setdefault(waypoint_id, {})
        for field in FIELDS:
            value = take(element, field)
            if value and entry.get(field, value) != value:
                notes.append(
                    f"The schedule gives the waypoint with id {waypoint_id[:20]!r} more than one {field}: "
                    f"{value[:30]!r} is used, not {entry[field][:30]!r}."
                )
            if value:
                entry[field] = value
    more = [f"It overrules {len(notes) - 1:,} more of its own values likewise."] if len(notes) > 1 else []
    return entries, notes[:1] + more


def _schedule(entries: dict[str, dict[str, str]], waypoint_ids: list[str]) -> Schedule:
    known_ids = set(waypoint_ids) - {""}
    stray_ids = [waypoint_id for waypoint_id in entries if waypoint_id not in known_ids]
    for stray_id in stray_ids:
        if _has_stay(entries.pop(stray_id)):
            raise RefusedError(
                f"Its stay at waypoint {stray_id[:20]!r} is at no point of the route; correct its waypointId."
            )
    problem = f"it names a waypoint {stray_ids[0][:20]!r} that the route lacks" if stray_ids else None
    stated = pd.DataFrame([entries.get(waypoint_id, {}) for waypoint_id in waypoint_ids])
    return read_schedule(stated, problem=problem)


def _has_stay(entry: dict[str, str]) -> bool:
    is_stated = any(digit in entry.get("stay", "") for digit in "123456789")
    return is_stated or ("eta" in entry and "etd" in entry and entry["eta"] != entry["etd"])
