from datetime import datetime, timedelta

import pandas as pd
import pytest

from flows.dashboard.headline import headline
from schemas.tables import FEED_CHECKS, SHIPS, VOYAGE_RISK, WIND_RISK
from tests.damage import cut, data_files
from tests.flows.dashboard.pages import client_of, headline_of, text_of
from tests.helpers import add_waypoints
from warehouse.commit import upsert

ISSUED_AT = datetime(2021, 9, 1, 4)
HOUR = timedelta(hours=1)
ODD_NAME = "<script>a&b</script>/?#'"


def issue(home, waypoint_id, p34, status="assessed", p_seas4=0.0, **columns):
    """Chances that are nothing by 24 h, and those given by 120 h."""
    leads = {"lead_h": [24, 120], "valid_at": [ISSUED_AT + 24 * HOUR, ISSUED_AT + 120 * HOUR]}
    chances = {"status": ["assessed", status], "p34": [0.0, p34], "p50": 0.0, "p64": 0.0, "p_seas4": [0.0, p_seas4]}
    row = {"waypoint_id": waypoint_id, "issued_at": ISSUED_AT, "is_hindcast": False, "model_ids": "", "inputs": "{}"}
    upsert(home, WIND_RISK, pd.DataFrame(leads | chances | row | columns))


@pytest.mark.parametrize(
    ("ships", "waypoints", "level", "heading"),
    [
        (["clear"], ["clear"], "clear", "No cyclone threatens a ship or a waypoint"),
        ([], [], "plain", "There is no ship or waypoint to watch"),
        (["caution", "caution"], ["clear"], "caution", "2 ships need caution"),
        (["caution"], ["unknown"], "unknown", "1 waypoint is not fully assessed, and 1 ship needs caution"),
        (["unknown"], ["avoid"], "avoid", "1 waypoint is likely to have a gale, and 1 ship is not fully assessed"),
        (["lost"], ["avoid"], "avoid", "1 waypoint is likely to have a gale, and the fleet cannot be read"),
    ],
)
def test_the_headline_is_the_worst_that_was_found(clock, ships, waypoints, level, heading):
    clock(ISSUED_AT + HOUR)
    assert headline(ISSUED_AT, ships, waypoints)[:2] == (level, heading)


@pytest.mark.parametrize("issued_at", [None, ISSUED_AT - 8 * HOUR, ISSUED_AT + 2 * HOUR])
def test_no_issue_an_old_one_or_one_from_the_future_is_never_clear_and_keeps_its_dangers(clock, issued_at):
    clock(ISSUED_AT)
    assert headline(issued_at, ["clear"], ["clear"]).level == "stale"
    assert "1 ship should change its plan" in headline(issued_at, ["avoid"], []).detail


def test_a_calm_turns_stale_by_the_clock_alone_and_a_later_hindcast_does_not_refresh_it(home, clock):
    add_waypoints(home, A=(21, 126))
    issue(home, "A", 0.0)
    issue(home, "A", 0.0, issued_at=ISSUED_AT + 8 * HOUR, is_hindcast=True)
    looks = {"feed": ["jtwc-warnings", "cma-live"], "problem": [None, "It timed out."]}
    upsert(home, FEED_CHECKS, pd.DataFrame(looks).assign(basin="WP", checked_at=ISSUED_AT))
    client = client_of(home)
    clock(ISSUED_AT + 6.5 * HOUR)
    page = client.get("")
    assert headline_of(page)[0] == "clear"
    ages = text_of(page, "inputs")
    assert "JTWC's warnings fresh 6 h NHC's advisories never – CMA's warnings: It timed out. failed" in ages
    clock(ISSUED_AT + 9 * HOUR)
    page = client.get("")
    assert headline_of(page) == ("stale", "Out of date: the last chances were issued 9 h ago")
    assert "<1%" not in text_of(page) + text_of(client.get("waypoint?id=A")) and "fresh" not in text_of(page)


