"""NHC's forecast/advisory texts, and its list of current storms."""

import json
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from schemas.errors import RefusedError
from schemas.times import utc_time
from tasks.sources.advisories import storm_name
from tasks.sources.advisory.bulletin import (
    M_PER_FOOT,
    AgencyBulletin,
    Point,
    Quadrants,
    Seas,
    radii_by_threshold,
    signed_position,
    time_near,
)

HEADER = re.compile(r"(?P<name>\S+) (?:SPECIAL )?FORECAST/ADVISORY NUMBER (?P<number>\d+)")
STORM_ID = re.compile(r"\b(?:AL|EP|CP)\d{6}\b")
TIME_OF_ISSUE = re.compile(r"(?P<hour_minute>\d{3,4}) UTC \w{3} (?P<date>\w{3} \d\d? \d{4})")
# Such as 18.5N 60.2W, 13/1200Z and "....... 60NE 50SE 30SW 40NW".
POSITION = r"(?P<latitude>\d*\.\d)(?P<north_south>[NS]) (?P<longitude>\d*\.\d)(?P<east_west>[EW])"
TIME = r"(?P<day>\d\d)/(?P<hour_minute>\d{4})Z"
QUADRANTS = r"\.+ ?(\d+)NE (\d+)SE (\d+)SW (\d+)NW"
LEAD_START = re.compile(r"(?:FORECAST|OUTLOOK) VALID ")
NOT_TROPICAL = re.compile(r"POST-TROP|EXTRATROP|REMNANT|REMNT|POTENTIAL TROP|TROPICAL WAVE|DISSIPATED")
# PTC is post-tropical, and PC is a potential cyclone.
NOT_TROPICAL_CLASSES = ("PTC", "PC")
ADVISORY_INTERVAL = timedelta(hours=6)
PUBLISHED_AFTER_CYCLE = timedelta(hours=3)


@dataclass(frozen=True)
class CurrentStorm:
    """One entry of CurrentStorms.json."""

    bulletin: AgencyBulletin
    # Such as AT3: where the storm's texts are kept.
    bin_number: str
    # That of its latest forecast/advisory, or 0 if it has none yet.
    advisory_number: int


def read_advisory(words: str) -> AgencyBulletin:
    """Reads one forecast/advisory. `words` is the text as `plain_words` gives it."""
    headers = list(HEADER.finditer(words))
    if len(headers) > 1:
        raise RefusedError(f"It holds {len(headers)} advisories; give one a file, or a zip of such files.")
    header = _find(HEADER.pattern, words, "FORECAST/ADVISORY NUMBER")
    body, end_mark, _ = words[header.start() :].partition("$$")
    if not end_mark:
        raise RefusedError("It stops before the $$ that ends an advisory; fetch the whole text again.")
    present, *leads = LEAD_START.split(body)
    published_at = time_of_issue(_find(TIME_OF_ISSUE.pattern, present, "time of issue"))
    analyses = _analyses(present, published_at)
    forecast = [_forecast_point(lead, published_at) for lead in leads if not _has_ended_by(lead)]
    next_due_at = _next_due_at(body, analyses[0].valid_at, published_at)
    return AgencyBulletin(
        agency="NHC",
        track_id=_find(STORM_ID.pattern, present, "storm id, such as AL132023")[0],
        name=storm_name(header["name"]),
        points=[*analyses, *forecast],
        published_at=published_at,
        number=int(header["number"]),
        next_due_at=next_due_at,
        is_final=next_due_at is None,
        seas=_seas(present),
    )


def _find(pattern: str, words: str, subject: str) -> re.Match[str]:
    """The pattern's first match. A text without one is refused as having no such subject."""
    match = re.search(pattern, words)
    if not match:
        raise RefusedError(f"It has no {subject}, as NHC's forecast/advisories do; fetch the whole text again.")
    return match


def _position(match: re.Match[str]) -> tuple[float, float]:
    """The latitude and longitude in a match of a pattern that holds POSITION."""
    return signed_position(match["latitude"], match["north_south"], match["longitude"], match["east_west"])


def _time(match: re.Match[str], published_at: datetime) -> datetime:
    """The time in a match of a pattern that holds TIME."""
    return time_near(match["day"] + match["hour_minute"], published_at)


def time_of_issue(stamp: re.Match[str]) -> datetime:
    """The time in a match of TIME_OF_ISSUE."""
    hour_minute = stamp["hour_minute"].zfill(4)
    return datetime.strptime(f"{hour_minute} {stamp['date']}", "%H%M %b %d %Y")


