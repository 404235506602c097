"""A fleet through its commands, and what its people are told as the weather changes."""

from datetime import timedelta

import pandas as pd
import pytest
from typer.testing import CliRunner

from flows.cli.app import app
from schemas.errors import CyclaneError
from schemas.tables import WIND_RISK
from tasks.download.feeds import read_feeds
from tasks.sources.feeds.client import UNATTENDED
from tasks.voyage.fleet.alerts import tell_of_ships, tell_of_waypoints
from tasks.voyage.fleet.assess import assess_fleet, present_weather
from tasks.voyage.fleet.ships import add_ship, read_ships
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import read_route
from tests.feeds import CYCLE, HOUR, NOW, ROUTE, TYPHOON, Feeds, straight, voyage
from tests.helpers import DATA, frame, needs_data, query, write
from warehouse.commit import upsert

# Off Peru, where no cyclone goes.
CALM_ROUTE = [(-15, -90), (-15, -82)]
ODD_NAME = "O'Neil <b>Star</b>/..\\海"


def fleet(*arguments):
    return CliRunner().invoke(app, ["fleet", *map(str, arguments)], catch_exceptions=False).stdout


def route_file(home, points):
    return write(home, "latitude,longitude\n" + "".join(f"{north},{east}\n" for north, east in points), "r.csv")


def add(home, name, points, *options):
    return fleet("add", name, route_file(home, points), "--depart", "now", "--speed", "10", *options)


class Inbox(list):
    """Stands for `notify`."""

    is_up = True

    def __call__(self, subject, text):
        if self.is_up:
            self.append((subject, text))
        return self.is_up


@pytest.fixture
def feeds(stand_in, home, clock):
    clock(NOW)
    feeds = Feeds(stand_in)
    feeds.warn(TYPHOON, dated_at=NOW)
    return feeds


def test_a_ship_gets_the_answer_that_a_voyage_would(feeds, home):
    printed = add(home, ODD_NAME, ROUTE, "--limit", "50", "--accept", "10")
    add(home, "Calm", CALM_ROUTE)
    alone = voyage(home, ROUTE, "--limit", "50", "--accept", "10", "--no-advice")
    (row,) = frame(home, "FROM voyage_risk WHERE ship != 'Calm'").to_dict("records")
    names = ["verdict", "status", "p34", "p50", "p64", "p_limit", "p34_unformed", "p_seas4"]
    assert [row[name] for name in names] == [alone[name] for name in names] and row["verdict"] == "avoid"
    assert (row["ship"], row["limit_kt"], row["accepted_chance"]) == (ODD_NAME, 50, 0.1)
    assert printed.startswith(f"{row['headline']}\n") and "Test" in row["headline"]
    page = (home.path / "briefings" / row["briefing"]).read_text()
    assert "&lt;b&gt;Star" in page and "<b>Star" not in page and "first assessment" in page
    listed = fleet()
    assert listed.index(ODD_NAME) < listed.index("Calm") and "clear" in listed and row["headline"] in listed


@pytest.mark.slow
def test_each_change_is_told_once_in_either_direction_and_to_unknown(feeds, home, clock):
    inbox = Inbox()

    def run(hours, *storms):
        clock(NOW + hours * HOUR)
        if storms:
            feeds.warn(*storms, dated_at=NOW + hours * HOUR)
        read_feeds(home, UNATTENDED)
        risks = assess_fleet(home, present_weather(home))
        tell_of_ships(home, risks, inbox)
        return risks[-1]

    def storm(hours, per_day):
        return straight("WP182021", CYCLE + hours * HOUR, (18, 135), [100] * 8, per_day)

    request = VoyageRequest(NOW + 12 * HOUR, speed_kt=10, accept_percent=20, wants_advice=False)
    add_ship(home, "Calm", read_route(route_file(home, CALM_ROUTE)), request)
    add_ship(home, "Star", read_route(route_file(home, [(14, 120), (19, 120.2)])), request)
    add_ship(home, "Ocean", read_route(route_file(home, [(-40, -170), (-40, -100)])), request)
    first = run(0, storm(0, per_day=(0, -9)))
    ((subject, text),) = inbox
    assert subject == "Star: avoid, and 1 more" and text.startswith(f"Star: {first.row['headline']}\nOcean: UNKNOWN")
    again = run(1)
    assert len(inbox) == 1 and "still avoid" in again.briefing.read_text()

    inbox.is_up = False
    turned = run(6, storm(6, per_day=(5, 3)))
    assert "from avoid to clear" in turned.briefing.read_text()
    inbox.is_up = True
    run(7)
    assert [subject for subject, _ in inbox] == ["Star: avoid, and 1 more", "Star: clear"]

    feeds.refuse("jtwc-warnings", "jtwc", "nmc")
    lost = run(20)
    ((subject, text),) = inbox[2:]
    # The ship on the long passage was unknown already, and is told of all the same.
    assert subject == "Calm: unknown, with storms in doubt, and 2 more" and "\nOcean: " in text
    assert text.endswith(f"\nStar: {lost.row['headline']}")
    assert query(home, "SELECT list(verdict ORDER BY issued_at) FROM voyage_risk WHERE ship = 'Star'") == [
        (["avoid", "avoid", "clear", "clear", "unknown"],)
    ]
    run(70)
    assert inbox[-1][0] == "Calm: passage ended, and 1 more" and "give its position" in inbox[-1][1]


