"""A route as a table: CSV, and the text that chart systems export."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from schemas.geo import wrap_longitude
from schemas.times import utc_offset
from tasks.sources.formats.cells import parse_degrees, parse_numbers, parse_times, refuse_first
from tasks.sources.formats.text import peek, read_lines
from tasks.voyage.routes.columns import lacks_zone, read_columns, route_header
from tasks.voyage.routes.doubts import doubt_notes
from tasks.voyage.routes.furuno import LEG_NOTE, furuno_settings, unread_settings, with_furuno_times
from tasks.voyage.routes.route import MAX_LONGITUDE_DEG, MAX_ROUTE_BYTES, Route, Schedule, require_point_count
from tasks.voyage.routes.schedule import read_schedule
from tasks.voyage.routes.unread import bears_on_passage, unread_notes

# What the geometry column may say, less spaces and dashes. A blank is a rhumb line.
RHUMB_LINE_NAMES = ("loxodrome", "rhumb", "rhumbline", "rl", "")
GREAT_CIRCLE_NAMES = ("orthodrome", "greatcircle", "gc")
LEG_COLUMNS = ["geometry", "speed"]
TOTAL = r"(grand )?totals?:?|sum:?"
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first. Some take the full-width forms too.
NEEDS_APOSTROPHE = rf"'*(?:[-=+@＝＋－＠#/*]|(?i:{TOTAL})$)"
KNOTS = r"(?i)\s*(?:kn|kts?|knots?)\.?$"
HOURS = r"(?i)\s*(?:h|hrs?|hours?)\.?$"
HOURS_WITH_UNIT = r"(?i)[\d.,]+\s*(?:h|hrs?|hours?)\.?"
# A title such as "All times local", "Times are UTC+8" or "ZD -8".
OTHER_ZONE = re.compile(
    r"(?i)\b(?:local|ship'?s) times?\b|\btimes?\b.*\b(?:local|LT)\b|\b(?:UTC|GMT|ZD) ?[-+−] ?0?[1-9]"
)
# A zone of 0 or 00:00.
ZERO_OFFSET = r"[+-]?[0:.]*"


def read_table(path: Path, encoding: str | None) -> Route:
    first_lines, lines = peek(read_lines(path, encoding, MAX_ROUTE_BYTES))
    header = route_header(first_lines)
    line_counts: Counter[str] = Counter()
    columns = read_columns(header, _counted(lines, line_counts))
    require_point_count(len(columns.cells))

    titles = [line.strip() for line in first_lines[: header.line_number - 1]]
    settings = furuno_settings(titles, header.separator)
    if settings:
        cells = _moved_to_leg_ends(with_furuno_times(columns.cells, settings), LEG_COLUMNS)
        are_legs_alike = len(columns.cells[LEG_COLUMNS].drop_duplicates()) == 1
        notes = [] if are_legs_alike else [LEG_NOTE]
        unread = unread_settings(settings)
    else:
        starting = [name for name in LEG_COLUMNS if _fills_all_but_last(columns.cells[name])]
        cells = _moved_to_leg_ends(columns.cells, starting)
        # With one leg, it can mean nothing else.
        unclear = starting if len(cells) > 2 else []
        notes = [f"The last point has no {name}, so each is taken for the leg that starts there." for name in unclear]
        unread = [" ".join(title.split()) for title in titles if bears_on_passage(title)]
    notes += unread_notes([*unread, *columns.unread])
    notes += doubt_notes(cells, header_count=line_counts[first_lines[header.line_number - 1].strip()])
    return Route(path.stem, _points(cells), _schedule(cells, titles), notes=notes)


def _counted(lines: Iterable[str], counts: Counter[str]) -> Iterator[str]:
    for line in lines:
        counts[line.strip()] += 1
        yield line


def as_text_cell(name: str) -> str:
    """The name as a cell that neither a spreadsheet nor `read_table` takes for a formula, a comment or a sum."""
    return f"'{name}" if re.match(NEEDS_APOSTROPHE, name) else name


def _from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and re.match(NEEDS_APOSTROPHE, cell) else cell


def _fills_all_but_last(column: pd.Series) -> bool:
    return bool((column.iloc[:-1] != "").all() and column.iloc[-1] == "")


def _moved_to_leg_ends(cells: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The cells, with those columns moved from the point where each leg starts to the point where it ends."""
    return cells.assign(**{name: cells[name].shift(fill_value="") for name in names})


