"""An operator's morning, in a real browser. `make screenshots` keeps Today for the README."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from flows.demo.morning import CROSSING_FILE, CROSSING_SPEED_KT
from tasks.voyage.routes import read_route
from tests.helpers import query
from warehouse.home import open_home

pytestmark = pytest.mark.ui

PHONE = {"width": 390, "height": 800}


@pytest.fixture
def page(demo, browser):
    """On Today. It may ask no other host for anything, and no script or style of it may be refused."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(120_000)
        context.route(lambda url: not url.startswith(demo.url), lambda route: (faults.append(route), route.abort()))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(f"{demo.url}/cyclane")
        yield page
    assert faults == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_today_opens_on_a_storm_and_a_fleet_and_works_by_keyboard_on_a_phone(page):
    expect(page.get_by_role("heading", level=1)).to_contain_text("should change")
    expect(page.locator("#map")).to_contain_text("Simgolf")
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / "dashboard.png", clip={"x": 0, "y": 0, "width": 1280, "height": 761})
    page.set_viewport_size(PHONE)
    for name in ("Warehouse", "Models", "Check a voyage", "Today"):
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.locator("[aria-current]")).to_have_text(name)
        assert fits(page)
    # The link that skips the menu, the banner's button, and then the worst ship.
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**/briefings/*")
    expect(page.locator("body")).to_contain_text("Hong Kong to Naha")


def test_a_page_that_is_left_open_says_when_it_has_lost_the_server(page):
    lost = page.get_by_text("No contact with the server")
    for is_offline in (True, False):
        page.context.set_offline(is_offline)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(lost).to_be_visible(visible=is_offline, timeout=60_000)


def test_from_a_gap_to_a_filled_one(demo, page):
    page.get_by_role("link", name="Warehouse").click()
    fill = page.get_by_role("button", name="Fill era5, 20 Aug 2021 to 21 Aug 2021")
    fill.click()
    run_url = page.get_by_role("link", name="Follow the run in Prefect").get_attribute("href")
    assert demo.outcome(run_url.rpartition("/")[2]) == "Completed"
    page.reload()
    expect(fill).to_be_hidden()
    expect(page.get_by_title("20 Aug 2021 to 21 Aug 2021: complete")).to_be_visible()
    stored = "SELECT count(wind_ms) FROM surface WHERE time::DATE IN ('2021-08-20', '2021-08-21')"
    assert query(open_home(demo.home_path), stored) == [(4 * 48,)]
    page.get_by_role("link", name="Follow the run in Prefect").click()
    expect(page.get_by_text("backfill 2021-08-20 to 2021-08-21", exact=True).first).to_be_visible(timeout=60_000)
    expect(page.get_by_text("The V1 UI")).to_be_hidden()


def test_from_an_uploaded_route_to_its_briefing_its_advice_and_the_fleet(demo, page, tmp_path):
    page.get_by_role("navigation").get_by_role("link", name="Check a voyage").click()
    page.get_by_label("Route file").set_input_files(demo.home_path / CROSSING_FILE)
    page.get_by_label("Departure, UTC").fill("now")
    page.get_by_label("Speed, kt").fill(str(CROSSING_SPEED_KT))
    page.get_by_role("button", name="Check").click()
    briefing = page.frame_locator("iframe").locator("body")
    expect(briefing).to_contain_text("Avoid", ignore_case=True, timeout=120_000)
    expect(briefing).to_contain_text("Simgolf")
    with page.expect_download() as download:
        page.get_by_role("link", name="RTZ").click()
    advised_path = tmp_path / download.value.suggested_filename
    download.value.save_as(advised_path)
    assert read_route(advised_path).points["name"].iloc[-1] == "Naha"
    page.get_by_label("Ship's name").fill("<b>Star</b> & Sea")
    page.get_by_role("button", name="Add to the fleet").click()
    expect(page.get_by_role("listitem").filter(has_text="<b>Star</b> & Sea")).to_contain_text("avoid", timeout=120_000)
    page.get_by_role("navigation").get_by_role("link", name="Check a voyage").click()
    page.get_by_role("link", name="Remove <b>Star</b> & Sea").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#fleet").get_by_role("listitem")).to_have_count(3, timeout=120_000)
    page.get_by_role("link", name="Today").click()
    expect(page.locator("#map")).to_contain_text("Sim Trader")
    expect(page.locator("#map")).not_to_contain_text("Star")