def _analyses(present: str, published_at: datetime) -> list[Point]:
    """The storm at the cycle, from which leads count, and at the time of issue. The text gives one wind for both."""
    at_issue = _find(rf"CENTER LOCATED NEAR {POSITION}", present, "centre")
    at_cycle = _find(rf"AT {TIME} CENTER WAS LOCATED NEAR {POSITION}", present, "centre at its cycle")
    pressure = re.search(r"CENTRAL PRESSURE (\d+) MB", present)
    # What the storm is called, such as POST-TROPICAL CYCLONE, stands just before its centre.
    description = present[max(at_issue.start() - 30, 0) : at_issue.start()]
    latest = Point(
        published_at,
        *_position(at_issue),
        wind_kt=int(_find(r"MAX SUSTAINED WINDS (\d+) KT", present, "maximum wind")[1]),
        is_tropical=not NOT_TROPICAL.search(description),
        pressure_hpa=int(pressure[1]) if pressure else None,
        radii_nmi=_radii_nmi(present),
    )
    cycle = _time(at_cycle, published_at)
    latitude, longitude = _position(at_cycle)
    first = replace(latest, valid_at=cycle, latitude=latitude, longitude=longitude)
    return [first, latest] if published_at >= cycle + timedelta(hours=1) else [first]


def _has_ended_by(lead: str) -> bool:
    """True for a lead by which the storm has dissipated, merged or been absorbed."""
    has_no_position = bool(re.match(rf"{TIME} ?\.\.", lead))
    has_dissipated = "...DISSIPATED" in lead and "MAX WIND" not in lead
    return has_no_position or has_dissipated


def _forecast_point(lead: str, published_at: datetime) -> Point:
    pattern = rf"^{TIME} {POSITION}(?P<description>.*?)MAX WIND (?P<wind_kt>\d+) KT"
    match = _find(pattern, lead, f"forecast at {lead[:8]}")
    return Point(
        _time(match, published_at),
        *_position(match),
        wind_kt=int(match["wind_kt"]),
        is_tropical=not NOT_TROPICAL.search(match["description"]),
        radii_nmi=_radii_nmi(lead),
    )


def _radii_nmi(words: str) -> dict[int, Quadrants]:
    whole_lines = re.findall(rf"\b(34|50|64) KT{QUADRANTS}", words)
    begun_lines = re.findall(r"\b(?:34|50|64) KT\.+ ?\d\w*NE", words)
    if len(whole_lines) != len(begun_lines):
        raise RefusedError("One of its lines of wind radii is damaged; fetch the text again.")
    return radii_by_threshold(whole_lines)


def _seas(present: str) -> Seas:
    """How far high seas reach. The radii were for 12 ft until 2024, and are for 4 m since."""
    match = re.search(rf"(\d+) (FT|M) SEAS{QUADRANTS}", present)
    if not match:
        return Seas()
    height, unit, *quadrants = match.groups()
    height_m = int(height) * M_PER_FOOT if unit == "FT" else float(height)
    return Seas(height_m=round(height_m, 2), radii_nmi=tuple(int(radius_nmi) for radius_nmi in quadrants))


def _next_due_at(body: str, cycle: datetime, published_at: datetime) -> datetime | None:
    """None if no other advisory will follow under this id."""
    next_advisory = re.search(rf"NEXT ADVISORY AT {TIME}", body)
    if next_advisory:
        return _time(next_advisory, published_at)
    # "The last forecast/advisory" is also how Miami and Honolulu hand a storm to each other.
    if "ADVISORIES ISSUED BY THE CENTRAL PACIFIC HURRICANE CENTER" in body:
        return cycle + ADVISORY_INTERVAL + PUBLISHED_AFTER_CYCLE
    return None


def read_current_storms(text: str) -> list[CurrentStorm]:
    """Reads CurrentStorms.json."""
    try:
        entries = json.loads(text)["activeStorms"]
        if not isinstance(entries, list):
            raise TypeError("activeStorms is not a list")
        return [_current_storm(entry) for entry in entries]
    except (ValueError, LookupError, TypeError) as error:
        raise RefusedError(f"It is not laid out as NHC's CurrentStorms.json is ({error}); fetch it again.") from None


def _current_storm(entry: dict) -> CurrentStorm:
    track_id = str(entry["id"]).upper()
    if not re.fullmatch(r"(AL|EP|CP)\d{6}", track_id):
        raise ValueError(f"{track_id[:20]!r} is not a storm's id")
    updated_at = utc_time(str(entry["lastUpdate"]))
    fix = Point(
        updated_at,
        float(entry["latitudeNumeric"]),
        float(entry["longitudeNumeric"]),
        wind_kt=_whole_number(entry.get("intensity")),
        is_tropical=entry.get("classification") not in NOT_TROPICAL_CLASSES,
        pressure_hpa=_whole_number(entry.get("pressure")),
    )
    bulletin = AgencyBulletin("NHC", track_id, storm_name(entry.get("name") or ""), [fix], published_at=updated_at)
    advisory = entry.get("forecastAdvisory") or {}
    advisory_number = _whole_number(advisory.get("advNum")) or 0
    return CurrentStorm(bulletin, str(entry.get("binNumber")), advisory_number)


def _whole_number(value: object) -> int | None:
    """The number that a value starts with. The list gives them as strings, and an advisory's may end in a letter."""
    digits = re.match(r"\d+", str(value))
    return int(digits[0]) if digits else None
