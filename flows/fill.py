"""Filling one source's gaps. Backfill, nightly, resume and repair are all this."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass, field, replace

import pandas as pd
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from flows.runtime.artifacts import ProgressArtifact
from flows.runtime.cluster import workers_at
from flows.runtime.steps import steps_as_tasks
from schemas.errors import CyclaneError
from tasks.console import Section, log, progress_bar, progress_log
from tasks.download.fetches import Attempt, earlier_attempts, record_attempts
from tasks.download.plan import Plan, format_size, lacks_disk, make_plan, newest_within
from tasks.download.run import RequestQueue, run_request
from tasks.ingest.inbox import load_inbox
from tasks.ingest.load import LoadReport
from tasks.sources.base import DownloadableSource, RemoteFile, Request, Wanted
from tasks.sources.clients.retry import stopping
from tasks.sources.registry import find_downloadable
from warehouse.home import Home, is_home

LATE = "Late at the producer"
MAX_REASONS = 5
MAX_FILES_NAMED = 3
# In a longer plan each request is one task. Prefect draws no run that has over 10,000.
MAX_REQUESTS_WITH_STEPS = 100


@dataclass
class Filled:
    """What a run has done for one source."""

    source: str
    report: LoadReport = field(default_factory=LoadReport)
    attempts: list[Attempt] = field(default_factory=list)
    # Requests left for a later night, to keep within its allowance.
    deferred: int = 0
    # Failures that another source has made good.
    notes: list[str] = field(default_factory=list)
    # Those of the report's problems that came of downloading.
    download_problems: list[str] = field(default_factory=list)
    # How much there is to have, which is its state if nothing has gone wrong.
    publication: str = "complete"

    @property
    def verdict(self) -> str:
        """The source's state in the summary."""
        if self.report.problems:
            is_only_late = all(problem.startswith(LATE) for problem in self.report.problems)
            return "late" if is_only_late else "broken"
        if self.deferred:
            return "catching up"
        return "covered by another" if self.notes else self.publication


class _RequestFailedError(CyclaneError):
    """Shows the task as failed in the UI, and still carries what it did."""

    outcome: tuple[LoadReport, list[Attempt]]


@task(name="download", task_run_name="{source_name} {request.label}", cache_policy=NO_CACHE)
def download(home: Home, source_name: str, request: Request, shows_steps: bool) -> tuple[LoadReport, list[Attempt]]:
    """Fetches and loads one request, here or on a Dask worker."""
    if not is_home(home.path):
        raise CyclaneError(f"A Dask worker has no {home.path}; mount the home there, at the same path.")
    source = find_downloadable(source_name)
    with steps_as_tasks(shows_steps):
        report, attempts = run_request(home, source, request, flow_run.get_id())
    progress_log.info("%s %s: %s.", source_name, request.label, report)
    # An unpublished file is recorded once the whole source has shown whether it is absent.
    record_attempts(home, source.name, [attempt for attempt in attempts if attempt.status != "unpublished"])
    faults = [attempt for attempt in attempts if attempt.is_fault]
    if faults:
        error = _RequestFailedError(faults[0].reason)
        error.outcome = report, attempts
        raise error
    return report, attempts


def _outcome(future: Future) -> tuple[LoadReport, list[Attempt]]:
    try:
        return future.result()
    except _RequestFailedError as error:
        return error.outcome


def from_inbox(home: Home, source: DownloadableSource) -> Filled:
    """Loads the source's files from the inbox."""
    return Filled(source.name, load_inbox(home, source, flow_run.get_id()))


def fill_within(
    home: Home, source: DownloadableSource, wants: list[Wanted], allowance_gb: float | None, filled: Filled
) -> None:
    """Fills the newest gaps that fit the allowance, or all if there is none, and adds the outcome to `filled`."""
    whole_plan = make_plan(home, source, wants)
    plan = whole_plan if allowance_gb is None else newest_within(whole_plan, allowance_gb)
    filled.deferred = len(whole_plan.requests) - len(plan.requests)
    obstacle = lacks_disk(home, [plan])
    if obstacle:
        filled.report.problems.append(obstacle)
        log.warning("%s: %s", source.name, obstacle)
    else:
        fill(home, plan, wants, filled)


