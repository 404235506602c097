"""Which of a table's columns holds what."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from schemas.errors import RefusedError
from tasks.sources.formats.text import NOT_DATA, Header, chunks_below, find_header, letters_and_digits
from tasks.sources.waypoints import HEADERS as WAYPOINT_HEADERS

MAX_COLUMNS = 256


def _with_units(names: Iterable[str], units: Iterable[str]) -> list[str]:
    return [f"{name} {unit}" for unit in units for name in names]


DEGREES = ("", "deg", "degree", "degrees", "dd", "decimal", "decimal degrees")
UTC = ("", "utc", "gmt", "z")
STAYS = ("stay", "wait")
HEADERS = {
    "latitude": _with_units(WAYPOINT_HEADERS["latitude"], (*DEGREES, "n", "deg n", "degrees north")),
    "longitude": _with_units(WAYPOINT_HEADERS["longitude"], (*DEGREES, "e", "deg e", "degrees east")),
    "name": ("name", "waypoint name", "wpt name", "wp name", "to waypoint"),
    "id": ("waypoint_id", "waypoint", "id", "wp", "wpt", "wp no", "wpt no"),
    "eta": _with_units(("time", "eta", "arrival"), UTC),
    "date": _with_units(("date", "eta date", "arrival date"), UTC),
    "etd": _with_units(("etd", "departure"), UTC),
    "zone": ("zone", "time zone", "tz", "zd", "utc offset"),
    "speed": ["knots", *_with_units(("speed", "planned speed", "leg speed"), ("", "kn", "kt", "kts", "knots"))],
    "stay": STAYS,
    "stay_h": _with_units(STAYS, ("h", "hr", "hrs", "hours")),
    "geometry": ("geometry", "geometry type", "leg type", "sail rl gc", "rl gc", "gc rl"),
}
ANGLES = ("latitude", "longitude")
# Any of these will do for a label, so two are no conflict.
LABELS = ("name", "id")
# The header of a column that holds an angle's minutes, seconds or hemisphere.
ANGLE_PART = re.compile(r"(lat(itude)?|lon(g|gitude)?)?(min(ute)?s?|sec(ond)?s?|hem(i|isphere)?|ns|ew)|(lat|lon)[ms]")
# JRC writes stars where the first point has no leg, and people write a dash.
NOT_APPLICABLE = r"^(?:\*+|[-–—]+|[Nn]/[Aa])$"
# A header such as ETA (UTC+8).
ZONED_HEADER = re.compile(r"(?i)(?P<name>[a-z ]+?)[\s_(\[]*(?P<zone>(?:UTC|GMT) ?[-+−] ?[\d:]+)[)\]]?")
BARE_CLOCK = r"\d\d?:\d\d(?::\d\d)? ?[A-Za-z]{0,3}"
STATES_ZONE = r"(?i)(?:Z|UTC?|GMT|\d\d:\d\d(?::[\d.]+)? ?(?:UTC|GMT)? ?[-+−] ?[\d:]+)\)?$"


@dataclass(frozen=True)
class Columns:
    # A column of text for each of HEADERS, indexed by line. An angle that was spread over several is joined.
    cells: pd.DataFrame
    # The headers of the other columns that hold anything.
    unread: list[str]


def route_header(first_lines: list[str], cure: str = "start it with latitude,longitude") -> Header:
    return find_header(first_lines, HEADERS, ANGLES, cure)


def read_columns(header: Header, lines: Iterable[str]) -> Columns:
    """Reads one chunk of rows, which is more than a route may have."""
    if len(header.cells) > MAX_COLUMNS:
        raise RefusedError(f"It has more than {MAX_COLUMNS} columns; give a file that holds only the route.")
    header, zones = _with_zoned_times(header)
    every_place = {str(place): [place] for place in range(len(header.cells))}
    rows = next(chunks_below(replace(header, places=every_place), lines))
    rows = rows.rename(columns=int).replace(NOT_APPLICABLE, "", regex=True)
    filled = [place for place in range(len(header.cells)) if (rows[place] != "").any()]

    places = {name: _only_place(header, name) for name in HEADERS}
    parts = {name: _angle_parts(header, places[name][0], filled) for name in ANGLES}
    if len(parts["latitude"]) != len(parts["longitude"]):
        raise RefusedError("Its latitude and longitude have unlike numbers of columns; give each column a header.")
    for name in ANGLES:
        _require_every_part(name, rows[parts[name]])
        places[name] += parts[name]
    cells = pd.DataFrame({name: _joined(rows, places[name]) for name in HEADERS})

    is_bare_clock = cells["eta"].str.fullmatch(BARE_CLOCK)
    cells["eta"] = cells["eta"].mask(is_bare_clock, (cells.pop("date") + " " + cells["eta"]).str.strip())
    if not is_bare_clock.any():
        # Beside no clock, a date may be when the row was written.
        places["date"] = []
    for name, zone in zones.items():
        cells[name] = cells[name].mask(lacks_zone(cells[name]), cells[name] + " " + zone)

    read = {place for each in places.values() for place in each}
    others = [place for place in filled if place not in read]
    for place in others:
        _refuse_stray_part(header, place, rows[place], cells)
    return Columns(cells, [_title(header, place) for place in others if not _is_label(header.cells[place])])


def lacks_zone(times: pd.Series) -> pd.Series:
    return (times != "") & ~times.str.contains(STATES_ZONE)


def _with_zoned_times(header: Header) -> tuple[Header, dict[str, str]]:
    """The header with the columns of times whose own headers give a zone, and each one's zone."""
    places = dict(header.places)
    zones = {}
    for place, cell in enumerate(header.cells):
        match = ZONED_HEADER.fullmatch(cell[:60])
        for name in ("eta", "etd"):
            is_this = match and letters_and_digits(match["name"]) in map(letters_and_digits, HEADERS[name])
            if match and is_this and not places[name]:
                places[name] = [place]
                zones[name] = match["zone"]
    return replace(header, places=places), zones


