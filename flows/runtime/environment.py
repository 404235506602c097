"""The only module of `flows` that changes this process's environment variables.

Prefect takes its settings from them, and a flow that Prefect starts in another process has no other way to learn its
home. Prefect reads them once, when it is first imported, so a command makes its changes before it imports a flow.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from schemas.settings import home_path

# Each of these may name a file or folder relative to the working folder.
PATH_VARIABLES = ("CYCLANE_IMAGE_ENCODER", "CYCLANE_TEXT_ENCODER", "CDSAPI_RC", "PREFECT_HOME")
# What a user has set up for real work, which must see nothing simulated.
REAL_WORK_VARIABLES = (
    "PREFECT_API_URL",
    "PREFECT_HOME",
    "CYCLANE_NOTIFY_BLOCK",
    "CYCLANE_NOTIFY_WEBHOOK_URL",
    "CYCLANE_HEARTBEAT_URL",
    "CYCLANE_PUBLIC_URL",
    "CYCLANE_DASHBOARD_URL",
)
SIMULATION_SETTINGS = {
    "CYCLANE_SERVICES_ARE_SIMULATED": "true",
    "CYCLANE_TCDM_IMAGERY": "false",
    "CYCLANE_TCDM_SHIPS": "false",
}


def home_path_or(folder: str) -> Path:
    """The path in CYCLANE_HOME if that is set, else `folder` within the working folder."""
    if os.environ.get("CYCLANE_HOME"):
        return home_path()
    return Path(folder).resolve()


def prefect_api_url() -> str | None:
    """The address of the Prefect server that the user, or `use_prefect_server`, has named."""
    return os.environ.get("PREFECT_API_URL")


def server_login() -> str | None:
    """The user:password that a Prefect server started here demands."""
    return os.environ.get("PREFECT_SERVER_API_AUTH_STRING")


def has_client_login() -> bool:
    """Whether Prefect's client has a password or a key to send."""
    return bool(os.environ.get("PREFECT_API_AUTH_STRING") or os.environ.get("PREFECT_API_KEY"))


def use_home(path: Path) -> None:
    """Makes every flow, here or in a child process, open that home."""
    os.environ["CYCLANE_HOME"] = str(path)


def use_prefect_server(api_url: str) -> None:
    os.environ["PREFECT_API_URL"] = api_url


def use_stand_ins(service_variables: Mapping[str, str]) -> None:
    """Points every service at its stand-in, and forgets the user's own Prefect server and notifications."""
    os.environ.update(service_variables)
    os.environ.update(SIMULATION_SETTINGS)
    for name in REAL_WORK_VARIABLES:
        os.environ.pop(name, None)


def set_defaults(defaults: Mapping[str, str]) -> None:
    """Sets each variable that the user has not already set."""
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def bypass_proxy_for_loopback() -> None:
    """Adds 127.0.0.1 to no_proxy: a proxy that is set for downloads cannot reach this machine's loopback."""
    bypassed = os.environ.get("no_proxy", os.environ.get("NO_PROXY"))
    os.environ["no_proxy"] = f"{bypassed},127.0.0.1" if bypassed else "127.0.0.1"


def make_paths_absolute() -> None:
    """Rewrites the variables that name a file or folder, so that they hold in any working folder."""
    for name in PATH_VARIABLES:
        value = os.environ.get(name)
        if value and Path(value).exists():
            os.environ[name] = str(Path(value).resolve())
