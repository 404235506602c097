"""The child process that server.py starts. Its arguments are a socket's descriptor, its host, and `ui` or `bare`."""

import os
import socket
import sys
import threading
import time

import uvicorn
from prefect.server.api.server import create_app
from prefect.settings import get_current_settings
from starlette.types import ASGIApp

from flows.runtime.guard import Guard, OwnNames

STOP_DEADLINE_S = 10
# Prefect 3.9 opens its present UI from the root alone. A run's page outside this path is the deprecated UI's.
CURRENT_UI_PATH = "/v2"


def main(descriptor: int, host: str, has_ui: bool) -> None:
    app = _with_ui_and_dashboard(host) if has_ui else Guard(create_app(ephemeral=True), OwnNames.of(host, []))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    threading.Thread(target=_stop_with_parent, args=[server], daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


def _with_ui_and_dashboard(host: str) -> ASGIApp:
    # A server that lives for one command should not wait for these.
    from flows.dashboard.app import guarded_dashboard
    from flows.dashboard.runs import Runs
    from warehouse.home import open_home

    # Prefect also finds its password in profiles and files, so it is asked which one it has.
    secret = get_current_settings().server.api.auth_string
    login = secret.get_secret_value() if secret else None
    return guarded_dashboard(open_home(), host, login, Runs(ui_url=CURRENT_UI_PATH), beside=create_app(ephemeral=False))


def _stop_with_parent(server: uvicorn.Server) -> None:
    # Standard input ends when the parent closes it or dies.
    sys.stdin.read()
    server.should_exit = True
    time.sleep(STOP_DEADLINE_S)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], has_ui=sys.argv[3] == "ui")
