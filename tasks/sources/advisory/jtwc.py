"""JTWC's warnings, as `.tcw` or as `web.txt`, and its formation alerts as `.tcw`."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from schemas.errors import RefusedError
from tasks.sources.advisories import EARLY_NUMBERS, season_of, storm_name
from tasks.sources.advisory.bulletin import M_PER_FOOT, Bulletin, Point, Quadrants, Seas, signed_degrees, time_near

# The letter after a storm's number, and the basin of its ATCF id.
BASIN_CODES = {"W": "WP", "A": "IO", "B": "IO", "S": "SH", "P": "SH", "E": "EP", "C": "CP", "L": "AL"}
STORM = rf"(\d\d)([{''.join(BASIN_CODES)}])"
TENTHS = r"(\d{1,3})([NS]) ?(\d{1,4})([EW])"
TCW_HEADER = re.compile(rf"\b(\d{{10}}) {STORM} (\S+) (\d{{3}})[A-Z]? ")
TCW_LEAD = re.compile(rf"\bT(\d{{3}}) {TENTHS} (\d{{3}})((?: R\d{{3}}(?: \d{{3,4}} \w\w QD){{4}})*)(?= |$)")
PROSE_HEADER = re.compile(rf"\b{STORM} (?:\((\S+)\) )?WARNING NR (\d+)")
PROSE_LEAD = re.compile(r"\b(\d{6})Z --- (?:NEAR )?(\d+\.\d)([NS]) (\d+\.\d)([EW])")
PAST_FIX = re.compile(rf"\b\d\d(\d{{8}}) ?{TENTHS} ?(\d{{1,3}})\b")
ALERT_HEADER = re.compile(r"\bALERT ATCF MIL (\d\d)X \w+ \d{12} (\d{10}) ")
NOT_TROPICAL = re.compile(r"(?<!BECOMING )EXTRATROPICAL|POST-TROP|DISSIPATED")
LONGEST_LIFE = timedelta(days=31)


def read_warning(words: str, file_name: str) -> Bulletin:
    """`words` is the text as `plain_words` gives it. A `.tcw` has the numbers in a table, and then the same prose."""
    if words.count("WARNING POSITION:") > 1:
        raise RefusedError("It holds several warnings; give one a file, or a zip of such files.")
    is_final = "THIS IS THE FINAL WARNING" in words
    promise = re.search(r"NEXT WARNINGS? AT (\d{6})Z", words)
    if not (is_final or promise or "NNNN" in words):
        raise RefusedError("It stops before the remarks that end a warning; fetch the whole text again.")
    if header := TCW_HEADER.search(words):
        _require_whole_tcw(words)
        cycle_text, number, letter, name, warning_number = header.groups()
        points = _table_points(words, datetime.strptime(cycle_text, "%Y%m%d%H"))
    elif header := PROSE_HEADER.search(words):
        number, letter, name, warning_number = header.groups()
        points = _prose_points(words)
    else:
        raise RefusedError("It names no storm, as JTWC's warnings do; fetch the whole text again.")
    cycle = points[0].valid_at
    if pressure := re.search(r"MINIMUM CENTRAL PRESSURE AT \d{6}Z IS (\d+) MB", words):
        points[0] = replace(points[0], pressure_hpa=int(pressure[1]))
    amendment = re.search(rf"\b(?:WARNING NR|{number}{letter} \S+) {warning_number}([A-Z])\b", words)
    waves = re.search(r"SIGNIFICANT WAVE HEIGHT AT \d{6}Z IS (\d+) FEET", words)
    return Bulletin(
        agency="JTWC",
        track_id=_track_id(BASIN_CODES[letter], int(number), cycle, file_name),
        name=storm_name(name or ""),
        points=points,
        published_at=_published_at(words, cycle),
        number=int(warning_number),
        next_due_at=time_near(promise[1], cycle) if promise and not is_final else None,
        is_final=is_final,
        seas=Seas(highest_m=round(int(waves[1]) * M_PER_FOOT, 2)) if waves else Seas(),
        past_track=[fix for fix in _past_track(words) if fix.valid_at < cycle],
        amendment=amendment[1] if amendment else "",
    )


def _require_whole_tcw(words: str) -> None:
    """Its past track comes last, oldest fix first, so a cut there would leave an old position as the latest."""
    if "NNNN" not in words.rpartition("//")[2]:
        raise RefusedError("It stops before the NNNN that ends a .tcw file; fetch the whole text again.")


def _track_id(basin_code: str, number: int, cycle: datetime, file_name: str = "") -> str:
    """A warning gives no year, which matters in a season's first month. JTWC's own name for the file has it.

    Without that name, a storm with a later number is taken to be left from the season before.
    """
    storm = f"{basin_code}{number:02d}"
    this_season, earlier_season = season_of(basin_code, cycle), season_of(basin_code, cycle - LONGEST_LIFE)
    for season in (this_season, earlier_season):
        if file_name.upper().startswith(f"{storm}{season % 100:02d}"):
            return f"{storm}{season}"
    is_numbered_late = EARLY_NUMBERS < number < 50
    return f"{storm}{earlier_season if is_numbered_late else this_season}"


def _published_at(words: str, cycle: datetime) -> datetime | None:
    heading = re.search(r"\bWT\w\w\d\d [A-Z]{4} (\d{6})\b", words)
    return time_near(heading[1], cycle) if heading else None


def _table_points(words: str, cycle: datetime) -> list[Point]:
    leads = TCW_LEAD.findall(words)
    quadrants_read = sum(lead[-1].count("QD") for lead in leads)
    is_all_read = len(leads) == len(re.findall(r"\bT\d{3} ", words)) and quadrants_read == words.count(" QD")
    if not leads or leads[0][0] != "000" or not is_all_read:
        raise RefusedError("A line of its table of leads is missing or damaged; fetch the whole text again.")
    notes = dict(re.findall(r"\b(\d{3})HR (.*?)(?= \d{3}HR | SUBJ|$)", words))
    points = []
    for lead_h, latitude, north_south, longitude, east_west, wind_kt, radii in leads:
        thresholds = re.findall(r"R0(34|50|64) (\d+) NE QD (\d+) SE QD (\d+) SW QD (\d+) NW QD", radii)
        point = Point(
            cycle + timedelta(hours=int(lead_h)),
            signed_degrees(latitude, north_south, per_degree=10),
            signed_degrees(longitude, east_west, per_degree=10),
            int(wind_kt),
            is_tropical=not NOT_TROPICAL.search(notes.get(lead_h, "")),
            radii_nmi=_by_threshold(thresholds),
        )
        points.append(point)
    return points


def _prose_points(words: str) -> list[Point]:
    leads_text, _, remarks = words.partition("REMARKS:")
    if not (date := re.search(r"\b(\d\d[A-Z]{3}\d\d)\.", remarks)):
        raise RefusedError("Its remarks give no date, such as 31JUL23; give the warning's .tcw form.")
    day = datetime.strptime(date[1], "%d%b%y")
    blocks = leads_text.partition("WARNING POSITION:")[2].split("VALID AT:")
    return [_prose_point(block, day) for block in blocks]


def _prose_point(block: str, day: datetime) -> Point:
    position = PROSE_LEAD.search(block)
    wind = re.search(r"MAX SUSTAINED WINDS - (\d+) KT", block)
    if not (position and wind):
        raise RefusedError("One of its leads has no position or no wind; fetch the whole text again.")
    quadrants = " ".join(rf"(\d+) NM {name} QUADRANT" for name in ("NORTHEAST", "SOUTHEAST", "SOUTHWEST", "NORTHWEST"))
    return Point(
        time_near(position[1], day),
        signed_degrees(position[2], position[3]),
        signed_degrees(position[4], position[5]),
        int(wind[1]),
        is_tropical=not NOT_TROPICAL.search(block),
        radii_nmi=_by_threshold(re.findall(rf"RADIUS OF 0(34|50|64) KT WINDS - {quadrants}", block)),
    )


def _by_threshold(found: list[tuple[str, ...]]) -> dict[int, Quadrants]:
    return {int(threshold_kt): tuple(map(int, radii)) for threshold_kt, *radii in found}


def _past_track(words: str) -> list[Point]:
    """The fixes at the end of a `.tcw`, which repeats each once for every wind threshold."""
    fixes = {}
    for stamp, latitude, north_south, longitude, east_west, wind_kt in PAST_FIX.findall(words.rpartition("//")[2]):
        time = datetime.strptime(stamp, "%y%m%d%H")
        position = signed_degrees(latitude, north_south, 10), signed_degrees(longitude, east_west, 10)
        fixes[time] = Point(time, *position, int(wind_kt))
    return list(fixes.values())


def read_alert(words: str) -> Bulletin:
    """A formation alert, or its cancellation, at the disturbance's latest fix."""
    header = ALERT_HEADER.search(words)
    fixes = _past_track(words)
    if not (header and fixes):
        raise RefusedError("It is not a whole formation alert in the .tcw form; give that form.")
    _require_whole_tcw(words)
    fix = fixes[-1]
    # The header has X for the basin. A disturbance keeps its letter when it moves into another.
    named = re.search(rf"\b{header[1]}([{''.join(BASIN_CODES)}])\b", words)
    basin_code = BASIN_CODES[named[1]] if named else _basin_code_at(fix)
    return Bulletin(
        agency="JTWC",
        track_id=_track_id(basin_code, int(header[1]), fix.valid_at),
        name=None,
        points=[replace(fix, is_tropical=False)],
        published_at=_published_at(words, fix.valid_at),
        alert="cancelled" if "CANCELLATION" in words else "formation",
    )


def _basin_code_at(fix: Point) -> str:
    if fix.latitude < 0:
        return "SH"
    if fix.longitude >= 0:
        return "WP" if fix.longitude >= 100 else "IO"
    return "CP" if fix.longitude < -140 else "EP"
