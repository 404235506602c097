"""Spans of time, and the rhythm of the agencies' warnings."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from schemas.errors import CyclaneError

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
# How old a fix may be for a model to start from it.
FIX_LASTS = timedelta(hours=12)
# How long a good look at an agency's list shows that there is no other storm.
CHECK_LASTS = timedelta(hours=6)
CYCLE_H = 6
CYCLE = timedelta(hours=CYCLE_H)
# A warning is published this long after the cycle that it starts from.
WARNING_DELAY = timedelta(hours=3)
# For a product that does not say when the next is due.
NEXT_WARNING_AFTER_CYCLE = CYCLE + WARNING_DELAY
# A warning is late once it is this long past due.
WARNING_GRACE = timedelta(hours=1)
# A clock that is further out than this would take late warnings for current ones.
CLOCK_TOLERANCE = timedelta(hours=1)


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`. UTC."""

    start: datetime
    end: datetime

    @classmethod
    def of_days(cls, first: date, last: date) -> "Period":
        """From the start of the first day to the end of the last."""
        if last < first:
            raise CyclaneError(f"The last day ({last}) is before the first ({first}); swap them.")
        return cls(midnight_of(first), midnight_of(last) + DAY)

    @classmethod
    def of_years(cls, text: str) -> "Period":
        """Parses `2020`, or `2015:2019` with both years included. Either end may be a day, as in `2020:2020-08-31`."""
        first, _, last = (part.strip() for part in text.partition(":"))
        try:
            first_day = _parse_day_or_year(first, month=1, day=1)
            last_day = _parse_day_or_year(last or first, month=12, day=31)
            return cls.of_days(first_day, last_day)
        except (ValueError, OverflowError):
            raise CyclaneError(f"{text!r} is not a span of years; write 2020 or 2015:2019.") from None

    @classmethod
    def of_optional_years(cls, text: str) -> "Period | None":
        """As `of_years`, or None for a blank."""
        return cls.of_years(text) if text.strip() else None

    @property
    def first_day(self) -> date:
        return self.start.date()

    @property
    def last_day(self) -> date:
        return (self.end - timedelta(seconds=1)).date()

    def without(self, other: "Period") -> list["Period"]:
        """What is left on either side of the other period."""
        before = Period(self.start, min(self.end, other.start))
        after = Period(max(self.start, other.end), self.end)
        return [part for part in (before, after) if part.start < part.end]

    def overlaps(self, other: "Period") -> bool:
        return self.start < other.end and other.start < self.end

    def holds(self, other: "Period") -> bool:
        """True if the other period lies wholly within this one."""
        return self.start <= other.start and other.end <= self.end

    def __and__(self, other: "Period") -> "Period":
        """The time that is in both."""
        return Period(max(self.start, other.start), min(self.end, other.end))

    def __str__(self) -> str:
        return f"{self.first_day} to {self.last_day}"


ALL_TIME = Period(datetime(1800, 1, 1), datetime(2200, 1, 1))


def midnight_of(day: date) -> datetime:
    """The time at which the day starts."""
    return datetime.combine(day, time())


def _parse_day_or_year(text: str, month: int, day: int) -> date:
    """The day that the text names or, if it names only a year, that year's `month` and `day`."""
    if text.isdigit() and len(text) <= 4:
        return date(int(text), month, day)
    return date.fromisoformat(text)


def cycle_of(time: datetime) -> datetime:
    """The 6-hourly time at or before it."""
    return time - (time - datetime.min) % CYCLE


def merge_periods(periods: Iterable[Period]) -> list[Period]:
    """The same time as the fewest periods, in order."""
    merged: list[Period] = []
    for period in sorted(periods, key=lambda period: period.start):
        if merged and period.start <= merged[-1].end:
            merged[-1] = Period(merged[-1].start, max(merged[-1].end, period.end))
        else:
            merged.append(period)
    return merged
