"""Numbers, angles and times as people type them. Each function takes a column of text indexed by line."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from schemas.errors import CyclaneError, RefusedError

MISSING = ("", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "mm")
# The first and second numbers are the day and the month, in either order.
DAY_MONTH_YEAR = r"^(?P<first>\d{1,2})(?P<mark>[./-])\s?(?P<second>\d{1,2})[./-]\s?(?P<year>\d{4})(?P<clock>.*)$"
ENDS_IN_ZONE = r"(?i)(?:\dZ|UTC|GMT|:\d\d(?:\.\d+)?(?:\s?[AP]M)?\s?[+-]\d\d(?::?\d\d)?)$"
UTC_OFFSET = re.compile(r"(?i)(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d{1,2})(?::?(?P<minutes>\d\d))?")
MAX_ANGLE_CHARACTERS = 40
ANGLE = re.compile(
    r"""(?P<before>[NSEW])?\s*(?P<sign>[+-])?(?P<degrees>\d+(?:\.\d*)?(?:E[+-]\d+)?|\.\d+)\s*[°º]?
    (?:\s*(?<![\d.])(?P<minutes>[0-5]?\d(?:\.\d+)?)\s*['′]?
    (?:\s*(?<![\d.])(?P<seconds>[0-5]?\d(?:\.\d+)?)\s*["″]?)?)?\s*(?P<after>[NSEW])?""",
    re.VERBOSE,
)


def refuse_first(cells: pd.Series, is_wrong: pd.Series, problem: str) -> None:
    """Refuses the file if any cell is wrong, quoting the first with its line."""
    if is_wrong.any():
        line = is_wrong.idxmax()
        raise RefusedError(f"Line {line} has {cells[line][:40]!r} for {cells.name}, {problem}.")


def _with_decimal_points(cells: pd.Series) -> pd.Series:
    text = cells.str.replace("−", "-")
    # A thousands mark is beyond doubt only where a decimal mark follows it.
    text = text.str.replace("^(\\d{1,3})[,.' \xa0\u202f](\\d{3}[.,]\\d+)$", r"\1\2", regex=True)
    return text.str.replace(",", ".")


def parse_numbers(cells: pd.Series) -> pd.Series:
    """Numbers written with a decimal point or comma. An empty cell, or a usual word for one, is NaN."""
    numbers = pd.to_numeric(_with_decimal_points(cells), errors="coerce").astype(float)
    is_wrong = numbers.isna() & ~cells.str.lower().isin(MISSING)
    refuse_first(cells, is_wrong, "which is not a number; correct it or leave it empty")
    return numbers


def parse_degrees(cells: pd.Series, positive: str, negative: str) -> pd.Series:
    """Signed decimal degrees from `-22.5`, `22.5S` or `22°30'S`, given the letters of the two hemispheres."""
    text = _with_decimal_points(cells).str.upper()
    degrees = text.map(lambda cell: _angle(cell, positive, negative))
    refuse_first(cells, degrees.isna(), f"which is not an angle; write it as 22.5, -22.5 or 22.5{negative}")
    return degrees.astype(float)


def _angle(cell: str, positive: str, negative: str) -> float:
    """Signed decimal degrees, or NaN if the cell is not an angle in one of those hemispheres."""
    match = ANGLE.fullmatch(cell) if len(cell) < MAX_ANGLE_CHARACTERS else None
    if not match:
        return np.nan
    letters = (match["before"] or "") + (match["after"] or "")
    if letters not in ("", positive, negative) or (letters and match["sign"]):
        return np.nan
    minutes = float(match["minutes"] or 0)
    seconds = float(match["seconds"] or 0)
    degrees = float(match["degrees"]) + minutes / 60 + seconds / 3600
    is_negative = letters == negative or match["sign"] == "-"
    return -degrees if is_negative else degrees


def parse_zone(name: str | None) -> tzinfo:
    """The time zone for an IANA name, or for an offset such as `UTC+8` or `+05:30`. No name means UTC."""
    if not name or name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    offset = UTC_OFFSET.fullmatch(name)
    try:
        if offset:
            size = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
            return timezone(-size if offset["sign"] == "-" else size)
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise CyclaneError(f"{name!r} is not a time zone; give one such as Asia/Taipei or UTC+8.") from None


def parse_times(cells: pd.Series, zone: tzinfo = UTC) -> pd.Series:
    """UTC times. One that states no offset is read in `zone`."""
    text = _year_first(cells)
    # Each cell is read as UTC unless it states an offset, so for the rest this is the clock's reading.
    times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    is_not_iso = times.isna()
    times[is_not_iso] = pd.to_datetime(text[is_not_iso], format="mixed", utc=True, errors="coerce")
    # The parser would invent a missing year or day.
    has_year = text.str.contains(r"(?:18|19|20)\d\d")
    is_decimal_number = text.str.fullmatch(r"\d*\.\d*")
    is_whole = has_year & (text.str.len() >= len("20200131")) & ~is_decimal_number
    refuse_first(cells, times.isna() | ~is_whole, "which is not a full date and time; write it as 2020-01-31 18:00")
    times = times.dt.tz_localize(None)
    is_local = ~text.str.contains(ENDS_IN_ZONE)
    times[is_local] = _clock_to_utc(times[is_local], zone)
    return times


def _clock_to_utc(clock: pd.Series, zone: tzinfo) -> pd.Series:
    try:
        return clock.dt.tz_localize(zone, ambiguous="infer").dt.tz_convert(None)
    except ValueError:
        raise RefusedError(
            f"Some times fall in an hour that {zone} skips or repeats; "
            "if the clock keeps standard time, give its offset, such as --timezone UTC-6."
        ) from None


def _year_first(cells: pd.Series) -> pd.Series:
    """Rewrites 31/01/2020 or 01/31/2020, provided that the file itself shows which of the two it uses."""
    starts_with_day_or_month = cells.str.contains(r"^\d{1,2}[./-]\s?\d")
    parts = cells[starts_with_day_or_month].str.extract(DAY_MONTH_YEAR)
    refuse_first(cells, parts["year"].isna(), "whose year is unclear; write it as 2020-01-31 18:00")
    if parts.empty:
        return cells
    first = parts["first"].astype(int)
    second = parts["second"].astype(int)
    is_month_first = (second > 12).any()
    # Those who write dates with dots put the day first.
    is_day_first = (first > 12).any() or (parts["mark"] == ".").all()
    if not (is_month_first or is_day_first):
        refuse_first(cells, first != second, "which could be day or month first; write it as 2020-01-31 18:00")
    month = parts["first"] if is_month_first else parts["second"]
    day = parts["second"] if is_month_first else parts["first"]
    refuse_first(cells, month.astype(int) > 12, "with day and month in another order than other lines; use one order")
    rewritten = parts["year"] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts["clock"]
    return rewritten.reindex(cells.index).fillna(cells)
