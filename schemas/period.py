"""Spans of time, and the delays with which producers publish."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from schemas.errors import CyclaneError

ERA5_DELAY = timedelta(days=5)
# ERA5T is replaced by final ERA5 two to three months later; four is safely past that.
ERA5_FINAL_DELAY = timedelta(days=122)
# GridSat-B1 is updated "quarterly as possible".
GRIDSAT_DELAY = timedelta(days=122)
# Counted from the end of the season.
CMA_DELAY = timedelta(days=365)


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`. UTC."""

    start: datetime
    end: datetime

    @classmethod
    def of_days(cls, first: date, last: date) -> "Period":
        if last < first:
            raise CyclaneError(f"The last day ({last}) is before the first ({first}); swap them.")
        return cls(datetime.combine(first, time()), datetime.combine(last, time()) + timedelta(days=1))

    @classmethod
    def of_years(cls, text: str) -> "Period":
        """`2020`, or `2015:2019` with both years included."""
        first, _, last = text.partition(":")
        try:
            return cls.of_days(date(int(first), 1, 1), date(int(last or first), 12, 31))
        except (ValueError, OverflowError):
            raise CyclaneError(f"{text!r} is not a span of years; write 2020 or 2015:2019.") from None

    def overlaps(self, other: "Period") -> bool:
        return self.start < other.end and other.start < self.end

    def __str__(self) -> str:
        return f"{self.start:%Y-%m-%d} to {self.end - timedelta(seconds=1):%Y-%m-%d}"
