"""Finds each case's records at given hours from its issue time. Both have a subject column and a time."""

import numpy as np
import pandas as pd

NO_RECORD = -1
# More hours than any time has, so that a subject's number and an hour fit in one integer.
HOURS_PER_SUBJECT = 2**32


def epoch_hours(times: pd.Series) -> np.ndarray:
    """Whole hours since 1970."""
    return times.to_numpy().astype("datetime64[h]").astype(np.int64)


def locate(records: pd.DataFrame, cases: pd.DataFrame, subject: str, offsets_h: np.ndarray) -> np.ndarray:
    """Case by offset: the position of that subject's record at that hour, or `NO_RECORD`."""
    subjects = pd.Index(pd.concat([records[subject], cases[subject]]).unique())

    def keys(rows: pd.DataFrame) -> np.ndarray:
        return subjects.get_indexer(rows[subject]) * HOURS_PER_SUBJECT + epoch_hours(rows["time"])

    wanted_keys = keys(cases)[:, None] + offsets_h
    positions = pd.Index(keys(records)).get_indexer(wanted_keys.ravel())
    return positions.reshape(wanted_keys.shape)


def windows_over(
    records: pd.DataFrame, cases: pd.DataFrame, subject: str, offsets_h: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """The records that some case's window holds, and each window as positions in them."""
    records = records.sort_values(["time", subject])
    positions = locate(records, cases, subject, offsets_h)
    is_found = positions != NO_RECORD
    used = np.unique(positions[is_found])
    windows = np.where(is_found, np.searchsorted(used, positions), NO_RECORD)
    return records.iloc[used], windows


def values_at(records: pd.DataFrame, column: str, positions: np.ndarray) -> np.ndarray:
    """The column at positions from `locate`, NaN where there is no record."""
    # As an index, `NO_RECORD` picks the last value.
    values = np.append(records[column].to_numpy(np.float32), np.float32("nan"))
    return values[positions]
