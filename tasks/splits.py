"""Training and validation periods that no storm straddles."""

from datetime import datetime, timedelta

import pandas as pd

from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period

HELD_OUT_SHARE = 0.15
HOUR = timedelta(hours=1)


def choose_periods(
    storms: pd.DataFrame, stored: Period, train: Period | None, validate: Period | None
) -> tuple[Period, Period]:
    """Fills in whichever period is not given. `storms` are those with samples, which `stored` spans."""
    if train and not validate:
        validate = Period(train.end, train.end.replace(year=train.end.year + 1))
    if validate and not train:
        train = Period(min(stored.start, validate.start), validate.start)
    if not (train and validate):
        return _in_time_order(storms, stored)
    if train.overlaps(validate):
        raise CyclaneError(f"Training ({train}) overlaps validation ({validate}); give them separate years.")
    return train, validate


def _in_time_order(storms: pd.DataFrame, stored: Period) -> tuple[Period, Period]:
    """About 70% of the storms train, the next 15% validate, and the last 15% are left for testing."""
    starts = _spell_starts(storms)
    if len(starts) < 2:
        raise NotEnoughDataError(
            "Training needs two storms that do not overlap, with surface data during both; load a longer period."
        )
    held_out = max(1, round(len(starts) * HELD_OUT_SHARE))
    if len(starts) == 2:
        return Period(stored.start, starts[1]), Period(starts[1], stored.end)
    return Period(stored.start, starts[-2 * held_out]), Period(starts[-2 * held_out], starts[-held_out])


def _spell_starts(storms: pd.DataFrame) -> list[datetime]:
    """A spell is a run of overlapping storms. Each is given from the middle of the calm before it."""
    storms = storms.sort_values("first_fix_at")
    calm_from = storms["last_fix_at"].cummax().shift()
    starts = storms["first_fix_at"].where(calm_from.isna(), calm_from + (storms["first_fix_at"] - calm_from) / 2)
    return list(starts[~(storms["first_fix_at"] <= calm_from)].dt.ceil("h").dt.to_pydatetime())


def clear_of_straddlers(period: Period, storms: pd.DataFrame) -> Period:
    """The period without the days of any storm that also lives outside it."""
    first, last = storms["first_fix_at"], storms["last_fix_at"]
    starts = last[(first < period.start) & (last >= period.start)] + HOUR
    ends = first[(first < period.end) & (last >= period.end)]
    return Period(max([period.start, *starts]), min([period.end, *ends]))
