"""Loads files: each is read and validated, then committed or quarantined. Downloads and local files go alike."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from schemas.errors import CyclaneError
from tasks.console import log, run_step
from tasks.ingest.commit import commit_loads
from tasks.ingest.read import Load, UnreadError, read_file
from tasks.ingest.validate import validate_batches
from tasks.sources import waypoints
from tasks.sources.base import Context, Source
from warehouse.catalog import one_catalog_refresh
from warehouse.commit import Changes
from warehouse.home import Home

# A commit costs the same for one file or many, so files wait for each other up to these sizes.
COMMIT_FILES = 32
COMMIT_ROWS = 500_000


@dataclass(frozen=True)
class File:
    """A file to load."""

    path: Path
    # Its path, its URL or the request that made it, for the loads table.
    origin: str
    # A download has no other copy, so it is kept if it is refused.
    is_download: bool = False


@dataclass(frozen=True)
class Refusal:
    """Why a file was not loaded, and the checksum that it had."""

    # None if this machine could not read it. It may then be sound, so no table records it.
    sha256: str | None
    reason: str


@dataclass
class LoadReport:
    """What came of loading some files."""

    files: int = 0
    rows: int = 0
    set_aside: int = 0
    changes: Changes = field(default_factory=Changes)
    # One sentence for each thing left undone.
    problems: list[str] = field(default_factory=list)
    refusals: dict[Path, Refusal] = field(default_factory=dict)

    def add(self, other: "LoadReport") -> None:
        self.files += other.files
        self.rows += other.rows
        self.set_aside += other.set_aside
        self.changes += other.changes
        self.problems += other.problems
        self.refusals |= other.refusals

    def __str__(self) -> str:
        if not self.files:
            return "nothing loaded"
        files = "1 file" if self.files == 1 else f"{self.files:,} files"
        set_aside = f"; {self.set_aside:,} set aside in quarantine" if self.set_aside else ""
        return f"{files} loaded with {self.rows:,} rows ({self.changes}){set_aside}"


def ingest(source: Source, files: Iterable[File], context: Context, flow_run_id: str | None = None) -> LoadReport:
    """Loads the files in order. One that is refused does not stop the rest."""
    unknown_options = set(context.options.given()) - set(source.options)
    if unknown_options:
        raise CyclaneError(f"--{unknown_options.pop()} does not apply to {source.name} files; leave it out.")
    report = LoadReport()
    waiting: list[Load] = []

    def commit_waiting() -> None:
        # The list is emptied first, so that a commit that fails is not tried again on the way out.
        loads = waiting.copy()
        waiting.clear()
        batch = f"{source.name} {loads[0].path.name}" + (f" and {len(loads) - 1} more" if len(loads) > 1 else "")
        loads = run_step(f"validate {batch}", partial(_validated, source, loads))
        with one_catalog_refresh(context.home):
            changes = run_step(f"commit {batch}", partial(commit_loads, context, source, loads, flow_run_id))
        _log_remarks(loads)
        report.add(_report_of(loads, changes))

    try:
        for file in files:
            try:
                waiting.append(read_file(source, context, file.path, file.origin, file.is_download))
            except UnreadError as error:
                report.refusals[file.path] = Refusal(None, str(error))
                report.problems.append(f"{file.path.name} is refused: {error}")
            waiting_rows = sum(len(load.batch.rows) for load in waiting)
            if len(waiting) >= COMMIT_FILES or waiting_rows >= COMMIT_ROWS:
                commit_waiting()
    finally:
        # Files that have been read are stored even if a later one stops the run.
        if waiting:
            commit_waiting()
    return report


def add_waypoints(home: Home, csv_text: str, origin: str) -> None:
    """Loads one of the sets of waypoints that come with Cyclane."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "waypoints.csv"
        path.write_text(csv_text)
        report = ingest(waypoints.SOURCE, [File(path, origin)], Context(home))
    if report.problems:
        raise CyclaneError(report.problems[0])


def _validated(source: Source, loads: list[Load]) -> list[Load]:
    """The same loads, each with its verdict. One that could not be read has its verdict already."""
    batches = {place: load.batch for place, load in enumerate(loads) if not load.verdict.refusal}
    verdicts = validate_batches(source.table, list(batches.values()))
    validated = loads.copy()
    for place, verdict in zip(batches, verdicts, strict=True):
        validated[place] = replace(loads[place], verdict=verdict)
    return validated


def _report_of(loads: list[Load], changes: Changes) -> LoadReport:
    report = LoadReport(changes=changes)
    for load in loads:
        if load.verdict.refusal:
            report.refusals[load.path] = Refusal(load.sha256, load.verdict.refusal)
        else:
            report.files += 1
            report.rows += len(load.verdict.rows)
            report.set_aside += len(load.verdict.set_aside)
    report.problems = [f"{path.name} is refused: {refusal.reason}" for path, refusal in report.refusals.items()]
    return report


def _log_remarks(loads: list[Load]) -> None:
    """Logs what the reader assumed, and what was set aside, for each file that loaded."""
    for load in loads:
        if load.verdict.refusal:
            continue
        for note in load.batch.notes:
            log.info("%s: %s.", load.path.name, note)
        if len(load.verdict.set_aside):
            _log_set_aside(load)


def _log_set_aside(load: Load) -> None:
    for reason, entries in load.verdict.set_aside.groupby("reason"):
        storm_and_time = entries.filter(["storm_id", "time"]).iloc[0].dropna()
        first = ", ".join(str(value) for value in storm_and_time)
        example = f" (first: {first})" if first else ""
        log.warning("%s: %d set aside because %s%s.", load.path.name, len(entries), reason, example)