def fill(home: Home, plan: Plan, wants: list[Wanted], filled: Filled) -> None:
    """Carries out the plan, and adds to `filled` what came of it."""
    if plan.requests:
        _download_all(home, plan, filled)
    absent_count = _record_unpublished(home, plan.source, filled.attempts)
    if sum(attempt.status == "unpublished" for attempt in filled.attempts) > absent_count:
        filled.publication = "complete so far"
    filled.download_problems = _problems(home, plan, wants, filled)
    filled.report.problems += filled.download_problems
    _log_outcome(plan.source.name, filled, absent_count)


def judge_publication(results: list[Filled], days: pd.DataFrame) -> None:
    """Sets each archive's `publication` from `coverage_by_day`'s rows, since a plan omits what cannot be out yet."""
    for filled in results:
        own_days = days[days["source"] == filled.source]
        if find_downloadable(filled.source).download.is_live:
            continue
        if own_days.empty:
            filled.publication = "complete" if filled.report.files else "nothing to fetch"
        elif not own_days["is_awaited"].any():
            filled.publication = "complete"
        else:
            filled.publication = "complete so far" if own_days["has_data"].any() else "not yet published"


def _record_unpublished(home: Home, source: DownloadableSource, attempts: list[Attempt]) -> int:
    """Records the files that the producer lacks, as absent if it has gone on without them. Counts the absent."""
    unpublished = [attempt for attempt in attempts if attempt.status == "unpublished"]
    absent_files = set(source.download.passed_over(home, [attempt.file for attempt in unpublished]))
    judged = [replace(attempt, status="absent") if attempt.file in absent_files else attempt for attempt in unpublished]
    record_attempts(home, source.name, judged)
    return len(absent_files)


def _log_outcome(name: str, filled: Filled, absent_count: int) -> None:
    log.info("%s: %s.", name, filled.report)
    if absent_count:
        log.info("%s: the producer never made %d of the files; they are recorded as absent.", name, absent_count)
    for problem in filled.report.problems:
        log.warning("%s: %s", name, problem)
    optional_failures = [attempt for attempt in filled.attempts if attempt.is_failure and attempt.file.is_optional]
    if optional_failures:
        log.warning("%s: %s", name, optional_failures[0].reason)


def excuse_if_covered(home: Home, source: DownloadableSource, wants: list[Wanted], filled: Filled) -> None:
    """Turns failed downloads into a note if another source has since loaded what they were needed for."""
    substitute = source.download.covered_by
    if not filled.download_problems or not substitute:
        return
    plan = make_plan(home, source, wants)
    if any(file.is_due for file in plan.files + plan.backed_off):
        return
    filled.report.problems = [problem for problem in filled.report.problems if problem not in filled.download_problems]
    note = f"{source.name}: {substitute} is used instead. {filled.download_problems[0]}"
    filled.notes.append(note)
    log.info("%s", note)


def _download_all(home: Home, plan: Plan, filled: Filled) -> None:
    """Makes the plan's requests, and shows how many of its files are stored."""
    name = plan.source.name
    progress_log.info("%s: %d to download, about %s.", name, len(plan.files), format_size(plan.transfer_bytes))
    artifact = ProgressArtifact(name, len(plan.files))
    attempts: list[Attempt] = []
    for request, report, request_attempts in _run_requests(home, plan):
        filled.report.add(report)
        attempts += request_attempts
        # A file that was too large has an attempt for each of its parts.
        not_stored_count = sum(attempt.status != "loaded" for attempt in request_attempts)
        artifact.advance(max(0, len(request.files) - not_stored_count))
    filled.attempts += attempts
    failed_count = sum(attempt.is_failure for attempt in attempts)
    unpublished_count = sum(attempt.status == "unpublished" for attempt in attempts)
    artifact.finish(failed_count, unpublished_count)


