"""The one road in: read, validate, then commit or quarantine. Downloads and local files both take it."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from schemas.errors import CyclaneError, RefusedError
from schemas.tables import LOADS, QUARANTINE, TRACKS, VALIDATIONS
from schemas.units import utc_now
from tasks.console import log
from tasks.ingest.data_docs import write_data_docs
from tasks.ingest.link import store_tracks
from tasks.ingest.validate import Verdict, validate_each, with_tracks
from tasks.sources import waypoints
from tasks.sources.base import Batch, Context, Source
from warehouse.catalog import refresh_catalog
from warehouse.commit import Changes, upsert
from warehouse.home import Home
from warehouse.scenes import write_scene

# A commit costs the same for one file or many, so files wait for each other up to these sizes.
COMMIT_FILES = 32
COMMIT_ROWS = 500_000


@dataclass(frozen=True)
class File:
    path: Path
    origin: str
    # A download has no other copy, so it is kept if it is refused.
    is_download: bool = False


@dataclass(frozen=True)
class Refusal:
    sha256: str
    reason: str


@dataclass
class Report:
    files: int = 0
    rows: int = 0
    set_aside: int = 0
    changes: Changes = field(default_factory=Changes)
    # One sentence for each thing left undone.
    problems: list[str] = field(default_factory=list)
    refusals: dict[Path, Refusal] = field(default_factory=dict)

    def add(self, other: "Report") -> None:
        self.files += other.files
        self.rows += other.rows
        self.set_aside += other.set_aside
        self.changes += other.changes
        self.problems += other.problems
        self.refusals |= other.refusals

    def __str__(self) -> str:
        if not self.files:
            return "nothing loaded"
        files = f"{self.files:,} file{'' if self.files == 1 else 's'}"
        aside = f"; {self.set_aside:,} set aside in quarantine" if self.set_aside else ""
        return f"{files} loaded with {self.rows:,} rows ({self.changes}){aside}"


@dataclass(frozen=True)
class _Load:
    load_id: str
    sha256: str
    options: str
    file: File
    batch: Batch
    # Until the batch is validated, this says only whether the file could be read.
    verdict: Verdict


def ingest(
    source: Source, files: Iterable[File], context: Context, flow_run_id: str | None = None, refreshes: bool = True
) -> Report:
    """Loads the files in order. One that is refused does not stop the rest.

    A caller that has more to write, and will refresh the catalog itself, passes `refreshes=False`.
    """
    if unknown := set(context.options.given()) - set(source.options):
        raise CyclaneError(f"--{unknown.pop()} does not apply to {source.name} files; leave it out.")
    report = Report()
    waiting: list[_Load] = []

    def commit(loads: list[_Load]) -> None:
        report.add(_commit(context.home, source, loads, flow_run_id))
        if refreshes:
            refresh_catalog(context.home)

    try:
        for file in files:
            waiting.append(_examine(source, file, context))
            if len(waiting) >= COMMIT_FILES or sum(len(load.batch.rows) for load in waiting) >= COMMIT_ROWS:
                full, waiting = waiting, []
                commit(full)
    finally:
        # Files that have passed are stored even if a later one stops the run.
        if waiting:
            commit(waiting)
    return report


def add_waypoints(home: Home, csv_text: str, origin: str) -> None:
    """For the sets that come with Cyclane."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "waypoints.csv"
        path.write_text(csv_text)
        if problems := ingest(waypoints.SOURCE, [File(path, origin)], Context(home)).problems:
            raise CyclaneError(problems[0])


def _examine(source: Source, file: File, context: Context) -> _Load:
    with file.path.open("rb") as content:
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()
    options = json.dumps(context.options.given(), sort_keys=True, ensure_ascii=False)
    load_id = hashlib.sha256(f"{source.name} {sha256} {options}".encode()).hexdigest()[:16]
    try:
        batch, verdict = _read(source, file.path, context), Verdict()
    except RefusedError as error:
        batch, verdict = Batch(pd.DataFrame()), Verdict(refusal=str(error))
    return _Load(load_id, sha256, options, file, batch, verdict)


def _validated(source: Source, loads: list[_Load]) -> Iterator[_Load]:
    batches = [load.batch for load in loads if not load.verdict.refusal]
    verdicts = iter(validate_each(source.table, [batch.rows for batch in batches]))
    track_verdicts = iter(validate_each(TRACKS, [batch.tracks for batch in batches if batch.tracks is not None]))
    for load in loads:
        verdict = load.verdict if load.verdict.refusal else next(verdicts)
        if load.batch.tracks is not None:
            verdict = with_tracks(verdict, next(track_verdicts))
        yield replace(load, verdict=verdict)


def _read(source: Source, path: Path, context: Context) -> Batch:
    try:
        return source.read(path, context)
    except (CyclaneError, MemoryError):
        raise
    except Exception as error:
        # Each format's library has its own errors for a damaged file, and none of them may stop a run.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise RefusedError(f"It is damaged or not a {source.name} file ({cause}); fetch it again.") from error


