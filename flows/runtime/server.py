"""Starting and stopping Prefect's own server, in a child process that ends with its parent however the parent ends.

The server keeps the record of runs and shows the UI and the dashboard; it runs no flow. `cyclane serve`
(flows/serve.py) keeps one for good, and connection.py starts one for a single command. The child is server_main.py.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from flows.runtime.addresses import listen, root_url
from schemas.errors import CyclaneError

START_DEADLINE_S = 180
LOG_FILE = "server.log"


def is_healthy(api_url: str) -> bool:
    with requests.Session() as session:
        # A proxy that is set for downloads cannot reach this machine's loopback.
        session.trust_env = False
        try:
            return session.get(f"{api_url}/health", timeout=5).ok
        except requests.RequestException:
            return False


class Server:
    """A Prefect server, started without waiting for it. It logs to `folder`, and port 0 is any free one."""

    def __init__(self, folder: Path, host: str, port: int, has_ui: bool) -> None:
        listener = listen(host, port)
        self.api_url = f"{root_url(host, listener)}/api"
        self.log_path = folder / LOG_FILE
        mode = "ui" if has_ui else "bare"
        # -P keeps a `tasks.py` in the working folder from shadowing ours.
        command = [sys.executable, "-P", "-m", "flows.runtime.server_main", str(listener.fileno()), host, mode]
        with listener, self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=folder,
                env={"PREFECT_UI_API_URL": "/api", **os.environ, "PREFECT_API_URL": self.api_url},
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )

    def has_stopped(self) -> bool:
        return self.process.poll() is not None

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_DEADLINE_S
        while not is_healthy(self.api_url):
            if self.has_stopped() or time.monotonic() > deadline:
                raise CyclaneError(f"Prefect's server did not start; {self.log_path} says why.")
            time.sleep(0.1)

    def stop(self) -> None:
        """Closes the child's standard input, which is its signal to end, and waits for it."""
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()


@contextmanager
def running_server(folder: Path, host: str = "127.0.0.1", port: int = 0, has_ui: bool = False) -> Iterator[Server]:
    """Starts a server, which may not be ready yet, and stops it at the end."""
    server = Server(folder, host, port, has_ui)
    try:
        yield server
    finally:
        server.stop()
