"""What a ship asks about its route, as plain values that are checked when they are given."""

import re
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from schemas.errors import CyclaneError, RefusedError
from schemas.geo import wrap_longitude
from tasks.risk.weather import FLOOR_KT
from tasks.sources.formats.cells import parse_degrees
from tasks.voyage.passage import SPEED_LIMITS_KT

DEFAULT_ACCEPT_PERCENT = 5.0
# One scenario in a thousand is the least that can be told from none.
ACCEPT_LIMITS_PERCENT = (0.1, 99.0)
WIND_LIMITS_KT = (FLOOR_KT, 250)
SPEED_RANGE = re.compile(r"\s*(\d{1,3}(?:\.\d+)?)\s*[-,:]\s*(\d{1,3}(?:\.\d+)?)\s*")


@dataclass(frozen=True)
class VoyageRequest:
    """Whatever is None is left to the route's file. A value that makes no sense raises CyclaneError."""

    departs_at: datetime | None = None
    speed_kt: float | None = None
    # The ship's own wind limit. The verdict is about this wind, or else about 34 kt.
    limit_kt: float | None = None
    # The chance of that wind that the ship accepts.
    accept_percent: float = DEFAULT_ACCEPT_PERCENT
    # The latitude and longitude of a ship under way, and when it was there: by default, at the issue time.
    position: tuple[float, float] | None = None
    position_at: datetime | None = None
    # The least and the most that advice may ask of the ship.
    speed_range_kt: tuple[float, float] | None = None
    # These two say how to read the route's file.
    schedule_id: str | None = None
    encoding: str | None = None
    # False spares the search for safer plans.
    wants_advice: bool = True

    def __post_init__(self) -> None:
        _require_within("--speed", self.speed_kt, SPEED_LIMITS_KT, "knots")
        _require_within("--limit", self.limit_kt, WIND_LIMITS_KT, "knots")
        _require_within("--accept", self.accept_percent, ACCEPT_LIMITS_PERCENT, "percent")
        if self.speed_range_kt:
            slowest_kt, fastest_kt = self.speed_range_kt
            _require_within("--speed-range", slowest_kt, SPEED_LIMITS_KT, "knots")
            _require_within("--speed-range", fastest_kt, SPEED_LIMITS_KT, "knots")
            if slowest_kt > fastest_kt:
                raise CyclaneError("--speed-range runs backwards; give the slowest speed first, such as 8,16.")
        if self.encoding and not self.encoding.isprintable():
            raise CyclaneError("--encoding is not the name of an encoding; give one such as cp1252.")
        if self.position:
            latitude, longitude = self.position
            _require_within("The position's latitude", latitude, (-90, 90), "degrees, before the longitude")
            _require_within("The position's longitude", longitude, (-180, 180), "degrees")

    @property
    def accepted_chance(self) -> float:
        # Rounded, so that a chance of exactly 7% is not over 7%.
        return round(self.accept_percent / 100, 9)


def _require_within(subject: str, value: float | None, limits: tuple[float, float], unit: str) -> None:
    low, high = limits
    if value is not None and not low <= value <= high:
        raise CyclaneError(f"{subject} {value:g} is not from {low:g} to {high:g}; give it in {unit}.")


def parse_position(text: str) -> tuple[float, float]:
    """The latitude and longitude of `18.5,-65`, `18.5N,65W` or `18°30'N,65°00'W`."""
    problem = CyclaneError(f"{text[:60]!r} is not a position; write it as LAT,LON, such as 18.5,-65 or 18.5N,65W.")
    parts = [pd.Series([part.strip()], name="position") for part in text.split(",")]
    if len(parts) != 2:
        raise problem
    try:
        latitude = parse_degrees(parts[0], "N", "S")[0]
        longitude = parse_degrees(parts[1], "E", "W")[0]
    except RefusedError:
        raise problem from None
    # As in a route's file, a longitude may count on past the date line.
    if abs(longitude) > 360:
        raise problem
    return float(latitude), float(wrap_longitude(longitude))


def parse_speed_range(text: str) -> tuple[float, float]:
    """The knots of `8,16` or `8-16`."""
    match = SPEED_RANGE.fullmatch(text)
    if not match:
        raise CyclaneError(f"{text[:60]!r} is not a range of speeds; write it as MIN,MAX in knots, such as 8,16.")
    return float(match[1]), float(match[2])
