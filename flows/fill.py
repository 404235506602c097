"""Filling one source's gaps. Backfill, nightly, resume and repair are all this."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field, replace

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from flows.runtime.artifacts import ProgressArtifact
from flows.runtime.cluster import workers_at
from schemas.errors import CyclaneError
from tasks.console import Section, log, progress_bar
from tasks.download.fetches import Attempt, earlier_attempts, record_attempts
from tasks.download.plan import Plan, make_plan
from tasks.download.run import RequestQueue, run_request
from tasks.ingest.inbox import load_inbox
from tasks.ingest.load import Report
from tasks.sources.base import RemoteFile, Request, Source, Wanted
from tasks.sources.clients.retry import stopping
from tasks.sources.registry import SOURCES
from warehouse.home import Home, is_home

LATE = "Late at the producer"
MAX_REASONS = 5


@dataclass
class Filled:
    source: str
    report: Report = field(default_factory=Report)
    attempts: list[Attempt] = field(default_factory=list)
    # Requests left for a later night, to keep within its allowance.
    deferred: int = 0
    # Failures that another source has made good.
    notes: list[str] = field(default_factory=list)
    # Those of the report's problems that came of downloading.
    download_problems: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        if not self.report.problems:
            return "catching up" if self.deferred else "covered by another" if self.notes else "complete"
        return "late" if all(problem.startswith(LATE) for problem in self.report.problems) else "broken"


class _RequestFailedError(CyclaneError):
    """Shows the task as failed in the UI, and still carries what it did."""

    outcome: tuple[Report, list[Attempt]]


@task(name="download", task_run_name="{source_name} {request.label}", cache_policy=NO_CACHE)
def download(home: Home, source_name: str, request: Request) -> tuple[Report, list[Attempt]]:
    if not is_home(home.path):
        raise CyclaneError(f"A Dask worker has no {home.path}; mount the home there, at the same path.")
    source = SOURCES[source_name]
    report, attempts = run_request(home, source, request, flow_run.get_id())
    # An unpublished file is recorded once the whole source has shown whether it is absent.
    record_attempts(home, source.name, [attempt for attempt in attempts if attempt.status != "unpublished"])
    if failure := next((each for each in attempts if each.is_failure and not each.file.is_optional), None):
        error = _RequestFailedError(failure.reason)
        error.outcome = report, attempts
        raise error
    return report, attempts


def _outcome(future: Future) -> tuple[Report, list[Attempt]]:
    try:
        return future.result()
    except _RequestFailedError as error:
        return error.outcome


def from_inbox(home: Home, source: Source) -> Filled:
    return Filled(source.name, load_inbox(home, source, flow_run.get_id()))


def fill(home: Home, plan: Plan, wants: list[Wanted], filled: Filled) -> None:
    """Carries out the plan, and adds to `filled` what came of it."""
    source = plan.source
    assert source.download
    for report, attempts in _run_requests(home, plan):
        filled.report.add(report)
        filled.attempts += attempts
    lacking = [attempt for attempt in filled.attempts if attempt.status == "unpublished"]
    absent = set(source.download.passed_over(home, [attempt.file for attempt in lacking]))
    record_attempts(home, source.name, [replace(a, status="absent") if a.file in absent else a for a in lacking])
    filled.download_problems = _problems(home, plan, wants, filled)
    filled.report.problems += filled.download_problems
    log.info("%s: %s.", source.name, filled.report)
    if absent:
        log.info("%s: the producer never made %d of the files; they are recorded as absent.", source.name, len(absent))
    optional = [each.reason for each in filled.attempts if each.is_failure and each.file.is_optional]
    for sentence in [*filled.report.problems, *optional[:1]]:
        log.warning("%s: %s", source.name, sentence)


def excuse_if_covered(home: Home, source: Source, wants: list[Wanted], filled: Filled) -> None:
    """Turns failed downloads into a note if another source has since loaded what they were needed for."""
    if not filled.download_problems or not (source.download and source.download.covered_by):
        return
    plan = make_plan(home, source, wants)
    if not any(file.is_due for file in [*plan.files, *plan.resting]):
        filled.report.problems = [each for each in filled.report.problems if each not in filled.download_problems]
        filled.notes.append(
            f"{source.name}: {source.download.covered_by} is used instead. {filled.download_problems[0]}"
        )
        log.info("%s", filled.notes[-1])


def _run_requests(home: Home, plan: Plan) -> Iterator[tuple[Report, list[Attempt]]]:
    """A few at once, until none is left that is worth making."""
    if not plan.requests:
        return
    queue, running = RequestQueue(home, plan), set[Future]()
    artifact = ProgressArtifact(plan.source.name, len(plan.requests))
    with (
        # A live run must not queue behind a backfill's tasks.
        workers_at(None if queue.download.is_live else home.settings.dask_address) as workers,
        ThreadPoolExecutor(at_once := queue.at_once(workers.threads)) as pool,
        progress_bar(f"Loading {plan.source.name}", len(plan.requests)) as advance,
    ):
        try:
            while running or queue.waiting:
                while queue.waiting and len(running) < at_once:
                    parameters = {"home": home, "source_name": plan.source.name, "request": queue.waiting.pop(0)}
                    running.add(pool.submit(copy_context().run, workers.call, download, parameters))
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for report, attempts in map(_outcome, done):
                    queue.learn_from(attempts)
                    advance(1)
                    artifact.show(len(queue.waiting) + len(running))
                    yield report, attempts
        except BaseException:
            stopping.set()
            wait(running)
            stopping.clear()
            raise


def _problems(home: Home, plan: Plan, wants: list[Wanted], filled: Filled) -> list[str]:
    """Judged from the stored data, because a file can load and still leave hours out."""
    left = make_plan(home, plan.source, [replace(wanted, reload=False) for wanted in wants]) if plan.requests else plan
    earlier = earlier_attempts(home, plan.source.name)
    gaps = [file for file in left.files if file.is_due]
    if filled.deferred:
        gaps = [file for file in gaps if any(file.period.overlaps(asked.period) for asked in plan.files)]
    quarantined = [file for file in left.resting if earlier["status"][file.name] == "refused" and not file.is_optional]
    reasons = [each.reason for each in filled.attempts if each.is_failure and not each.file.is_optional]
    reasons += [earlier["reason"][file.name] for file in quarantined]
    problems = [str(reason) for reason in dict.fromkeys(reasons)][:MAX_REASONS]
    if gaps:
        problems.append(f"{'Still missing' if reasons else LATE}: {_listed(gaps)}.")
    return problems


def _listed(files: list[RemoteFile]) -> str:
    more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
    return ", ".join(file.name for file in files[:3]) + more


def summary_table(title: str, results: list[Filled]) -> Section:
    rows = [
        (each.source, each.verdict, each.report.files, str(each.report.changes), each.report.set_aside)
        for each in results
    ]
    return Section(title, ["source", "state", "files loaded", "rows", "set aside"], rows)


def problems_of(results: list[Filled]) -> list[str]:
    return [f"{each.source}: {problem}" for each in results for problem in each.report.problems]
