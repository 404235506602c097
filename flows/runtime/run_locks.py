"""Tells a running flow from one whose process has died: each holds a lock that the system frees."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from flows.runtime.notify import notify
from tasks.console import log, show_log
from warehouse.catalog import refresh_catalog
from warehouse.home import Home, open_home

# A run's process takes seconds to start and take its lock.
START_DEADLINE = timedelta(minutes=3)


@contextmanager
def run_home() -> Iterator[Home]:
    """The home, for the length of a flow run. The lock's file stays, for the janitor to find."""
    show_log()
    home = open_home()
    with home.lock(f"run_{flow_run.get_id()}"):
        try:
            yield home
        finally:
            refresh_catalog(home)


class Janitor:
    """Marks as crashed each run that is left unfinished with no process, which also frees its slot."""

    def __init__(self, home: Home, deployment_ids: list[UUID]) -> None:
        self.home, self.deployment_ids = home, deployment_ids
        self.suspects: set[UUID] = set()

    def sweep(self) -> None:
        with get_client(sync_client=True) as client:
            orphans = self._never_started(client) + self._unlocked(client)
            # A flow lets go of its lock a moment before Prefect hears how it ended, so look twice.
            for run in (run for run in orphans if run.id in self.suspects):
                client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)
                log.warning("The run %r is marked as crashed: its process died.", run.name)
                if (name := client.read_flow(run.flow_id).name) in ("nightly", "live"):
                    notify(self.home, f"Cyclane's {name} run crashed", "Its process died. The next run does its work.")
        self.suspects = {run.id for run in orphans}

    def _never_started(self, client: SyncPrefectClient) -> list[FlowRun]:
        pending = {"deployment_id": {"any_": self.deployment_ids}, "state": {"type": {"any_": ["PENDING"]}}}
        runs = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(pending))
        return [run for run in runs if run.state and datetime.now(UTC) - run.state.timestamp > START_DEADLINE]

    def _unlocked(self, client: SyncPrefectClient) -> list[FlowRun]:
        runs = []
        for path in self.home.folder("locks").glob("run_*.lock"):
            if self.home.is_locked(path.stem):
                continue
            try:
                run = client.read_flow_run(UUID(path.stem.removeprefix("run_")))
            except ObjectNotFound:
                run = None
            if run and run.state and not run.state.is_final():
                runs.append(run)
            else:
                path.unlink(missing_ok=True)
        return runs
