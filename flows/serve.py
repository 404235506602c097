"""The commands that run until they are stopped: `cyclane serve`, `cyclane worker` and `cyclane dashboard`.

The first two start the flows' runs. `serve` also keeps a Prefect server going, with the dashboard (runtime/server.py),
unless PREFECT_API_URL names one. It leaves the server's address for other commands to find (runtime/connection.py).
"""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from filelock import Timeout

from flows.runtime import environment
from flows.runtime.addresses import DASHBOARD_PATH, is_loopback, listen, root_url
from flows.runtime.connection import SERVE_LOCK, SERVER_START_LOCK, address_file, configure_prefect, require_server
from flows.runtime.server import running_server
from schemas.errors import CyclaneError
from warehouse.home import Home


def serve(
    home: Home,
    host: str,
    port: int,
    on_ready: Callable[[str, str | None], None],
    meanwhile: Callable[[], None] = lambda: None,
) -> None:
    """Runs the schedules, and the runs started from the UI, until interrupted.

    `on_ready` is given the UI's address and the dashboard's, which another Prefect server does not have.
    `meanwhile` is work to do while our own server starts.
    """
    _require_safe_address(host, environment.server_login())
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
                meanwhile()
                server.wait_until_ready()
            api_url = server.api_url
            environment.use_prefect_server(api_url)
        address_file(home).write_text(api_url)
        ui_url = _ui_url(api_url)
        dashboard_url = f"{ui_url}{DASHBOARD_PATH}/" if server else None

        # Prefect is imported only once its environment is set.
        from flows.runtime.deployments import run_deployments

        asyncio.run(run_deployments(home, server, partial(on_ready, ui_url, dashboard_url)))


def serve_dashboard(home: Home, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Serves the dashboard alone until interrupted. Its buttons start runs on the server at PREFECT_API_URL."""
    # Whoever opens it can start runs with the client's password, so it asks for that if it has none of its own.
    login = environment.server_login() or os.environ.get("PREFECT_API_AUTH_STRING")
    _require_safe_address(host, login)
    configure_prefect(home)
    _leave_working_folder(home)

    # `serve` and `worker` need none of these.
    import uvicorn

    from flows.dashboard.app import guarded_dashboard
    from flows.dashboard.runs import Runs

    api_url = environment.prefect_api_url()
    ui_url = _ui_url(os.environ.get("PREFECT_UI_URL") or api_url) if api_url else None
    app = guarded_dashboard(home, host, login, Runs(ui_url))
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        on_ready(f"{root_url(host, listener)}{DASHBOARD_PATH}/")
        uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off")).run([listener])


def _ui_url(api_url: str) -> str:
    return api_url.rstrip("/").removesuffix("/api")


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


def _require_safe_address(host: str, login: str | None) -> None:
    if not is_loopback(host) and not login:
        raise CyclaneError(
            f"Anyone who can reach {host} could run code here; "
            "set PREFECT_SERVER_API_AUTH_STRING to user:password, or leave out --host."
        )


def _leave_working_folder(home: Home) -> None:
    """Moves into the home. A run imports from its working folder first, where a user's `tasks.py` would shadow ours."""
    environment.make_paths_absolute()
    environment.use_home(home.path)
    os.chdir(home.folder("prefect"))
