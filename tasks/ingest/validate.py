"""The second step: refuse a batch that is wrong as a whole, and set strays aside from one that is not.

A stray is one of a few bad values or rows in a batch that is otherwise sound.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from schemas.definition import Table
from schemas.tables import OFFICIAL_CHANCES, TRACKS
from tasks.ingest.expectations import Result, run_suite, time_limits
from tasks.sources.base import Batch


@dataclass(frozen=True)
class Verdict:
    """What validation made of one batch."""

    results: list[Result] = field(default_factory=list)
    # Why nothing loads; None if the batch passed.
    refusal: str | None = None
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Rows for the quarantine table.
    set_aside: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Great Expectations' own account of a refusal.
    suite_result: Any = None
    # The rows for the tracks table that came with these.
    tracks: pd.DataFrame = field(default_factory=pd.DataFrame)


def validate_batches(table: Table, batches: list[Batch]) -> list[Verdict]:
    """One verdict for each batch, on its own rows and on any tracks that came with them."""
    to_check = {place: batch.rows for place, batch in enumerate(batches) if not _is_rightly_empty(table, batch)}
    verdicts = [Verdict(rows=batch.rows) for batch in batches]
    for place, verdict in zip(to_check, validate_each(table, list(to_check.values())), strict=True):
        verdicts[place] = verdict
    tracks = {place: batch.tracks for place, batch in enumerate(batches) if batch.tracks is not None}
    track_verdicts = validate_each(TRACKS, list(tracks.values()))
    for place, track_verdict in zip(tracks, track_verdicts, strict=True):
        verdicts[place] = _with_tracks(verdicts[place], track_verdict)
    return verdicts


def _is_rightly_empty(table: Table, batch: Batch) -> bool:
    """NHC sends its probabilities even when they list no place. Any other file with no rows is a mistake."""
    return table is OFFICIAL_CHANCES and batch.rows.empty


def validate_each(table: Table, batches: list[pd.DataFrame]) -> list[Verdict]:
    """One verdict for each set of rows.

    A suite takes as long for one small batch as for dozens. If together they have no flaw at all, none has.
    """
    # Joined to the others, a batch could hide that it is empty or lacks a column.
    is_alike = all(len(rows) and rows.columns.equals(batches[0].columns) for rows in batches)
    if len(batches) > 1 and is_alike:
        # With its number in the key, each batch's keys and time steps are judged apart from the others'.
        numbered = pd.concat([rows.assign(batch=number) for number, rows in enumerate(batches)], ignore_index=True)
        results, _ = run_suite(replace(table, key=("batch", *table.key)), numbered)
        if all(result.is_passed and not result.unexpected_count for result in results):
            return [Verdict(results, rows=rows) for rows in batches]
    return [validate(table, rows) for rows in batches]


def validate(table: Table, rows: pd.DataFrame) -> Verdict:
    """Refuses the rows for the first check that they fail, or else passes them without their strays."""
    rows = _without_copies(table, rows.reset_index(drop=True)).reset_index(drop=True)
    results, suite_result = run_suite(table, rows)
    for result in results:
        if not result.is_passed:
            return Verdict(results, refusal=result.complaint, suite_result=suite_result)
    clean, set_aside = _remove_strays(table, rows)
    return Verdict(results, rows=clean, set_aside=set_aside)


def _without_copies(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """A row given twice over says nothing new and contradicts nothing."""
    if rows.empty:
        return rows
    # Comparing every column of a large batch takes much memory, and only rows that share a key can be copies.
    suspects = rows[rows.filter(table.key).duplicated(keep=False)]
    return _without(rows, suspects.index[suspects.duplicated()])


def _without(rows: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    """pandas would copy the whole batch even to drop nothing."""
    return rows.drop(labels) if len(labels) else rows


def _with_tracks(own: Verdict, tracks: Verdict) -> Verdict:
    """One verdict on a file's own rows and its tracks. If either is refused, nothing loads."""
    results = own.results.copy()
    for result in tracks.results:
        check = replace(result.check, name=f"tracks: {result.check.name}")
        results.append(replace(result, check=check))
    if own.refusal:
        return replace(own, results=results)
    if tracks.refusal:
        return replace(tracks, results=results)
    set_aside = pd.concat([own.set_aside, tracks.set_aside], ignore_index=True)
    return replace(own, results=results, set_aside=set_aside, tracks=tracks.rows)


def _remove_strays(table: Table, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows without their strays, and a quarantine entry for each stray.

    A stray in a required column takes its row with it. Any other is blanked.
    """
    clean = rows.copy(deep=False)
    entries = []
    for name, (low, high) in _limits(table, rows).items():
        is_stray = clean[name].notna() & ~clean[name].between(low, high)
        strays = clean.index[is_stray]
        reason = "time is in the future or before 1840" if name == "time" else f"{name} is outside {low:g} to {high:g}"
        if name in table.required:
            entries.append(_quarantine_entries(rows.loc[strays], "row", reason))
            clean = _without(clean, strays)
        elif len(strays):
            entries.append(_quarantine_entries(rows.loc[strays], "value", reason))
            clean[name] = clean[name].mask(clean.index.isin(strays), np.nan)
    if table.measures:
        measures = [name for name in table.measures if name in clean]
        clean = clean.dropna(how="all", subset=measures)
    repeats = clean.index[clean.duplicated(list(table.key))]
    entries.append(_quarantine_entries(rows.loc[repeats], "row", "an earlier row has the same time and other values"))
    return _without(clean, repeats), pd.concat(entries, ignore_index=True)


def _limits(table: Table, rows: pd.DataFrame) -> dict[str, tuple[Any, Any]]:
    """The lowest and highest believable value, for each of the rows' columns that has them."""
    limits: dict[str, tuple[Any, Any]] = {}
    for column in table.columns:
        if column.limits and column.name in rows:
            limits[column.name] = column.limits
    if "time" in table.key:
        limits["time"] = time_limits()
    return limits


def _quarantine_entries(strays: pd.DataFrame, extent: str, reason: str) -> pd.DataFrame:
    json_lines = strays.to_json(orient="records", lines=True, date_format="iso").split("\n")
    # The last line ends in a newline too, which leaves an empty piece.
    records = json_lines[: len(strays)]
    return strays.filter(["waypoint_id", "storm_id", "time"]).assign(extent=extent, reason=reason, record=records)
