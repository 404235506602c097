"""Finding the flow runs whose process has died, which Prefect would otherwise show as running for ever."""

import asyncio
import signal
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from flows.runtime.notify import notify
from flows.runtime.run_locks import RUN_LOCK_PREFIX
from flows.runtime.server import Server
from schemas.errors import CyclaneError
from tasks.console import log
from warehouse.home import Home

SWEEP_INTERVAL_S = 5
# A run's process takes seconds to start and take its lock.
START_DEADLINE = timedelta(minutes=3)
# Nobody is watching these, so a crash is notified.
SCHEDULED_FLOWS = ("nightly", "live")


class Janitor:
    """Ends each run that is left unfinished with no process, which also frees its slot."""

    def __init__(self, home: Home, deployment_ids: list[UUID]) -> None:
        self.home = home
        self.deployment_ids = deployment_ids
        self.suspect_ids: set[UUID] = set()

    def sweep(self) -> None:
        """Marks each run that has no process now, and had none at the last sweep."""
        with get_client(sync_client=True) as client:
            orphans = self._never_started(client) + self._unlocked(client)
            for run in orphans:
                # A flow lets go of its lock a moment before Prefect hears how it ended, so look twice.
                if run.id not in self.suspect_ids:
                    continue
                if _was_cancelled(client, run):
                    # The runner may be about to say the same, or may itself have died.
                    client.set_flow_run_state(run.id, Cancelled(message="It was cancelled."), force=True)
                else:
                    self._mark_crashed(client, run)
        self.suspect_ids = {run.id for run in orphans}

    def _mark_crashed(self, client: SyncPrefectClient, run: FlowRun) -> None:
        client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)
        log.warning("The run %r is marked as crashed: its process died.", run.name)
        flow_name = client.read_flow(run.flow_id).name
        if flow_name in SCHEDULED_FLOWS:
            notify(self.home, f"Cyclane's {flow_name} run crashed", "Its process died. The next run does its work.")

    def _never_started(self, client: SyncPrefectClient) -> list[FlowRun]:
        """The runs that have long been pending or being cancelled, and never took their lock."""
        states = {"type": {"any_": ["PENDING", "CANCELLING"]}}
        waiting = {"deployment_id": {"any_": self.deployment_ids}, "state": states}
        runs = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(waiting))
        overdue = [run for run in runs if run.state and datetime.now(UTC) - run.state.timestamp > START_DEADLINE]
        return [run for run in overdue if not (self.home.folder("locks") / f"{RUN_LOCK_PREFIX}{run.id}.lock").exists()]

    def _unlocked(self, client: SyncPrefectClient) -> list[FlowRun]:
        """The unfinished runs whose lock is free. The lock files of finished runs are removed."""
        runs = []
        for path in self.home.folder("locks").glob(f"{RUN_LOCK_PREFIX}*.lock"):
            if self.home.is_locked(path.stem):
                continue
            run_id = UUID(path.stem.removeprefix(RUN_LOCK_PREFIX))
            try:
                run = client.read_flow_run(run_id)
            except ObjectNotFound:
                run = None
            if run and run.state and not run.state.is_final():
                runs.append(run)
            else:
                path.unlink(missing_ok=True)
        return runs


def _was_cancelled(client: SyncPrefectClient, run: FlowRun) -> bool:
    """True if someone has cancelled the run, or the run of which it is a subflow."""
    if run.state and (run.state.is_cancelling() or run.state.is_cancelled()):
        return True
    if not run.parent_task_run_id:
        return False
    try:
        parent_id = client.read_task_run(run.parent_task_run_id).flow_run_id
        return parent_id is not None and _was_cancelled(client, client.read_flow_run(parent_id))
    except ObjectNotFound:
        return False


async def sweep_until_done(running: asyncio.Task, janitor: Janitor, server: Server | None = None) -> None:
    """Sweeps every few seconds until the runner or worker ends, or `server` stops. Raises the error of either."""
    while True:
        done, _ = await asyncio.wait([running], timeout=SWEEP_INTERVAL_S)
        if done:
            break
        if server and server.has_stopped():
            # Prefect's runner stops on this signal.
            signal.raise_signal(signal.SIGTERM)
            raise CyclaneError(f"Prefect's server has stopped; {server.log_path} says why.")
        try:
            await asyncio.to_thread(janitor.sweep)
        except Exception as error:
            log.warning("Dead runs could not be looked for (%s); trying again.", type(error).__name__)
    running.result()
