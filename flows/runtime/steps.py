"""What a run's page shows while it works: each step as a named task, and a log that reads well and is never silent."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.states import Completed
from prefect.transactions import CommitMode, transaction

from schemas.errors import CyclaneError, NotEnoughDataError
from tasks.console import Activity, activities, progress_log, step_runner, under_way

PROGRESS_EVERY_S = 30


@task(name="step", task_run_name="{name}", cache_policy=NO_CACHE)
def _step(name: str, work: Callable[[], Any]) -> Any:
    return work()


def _run_as_task(name: str, work: Callable[[], Any]) -> Any:
    """The work's result. Too little data is raised as ever, but its task shows as skipped, not as failed."""
    results = []
    refusals = []

    def keep_outcome() -> Any:
        try:
            results.append(work())
        except NotEnoughDataError as error:
            refusals.append(error)
            return Completed(name="Skipped", message=str(error))
        return None

    # Otherwise a download that fails later would show its finished commits as RolledBack, which they are not.
    with transaction(commit_mode=CommitMode.EAGER, write_on_commit=False):
        _step(name, keep_outcome)
    if refusals:
        raise refusals[0]
    return results[0]


@contextmanager
def steps_as_tasks(is_wanted: bool = True) -> Iterator[None]:
    """Within the block, each `run_step` of this thread is a task, or else is not."""
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_tidy_record)
    token = step_runner.set(_run_as_task if is_wanted else None)
    try:
        yield
    finally:
        step_runner.reset(token)


@contextmanager
def named_in_parent() -> Iterator[None]:
    """If this run is a subflow, gives its name to its parent's log, and to the task that Prefect would call train-0."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not run or not run.parent_task_run_id:
        yield
        return
    with get_client(sync_client=True) as client:
        client.set_task_run_name(run.parent_task_run_id, run.name)
    with under_way(Activity(run.name)):
        yield


def _tidy_record(record: logging.LogRecord) -> bool:
    """Rewrites or drops a line of Prefect's own. It would give a user's mistake a traceback, and no task its name."""
    error = record.exc_info[1] if record.exc_info else None
    task_name = getattr(record, "task_run_name", None)
    if task_name and record.getMessage().startswith("Finished in state"):
        return False
    if isinstance(error, CyclaneError):
        record.msg = f"{task_name}: {error}" if task_name else str(error)
        record.args = ()
        record.exc_info = None
    return True


@contextmanager
def logging_progress() -> Iterator[None]:
    """Until the block ends, says in the run's log every half minute what is under way."""
    started_s = time.monotonic()
    has_ended = threading.Event()

    def report() -> None:
        while not has_ended.wait(PROGRESS_EVERY_S):
            minutes = (time.monotonic() - started_s) / 60
            doing = "; ".join(str(activity) for activity in activities.copy())
            progress_log.info("After %.1f min: %s.", minutes, doing or "still working")

    # A log line finds its run through the context, which a new thread would lack.
    threading.Thread(target=copy_context().run, args=[report], daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
