"""Where a task runs: in this process, or on the Dask cluster that `dask_address` names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import Task

from schemas.errors import CyclaneError


@dataclass(frozen=True)
class Workers:
    # Runs the task with those parameters, and gives its result or raises its error.
    call: Callable[[Task, dict[str, Any]], Any]
    # How many tasks the cluster runs at once; 0 if there is none.
    threads: int = 0


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """The workers of the Dask scheduler at that address, or this process if there is no address."""
    if not address:
        yield Workers(_call_here)
        return
    try:
        # Dask is an optional extra.
        from flows.runtime.dask_client import connect_to_dask
    except ImportError:
        raise CyclaneError("dask_address is set; install Cyclane with its extra, as `.[dask]`.") from None
    with connect_to_dask(address) as cluster:
        yield Workers(cluster.call, cluster.threads)


def _call_here(task: Task, parameters: dict[str, Any]) -> Any:
    return task(**parameters)
