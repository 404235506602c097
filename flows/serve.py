"""The two commands that run until they are stopped: `cyclane serve` on one machine, and `cyclane worker` for a pool.

They start the flows' runs. `serve` also keeps a Prefect server going (runtime/server.py), unless PREFECT_API_URL names
one, and leaves its address for other commands to find (runtime/connection.py).
"""

import asyncio
import ipaddress
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from filelock import Timeout

from flows.runtime import environment
from flows.runtime.connection import SERVE_LOCK, SERVER_START_LOCK, address_file, configure_prefect, require_server
from flows.runtime.server import running_server
from schemas.errors import CyclaneError
from warehouse.home import Home


def serve(home: Home, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Runs the schedules, and the runs started from the UI, until interrupted. `on_ready` is given the UI's address."""
    _require_safe_address(host)
    configure_prefect(home)
    _leave_working_folder(home)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.enter_context(_serve_lock(home))
        address_file(home).unlink(missing_ok=True)
        api_url = environment.prefect_api_url()
        if api_url:
            require_server(api_url)
            server = None
        else:
            with home.lock(SERVER_START_LOCK):
                server = stack.enter_context(running_server(home.folder("prefect"), host, port, has_ui=True))
                server.wait_until_ready()
            api_url = server.api_url
            environment.use_prefect_server(api_url)
        address_file(home).write_text(api_url)
        ui_url = api_url.rstrip("/").removesuffix("/api")

        # Prefect is imported only once its environment is set.
        from flows.runtime.deployments import run_deployments

        asyncio.run(run_deployments(home, server, partial(on_ready, ui_url)))


def work(home: Home, pool: str) -> None:
    """Runs a work pool's runs until interrupted."""
    api_url = environment.prefect_api_url()
    if not api_url:
        raise CyclaneError("A worker needs a Prefect server; set PREFECT_API_URL.")
    configure_prefect(home)
    _leave_working_folder(home)
    require_server(api_url)
    with suppress(KeyboardInterrupt):
        # Prefect is imported only once its environment is set.
        from flows.runtime.pool_worker import run_pool

        asyncio.run(run_pool(home, pool))


@contextmanager
def _serve_lock(home: Home) -> Iterator[None]:
    """Holds the lock that says `cyclane serve` is running, or refuses to be the second."""
    try:
        # Another command may be holding it for an instant, to see whether we are here.
        held_lock = home.lock(SERVE_LOCK).acquire(timeout=1)
    except Timeout:
        raise CyclaneError(f"`cyclane serve` is already running for {home.path}; stop that one first.") from None
    with held_lock:
        yield


def _require_safe_address(host: str) -> None:
    if not _is_loopback(host) and not environment.server_login():
        raise CyclaneError(
            f"Anyone who can reach {host} could run code here; "
            "set PREFECT_SERVER_API_AUTH_STRING to user:password, or leave out --host."
        )


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _leave_working_folder(home: Home) -> None:
    """Moves into the home. A run imports from its working folder first, where a user's `tasks.py` would shadow ours."""
    environment.make_paths_absolute()
    environment.use_home(home.path)
    os.chdir(home.folder("prefect"))
