"""One demo server and one browser for all the tests marked `ui`, since each takes many seconds to start."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.flows.serving import serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """`cyclane demo --serve`, on schedules that no test run meets."""
    folder = tmp_path_factory.mktemp("demo")
    never = {"CYCLANE_NIGHTLY_CRON": "0 3 29 2 *", "CYCLANE_LIVE_CRON": "0 4 29 2 *"}
    home_path = folder / "cyclane-demo"
    with serving("demo", "--serve", cwd=folder, CYCLANE_HOME=str(home_path), **never) as served:
        served.home_path = home_path
        yield served


# Playwright keeps an event loop running in this thread, which other modules' flows must not meet.
@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
