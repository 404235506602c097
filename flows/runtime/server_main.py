"""The child process that server.py starts. Its arguments are a listening socket's descriptor, then `ui` or `bare`."""

import os
import socket
import sys
import threading
import time

import uvicorn
from prefect.server.api.server import create_app

STOP_DEADLINE_S = 10


def main(descriptor: int, has_ui: bool) -> None:
    app = create_app(ephemeral=not has_ui)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    threading.Thread(target=_stop_with_parent, args=[server], daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


def _stop_with_parent(server: uvicorn.Server) -> None:
    # Standard input ends when the parent closes it or dies.
    sys.stdin.read()
    server.should_exit = True
    time.sleep(STOP_DEADLINE_S)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), has_ui=sys.argv[2] == "ui")
