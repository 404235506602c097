"""`cyclane serve`: Prefect's server and UI, the deployments and their runner. And `cyclane worker`, for a pool."""

import asyncio
import ipaddress
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from filelock import Timeout

from flows.runtime.connection import SERVE_LOCK, address_file, configure, require_server
from flows.runtime.server import Server, running_server
from schemas.errors import CyclaneError
from tasks.console import log
from warehouse.home import Home

if TYPE_CHECKING:
    from flows.runtime.run_locks import Janitor

POLL_S = 3
SWEEP_S = 5


def serve(home: Home, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Runs until it is interrupted. `on_ready` is given the UI's address."""
    _require_safe_address(host)
    configure(home)
    _leave_working_folder(home)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            # Another command may be holding it for an instant, to see whether we are here.
            stack.enter_context(home.lock(SERVE_LOCK).acquire(timeout=1))
        except Timeout:
            raise CyclaneError(f"`cyclane serve` is already running for {home.path}; stop that one first.") from None
        address_file(home).unlink(missing_ok=True)
        server = None
        if api_url := os.environ.get("PREFECT_API_URL"):
            require_server(api_url)
        else:
            with home.lock("prefect-start"):
                server = stack.enter_context(running_server(home.folder("prefect"), host, port, has_ui=True))
                server.wait_until_ready()
            api_url = os.environ["PREFECT_API_URL"] = server.api_url
        address_file(home).write_text(api_url)
        asyncio.run(_run_deployments(home, server, lambda: on_ready(api_url.rstrip("/").removesuffix("/api"))))


def work(home: Home, pool: str) -> None:
    """Runs a work pool's runs until it is interrupted."""
    if not os.environ.get("PREFECT_API_URL"):
        raise CyclaneError("A worker needs a Prefect server; set PREFECT_API_URL.")
    configure(home)
    _leave_working_folder(home)
    require_server(os.environ["PREFECT_API_URL"])
    with suppress(KeyboardInterrupt):
        asyncio.run(_run_pool(home, pool))


def _require_safe_address(host: str) -> None:
    try:
        is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    if not is_loopback and not os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        raise CyclaneError(
            f"Anyone who can reach {host} could run code here; "
            "set PREFECT_SERVER_API_AUTH_STRING to user:password, or leave out --host."
        )


def _leave_working_folder(home: Home) -> None:
    """A run's process imports from its working folder first, where a user's `tasks.py` would shadow ours."""
    for name in ("CYCLANE_IMAGE_ENCODER", "CYCLANE_TEXT_ENCODER", "CDSAPI_RC", "PREFECT_HOME"):
        if os.environ.get(name) and Path(os.environ[name]).exists():
            os.environ[name] = str(Path(os.environ[name]).resolve())
    os.environ["CYCLANE_HOME"] = str(home.path)
    os.chdir(home.folder("prefect"))


async def _show_optional_fields(deployment_ids: list[UUID]) -> None:
    """The UI's form would hide a parameter that may be None behind a choice between its type and None."""
    from prefect import get_client
    from prefect.client.schemas.actions import DeploymentUpdate

    async with get_client() as client:
        for deployment_id in deployment_ids:
            form = (await client.read_deployment(deployment_id)).parameter_openapi_schema or {}
            for schema in (each for each in form.get("properties", {}).values() if "anyOf" in each):
                schema.update(schema.pop("anyOf")[0])
                # The UI would submit this null for an empty field, and the plain type refuses it.
                schema.pop("default", None)
            await client.update_deployment(deployment_id, DeploymentUpdate(parameter_openapi_schema=form))


async def _add_deployments(home: Home, runner: Any) -> list[UUID]:
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from flows.backfill import backfill
    from flows.live import live
    from flows.modelling import evaluate, experiment, forecast, train
    from flows.nightly import nightly

    schedules = {}
    for name in ("nightly", "live"):
        cron = getattr(home.settings, f"{name}_cron")
        try:
            schedules[name] = Cron(cron, timezone="UTC", slug=name)
        except ValueError:
            raise CyclaneError(f"{cron!r} is not a cron schedule; correct {name}_cron.") from None
    flows: list[Any] = [nightly, live, backfill, train, evaluate, experiment, forecast]
    ids = []
    for flow in flows:
        # Each has one slot of its own, so that no number of backfills can keep a scheduled run waiting.
        deployment = await flow.ato_deployment(
            flow.name,
            schedule=schedules.get(flow.name),
            concurrency_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        ids.append(await runner.aadd_deployment(deployment))
    await _show_optional_fields(ids)
    return ids


async def _run_deployments(home: Home, server: Server | None, on_ready: Callable[[], None]) -> None:
    from prefect.runner import Runner

    from flows.runtime.run_locks import Janitor

    # Prefect's default pauses the schedules on the way out, and they would stay paused.
    runner = Runner("cyclane", query_seconds=POLL_S, prefetch_seconds=0, limit=None, pause_on_shutdown=False)
    janitor = Janitor(home, await _add_deployments(home, runner))
    running = asyncio.create_task(runner.start())
    while not (runner.started or running.done()):
        await asyncio.sleep(0.1)
    on_ready()
    await _watch(running, janitor, server)


async def _run_pool(home: Home, pool: str) -> None:
    from prefect import get_client
    from prefect.client.schemas.filters import WorkPoolFilter
    from prefect.workers.process import ProcessWorker

    from flows.runtime.run_locks import Janitor

    async with get_client() as client:
        own = await client.read_deployments(work_pool_filter=WorkPoolFilter.model_validate({"name": {"any_": [pool]}}))
    if not own:
        raise CyclaneError(f"No deployment is on a work pool named {pool!r}; deploy deploy/prefect.yaml first.")
    await _show_optional_fields([each.id for each in own])
    log.info("Working for %s. Ctrl-C stops it.", ", ".join(sorted(each.name for each in own)))
    # Prefect's own `worker start` does the same, so that a supervisor's stop ends it cleanly.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    running = asyncio.create_task(ProcessWorker(pool, create_pool_if_not_found=False).start(printer=lambda *_: None))
    await _watch(running, Janitor(home, [each.id for each in own]))


async def _watch(running: asyncio.Task, janitor: "Janitor", server: Server | None = None) -> None:
    while not (await asyncio.wait([running], timeout=SWEEP_S))[0]:
        if server and server.process.poll() is not None:
            signal.raise_signal(signal.SIGTERM)
            raise CyclaneError(f"Prefect's server has stopped; {server.log_path} says why.")
        try:
            await asyncio.to_thread(janitor.sweep)
        except Exception as error:
            log.warning("Dead runs could not be looked for (%s); trying again.", type(error).__name__)
    running.result()
