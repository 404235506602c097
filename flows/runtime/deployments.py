"""The deployments of `cyclane serve`: one for each flow, and the runner that starts their runs on this machine."""

import asyncio
from collections.abc import Callable
from typing import Any
from uuid import UUID

from prefect.runner import Runner
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from flows.backfill import backfill
from flows.live import live
from flows.modelling import evaluate, experiment, forecast, train
from flows.nightly import nightly
from flows.runtime.forms import show_optional_fields
from flows.runtime.janitor import Janitor, sweep_until_done
from flows.runtime.server import Server
from schemas.errors import CyclaneError
from warehouse.home import Home

FLOWS: list[Any] = [nightly, live, backfill, train, evaluate, experiment, forecast]
POLL_S = 3


async def run_deployments(home: Home, server: Server | None, on_ready: Callable[[], None]) -> None:
    """Registers the deployments and starts their runs until it is stopped. `server` is our own, if we have one."""
    # Prefect's default pauses the schedules on the way out, and they would stay paused.
    runner = Runner("cyclane", query_seconds=POLL_S, prefetch_seconds=0, limit=None, pause_on_shutdown=False)
    deployment_ids = await _add_deployments(home, runner)
    await show_optional_fields(deployment_ids)
    running = asyncio.create_task(runner.start())
    while not (runner.started or running.done()):
        await asyncio.sleep(0.1)
    on_ready()
    await sweep_until_done(running, Janitor(home, deployment_ids), server)


async def _add_deployments(home: Home, runner: Runner) -> list[UUID]:
    schedules = {
        "nightly": _schedule("nightly", home.settings.nightly_cron),
        "live": _schedule("live", home.settings.live_cron),
    }
    deployment_ids = []
    for flow in FLOWS:
        # Each has one slot of its own, so that no number of backfills can keep a scheduled run waiting.
        deployment = await flow.ato_deployment(
            flow.name,
            schedule=schedules.get(flow.name),
            concurrency_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment_ids.append(await runner.aadd_deployment(deployment))
    return deployment_ids


def _schedule(flow_name: str, cron: str) -> Schedule:
    try:
        return Cron(cron, timezone="UTC", slug=flow_name)
    except ValueError:
        raise CyclaneError(f"{cron!r} is not a cron schedule; correct {flow_name}_cron.") from None