def _points(cells: pd.DataFrame) -> pd.DataFrame:
    for label in ("name", "id"):
        is_total = cells[label].str.fullmatch(TOTAL, case=False)
        refuse_first(cells[label], is_total, "which looks like a spreadsheet's sum and not a point; delete that line")
    latitudes = parse_degrees(cells["latitude"], "N", "S")
    longitudes = parse_degrees(cells["longitude"], "E", "W")
    refuse_first(cells["latitude"], latitudes.abs() > 90, "which is past the pole; check the columns' order")
    refuse_first(cells["longitude"], longitudes.abs() > MAX_LONGITUDE_DEG, "which is not from -360 to 360; correct it")
    points = {
        "name": cells["name"].where(cells["name"] != "", cells["id"]).map(_from_text_cell),
        "latitude": latitudes,
        "longitude": wrap_longitude(longitudes),
        "is_great_circle": _is_great_circle(cells["geometry"]),
    }
    return pd.DataFrame(points).reset_index(drop=True)


def _is_great_circle(stated: pd.Series) -> pd.Series:
    geometries = stated.str.lower().str.replace(r"[\s_-]", "", regex=True)
    is_known = geometries.isin([*GREAT_CIRCLE_NAMES, *RHUMB_LINE_NAMES])
    refuse_first(stated, ~is_known, "which is not known; write rhumb or great circle")
    # No leg ends at the first point, so unless it says otherwise it agrees with the second.
    geometries.iloc[0] = geometries.iloc[0] or geometries.iloc[1]
    return geometries.isin(GREAT_CIRCLE_NAMES)


def _schedule(cells: pd.DataFrame, titles: list[str]) -> Schedule:
    refuse_first(cells["stay_h"], (cells["stay_h"] != "") & (cells["stay"] != ""), "and a stay too; give only one")
    stated_hours = cells["stay_h"].mask(cells["stay"].str.fullmatch(HOURS_WITH_UNIT), cells["stay"])
    hours = parse_numbers(stated_hours.str.replace(HOURS, "", regex=True)).dropna()
    refuse_first(stated_hours, hours < 0, "which is negative; correct it")
    # In any unit, a stay of 0 is none.
    stays = cells["stay"].replace("0", "")
    stays[hours.index] = [f"PT{each:f}H" for each in hours]
    speeds = cells["speed"].str.replace(KNOTS, "", regex=True)
    problem = _zone_problem(cells) or _title_problem(cells, titles)
    return read_schedule(cells.assign(stay=stays, speed=speeds), parse_times, parse_numbers, problem)


def _title_problem(cells: pd.DataFrame, titles: list[str]) -> str | None:
    """Times with no zone of their own are not taken for UTC under a title that says otherwise."""
    zoned_titles = [title for title in titles if OTHER_ZONE.search(title[:200])]
    if zoned_titles and (lacks_zone(cells["eta"]) | lacks_zone(cells["etd"])).any():
        return f"its title {zoned_titles[0][:40]!r} gives a zone; write each time as 2020-01-31 18:00+08:00 instead"
    return None


def _zone_problem(cells: pd.DataFrame) -> str | None:
    """A zone in its own column is not applied, because ships write the zone that is ahead of UTC as -8 and as +8."""
    has_time = (cells["eta"] != "") | (cells["etd"] != "")
    zones = cells["zone"][~cells["zone"].str.fullmatch(ZERO_OFFSET)]
    others = [zone for zone in zones.unique() if utc_offset(zone) != pd.Timedelta(0)]
    if has_time.any() and others:
        return f"its zone {others[0][:20]!r} has a column of its own; write each time as 2020-01-31 18:00+08:00 instead"
    return None
