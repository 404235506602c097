"""A route, whichever format it came in."""

from dataclasses import dataclass, field

import pandas as pd

from schemas.errors import RefusedError

MAX_ROUTE_BYTES = 20 * 2**20
MAX_POINTS = 10_000
MAX_SPEED_KT = 80.0
# Route planners count on past the date line, so that the line on their map has no break.
MAX_LONGITUDE_DEG = 360


@dataclass(frozen=True)
class Schedule:
    # For each point, eta, etd, speed_kt and stay_h, which are empty where the file says nothing.
    table: pd.DataFrame
    # Why its times or speeds cannot be used. Its stays always can, since --depart and --speed do not replace them.
    problem: str | None = None


@dataclass(frozen=True)
class Route:
    name: str
    # name, latitude, longitude and is_great_circle. A leg belongs to the point that it ends at.
    points: pd.DataFrame
    schedule: Schedule
    # The ship's own wind limit, if the file gives one.
    limit_kt: float | None = None
    # Sentences that the user must see beside any answer about it.
    notes: list[str] = field(default_factory=list)
    # The least and the greatest speed that the ship keeps at sea, if the file gives them.
    speed_range_kt: tuple[float, float] | None = None


def require_point_count(count: int) -> None:
    if count > MAX_POINTS:
        raise RefusedError(f"It has more than {MAX_POINTS:,} points; give a route of 2 to {MAX_POINTS:,}.")
    if count < 2:
        raise RefusedError(f"It has {count} points; give a route of 2 to {MAX_POINTS:,}.")
