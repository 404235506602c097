"""Prefect's environment. Prefect reads it on import, so call `configure` before importing any flow."""

import os

from warehouse.home import Home

SETTINGS = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # Without PREFECT_API_URL, a run starts a server of its own on loopback. Its first start is slow.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # Our log reaches the run's page in Prefect, and Prefect's own stays off the terminal.
    "PREFECT_LOGGING_EXTRA_LOGGERS": "cyclane",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
}


def configure(home: Home) -> None:
    """Whatever the user has already set is left as it is."""
    for name, value in (SETTINGS | {"PREFECT_HOME": str(home.folder("prefect"))}).items():
        os.environ.setdefault(name, value)
