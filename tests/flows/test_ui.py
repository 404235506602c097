"""The operator's path, in a real browser. `make screenshots` keeps what it sees for the docs."""

import os
import shutil
from pathlib import Path

import duckdb
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.flows.serving import serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def keep_screenshot(page, name, height):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(folder) / f"{name}.png", clip={"x": 256, "y": 0, "width": 944, "height": height})


def pick_day(page, field, day):
    page.get_by_role("button", name=field).click()
    page.get_by_role("textbox", name="Date (yyyy-MM-dd)").fill(day)
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


@pytest.mark.ui
def test_a_backfill_from_the_form_fills_duckdb(tmp_path):
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert browser, "install Chromium, or set CHROMIUM to its path"
    outside = []
    with serving("demo", "--serve", cwd=tmp_path) as served, sync_playwright() as playwright:
        # West of Greenwich, where a date picker that thinks in local time would be a day out.
        context = playwright.chromium.launch(executable_path=browser, args=QUIET).new_context(
            viewport={"width": 1200, "height": 1200}, timezone_id="America/Los_Angeles"
        )
        context.route(
            lambda url: not url.startswith(served.url), lambda route: (outside.append(route.request.url), route.abort())
        )
        page = context.new_page()
        page.goto(served.url)
        page.get_by_role("link", name="Deployments").click()
        page.get_by_role("link", name="backfill").first.click()
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Custom run").click()
        expect(page.get_by_text("A larger backfill stops at the start")).to_be_visible(timeout=30_000)
        pick_day(page, "first_day", "2021-07-22")
        pick_day(page, "last_day", "2021-07-23")
        keep_screenshot(page, "backfill-form", 1180)
        page.get_by_role("button", name="Submit").click()
        page.get_by_role("link", name="View run").click()
        page.wait_for_url("**/flow-run/*")
        assert served.outcome(page.url.partition("?")[0].rpartition("/")[2]) == "Completed"
        page.reload()
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("backfill 2021-07-22 to 2021-07-23").first).to_be_visible()
        keep_screenshot(page, "backfill-run", 1000)
        page.get_by_text("summary", exact=True).click()
        expect(page.get_by_role("cell", name="192 new")).to_be_visible(timeout=30_000)
        keep_screenshot(page, "backfill-summary", 420)
    assert outside == []
    with duckdb.connect(tmp_path / "cyclane-demo" / "warehouse.duckdb", read_only=True) as client:
        days = "SELECT day(time), count(wind_ms), count(min_k), count(storm_id) FROM conditions GROUP BY 1 ORDER BY 1"
        assert client.execute(days).fetchall() == [(22, 96, 32, 96), (23, 96, 32, 96)]