def _only_place(header: Header, name: str) -> list[int]:
    """The place of the column with that meaning, in a list that is empty if there is none."""
    places = header.places[name]
    if len(places) > 1 and name not in LABELS:
        first, second = (header.cells[place] for place in places[:2])
        raise RefusedError(f"Both {first!r} and {second!r} could be {name}; rename one.")
    return places[:1]


def _angle_parts(header: Header, degrees_place: int, filled: list[int]) -> list[int]:
    """The columns straight after an angle's degrees that have no header, or that of a part of an angle."""
    parts = []
    for place in range(degrees_place + 1, len(header.cells)):
        is_part = _is_unnamed(header.cells[place]) or ANGLE_PART.fullmatch(letters_and_digits(header.cells[place]))
        if not is_part:
            break
        if place in filled:
            parts.append(place)
    return parts


def _require_every_part(name: str, parts: pd.DataFrame) -> None:
    is_lacking = (parts == "").any(axis=1)
    if is_lacking.any():
        raise RefusedError(f"Line {is_lacking.idxmax()} lacks a part of its {name} that other lines have; fill it in.")


def _joined(rows: pd.DataFrame, places: list[int]) -> pd.Series:
    text = pd.Series("", rows.index, dtype="str")
    for place in places:
        text = text + " " + rows[place]
    return text.str.strip()


def _refuse_stray_part(header: Header, place: int, column: pd.Series, cells: pd.DataFrame) -> None:
    """Refuses a column elsewhere that looks like part of a position, since without it the ship is in another place."""
    word = letters_and_digits(header.cells[place])
    is_named_part = ANGLE_PART.fullmatch(word) and word.startswith(("lat", "lon", "hem"))
    if is_named_part or _is_missing_hemisphere(column, cells):
        raise RefusedError(
            f"{_title(header, place)[:30]!r} looks like part of a position; "
            "write each latitude and longitude in one column, such as 19 54.0 S, and delete it."
        )


def _is_missing_hemisphere(column: pd.Series, cells: pd.DataFrame) -> bool:
    """True if the column holds only hemispheres, one of them negative, and the angles have none of their own."""
    values = set(column.str.upper()) - {""}
    for name, positive, negative in (("latitude", "NORTH", "SOUTH"), ("longitude", "EAST", "WEST")):
        negatives = {negative, negative[0]}
        is_hemispheres = values <= {positive, positive[0], *negatives} and values & negatives
        if is_hemispheres and not cells[name].str.contains("[-NSEWnsew]").any():
            return True
    return False


def _is_unnamed(cell: str) -> bool:
    """pandas saves a column that had no header as Unnamed: 2."""
    return re.fullmatch(r"(unnamed\d+)?", letters_and_digits(cell)) is not None


def _is_label(cell: str) -> bool:
    return not _is_unnamed(cell) and NOT_DATA.fullmatch(letters_and_digits(cell)) is not None


def _title(header: Header, place: int) -> str:
    return header.cells[place] or f"column {place + 1}"
