"""The hand-over between work pools: a run on one has a flow run on another, and waits for it."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled

from schemas.errors import CyclaneError
from tasks.console import Activity, under_way

POLL_S = 2
# A pool with no worker must not hold up the next night.
START_DEADLINE = timedelta(hours=6)


def other_pool(flow: Flow) -> str | None:
    """The work pool of the flow's deployment, if this run is on a different one."""
    own_pool = _own_pool()
    if not own_pool:
        return None
    with get_client(sync_client=True) as client:
        try:
            deployment = client.read_deployment_by_name(_deployment_name(flow))
        except ObjectNotFound:
            return None
    if deployment.work_pool_name == own_pool:
        return None
    return deployment.work_pool_name


def hand_over(flow: Flow, **parameters: Any) -> str | None:
    """Runs the flow's deployment to its end. Gives the run's id, or None if it was skipped."""
    run: Any = run_deployment(_deployment_name(flow), parameters=parameters, timeout=0)
    waiting = Activity(f"waiting for {flow.name} on another work pool")
    with get_client(sync_client=True) as client, under_way(waiting):
        while not run.state.is_final():
            if _has_waited_too_long(run):
                client.set_flow_run_state(run.id, Cancelled(message="No worker took it."), force=True)
                raise CyclaneError(f"No worker has started {flow.name}; start one on the {run.work_pool_name} pool.")
            time.sleep(POLL_S)
            run = client.read_flow_run(run.id)
    if not run.state.is_completed():
        raise CyclaneError(f"{flow.name} ended {run.state.name} on the {run.work_pool_name} pool. {run.state.message}")
    if run.state.name == "Skipped":
        return None
    return str(run.id)


def _own_pool() -> str | None:
    """The work pool of the flow run that we are in, if any."""
    context = FlowRunContext.get()
    if context and context.flow_run:
        return context.flow_run.work_pool_name
    return None


def _deployment_name(flow: Flow) -> str:
    """Prefect's FLOW/DEPLOYMENT. Each of our deployments is named after its flow."""
    return f"{flow.name}/{flow.name}"


def _has_waited_too_long(run: FlowRun) -> bool:
    if run.start_time or not run.created:
        return False
    return datetime.now(UTC) - run.created > START_DEADLINE
