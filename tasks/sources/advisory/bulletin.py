"""One warning as its text gives it, and its rows in the advisories table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from schemas.geo import wrap_longitude
from schemas.tables.live import SEAS_RADII
from schemas.tables.tracks import QUADRANTS, RADII
from schemas.units import KM_PER_NMI, KNOTS_PER_MS

# A warning is under 10 kB, and a web page round one is under 100 kB.
MAX_FILE_BYTES = 2**20
M_PER_FOOT = 0.3048
# North-east, south-east, south-west and north-west.
Quadrants = tuple[int, ...]


@dataclass(frozen=True)
class Point:
    """The storm at one time, analysed or forecast."""

    valid_at: datetime
    latitude: float
    longitude: float
    wind_kt: int | None
    is_tropical: bool = True
    pressure_hpa: int | None = None
    # By wind threshold in knots.
    radii_nmi: Mapping[int, Quadrants] = field(default_factory=dict)


@dataclass(frozen=True)
class Seas:
    """The waves round the storm when the warning was sent."""

    highest_m: float | None = None
    # A wave height, and how far it reaches.
    height_m: float | None = None
    radii_nmi: Quadrants = ()


@dataclass(frozen=True)
class AgencyBulletin:
    """One warning or alert."""

    agency: str
    # The ATCF id, such as WP262018.
    track_id: str
    name: str | None
    # The analysis at the cycle, then the forecast.
    points: list[Point]
    published_at: datetime | None
    number: int = 0
    next_due_at: datetime | None = None
    is_final: bool | None = None
    seas: Seas = Seas()
    past_track: list[Point] = field(default_factory=list)
    # "formation" or "cancelled", for a disturbance that is not a storm.
    alert: str | None = None
    # The letter after the number of a warning that was amended off schedule.
    amendment: str = ""

    @property
    def issued_at(self) -> datetime:
        return self.points[0].valid_at


def plain_words(text: str) -> str:
    """The text in capitals on one line, since the agencies wrap their sentences anywhere."""
    return " ".join(text.upper().split())


def _signed_degrees(number: str, hemisphere: str, per_degree: int) -> float:
    degrees = float(number) / per_degree
    return -degrees if hemisphere in "SW" else degrees


def signed_position(
    latitude: str, north_south: str, longitude: str, east_west: str, per_degree: int = 1
) -> tuple[float, float]:
    """The latitude and longitude, negative to the south and west. For numbers in tenths, `per_degree` is 10."""
    return _signed_degrees(latitude, north_south, per_degree), _signed_degrees(longitude, east_west, per_degree)


def radii_by_threshold(matches: list[tuple[str, ...]]) -> dict[int, Quadrants]:
    """Wind radii by knots, from matches that each have a threshold and then its four quadrants."""
    radii_nmi = {}
    for threshold_kt, *quadrants in matches:
        radii_nmi[int(threshold_kt)] = tuple(int(radius_nmi) for radius_nmi in quadrants)
    return radii_nmi


def time_near(day_hour_minute: str, reference: datetime) -> datetime:
    """The time that DDHHMM stands for: the one nearest the reference, which may be in another month or year."""
    day = int(day_hour_minute[0:2])
    hour = int(day_hour_minute[2:4])
    minute = int(day_hour_minute[4:6])
    for days_away in sorted(range(-14, 15), key=abs):
        candidate = reference + timedelta(days=days_away)
        if candidate.day == day:
            return candidate.replace(hour=hour, minute=minute, second=0)
    raise ValueError(f"day {day} is not near {reference:%d %B %Y}")


def bulletin_rows(bulletin: AgencyBulletin, is_forecast: bool) -> list[dict]:
    """A row for each point, and an analysis row for each fix of the past track."""
    identity = {
        "agency": bulletin.agency,
        "track_agency": bulletin.agency,
        "track_id": bulletin.track_id,
        "agency_number": bulletin.track_id,
        "name": bulletin.name,
        "season": int(bulletin.track_id[-4:]),
        "wind_averaging_min": 1,
        "gale_kt": 34,
        "alert": bulletin.alert,
    }
    schedule = {
        "is_forecast": is_forecast,
        "published_at": bulletin.published_at,
        "next_due_at": bulletin.next_due_at,
        "is_final": bulletin.is_final,
    }
    rows = [identity | _point_row(point, bulletin.issued_at) | schedule for point in bulletin.points]
    rows[0] |= _seas_row(bulletin.seas)
    past_rows = [identity | _point_row(fix, fix.valid_at) for fix in bulletin.past_track]
    return rows + past_rows


def _point_row(point: Point, issued_at: datetime) -> dict:
    unreported = dict.fromkeys([*RADII, *SEAS_RADII, "highest_seas_m", "seas_m"], np.nan)
    row = unreported | {
        "is_forecast": False,
        "issued_at": issued_at,
        "lead_h": (point.valid_at - issued_at) // timedelta(hours=1),
        "valid_at": point.valid_at,
        "latitude": point.latitude,
        "longitude": wrap_longitude(point.longitude),
        "wind_ms": round(point.wind_kt / KNOTS_PER_MS, 2) if point.wind_kt else np.nan,
        "pressure_hpa": float(point.pressure_hpa) if point.pressure_hpa else np.nan,
        "is_tropical": point.is_tropical,
    }
    for threshold_kt, radii_nmi in point.radii_nmi.items():
        row |= _quadrant_columns(f"r{threshold_kt}", radii_nmi)
    return row


def _seas_row(seas: Seas) -> dict:
    heights_m = {"highest_seas_m": seas.highest_m or np.nan, "seas_m": seas.height_m or np.nan}
    return heights_m | _quadrant_columns("seas", seas.radii_nmi)


def _quadrant_columns(prefix: str, radii_nmi: Quadrants) -> dict[str, float]:
    """The four radii in km, by column. Four zeros say only that no radius was given, and give no column."""
    if not any(radii_nmi):
        return {}
    return {f"{prefix}_{name}_km": round(nmi * KM_PER_NMI, 1) for name, nmi in zip(QUADRANTS, radii_nmi, strict=True)}
