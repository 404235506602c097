import os
from datetime import datetime

import pytest
from hypothesis import HealthCheck, settings

from flows.demo.services import StandIn, serve
from flows.demo.weather import Season
from tests.helpers import IMAGE_ENCODER, TEXT_ENCODER
from warehouse.home import create_home

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Nothing of the developer's own set-up may reach a test, and a client that a test forgot to point at a
# stand-in finds a closed port on loopback.
for name in [name for name in os.environ if name.startswith(("CYCLANE_", "CDSAPI_", "PREFECT_"))]:
    del os.environ[name]
os.environ.update(
    CYCLANE_CMA_URL="http://127.0.0.1:9/cma",
    CYCLANE_GRIDSAT_URL="http://127.0.0.1:9/gridsat",
    CDSAPI_URL="http://127.0.0.1:9/api",
    CDSAPI_KEY="no-key",
    CDSAPI_RC=os.devnull,
    CYCLANE_RETRY_PAUSE_S="0.01",
    CYCLANE_IMAGE_ENCODER=IMAGE_ENCODER,
    CYCLANE_TEXT_ENCODER=TEXT_ENCODER,
    HF_HUB_DISABLE_TELEMETRY="1",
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
