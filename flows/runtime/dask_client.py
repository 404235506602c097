"""Running tasks on a Dask cluster. It needs the `dask` extra."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin
from prefect import Task
from prefect_dask import DaskTaskRunner

from schemas.errors import CyclaneError
from tasks.sources.clients.retry import stopping

POLL_S = 1
# Long enough for a worker to be restarted.
MAX_POLLS_WITHOUT_WORKERS = 300


@dataclass(frozen=True)
class DaskCluster:
    runner: DaskTaskRunner
    # Of all its workers together, when we connected.
    threads: int

    def call(self, task: Task, parameters: dict[str, Any]) -> Any:
        """Runs the task on a worker, and gives its result or raises its error."""
        future = self.runner.submit(task, parameters)
        _wait_while_there_are_workers(self.runner.client, future)
        try:
            return future.result()
        except KilledWorker:
            raise CyclaneError("One task has killed several Dask workers; give them more memory.") from None


@contextmanager
def connect_to_dask(address: str) -> Iterator[DaskCluster]:
    """Connects to the scheduler at that address, and refuses one that has no worker."""
    with ExitStack() as stack:
        try:
            runner = stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"set_as_default": False}))
            threads = sum(runner.client.nthreads().values())
        except (OSError, ValueError):
            raise CyclaneError(f"No Dask scheduler answers at {address}; start it, or unset dask_address.") from None
        if not threads:
            raise CyclaneError(f"The Dask scheduler at {address} has no worker; start one, or unset dask_address.")
        _stop_profiling(runner.client)
        yield DaskCluster(runner, threads)


def _stop_profiling(client: Client) -> None:
    """Stops Dask's profiler on present and later workers. It can deadlock Python 3.11 (dask/distributed#8616)."""

    # A local class is pickled whole, so the scheduler need not import Cyclane.
    class NoProfiler(WorkerPlugin):
        name = "cyclane-no-profiler"
        idempotent = True

        def setup(self, worker: Any) -> None:
            if sys.version_info < (3, 12):
                profiler = worker.periodic_callbacks.pop("profile", None)
                if profiler:
                    profiler.stop()

    client.register_plugin(NoProfiler())


def _wait_while_there_are_workers(client: Client, future: Any) -> None:
    """Waits for the task to end. Dask gives a dead worker's task to another, and with none would wait for ever."""
    polls_without_workers = 0
    while True:
        future.wait(POLL_S)
        if future.wrapped_future.done():
            return
        if client.nthreads():
            polls_without_workers = 0
        else:
            polls_without_workers += 1
        if stopping.is_set() or polls_without_workers > MAX_POLLS_WITHOUT_WORKERS:
            future.wrapped_future.cancel()
            raise CyclaneError("The Dask cluster has lost every worker; start some, and run this again.")
