"""The days of a storm that a backfill names."""

from collections.abc import Sequence

from schemas.errors import CyclaneError
from schemas.period import Period
from tasks.download.choices import nearest_names
from warehouse.home import Home
from warehouse.query import connect

# A day on either side, for the look-back and the forecast.
NAMED_STORMS = """
    SELECT name, first_fix_at::DATE - 1, last_fix_at::DATE + 1 FROM storms
    WHERE season = ? AND sub_centre = 0 AND name IS NOT NULL ORDER BY first_fix_at
"""


def _storms_of(home: Home, season: int) -> list[tuple[str, Period]]:
    with connect(home) as connection:
        rows = connection.execute(NAMED_STORMS, [season]).fetchall()
    return [(name, Period.of_days(first_day, last_day)) for name, first_day, last_day in rows]


def stored_periods(home: Home, name: str, season: int) -> list[Period]:
    """The days of each stored storm of that name, in any letter case."""
    return [period for stored, period in _storms_of(home, season) if stored.lower() == name.strip().lower()]


def storm_period(home: Home, name: str, season: int, track_problems: Sequence[str] = ()) -> Period:
    """The storm's days. `track_problems` say why the season's tracks may not all be stored."""
    periods = stored_periods(home, name, season)
    if not periods:
        raise CyclaneError(_why_unknown(home, name.strip(), season, track_problems))
    if len(periods) > 1:
        choices = "; ".join(str(period) for period in periods)
        raise CyclaneError(f"{season} had more than one {name} ({choices}); give the days instead.")
    return periods[0]


def _why_unknown(home: Home, name: str, season: int, track_problems: Sequence[str]) -> str:
    stored_names = [stored for stored, _ in _storms_of(home, season)]
    if not stored_names and track_problems:
        return f"The tracks of {season} could not be loaded, so {name!r} cannot be found. {track_problems[0]}"
    if not stored_names:
        return f"No track of {season} is published with a name; check the season, or give the days instead."
    mistake = f"No stored track is named {name!r} in {season}; choose from {nearest_names(name, stored_names)}."
    if track_problems:
        return f"{mistake} Some tracks could not be loaded. {track_problems[0]}"
    return mistake
