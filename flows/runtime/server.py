"""A Prefect server in a child process that ends with its parent, however the parent ends."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from schemas.errors import CyclaneError

START_DEADLINE_S = 180
STOP_DEADLINE_S = 10


def is_healthy(api_url: str) -> bool:
    with requests.Session() as session:
        # A proxy that is set for downloads cannot reach this machine's loopback.
        session.trust_env = False
        try:
            return session.get(f"{api_url}/health", timeout=5).ok
        except requests.RequestException:
            return False


class Server:
    def __init__(self, folder: Path, host: str, port: int, has_ui: bool) -> None:
        """Starts it without waiting. Port 0 is any free one."""
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise CyclaneError(
                f"{host}:{port} cannot be listened on ({error.strerror}); choose another --port."
            ) from None
        reach = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{reach}]' if ':' in reach else reach}:{listener.getsockname()[1]}"
        self.api_url, self.log_path = f"{self.url}/api", folder / "server.log"
        # -P keeps a `tasks.py` in the working folder from shadowing ours.
        command = [sys.executable, "-P", "-m", __name__, str(listener.fileno()), "ui" if has_ui else "bare"]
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

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_DEADLINE_S
        while not is_healthy(self.api_url):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise CyclaneError(f"Prefect's server did not start; {self.log_path} says why.")
            time.sleep(0.1)

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()


@contextmanager
def running_server(folder: Path, host: str = "127.0.0.1", port: int = 0, has_ui: bool = False) -> Iterator[Server]:
    server = Server(folder, host, port, has_ui)
    try:
        yield server
    finally:
        server.stop()


def _serve(descriptor: int, has_ui: bool) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=not has_ui), log_level="error", lifespan="on"))

    def follow_parent() -> None:
        sys.stdin.read()
        server.should_exit = True
        time.sleep(STOP_DEADLINE_S)
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]), has_ui=sys.argv[2] == "ui")
