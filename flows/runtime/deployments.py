"""The deployments of `cyclane serve`: one for each flow, and the runner that starts their runs on this machine."""

import asyncio
from collections.abc import Callable
from typing import Any
from uuid import UUID

from prefect import Flow, get_client
from prefect.client.orchestration import PrefectClient
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from flows.backfill import backfill
from flows.live import live
from flows.modelling import evaluate, experiment, forecast, train
from flows.nightly import nightly
from flows.runtime.forms import show_optional_fields
from flows.runtime.janitor import Janitor, sweep_until_done
from flows.runtime.schedules import apply_if_changed, configured_schedules
from flows.runtime.server import Server
from warehouse.home import Home

FLOWS: list[Any] = [nightly, live, backfill, train, evaluate, experiment, forecast]
POLL_S = 3


async def run_deployments(home: Home, server: Server | None, on_ready: Callable[[], None]) -> None:
    """Registers the deployments and starts their runs until it is stopped. `server` is our own, if we have one."""
    # Prefect's default pauses the schedules on the way out, and they would stay paused.
    runner = Runner("cyclane", query_seconds=POLL_S, prefetch_seconds=0, limit=None, pause_on_shutdown=False)
    deployment_ids = await add_deployments(home, runner)
    await show_optional_fields(deployment_ids)
    running = asyncio.create_task(runner.start())
    while not (runner.started or running.done()):
        await asyncio.sleep(0.1)
    on_ready()
    await sweep_until_done(running, Janitor(home, deployment_ids), server)


async def add_deployments(home: Home, runner: Runner) -> list[UUID]:
    """Registers a deployment for each flow, or brings it up to date."""
    schedules = configured_schedules(home)
    deployment_ids = []
    async with get_client() as client:
        for flow in FLOWS:
            deployment_id = await runner.aadd_deployment(await _deployment_of(client, flow))
            if flow.name in schedules:
                await apply_if_changed(home, client, deployment_id, flow.name, schedules[flow.name])
            deployment_ids.append(deployment_id)
    return deployment_ids


async def _deployment_of(client: PrefectClient, flow: Flow) -> RunnerDeployment:
    """The flow's deployment, with the schedules, pause, parameters and tags that it has in the UI."""
    # Each has one slot of its own, so that no number of backfills can keep a scheduled run waiting.
    deployment = await flow.ato_deployment(flow.name, concurrency_limit=1, entrypoint_type=EntrypointType.MODULE_PATH)
    # Prefect sends only the fields that are set, and an empty list would delete the schedules.
    deployment.model_fields_set.discard("schedules")
    try:
        stored = await client.read_deployment_by_name(deployment.full_name)
    except ObjectNotFound:
        return deployment
    parameters = {name: value for name, value in stored.parameters.items() if name in flow.parameters.properties}
    return deployment.model_copy(update={"paused": stored.paused, "parameters": parameters, "tags": stored.tags})
