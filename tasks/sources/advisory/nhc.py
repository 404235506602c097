"""NHC's forecast/advisory texts, and its list of current storms."""

import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from schemas.errors import RefusedError
from tasks.sources.advisories import storm_name
from tasks.sources.advisory.bulletin import M_PER_FOOT, Bulletin, Point, Quadrants, Seas, signed_degrees, time_near

HEADER = re.compile(r"(\S+) (?:SPECIAL )?FORECAST/ADVISORY NUMBER (\d+)")
POSITION = r"(\d*\.\d)([NS]) (\d*\.\d)([EW])"
QUADRANTS = r"\.+ ?(\d+)NE (\d+)SE (\d+)SW (\d+)NW"
LEAD_START = re.compile(r"(?:FORECAST|OUTLOOK) VALID ")
NOT_TROPICAL = re.compile(r"POST-TROP|EXTRATROP|REMNANT|REMNT|POTENTIAL TROP|TROPICAL WAVE|DISSIPATED")
# PTC is post-tropical, and PC is a potential cyclone.
NOT_TROPICAL_CLASSES = ("PTC", "PC")
ADVISORY_INTERVAL = timedelta(hours=6)


@dataclass(frozen=True)
class CurrentStorm:
    """One entry of CurrentStorms.json."""

    bulletin: Bulletin
    # Such as AT3: where the storm's texts are kept.
    bin_number: str
    # That of its latest forecast/advisory, or 0 if it has none yet.
    advisory_number: int


def read_advisory(words: str) -> Bulletin:
    """`words` is the text as `plain_words` gives it."""
    headers = list(HEADER.finditer(words))
    if len(headers) > 1:
        raise RefusedError(f"It holds {len(headers)} advisories; give one a file, or a zip of such files.")
    header = _find(HEADER.pattern, words, "FORECAST/ADVISORY NUMBER")
    body, end_mark, _ = words[header.start() :].partition("$$")
    if not end_mark:
        raise RefusedError("It stops before the $$ that ends an advisory; fetch the whole text again.")
    present, *leads = LEAD_START.split(body)
    stamp = _find(r"(\d{3,4}) UTC \w{3} (\w{3} \d\d? \d{4})", present, "time of issue")
    published_at = datetime.strptime(f"{stamp[1]:0>4} {stamp[2]}", "%H%M %b %d %Y")
    analyses = _analyses(present, published_at)
    forecast = [point for lead in leads if (point := _forecast_point(lead, published_at))]
    next_due_at = _next_due_at(body, analyses[0].valid_at, published_at)
    return Bulletin(
        agency="NHC",
        track_id=_find(r"\b(?:AL|EP|CP)\d{6}\b", present, "storm id, such as AL132023")[0],
        name=storm_name(header[1]),
        points=[*analyses, *forecast],
        published_at=published_at,
        number=int(header[2]),
        next_due_at=next_due_at,
        is_final=next_due_at is None,
        seas=_seas(present),
    )


def _find(pattern: str, words: str, subject: str) -> re.Match[str]:
    if not (match := re.search(pattern, words)):
        raise RefusedError(f"It has no {subject}, as NHC's forecast/advisories do; fetch the whole text again.")
    return match


def _position(latitude: str, north_south: str, longitude: str, east_west: str) -> tuple[float, float]:
    return signed_degrees(latitude, north_south), signed_degrees(longitude, east_west)


