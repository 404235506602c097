"""Where a task runs: in this process, or on the Dask cluster that `dask_address` names."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import Task

from schemas.errors import CyclaneError
from tasks.sources.clients.retry import stopping

POLL_S = 1
# Long enough for a worker to be restarted.
MAX_POLLS_WITHOUT_WORKERS = 300


@dataclass(frozen=True)
class Workers:
    # Runs the task with those parameters, and gives its result or raises its error.
    call: Callable[[Task, dict[str, Any]], Any]
    # How many tasks the cluster runs at once; 0 if there is none.
    threads: int = 0


HERE = Workers(lambda task, parameters: task(**parameters))


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    if not address:
        yield HERE
        return
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise CyclaneError("dask_address is set; install Cyclane with its extra, as `.[dask]`.") from None
    with ExitStack() as stack:
        try:
            runner = stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"set_as_default": False}))
            threads = sum(runner.client.nthreads().values())
        except (OSError, ValueError):
            raise CyclaneError(f"No Dask scheduler answers at {address}; start it, or unset dask_address.") from None
        if not threads:
            raise CyclaneError(f"The Dask scheduler at {address} has no worker; start one, or unset dask_address.")
        _stop_profiling(runner.client)
        yield Workers(lambda task, parameters: _result(runner.client, runner.submit(task, parameters)), threads)


def _stop_profiling(client: Any) -> None:
    """On Python 3.11, Dask's profiler can deadlock a worker (dask/distributed#8616). Later workers get this too."""
    from distributed import WorkerPlugin

    class NoProfiler(WorkerPlugin):
        name, idempotent = "cyclane-no-profiler", True

        def setup(self, worker: Any) -> None:
            if sys.version_info < (3, 12) and (profiler := worker.periodic_callbacks.pop("profile", None)):
                profiler.stop()

    client.register_plugin(NoProfiler())


def _result(client: Any, future: Any) -> Any:
    """Dask gives a dead worker's task to another, and would wait for ever if there were none."""
    from distributed import KilledWorker

    polls = 0
    while True:
        future.wait(POLL_S)
        if future.wrapped_future.done():
            break
        polls = 0 if client.nthreads() else polls + 1
        if stopping.is_set() or polls > MAX_POLLS_WITHOUT_WORKERS:
            future.wrapped_future.cancel()
            raise CyclaneError("The Dask cluster has lost every worker; start some, and run this again.")
    try:
        return future.result()
    except KilledWorker:
        raise CyclaneError("One task has killed several Dask workers; give them more memory.") from None