def test_a_position_is_reckoned_from_and_an_old_verdict_is_never_clear(feeds, home, clock):
    add(home, "Calm", CALM_ROUTE)
    clock(NOW + 2 * HOUR)
    fleet("position", "CALM", "-15,-84", "--at", f"{NOW + HOUR}", "--offline")
    ((latitude, longitude, arrives_at),) = query(
        home, "SELECT latitude, longitude, arrives_at FROM voyage_risk ORDER BY issued_at DESC LIMIT 1"
    )
    # A degree of longitude at 15 S is 58 nmi, so two take 11.6 h.
    assert (latitude, longitude) == pytest.approx((-15, -84 + 10 / 58), abs=0.01)
    assert abs(arrives_at - (NOW + 12.6 * HOUR)) < timedelta(minutes=2)
    with pytest.raises(CyclaneError, match="nmi from the route"):
        fleet("position", "Calm", "15,84")
    with pytest.raises(CyclaneError, match="has a later position"):
        fleet("position", "Calm", "-15,-85", "--at", f"{NOW}")
    assert "clear" in fleet()
    clock(NOW + 10 * HOUR)
    assert "clear" not in fleet() and "out of date" in fleet() and "<1%" not in fleet()

    with pytest.raises(CyclaneError, match="no ship 'Clam'; it has Calm"):
        fleet("remove", "Clam")
    fleet("remove", "calm")
    assert "no ships" in fleet() and query(home, "SELECT count(*) FROM voyage_risk") == [(2,)]


@pytest.mark.slow
def test_a_ship_that_cannot_be_briefed_keeps_its_verdict_and_holds_up_no_other(feeds, home, clock):
    add(home, "Calm", CALM_ROUTE)
    add(home, "Second", CALM_ROUTE)
    clock(NOW + HOUR)
    first = assess_fleet(home, present_weather(home))[0]
    first.briefing.unlink()
    first.briefing.mkdir()
    blocked, other = assess_fleet(home, present_weather(home))
    assert blocked.row["verdict"] == "clear" and blocked.problem.startswith("Calm has no briefing")
    assert other.problem is None and other.briefing.is_file()


@needs_data
def test_a_stored_route_is_the_one_that_was_read(home, clock):
    clock(NOW)
    route = read_route(DATA / "routes" / "RTZ1.2AllOptionalElementsAndAttributes.rtz")
    request = VoyageRequest(NOW, speed_kt=12, speed_range_kt=(8, 16))
    add_ship(home, "Star", route, request)
    (ship,) = read_ships(home)
    pd.testing.assert_frame_equal(ship.route.points, route.points)
    pd.testing.assert_frame_equal(ship.route.schedule.table, route.schedule.table)
    assert ship.request == request
    assert vars(ship.route) | {"points": None, "schedule": None} == vars(route) | {"points": None, "schedule": None}


def test_a_waypoint_is_told_of_when_it_crosses_a_threshold_and_not_when_it_wavers(home):
    # The chance and its status, and what is then said.
    course = [
        (0.02, "assessed", None),
        (0.06, "assessed", "is 6%, which is over 5%. It was not over 5%."),
        (0.045, "assessed", None),
        (0.3, "partial", None),
        (0.7, "partial", "is ≥70%, which is over 50%. It was over 5%."),
        (0.2, "partial", None),
        (0.2, "assessed", "is 20%, which is over 5%. It was over 50%."),
        (None, "unknown", "is no longer known."),
        (0.001, "partial", None),
        (0.001, "assessed", "is <1%, which is not over 5%. It was unknown."),
    ]
    times = [NOW + number * HOUR for number in range(len(course))]
    rows = pd.DataFrame(course, columns=["p34", "status", "said"])
    upsert(home, WIND_RISK, rows.assign(waypoint_id="A", issued_at=times, lead_h=120, is_hindcast=False))
    for time, (_, _, said) in zip(times, course, strict=True):
        inbox = Inbox()
        tell_of_waypoints(home, time, inbox)
        assert [text for _, text in inbox] == ([f"A: the chance of a gale within 120 h {said}"] if said else [])
