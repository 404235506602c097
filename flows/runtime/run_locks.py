"""The lock that each flow run holds. The system frees it if the process dies, which is how janitor.py finds out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect.runtime import flow_run

from flows.runtime.steps import logging_progress, named_in_parent, steps_as_tasks
from tasks.console import show_log
from warehouse.catalog import refresh_catalog
from warehouse.home import Home, open_home

# The run's id follows it.
RUN_LOCK_PREFIX = "run_"


def runs_folder(home: Home) -> Path:
    """Holds an empty file named for each of this home's runs, so that pruning leaves others' on a shared server."""
    return home.folder("runs")


@contextmanager
def run_home() -> Iterator[Home]:
    """Opens the home and holds this run's lock. At the end it refreshes the catalog, even after a failure."""
    show_log()
    home = open_home()
    if run_id := flow_run.get_id():
        (runs_folder(home) / run_id).touch()
    # The lock's file stays, for the janitor to find.
    with home.lock(f"{RUN_LOCK_PREFIX}{run_id}"), steps_as_tasks(), named_in_parent(), logging_progress():
        try:
            yield home
        finally:
            refresh_catalog(home)
