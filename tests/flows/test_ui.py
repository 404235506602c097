"""The operator's path, in a real browser. `make screenshots` keeps what it sees for the docs."""

import os
import re
from pathlib import Path

import duckdb
import pytest
from playwright.sync_api import expect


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
def test_from_the_form_to_duckdb_and_from_the_run_to_its_report(demo, browser):
    outside = []
    # West of Greenwich, where a date picker that thinks in local time would be a day out.
    with browser.new_context(viewport={"width": 1200, "height": 1300}, timezone_id="America/Los_Angeles") as context:
        context.route(
            lambda url: not url.startswith(demo.url), lambda route: (outside.append(route.request.url), route.abort())
        )
        page = context.new_page()
        page.goto(f"{demo.url}/v2/")
        page.get_by_role("link", name="Deployments").click()
        page.get_by_role("link", name="backfill").first.click()
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Custom run").click()
        expect(page.get_by_text("gridsat (GridSat-B1 tiles)")).to_be_visible(timeout=30_000)
        pick_day(page, "first_day", "2021-07-22")
        pick_day(page, "last_day", "2021-07-23")
        keep_screenshot(page, "backfill-form", 1210)
        page.get_by_role("button", name="Submit").click()
        page.get_by_role("link", name="View run").click()
        page.wait_for_url("**/flow-run/*")
        assert demo.outcome(page.url.partition("?")[0].rpartition("/")[2]) == "Completed"
        page.reload()
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("gridsat: 16 of 16 files stored")).to_be_visible(timeout=30_000)
        keep_screenshot(page, "backfill-run", 1240)
        page.get_by_text("summary", exact=True).click()
        expect(page.get_by_role("cell", name="192 new")).to_be_visible(timeout=30_000)
        keep_screenshot(page, "backfill-summary", 500)
        # Two days are too few to train MADiff, or to test it if another test has filled a gap, but
        # the season's tracks are enough for TCDM.
        page.go_back()
        page.get_by_text("models", exact=True).click()
        skipped = re.compile(r"^(train madiff \(default\)|evaluate madiff-\S+) Skipped \w+")
        expect(page.get_by_role("row", name=skipped).first).to_be_visible(timeout=30_000)
        page.go_back()
        page.get_by_text("scores", exact=True).click()
        report_link = page.get_by_role("link", name=re.compile(r"^tcdm-.*\.html$"))
        expect(report_link).to_be_visible(timeout=30_000)
        keep_screenshot(page, "backfill-scores", 1120)
        report_link.click()
        page.wait_for_url("**/cyclane/reports/tcdm-*.html")
        expect(page.get_by_role("heading", level=1)).to_contain_text("TCDM")
        # Its pictures are inside the file, and the server's policy must let them show.
        assert page.get_by_role("img").first.evaluate("picture => picture.naturalWidth") > 0
    assert outside == []
    with duckdb.connect(demo.home_path / "warehouse.duckdb", read_only=True) as client:
        days = """
            SELECT day(time), count(wind_ms), count(min_k), count(storm_id) FROM conditions
            WHERE year(time) = 2021 AND month(time) = 7 GROUP BY 1 ORDER BY 1
        """
        assert client.execute(days).fetchall() == [(22, 96, 32, 96), (23, 96, 32, 96)]