def _analyses(present: str, published_at: datetime) -> list[Point]:
    """The storm at the cycle, from which leads count, and at the time of issue. The text gives one wind for both."""
    at_issue = _find(rf"CENTER LOCATED NEAR {POSITION}", present, "centre")
    at_cycle = _find(rf"AT (\d\d)/(\d{{4}})Z CENTER WAS LOCATED NEAR {POSITION}", present, "centre at its cycle")
    pressure = re.search(r"CENTRAL PRESSURE (\d+) MB", present)
    description = present[max(at_issue.start() - 30, 0) : at_issue.start()]
    latest = Point(
        published_at,
        *_position(*at_issue.groups()),
        wind_kt=int(_find(r"MAX SUSTAINED WINDS (\d+) KT", present, "maximum wind")[1]),
        is_tropical=not NOT_TROPICAL.search(description),
        pressure_hpa=int(pressure[1]) if pressure else None,
        radii_nmi=_radii_nmi(present),
    )
    cycle = time_near(at_cycle[1] + at_cycle[2], published_at)
    latitude, longitude = _position(*at_cycle.groups()[2:])
    first = replace(latest, valid_at=cycle, latitude=latitude, longitude=longitude)
    return [first, latest] if published_at >= cycle + timedelta(hours=1) else [first]


def _forecast_point(lead: str, published_at: datetime) -> Point | None:
    """None for a lead by which the storm has dissipated, merged or been absorbed."""
    has_no_position = re.match(r"\d\d/\d{4}Z ?\.\.", lead)
    if has_no_position or ("...DISSIPATED" in lead and "MAX WIND" not in lead):
        return None
    match = _find(rf"^(\d\d)/(\d{{4}})Z {POSITION}(.*?)MAX WIND (\d+) KT", lead, f"forecast at {lead[:8]}")
    return Point(
        time_near(match[1] + match[2], published_at),
        *_position(*match.groups()[2:6]),
        wind_kt=int(match[8]),
        is_tropical=not NOT_TROPICAL.search(match[7]),
        radii_nmi=_radii_nmi(lead),
    )


def _radii_nmi(words: str) -> dict[int, Quadrants]:
    found = re.findall(rf"\b(34|50|64) KT{QUADRANTS}", words)
    if len(found) != len(re.findall(r"\b(?:34|50|64) KT\.+ ?\d\w*NE", words)):
        raise RefusedError("One of its lines of wind radii is damaged; fetch the text again.")
    return {int(threshold_kt): tuple(map(int, radii)) for threshold_kt, *radii in found}


def _seas(present: str) -> Seas:
    """The radii were for 12 ft until 2024, and are for 4 m since."""
    if not (match := re.search(rf"(\d+) (FT|M) SEAS{QUADRANTS}", present)):
        return Seas()
    height_m = int(match[1]) * (M_PER_FOOT if match[2] == "FT" else 1.0)
    return Seas(height_m=round(height_m, 2), radii_nmi=tuple(map(int, match.groups()[2:])))


def _next_due_at(body: str, cycle: datetime, published_at: datetime) -> datetime | None:
    """None if no other advisory will follow under this id."""
    if promise := re.search(r"NEXT ADVISORY AT (\d\d)/(\d{4})Z", body):
        return time_near(promise[1] + promise[2], published_at)
    # "The last forecast/advisory" is also how Miami and Honolulu hand a storm to each other.
    if re.search(r"ADVISORIES ISSUED BY THE CENTRAL PACIFIC HURRICANE CENTER", body):
        return cycle + ADVISORY_INTERVAL + timedelta(hours=3)
    return None


def read_current_storms(text: str) -> list[CurrentStorm]:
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
    updated_at = datetime.fromisoformat(entry["lastUpdate"]).astimezone(UTC).replace(tzinfo=None)
    fix = Point(
        updated_at,
        float(entry["latitudeNumeric"]),
        float(entry["longitudeNumeric"]),
        wind_kt=_whole_number(entry.get("intensity")),
        is_tropical=entry.get("classification") not in NOT_TROPICAL_CLASSES,
        pressure_hpa=_whole_number(entry.get("pressure")),
    )
    bulletin = Bulletin("NHC", track_id, storm_name(entry.get("name") or ""), [fix], published_at=updated_at)
    advisory = entry.get("forecastAdvisory") or {}
    return CurrentStorm(bulletin, str(entry.get("binNumber")), _whole_number(advisory.get("advNum")) or 0)


def _whole_number(value: object) -> int | None:
    """The list gives numbers as strings, and an advisory's may end in a letter."""
    digits = re.match(r"\d+", str(value))
    return int(digits[0]) if digits else None
