"""The gate: refuse a batch that is wrong as a whole, and set strays aside from one that is not."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from schemas.definition import Table
from tasks.ingest.expectations import Result, run_suite, time_limits


@dataclass(frozen=True)
class Verdict:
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


def validate(table: Table, rows: pd.DataFrame) -> Verdict:
    # A row given twice over says nothing new and contradicts nothing.
    rows = rows.drop_duplicates().reset_index(drop=True)
    results, suite_result = run_suite(table, rows)
    if failure := next((result for result in results if not result.is_passed), None):
        return Verdict(results, refusal=failure.complaint, suite_result=suite_result)
    clean, set_aside = _remove_strays(table, rows)
    return Verdict(results, None, clean, set_aside)


def validate_each(table: Table, batches: list[pd.DataFrame]) -> list[Verdict]:
    """A suite takes as long for one small batch as for dozens. If together they have no flaw at all, none has."""
    # One batch could stand in for another's missing column.
    is_alike = all(len(rows) and rows.columns.equals(batches[0].columns) for rows in batches)
    if len(batches) > 1 and is_alike:
        # With its number in the key, each batch's keys and time steps are judged apart from the others'.
        numbered = pd.concat([rows.assign(batch=number) for number, rows in enumerate(batches)], ignore_index=True)
        results, _ = run_suite(replace(table, key=("batch", *table.key)), numbered)
        if all(result.is_passed and not result.unexpected_count for result in results):
            return [Verdict(results, None, rows) for rows in batches]
    return [validate(table, rows) for rows in batches]


def with_tracks(own: Verdict, tracks: Verdict) -> Verdict:
    """One verdict on a file's own rows and its tracks. If either is refused, nothing loads."""
    renamed = [replace(each, check=replace(each.check, name=f"tracks: {each.check.name}")) for each in tracks.results]
    if own.refusal or tracks.refusal:
        return replace(own if own.refusal else tracks, results=own.results + renamed)
    set_aside = pd.concat([own.set_aside, tracks.set_aside], ignore_index=True)
    return replace(own, results=own.results + renamed, set_aside=set_aside, tracks=tracks.rows)


def _remove_strays(table: Table, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    clean, entries = rows.copy(), []
    limits: dict[str, tuple[Any, Any]] = {c.name: c.limits for c in table.columns if c.limits and c.name in rows}
    if "time" in table.key:
        limits["time"] = time_limits()
    for name, (low, high) in limits.items():
        strays = clean.index[clean[name].notna() & ~clean[name].between(low, high)]
        reason = "time is in the future or before 1840" if name == "time" else f"{name} is outside {low:g} to {high:g}"
        if name in table.required:
            entries.append(_entries(rows.loc[strays], "row", reason))
            clean = clean.drop(strays)
        elif len(strays):
            entries.append(_entries(rows.loc[strays], "value", reason))
            clean[name] = clean[name].mask(clean.index.isin(strays), np.nan)
    if table.measures:
        clean = clean.dropna(how="all", subset=[name for name in table.measures if name in clean])
    repeats = clean.index[clean.duplicated(list(table.key))]
    entries.append(_entries(rows.loc[repeats], "row", "an earlier row has the same time and other values"))
    return clean.drop(repeats), pd.concat(entries, ignore_index=True)


def _entries(strays: pd.DataFrame, extent: str, reason: str) -> pd.DataFrame:
    records = strays.to_json(orient="records", lines=True, date_format="iso").split("\n")[: len(strays)]
    return strays.filter(["waypoint_id", "storm_id", "time"]).assign(extent=extent, reason=reason, record=records)
