import json
import os
import socket
import tempfile
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from flows.runtime.connection import SETTINGS, send_last_records
from flows.runtime.server import running_server
from tasks.simulation.services import StandIn, serve, service_settings
from tasks.simulation.weather import Season
from tests.helpers import IMAGE_ENCODER, TEXT_ENCODER, add_waypoints, fixed_clock
from warehouse.home import create_home

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

PREFECT_HOME = tempfile.TemporaryDirectory()
with socket.create_server(("127.0.0.1", 0)) as free:
    PREFECT_PORT = free.getsockname()[1]

# Nothing of the developer's own set-up may reach a test, and a client that a test forgot to point at a
# stand-in finds a closed port on loopback.
for name in [name for name in os.environ if name.startswith(("CYCLANE_", "CDSAPI_", "PREFECT_"))]:
    del os.environ[name]
os.environ.update(
    **{f"CYCLANE_{name.upper()}": "http://127.0.0.1:9/closed" for name in service_settings()},
    CDSAPI_URL="http://127.0.0.1:9/api",
    CDSAPI_KEY="no-key",
    CDSAPI_RC=os.devnull,
    CYCLANE_RETRY_PAUSE_S="0.01",
    CYCLANE_IMAGE_ENCODER=IMAGE_ENCODER,
    CYCLANE_TEXT_ENCODER=TEXT_ENCODER,
    # Prefect reads these when it is first imported.
    PREFECT_HOME=PREFECT_HOME.name,
    PREFECT_API_URL=f"http://127.0.0.1:{PREFECT_PORT}/api",
    **SETTINGS,
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CYCLANE_HOME", str(tmp_path / "home"))
    return create_home(tmp_path / "home")


@pytest.fixture
def stand_in(monkeypatch):
    """Ask for it before `home`, which reads the settings that it changes."""
    with serve(StandIn(Season(datetime(2021, 7, 20)))) as serving:
        for name, value in serving.environment.items():
            monkeypatch.setenv(name, value)
        yield serving


@pytest.fixture(scope="session")
def prefect_url():
    """One real server for every test that runs a flow in this process."""
    with running_server(Path(PREFECT_HOME.name), port=PREFECT_PORT) as server:
        server.wait_until_ready()
        yield server.api_url
        send_last_records()


@pytest.fixture
def served(stand_in, home, prefect_url):
    """A home with one waypoint, whose flows talk to the stand-ins."""
    add_waypoints(home, A=(21.1, 126.1))
    return home


@pytest.fixture
def clock(monkeypatch):
    """Sets Cyclane's and the stand-ins' time, and no library's."""

    def set_time(time):
        monkeypatch.setattr("schemas.units.datetime", fixed_clock(time))

    return set_time


@pytest.fixture
def heartbeats():
    return []


@pytest.fixture
def notifications(monkeypatch, heartbeats):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def do_GET(self):
            heartbeats.append(self.path)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("CYCLANE_NOTIFY_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/hook")
        monkeypatch.setenv("CYCLANE_HEARTBEAT_URL", f"http://127.0.0.1:{server.server_port}/beat")
        yield received
        server.shutdown()
