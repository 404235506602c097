"""The worker of `cyclane worker`, which starts the runs of one work pool of deploy/prefect.yaml."""

import asyncio
import signal

from prefect import get_client
from prefect.client.schemas.filters import WorkPoolFilter
from prefect.workers.process import ProcessWorker

from flows.runtime.forms import show_optional_fields
from flows.runtime.janitor import Janitor, sweep_until_done
from schemas.errors import CyclaneError
from tasks.console import log
from warehouse.home import Home


async def run_pool(home: Home, pool: str) -> None:
    """Starts the pool's runs until it is stopped."""
    on_pool = WorkPoolFilter.model_validate({"name": {"any_": [pool]}})
    async with get_client() as client:
        deployments = await client.read_deployments(work_pool_filter=on_pool)
    if not deployments:
        raise CyclaneError(f"No deployment is on a work pool named {pool!r}; deploy deploy/prefect.yaml first.")
    deployment_ids = [deployment.id for deployment in deployments]
    await show_optional_fields(deployment_ids)
    names = sorted(deployment.name for deployment in deployments)
    log.info("Working for %s. Ctrl-C stops it.", ", ".join(names))
    # Prefect's own `worker start` does the same, so that a supervisor's stop ends it cleanly.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    worker = ProcessWorker(pool, create_pool_if_not_found=False)
    running = asyncio.create_task(worker.start(printer=_print_nothing))
    await sweep_until_done(running, Janitor(home, deployment_ids))


def _print_nothing(*messages: object) -> None:
    """Keeps the worker's own messages off the terminal."""