def _run_requests(home: Home, plan: Plan) -> Iterator[tuple[Request, LoadReport, list[Attempt]]]:
    """Yields each request's outcome, running a few at once until none is left that is worth making."""
    queue = RequestQueue(home, plan)
    running: dict[Future, Request] = {}
    shows_steps = len(plan.requests) <= MAX_REQUESTS_WITH_STEPS
    common = {"home": home, "source_name": plan.source.name, "shows_steps": shows_steps}
    # A live run must not queue behind a backfill's tasks.
    dask_address = None if plan.source.download.is_live else home.settings.dask_address
    with ExitStack() as stack:
        workers = stack.enter_context(workers_at(dask_address))
        at_once = queue.at_once(workers.threads)
        pool = stack.enter_context(ThreadPoolExecutor(at_once))
        advance = stack.enter_context(progress_bar(f"Loading {plan.source.name}", len(plan.requests)))
        try:
            while running or queue.waiting:
                while queue.waiting and len(running) < at_once:
                    request = queue.waiting.pop(0)
                    # Prefect finds the flow run through the context, which a new thread would lack.
                    future = pool.submit(copy_context().run, workers.call, download, common | {"request": request})
                    running[future] = request
                done, _ = wait(running, return_when=FIRST_COMPLETED)
                for future in done:
                    report, attempts = _outcome(future)
                    queue.learn_from(attempts)
                    advance(1)
                    yield running.pop(future), report, attempts
        except BaseException:
            stopping.set()
            wait(running)
            stopping.clear()
            raise


def _problems(home: Home, plan: Plan, wants: list[Wanted], filled: Filled) -> list[str]:
    """The sentences that say what is left undone.

    They are judged from the stored data, because a file can load and still leave hours out.
    """
    left = plan
    if plan.requests:
        left = make_plan(home, plan.source, [replace(wanted, reload=False) for wanted in wants])
    reasons = _failure_reasons(home, left, filled.attempts)
    gaps = [file for file in left.files if file.is_due]
    if filled.deferred:
        gaps = [file for file in gaps if any(file.period.overlaps(asked.period) for asked in plan.files)]
    problems = reasons[:MAX_REASONS]
    if gaps:
        heading = "Still missing" if reasons else LATE
        problems.append(f"{heading}: {_first_names(gaps)}.")
    return problems


def _failure_reasons(home: Home, left: Plan, attempts: list[Attempt]) -> list[str]:
    """Each reason once: why needed files failed in this run, and why others are still in quarantine."""
    reasons = [str(attempt.reason) for attempt in attempts if attempt.is_fault]
    earlier = earlier_attempts(home, left.source.name)
    for file in left.backed_off:
        if earlier.at[file.name, "status"] == "refused" and not file.is_optional:
            reasons.append(str(earlier.at[file.name, "reason"]))
    return list(dict.fromkeys(reasons))


def _first_names(files: list[RemoteFile]) -> str:
    names = ", ".join(file.name for file in files[:MAX_FILES_NAMED])
    if len(files) > MAX_FILES_NAMED:
        return f"{names} and {len(files) - MAX_FILES_NAMED:,} more"
    return names


def summary_table(title: str, results: list[Filled]) -> Section:
    """One row for each source."""
    rows = [
        (filled.source, filled.verdict, filled.report.files, str(filled.report.changes), filled.report.set_aside)
        for filled in results
    ]
    return Section(title, ["source", "state", "files loaded", "rows", "set aside"], rows)


def problems_of(results: list[Filled]) -> list[str]:
    """Every source's problems, each behind its name."""
    return [f"{filled.source}: {problem}" for filled in results for problem in filled.report.problems]


def notes_of(results: list[Filled]) -> list[str]:
    """Every source's notes on failures that another has made good."""
    return [note for filled in results for note in filled.notes]
