"""Which Prefect server a command uses. Prefect reads its environment on import, so import flows afterwards."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from flows.runtime.server import running_server
from schemas.errors import CyclaneError
from warehouse.home import Home

SERVE_LOCK = "serve"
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


def configure(home: Home) -> None:
    """Whatever the user has already set is left as it is."""
    for name, value in (SETTINGS | {"PREFECT_HOME": str(home.folder("prefect"))}).items():
        os.environ.setdefault(name, value)
    if secret := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
        os.environ.setdefault("PREFECT_API_AUTH_STRING", secret)
    # A proxy that is set for downloads cannot reach this machine's loopback.
    bypassed = os.environ.get("no_proxy", os.environ.get("NO_PROXY"))
    os.environ["no_proxy"] = ",".join(filter(None, [bypassed, "127.0.0.1"]))


def address_file(home: Home) -> Path:
    """Where `cyclane serve` says which server it uses."""
    return home.folder("prefect") / "api-url.txt"


@contextmanager
def prefect_session(home: Home) -> Iterator[None]:
    """The server of PREFECT_API_URL, else that of a running `cyclane serve`, else one for this command alone."""
    configure(home)
    if not os.environ.get("PREFECT_API_URL") and address_file(home).exists() and home.is_locked(SERVE_LOCK):
        os.environ["PREFECT_API_URL"] = address_file(home).read_text()
    if os.environ.get("PREFECT_API_URL"):
        require_server(os.environ["PREFECT_API_URL"])
        yield
        return
    # Two servers must not migrate one database at once.
    with home.lock("prefect-start") as starting, running_server(home.folder("prefect")) as server:
        os.environ["PREFECT_API_URL"] = server.api_url
        # Takes seconds, as the server's start does, so the two overlap.
        import prefect.flow_engine  # noqa: F401

        server.wait_until_ready()
        starting.release()
        try:
            yield
        finally:
            send_last_records()


def require_server(api_url: str) -> None:
    try:
        status = requests.get(f"{api_url.rstrip('/')}/admin/version", timeout=30).status_code
    except requests.RequestException:
        raise CyclaneError("No Prefect server answers at PREFECT_API_URL; start it, or unset the variable.") from None
    if status == 401 and not (os.environ.get("PREFECT_API_AUTH_STRING") or os.environ.get("PREFECT_API_KEY")):
        raise CyclaneError("The Prefect server needs a password; set PREFECT_API_AUTH_STRING to user:password.")


def send_last_records() -> None:
    """Prefect sends logs and events in the background, and would try after our server had gone."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=10)
    EventsWorker.drain_all(timeout=10)
