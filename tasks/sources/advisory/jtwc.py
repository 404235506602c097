"""JTWC's warnings, as `.tcw` or as `web.txt`, and its formation alerts as `.tcw`."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from schemas.errors import RefusedError
from tasks.sources.advisories import EARLY_NUMBERS, season_of, storm_name
from tasks.sources.advisory.bulletin import (
    M_PER_FOOT,
    AgencyBulletin,
    Point,
    Seas,
    radii_by_threshold,
    signed_position,
    time_near,
)

# The letter after a storm's number, and the basin of its ATCF id.
BASIN_CODES = {"W": "WP", "A": "IO", "B": "IO", "S": "SH", "P": "SH", "E": "EP", "C": "CP", "L": "AL"}
BASIN_LETTERS = "".join(BASIN_CODES)
STORM = rf"(\d\d)([{BASIN_LETTERS}])"
# A position in tenths of a degree, such as 185N 1352E.
TENTHS = r"(\d{1,3})([NS]) ?(\d{1,4})([EW])"
# The cycle, the storm, its name and the warning's number: 2018091306 26W MANGKHUT 026.
TCW_HEADER = re.compile(rf"\b(\d{{10}}) {STORM} (\S+) (\d{{3}})[A-Z]? ")
# The lead, the position, the wind and the radii: T012 150N 1290E 150 R064 060 NE QD 050 SE QD, and so on.
TCW_LEAD = re.compile(rf"\bT(\d{{3}}) {TENTHS} (\d{{3}})((?: R\d{{3}}(?: \d{{3,4}} \w\w QD){{4}})*)(?= |$)")
TCW_RADII = re.compile(r"R0(34|50|64) (\d+) NE QD (\d+) SE QD (\d+) SW QD (\d+) NW QD")
# A lead, and a remark on it: 096HR BECOMING EXTRATROPICAL.
TCW_REMARK = re.compile(r"\b(\d{3})HR (.*?)(?= \d{3}HR | SUBJ|$)")
# 26W (MANGKHUT) WARNING NR 026.
PROSE_HEADER = re.compile(rf"\b{STORM} (?:\((\S+)\) )?WARNING NR (\d+)")
# 130600Z --- NEAR 14.5N 131.3E.
PROSE_LEAD = re.compile(r"\b(\d{6})Z --- (?:NEAR )?(\d+\.\d)([NS]) (\d+\.\d)([EW])")
PROSE_RADII = re.compile(
    r"RADIUS OF 0(34|50|64) KT WINDS - (\d+) NM NORTHEAST QUADRANT (\d+) NM SOUTHEAST QUADRANT "
    r"(\d+) NM SOUTHWEST QUADRANT (\d+) NM NORTHWEST QUADRANT"
)
# The storm's number run into the time, then the position and the wind: 2618091300 144N1325E 150.
PAST_FIX = re.compile(rf"\b\d\d(\d{{8}}) ?{TENTHS} ?(\d{{1,3}})\b")
ALERT_HEADER = re.compile(r"\bALERT ATCF MIL (?P<number>\d\d)X \w+ \d{12} \d{10} ")
NOT_TROPICAL = re.compile(r"(?<!BECOMING )EXTRATROPICAL|POST-TROP|DISSIPATED")
# Numbers from here on, such as an invest's 90 to 99, do not count a season's storms.
FIRST_SPECIAL_NUMBER = 50
LONGEST_LIFE = timedelta(days=31)


def read_warning(words: str, file_name: str) -> AgencyBulletin:
    """Reads one warning. `words` is the text as `plain_words` gives it.

    A `.tcw` has the numbers in a table, and then the same prose as a `web.txt`.
    """
    if words.count("WARNING POSITION:") > 1:
        raise RefusedError("It holds several warnings; give one a file, or a zip of such files.")
    is_final = "THIS IS THE FINAL WARNING" in words
    next_warning = re.search(r"NEXT WARNINGS? AT (\d{6})Z", words)
    if not (is_final or next_warning or "NNNN" in words):
        raise RefusedError("It stops before the remarks that end a warning; fetch the whole text again.")

    tcw_header = TCW_HEADER.search(words)
    prose_header = PROSE_HEADER.search(words)
    if tcw_header:
        _require_whole_tcw(words)
        cycle_text, number, letter, name, warning_number = tcw_header.groups()
        analysis, *forecast = _table_points(words, datetime.strptime(cycle_text, "%Y%m%d%H"))
    elif prose_header:
        number, letter, name, warning_number = prose_header.groups()
        analysis, *forecast = _prose_points(words)
    else:
        raise RefusedError("It names no storm, as JTWC's warnings do; fetch the whole text again.")

    cycle = analysis.valid_at
    amendment = re.search(rf"\b(?:WARNING NR|{number}{letter} \S+) {warning_number}([A-Z])\b", words)
    return AgencyBulletin(
        agency="JTWC",
        track_id=_track_id(BASIN_CODES[letter], int(number), cycle, file_name),
        name=storm_name(name or ""),
        points=[replace(analysis, pressure_hpa=_pressure_hpa(words)), *forecast],
        published_at=_published_at(words, cycle),
        number=int(warning_number),
        next_due_at=time_near(next_warning[1], cycle) if next_warning and not is_final else None,
        is_final=is_final,
        seas=_seas(words),
        past_track=[fix for fix in _past_track(words) if fix.valid_at < cycle],
        amendment=amendment[1] if amendment else "",
    )


def _pressure_hpa(words: str) -> int | None:
    pressure = re.search(r"MINIMUM CENTRAL PRESSURE AT \d{6}Z IS (\d+) MB", words)
    return int(pressure[1]) if pressure else None


def _seas(words: str) -> Seas:
    height_ft = re.search(r"SIGNIFICANT WAVE HEIGHT AT \d{6}Z IS (\d+) FEET", words)
    if not height_ft:
        return Seas()
    return Seas(highest_m=round(int(height_ft[1]) * M_PER_FOOT, 2))


def _after_prose(words: str) -> str:
    """The end of a `.tcw`, which holds the past track. The prose ends with two slashes."""
    return words.rpartition("//")[2]


def _require_whole_tcw(words: str) -> None:
    # The past track has its oldest fix first, so a cut there would leave an old position as the latest.
    if "NNNN" not in _after_prose(words):
        raise RefusedError("It stops before the NNNN that ends a .tcw file; fetch the whole text again.")


def _track_id(basin_code: str, number: int, cycle: datetime, file_name: str = "") -> str:
    """The storm's ATCF id, such as WP262018.

    A warning gives no year, which matters in a season's first month. JTWC's own name for the file has it. Without that
    name, a storm with a later number is taken to be left from the season before.
    """
    storm = f"{basin_code}{number:02d}"
    this_season = season_of(basin_code, cycle)
    earlier_season = season_of(basin_code, cycle - LONGEST_LIFE)
    for season in (this_season, earlier_season):
        if file_name.upper().startswith(f"{storm}{season % 100:02d}"):
            return f"{storm}{season}"
    is_numbered_late = EARLY_NUMBERS < number < FIRST_SPECIAL_NUMBER
    return f"{storm}{earlier_season if is_numbered_late else this_season}"


def _published_at(words: str, cycle: datetime) -> datetime | None:
    """The time in the WMO heading, such as WTPN31 PGTW 130900."""
    heading = re.search(r"\bWT\w\w\d\d [A-Z]{4} (\d{6})\b", words)
    return time_near(heading[1], cycle) if heading else None


def _table_points(words: str, cycle: datetime) -> list[Point]:
    leads = TCW_LEAD.findall(words)
    _require_whole_table(words, leads)
    remarks_by_lead = dict(TCW_REMARK.findall(words))
    points = []
    for lead_h, latitude, north_south, longitude, east_west, wind_kt, radii in leads:
        point = Point(
            cycle + timedelta(hours=int(lead_h)),
            *signed_position(latitude, north_south, longitude, east_west, per_degree=10),
            wind_kt=int(wind_kt),
            is_tropical=not NOT_TROPICAL.search(remarks_by_lead.get(lead_h, "")),
            radii_nmi=radii_by_threshold(TCW_RADII.findall(radii)),
        )
        points.append(point)
    return points


def _require_whole_table(words: str, leads: list[tuple[str, ...]]) -> None:
    """Refuses a text whose matches of TCW_LEAD leave out the analysis, or any lead or quadrant that it has."""
    starts_with_analysis = bool(leads) and leads[0][0] == "000"
    is_every_lead_read = len(leads) == len(re.findall(r"\bT\d{3} ", words))
    quadrants_read = sum(radii.count("QD") for *_, radii in leads)
    is_every_quadrant_read = quadrants_read == words.count(" QD")
    if not (starts_with_analysis and is_every_lead_read and is_every_quadrant_read):
        raise RefusedError("A line of its table of leads is missing or damaged; fetch the whole text again.")


def _prose_points(words: str) -> list[Point]:
    before_remarks, _, remarks = words.partition("REMARKS:")
    date = re.search(r"\b(\d\d[A-Z]{3}\d\d)\.", remarks)
    if not date:
        raise RefusedError("Its remarks give no date, such as 31JUL23; give the warning's .tcw form.")
    day = datetime.strptime(date[1], "%d%b%y")
    _, _, leads_text = before_remarks.partition("WARNING POSITION:")
    return [_prose_point(lead, day) for lead in leads_text.split("VALID AT:")]


def _prose_point(lead: str, day: datetime) -> Point:
    time_and_position = PROSE_LEAD.search(lead)
    wind = re.search(r"MAX SUSTAINED WINDS - (\d+) KT", lead)
    if not (time_and_position and wind):
        raise RefusedError("One of its leads has no position or no wind; fetch the whole text again.")
    day_hour_minute, latitude, north_south, longitude, east_west = time_and_position.groups()
    return Point(
        time_near(day_hour_minute, day),
        *signed_position(latitude, north_south, longitude, east_west),
        wind_kt=int(wind[1]),
        is_tropical=not NOT_TROPICAL.search(lead),
        radii_nmi=radii_by_threshold(PROSE_RADII.findall(lead)),
    )


def _past_track(words: str) -> list[Point]:
    """The fixes at the end of a `.tcw`, which repeats each once for every wind threshold."""
    fixes = {}
    for stamp, latitude, north_south, longitude, east_west, wind_kt in PAST_FIX.findall(_after_prose(words)):
        time = datetime.strptime(stamp, "%y%m%d%H")
        position = signed_position(latitude, north_south, longitude, east_west, per_degree=10)
        fixes[time] = Point(time, *position, int(wind_kt))
    return list(fixes.values())


def read_alert(words: str) -> AgencyBulletin:
    """Reads a formation alert, or its cancellation, at the disturbance's latest fix."""
    header = ALERT_HEADER.search(words)
    fixes = _past_track(words)
    if not (header and fixes):
        raise RefusedError("It is not a whole formation alert in the .tcw form; give that form.")
    _require_whole_tcw(words)
    fix = fixes[-1]
    number = header["number"]
    # The header has X for the basin. A disturbance keeps its letter when it moves into another.
    letter = re.search(rf"\b{number}([{BASIN_LETTERS}])\b", words)
    basin_code = BASIN_CODES[letter[1]] if letter else _basin_code_at(fix)
    return AgencyBulletin(
        agency="JTWC",
        track_id=_track_id(basin_code, int(number), fix.valid_at),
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