def test_waypoints_are_worst_first_and_what_is_in_doubt_or_unassessed_is_no_calm(home, clock):
    add_waypoints(home, **dict.fromkeys(["calm", "doubt", "gale", "new", "seas", ODD_NAME], (21, 126)))
    issue(home, "calm", 0.01)
    issue(home, "doubt", 0.0, status="partial")
    issue(home, "gale", 0.7)
    issue(home, "seas", 0.0, p_seas4=0.4)
    issue(home, ODD_NAME, 0.2, status="partial")
    clock(ISSUED_AT)
    client = client_of(home)
    page = client.get("")
    assert text_of(page, "waypoints").partition("UTC ")[2] == (
        f"gale <1% 70% <1% <1% <1% Mon 6, 04:00 {ODD_NAME} <1% ≥20% unknown unknown unknown Mon 6, 04:00 "
        f"seas <1% <1% <1% <1% 40% doubt <1% {'unknown ' * 4}new {'unknown ' * 5}calm <1% 1% <1% <1% <1%"
    )
    assert "<script>a" not in page.text and "waypoint?id=%3Cscript%3Ea%26b%3C%2Fscript%3E%2F%3F%23%27" in page.text
    assert "≥20%" in client.get("waypoint", params={"id": ODD_NAME}).text
    assert "This is no all-clear" in client.get("waypoint?id=new").text
    assert client.get("waypoint?id=gone").status_code == 404


def test_ships_link_to_their_briefings_and_one_that_was_never_assessed_is_unknown(home, clock):
    ships = pd.DataFrame({"ship": ["Calm", "Fresh", "Home", ODD_NAME]}).assign(route_name="r")
    upsert(home, SHIPS, ships.assign(route="{}", options="{}", added_at=ISSUED_AT))
    risks = ships[ships["ship"] != "Fresh"].assign(
        issued_at=ISSUED_AT,
        verdict=["clear", "unknown", "avoid"],
        status=["assessed", "ended", "assessed"],
        headline=["CLEAR: none.", "Ended.", "AVOID: 60%."],
        briefing=["pruned.html", None, "kept.html"],
    )
    upsert(home, VOYAGE_RISK, risks)
    (home.folder("briefings") / "kept.html").touch()
    clock(ISSUED_AT)
    page = client_of(home).get("")
    assert text_of(page, "ships") == (
        f"Ships the worst first avoid {ODD_NAME} r 60%. unknown Fresh r No live run has assessed it yet. "
        "clear Calm r none. ended Home r Ended."
    )
    assert "/cyclane/briefings/kept.html" in page.text and "pruned.html" not in page.text
    assert "<script>a" not in page.text
    clock(ISSUED_AT + 8 * HOUR)
    client = client_of(home)
    stale = client.get("")
    assert "stale Calm r 8 h ago , it was: CLEAR: none." in text_of(stale, "ships")
    assert "/cyclane/old-briefing/kept.html" in stale.text and "/briefings/kept.html" not in stale.text
    assert "Check the voyage again" in client.get("old-briefing/kept.html").text
    clock(ISSUED_AT - 8 * HOUR)
    assert "clear Calm" not in text_of(client.get(""), "ships")


def test_high_seas_do_not_hide_that_the_wind_is_unknown_nor_a_damaged_fleet_the_waypoints(home, clock):
    add_waypoints(home, A=(21, 126))
    issue(home, "A", 0.0, status="partial", p_seas4=0.4)
    upsert(home, SHIPS, pd.DataFrame({"ship": ["Star"], "added_at": ISSUED_AT}))
    upsert(home, FEED_CHECKS, pd.DataFrame({"feed": ["nhc"], "basin": "NA", "checked_at": ISSUED_AT}))
    for table in ("ships", "feed_checks"):
        cut(data_files(home, table)[0])
    clock(ISSUED_AT)
    page = client_of(home).get("")
    assert headline_of(page) == ("unknown", "The fleet cannot be read, and 1 waypoint is not fully assessed")
    assert "≥40%" in text_of(page, "waypoints") and "The feeds: Their record is damaged" in text_of(page, "inputs")
    assert "Route file" in text_of(client_of(home).get("voyage"))
