"""The client's side: which Prefect server a command talks to, for as long as it runs a flow.

It is the server of PREFECT_API_URL, else that of a running `cyclane serve` (flows/serve.py), else one started for this
command alone (server.py). Prefect reads its environment when first imported, so import flows inside `prefect_session`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import requests

from flows.runtime import environment
from flows.runtime.server import running_server
from schemas.errors import CyclaneError
from warehouse.home import Home

# Held for as long as `cyclane serve` runs.
SERVE_LOCK = "serve"
# Held while a server starts, since two must not migrate one database at once.
SERVER_START_LOCK = "prefect-start"
SETTINGS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # Prefect's default would let any web page that the operator visits call a server on loopback.
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    # Our log reaches the run's page in Prefect, and Prefect's own stays off the terminal.
    "PREFECT_LOGGING_EXTRA_LOGGERS": "cyclane",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
}


def configure_prefect(home: Home) -> None:
    """Sets the variables that Prefect reads. Whatever the user has already set is left as it is."""
    defaults = SETTINGS | {"PREFECT_HOME": str(home.folder("prefect"))}
    login = environment.server_login()
    if login:
        defaults["PREFECT_API_AUTH_STRING"] = login
    environment.set_defaults(defaults)
    environment.bypass_proxy_for_loopback()


def address_file(home: Home) -> Path:
    """The file in which `cyclane serve` says which server it uses."""
    return home.folder("prefect") / "api-url.txt"


@contextmanager
def prefect_session(home: Home) -> Iterator[None]:
    """Has a Prefect server ready for flows. This takes seconds, so look for the user's mistakes first."""
    configure_prefect(home)
    api_url = environment.prefect_api_url() or _api_url_of_serve(home)
    if api_url:
        environment.use_prefect_server(api_url)
        require_server(api_url)
        yield
    else:
        with _temporary_server(home):
            yield


def _api_url_of_serve(home: Home) -> str | None:
    """The server that `cyclane serve` uses, if it is running for this home."""
    if address_file(home).exists() and home.is_locked(SERVE_LOCK):
        return address_file(home).read_text()
    return None


@contextmanager
def _temporary_server(home: Home) -> Iterator[None]:
    with home.lock(SERVER_START_LOCK) as start_lock, running_server(home.folder("prefect")) as server:
        environment.use_prefect_server(server.api_url)
        # Takes seconds, as the server's start does, so the two overlap.
        import prefect.flow_engine  # noqa: F401

        server.wait_until_ready()
        start_lock.release()
        try:
            yield
        finally:
            send_last_records()


def require_server(api_url: str) -> None:
    """Refuses a server that does not answer, or that wants a password when we have none."""
    try:
        response = requests.get(f"{api_url.rstrip('/')}/admin/version", timeout=30)
    except requests.RequestException:
        raise CyclaneError("No Prefect server answers at PREFECT_API_URL; start it, or unset the variable.") from None
    if response.status_code == HTTPStatus.UNAUTHORIZED and not environment.has_client_login():
        raise CyclaneError("The Prefect server needs a password; set PREFECT_API_AUTH_STRING to user:password.")


def send_last_records() -> None:
    """Sends the logs and events that Prefect has queued, which it would otherwise try after our server had gone."""
    # This module is imported before Prefect's environment is set.
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
