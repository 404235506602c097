"""The record of each load: where the file came from, how its checks went, and what was quarantined."""

import json
import shutil
from collections.abc import Container

import pandas as pd

from schemas.tables import LOADS, QUARANTINE, VALIDATIONS
from schemas.units import utc_now
from tasks.ingest.data_docs import write_data_docs
from tasks.ingest.edits import sql_list
from tasks.ingest.read import Load
from warehouse.commit import Rewrite, commit_rewrite, upsert
from warehouse.home import Home
from warehouse.query import query_table


def record_lineage(home: Home, source_name: str, loads: list[Load], flow_run_id: str | None) -> None:
    """Writes the loads, validations and quarantine tables, in place of what they held on these same loads."""
    # Two copies of one file are one load.
    loads_by_id = {load.load_id: load for load in loads}
    these_loads = {"load_id": list(loads_by_id)}

    load_rows = pd.DataFrame(_load_row(load) for load in loads_by_id.values())
    upsert(home, LOADS, load_rows.assign(source=source_name, loaded_at=utc_now(), flow_run_id=flow_run_id))

    validation_rows = []
    for load in loads_by_id.values():
        validation_rows += _validation_rows(load)
    upsert(home, VALIDATIONS, pd.DataFrame(validation_rows), these_loads)

    quarantined = [load for load in loads_by_id.values() if load.verdict.refusal or len(load.verdict.set_aside)]
    entries = [_quarantine_rows(home, load) for load in quarantined]
    quarantine_rows = pd.concat(entries) if entries else pd.DataFrame()
    upsert(home, QUARANTINE, quarantine_rows.assign(source=source_name), these_loads)


def clear_lost_marks(home: Home, loads: list[Load]) -> None:
    """Records that the loads' rows are all there again. It follows their commit, since it lets an archive vouch."""
    is_marked = f"lost_at IS NOT NULL AND load_id IN {sql_list([load.load_id for load in loads])}"
    # Few loads are ever marked, and a query costs less than a commit that changes nothing.
    if query_table(home, LOADS, f"SELECT load_id FROM stored WHERE {is_marked}"):
        commit_rewrite(home, Rewrite(LOADS, is_marked, "SELECT * REPLACE (NULL AS lost_at) FROM chosen"))


def _load_row(load: Load) -> dict:
    times = _times_of(load)
    scope = None if load.verdict.refusal else load.batch.replacing
    return {
        "load_id": load.load_id,
        "origin": load.origin,
        "sha256": load.sha256,
        "options": load.options_json,
        "status": "refused" if load.verdict.refusal else "accepted",
        "rows_accepted": len(load.verdict.rows),
        "values_set_aside": len(load.verdict.set_aside),
        "first_at": times.min(),
        "last_at": times.max(),
        "replaces": json.dumps(scope, sort_keys=True, default=str) if scope else None,
    }


def _times_of(load: Load) -> pd.Series:
    """The time of each row that passed. Empty if its rows have none."""
    column = time_column(load.verdict.rows.columns)
    return load.verdict.rows[column] if column else pd.Series(dtype="datetime64[us]")


def time_column(names: Container[str]) -> str | None:
    """Of a table's columns, the one that places a row in time."""
    return next((name for name in ("time", "issued_at", "run_at") if name in names), None)


def _validation_rows(load: Load) -> list[dict]:
    return [
        {
            "load_id": load.load_id,
            "check_name": result.check.name,
            "expectation": result.check.expectation,
            "is_passed": result.is_passed,
            "unexpected_count": result.unexpected_count,
        }
        for result in load.verdict.results
    ]


def _quarantine_rows(home: Home, load: Load) -> pd.DataFrame:
    """One entry for a refused file, or else one for each stray."""
    entries = pd.DataFrame([_refused_file_entry(home, load)]) if load.verdict.refusal else load.verdict.set_aside
    return entries.assign(load_id=load.load_id, entry=range(1, len(entries) + 1))


def _refused_file_entry(home: Home, load: Load) -> dict:
    kept_file = _keep_copy(home, load) if load.is_download else None
    suite_result = load.verdict.suite_result
    page = write_data_docs(home, load.load_id, load.path.name, suite_result) if suite_result else None
    return {"extent": "file", "reason": load.verdict.refusal, "kept_file": kept_file, "data_docs": page}


def _keep_copy(home: Home, load: Load) -> str:
    """Copies the file into quarantine, and returns the copy's path within the home."""
    copy = home.folder("quarantine") / f"{load.load_id}{load.path.suffix}"
    shutil.copyfile(load.path, copy)
    return copy.relative_to(home.path).as_posix()