def _commit(home: Home, source: Source, loads: list[_Load], flow_run_id: str | None) -> Report:
    """Lineage and scenes go first, so that a row never names something that a crash left unwritten."""
    loads = list(_validated(source, loads))
    passed = [load for load in loads if not load.verdict.refusal]
    _record_lineage(home, source, list({load.load_id: load for load in loads}.values()), flow_run_id)
    for scene in (scene for load in passed for scene in load.batch.scenes):
        write_scene(home, scene)
    changes = _store(home, source, passed)
    for load in passed:
        _log_remarks(load)
    refusals = {load.file.path: Refusal(load.sha256, load.verdict.refusal) for load in loads if load.verdict.refusal}
    return Report(
        files=len(passed),
        rows=sum(len(load.verdict.rows) for load in passed),
        set_aside=sum(len(load.verdict.set_aside) for load in passed),
        changes=changes,
        problems=[f"{path.name} is refused: {refusal.reason}" for path, refusal in refusals.items()],
        refusals=refusals,
    )


def _store(home: Home, source: Source, loads: list[_Load]) -> Changes:
    if not loads:
        return Changes()
    rows = pd.concat([load.verdict.rows.assign(load_id=load.load_id) for load in loads], ignore_index=True)
    scopes = [load.batch.replacing for load in loads if load.batch.replacing]
    tracks = [load.verdict.tracks.assign(load_id=load.load_id) for load in loads if len(load.verdict.tracks)]
    if tracks:
        return _store_with_tracks(home, source, rows, pd.concat(tracks, ignore_index=True))
    # Files that may speak of the same rows, or of the same storms, must merge one after the other.
    if scopes or source.table is TRACKS:
        may_overlap = len(set(map(str, scopes))) < len(loads)
    else:
        may_overlap = rows.duplicated(list(source.table.key)).any()
    if len(loads) > 1 and may_overlap:
        return sum((_store(home, source, [load]) for load in loads), Changes())
    replacing = {name: [value for scope in scopes for value in scope[name]] for name in scopes[0]} if scopes else None
    if source.table is TRACKS:
        return store_tracks(home, rows, replacing)[0]
    return upsert(home, source.table, rows, replacing)


def _store_with_tracks(home: Home, source: Source, rows: pd.DataFrame, tracks: pd.DataFrame) -> Changes:
    """A season has thousands of advisories, so they commit together. Where two files differ, the later stands."""
    _, storm_ids = store_tracks(home, tracks.drop_duplicates(list(TRACKS.key), keep="last"), None)
    rows = rows.drop_duplicates(list(source.table.key), keep="last")
    return upsert(home, source.table, rows.assign(storm_id=rows["track_id"].replace(storm_ids)))


def _record_lineage(home: Home, source: Source, loads: list[_Load], flow_run_id: str | None) -> None:
    these = {"load_id": [load.load_id for load in loads]}
    load_rows = pd.DataFrame(_load_row(load) for load in loads)
    upsert(home, LOADS, load_rows.assign(source=source.name, loaded_at=utc_now(), flow_run_id=flow_run_id))
    upsert(home, VALIDATIONS, pd.DataFrame(row for load in loads for row in _validation_rows(load)), these)
    entries = [_quarantine_rows(home, load) for load in loads if load.verdict.refusal or len(load.verdict.set_aside)]
    upsert(home, QUARANTINE, pd.concat(entries or [pd.DataFrame()]).assign(source=source.name), these)


def _load_row(load: _Load) -> dict:
    return {
        "load_id": load.load_id,
        "origin": load.file.origin,
        "sha256": load.sha256,
        "options": load.options,
        "status": "refused" if load.verdict.refusal else "accepted",
        "rows_accepted": len(load.verdict.rows),
        "values_set_aside": len(load.verdict.set_aside),
    }


def _validation_rows(load: _Load) -> list[dict]:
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


def _quarantine_rows(home: Home, load: _Load) -> pd.DataFrame:
    entries = load.verdict.set_aside
    if load.verdict.refusal:
        kept = _keep(home, load) if load.file.is_download else None
        suite = load.verdict.suite_result
        page = write_data_docs(home, load.load_id, load.file.path.name, suite) if suite else None
        entry = {"extent": "file", "reason": load.verdict.refusal, "kept_file": kept, "data_docs": page}
        entries = pd.DataFrame([entry])
    return entries.assign(load_id=load.load_id, entry=range(1, len(entries) + 1))


def _keep(home: Home, load: _Load) -> str:
    copy = home.folder("quarantine") / f"{load.load_id}{load.file.path.suffix}"
    shutil.copyfile(load.file.path, copy)
    return copy.relative_to(home.path).as_posix()


def _log_remarks(load: _Load) -> None:
    name = load.file.path.name
    for note in load.batch.notes:
        log.info("%s: %s.", name, note)
    for reason, entries in load.verdict.set_aside.groupby("reason") if len(load.verdict.set_aside) else ():
        first = ", ".join(str(value) for value in entries.filter(["storm_id", "time"]).iloc[0].dropna())
        log.warning("%s: %d set aside because %s%s.", name, len(entries), reason, first and f" (first: {first})")
