"""Training, validation and test cases, in periods that no storm straddles."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import ALL_TIME, Period
from tasks.modelling.spec import ModelSpec
from warehouse.query import Connection

HELD_OUT_SHARE = 0.15
MIN_CALM = timedelta(days=1)
HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Split:
    period: Period
    cases: pd.DataFrame


def stored_storms(connection: Connection) -> pd.DataFrame:
    """Each storm's life by any agency, since they do not agree when it began and ended."""
    return connection.sql(
        "SELECT storm_id, min(time) AS first_fix_at, max(time) AS last_fix_at FROM tracks GROUP BY ALL"
    ).df()


def trainable_cases(connection: Connection, kind: ModelSpec, source: str) -> pd.DataFrame:
    cases = kind.find_cases(connection, source, ALL_TIME)
    return cases[cases["is_trainable"]]


def find_splits(
    connection: Connection, kind: ModelSpec, source: str, train: Period | None, validate: Period | None
) -> tuple[Split, Split]:
    cases, storms = trainable_cases(connection, kind, source), stored_storms(connection)
    if cases.empty:
        rule = kind.trainable_rule.format(source=source)
        raise NotEnoughDataError(
            f"Training {kind.title} needs {rule}; load them with `cyclane backfill` or `cyclane ingest`."
        )
    stored = Period(cases["time"].min() - kind.look_back, cases["time"].max() + kind.horizon + HOUR)
    periods = choose_periods(storms[storms["storm_id"].isin(cases["storm_id"])], stored, train, validate)
    splits = []
    for purpose, period in zip(("train", "validate"), periods, strict=True):
        # The data's own ends border on no other split.
        clear = clear_of_straddlers(period, storms)
        start = period.start if period.start <= stored.start else clear.start
        end = period.end if period.end >= stored.end else clear.end
        within = cases[(cases["time"] - kind.look_back >= start) & (cases["time"] + kind.horizon < end)]
        if within.empty:
            raise NotEnoughDataError(
                f"There is no sample to {purpose} on in {period} (samples span {stored}); "
                "choose other years, or load a longer period."
            )
        splits.append(Split(period, within.reset_index(drop=True)))
    return splits[0], splits[1]


def find_test(connection: Connection, kind: ModelSpec, source: str, seen: list[Period], period: Period | None) -> Split:
    """The given period, or everything after those that were seen. Held-out waypoints count too."""
    period = period or Period(max(each.end for each in seen), ALL_TIME.end)
    if overlap := next((each for each in seen if each.overlaps(period)), None):
        raise CyclaneError(f"The model learns from {overlap}, so it cannot be tested then; choose other years.")
    clear = clear_of_straddlers(period, stored_storms(connection))
    cases = kind.find_cases(connection, source, Period(clear.start + kind.look_back, clear.end - kind.horizon))
    cases = cases[cases["is_scored"]].reset_index(drop=True)
    if cases.empty:
        rule = kind.scored_rule.format(source=source)
        raise NotEnoughDataError(
            f"No sample to test on is stored from {period.first_day}: one needs {rule}; load later days."
        )
    return Split(Period(period.start, min(period.end, cases["time"].max() + kind.horizon + HOUR)), cases)


def hold_out(kind: ModelSpec, cases: pd.DataFrame, share: float) -> np.ndarray:
    """Which cases to hold out: every so many spells of storms, evenly through the years.

    Cases that share an hour or a storm are in one spell, so nothing is both learnt and held out.
    """
    spells = (cases["time"].diff() > max(kind.look_back + kind.horizon, MIN_CALM)).cumsum().to_numpy()
    return np.floor((spells + 1) * share) > np.floor(spells * share)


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
            "Training needs two storms that do not overlap, with samples during both; load a longer period."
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
