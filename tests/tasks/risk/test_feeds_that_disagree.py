"""Feeds that contradict each other, or tell only part of what they know."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from schemas.errors import CyclaneError
from tasks.simulation import products
from tests.feeds import (
    CYCLE,
    HOUR,
    LISTS,
    NOW,
    ROUTE,
    TYPHOON,
    b_deck,
    cma_forecast_view,
    states,
    straight,
    voyage,
)
from tests.helpers import query

RSS = "/jtwc-warnings/rss/jtwc.rss"


def test_an_unread_storm_puts_in_doubt_the_region_that_lists_it_whatever_its_id(feeds, home):
    feeds.files[RSS] = products.jtwc_list([TYPHOON], NOW).replace("wp1821", "ep0521").replace("18W", "05E")
    assert voyage(home, [(18, 150), (18, 158)])["status"] == "unknown"


def test_a_deck_that_stops_is_not_dropped_by_its_folders_other_decks(feeds, home, clock):
    feeds.refuse(*LISTS)
    fresh = straight("IO952021", CYCLE + 12 * HOUR, (10, 60), [15])
    weak = straight("WP182021", CYCLE, (18, 135), [30])
    feeds.decks("jtwc/2021", bwp182021=b_deck(weak, "XX"), bio952021=b_deck(fresh))
    clock(NOW + 12 * HOUR)
    answer = voyage(home, ROUTE)
    assert answer["status"] == "partial" and states(answer) == {"Test": "overdue"}


def test_two_agencies_forecasts_share_the_scenarios(feeds, home):
    feeds.warn(straight("WP182021", CYCLE, (18, 135), [100] * 8, per_day=(5, 2)), dated_at=NOW)
    westward = straight("WP182021", CYCLE, (18, 135), [100] * 6)
    feeds.files["/nmc/list_default"], feeds.files["/nmc/view_77"] = cma_forecast_view(westward)
    answer = voyage(home, [(18, 118), (18, 126)])
    assert answer["status"] == "assessed" and answer["p34"] == pytest.approx(0.5, abs=0.06)
    assert answer["storms"][0]["inputs"]["track"]["source"].startswith("CMA and JTWC official forecasts in equal")


@pytest.mark.parametrize("listed_as", ["#06", "#05A"])
def test_a_special_or_amended_warning_that_cannot_be_read_makes_its_storm_overdue_at_once(
    feeds, home, clock, listed_as
):
    feeds.warn(TYPHOON, dated_at=NOW)
    assert states(voyage(home, ROUTE)) == {"Test": "active"}
    clock(NOW + HOUR)
    feeds.files[RSS] = products.jtwc_list([TYPHOON], NOW + HOUR).replace("#05", listed_as)
    answer = voyage(home, ROUTE)
    assert answer["status"] == "partial" and states(answer) == {"Test": "overdue"}


def test_an_amended_warning_that_is_read_is_current(feeds, home):
    feeds.warn(TYPHOON, dated_at=NOW)
    feeds.files[RSS] = feeds.files[RSS].replace("#05", "#05A")
    feeds.files["/jtwc-warnings/products/wp1821.tcw"] = products.jtwc_tcw(TYPHOON).replace("NR 005", "NR 005A")
    assert voyage(home, ROUTE)["status"] == "assessed"


def test_a_storm_with_one_fix_may_be_moving_fast_in_any_direction(feeds, home):
    lone_fix = replace(straight("WP182021", CYCLE, (33, 140), [70]), past_track=[])
    feeds.decks("jtwc/2021", bwp182021=b_deck(lone_fix, "XX"))
    # The passage ends in a day, 1,900 km away: 500 km + 25 km/h falls short of that.
    answer = voyage(home, [(40, 165), (40, 160)])
    assert answer["status"] == "partial" and "its motion is not known" in answer["reasons"][0]


def test_an_invest_that_blows_a_gale_is_carried_on_its_motion_from_the_first_look(feeds, home):
    invest = straight("WP942021", CYCLE, (33, 140), [60], per_day=(0, 12))
    feeds.decks("jtwc/2021", bwp942021=b_deck(invest))
    ahead, astern = voyage(home, [(33, 152), (33, 148)]), voyage(home, [(33, 128), (33, 132)])
    assert ahead["p34"] > 0.3 and astern["p34"] < 0.02


def test_an_invest_that_outlives_the_storm_beside_it_still_counts(feeds, home):
    spent = straight("WP182021", CYCLE - 6 * HOUR, (18, 131), [20], per_day=(0, -2), is_final=True)
    feeds.warn(spent, dated_at=NOW)
    feeds.decks("jtwc/2021", bwp942021=b_deck(straight("WP942021", CYCLE, (18, 130.5), [55], per_day=(0, -2))))
    assert voyage(home, ROUTE)["p34"] > 0.3


def test_a_server_with_a_wrong_date_vouches_for_nothing_and_its_storms_still_count(feeds, home):
    def tamper(path, reply):
        wrong = {"Date": f"{NOW - 3 * HOUR:%a, %d %b %Y %H:%M:%S} GMT"}
        return replace(reply, headers=wrong) if "jtwc-warnings" in path else reply

    feeds.warn(TYPHOON, dated_at=NOW)
    feeds.stand_in.tamper = tamper
    assert voyage(home, ROUTE)["p34"] > 0.98
    assert query(home, "SELECT bool_or(is_complete) FROM feed_checks WHERE feed = 'jtwc-warnings'") == [(False,)]


def test_one_seasons_folder_failing_hides_no_storm_of_the_other(feeds, home):
    feeds.decks("jtwc/2021", bwp182021=b_deck(TYPHOON, "XX"))
    feeds.refuse("jtwc/2022")
    assert voyage(home, ROUTE)["p34"] > 0.8


def test_cmas_list_with_no_storm_of_the_year_vouches_for_nothing(feeds, home):
    feeds.refuse("jtwc-warnings")
    feeds.files["/nmc/list_default"] = 'list(({"typhoonList": []}))'
    assert voyage(home, ROUTE)["status"] == "unknown"


def test_a_damaged_deck_from_months_ago_leaves_no_doubt(feeds, home, clock):
    finished = b_deck(straight("WP172021", CYCLE - timedelta(days=20), (30, 150), [25]))
    feeds.decks("jtwc/2021", bwp162021="<html>Gone</html>", bwp172021=finished)
    assert voyage(home, ROUTE)["status"] == "assessed"
    clock(NOW + HOUR)
    feeds.decks("jtwc/2021", bwp172021=finished, bwp182021="<html>Gone</html>")
    assert voyage(home, ROUTE)["status"] == "unknown"


def test_a_low_numbered_storm_keeps_its_season_over_new_year(feeds, home, clock):
    cycle = datetime(2022, 1, 1, 6)
    clock(cycle + 4 * HOUR)
    feeds.warn(straight("IO042021", cycle, (12, 88), [70] * 8), dated_at=cycle + 4 * HOUR)
    assert voyage(home, [(12, 82), (12, 87)])["status"] == "assessed"
    assert query(home, "SELECT DISTINCT track_id FROM advisories") == [("IO042021",)]


def test_a_replay_of_a_voyages_own_time_gives_its_answer(feeds, home, clock):
    clock(NOW + timedelta(seconds=20))
    feeds.warn(TYPHOON, dated_at=NOW)
    first = voyage(home, ROUTE)
    clock(NOW + 12 * HOUR)
    again = voyage(home, ROUTE, "--at", str(NOW))
    assert (again["status"], again["p34"]) == ("assessed", first["p34"])


def test_a_replay_of_the_future_is_refused(feeds, home):
    with pytest.raises(CyclaneError, match="--at is in the future"):
        voyage(home, ROUTE, "--at", str(NOW + HOUR))


def test_two_storms_with_one_name_are_both_drawn(feeds, home):
    feeds.warn(TYPHOON, straight("WP192021", CYCLE, (24, 135), [80] * 8), dated_at=NOW)
    features = json.loads(Path(voyage(home, ROUTE)["geojson"]).read_text())["features"]
    assert [feature["properties"]["kind"] for feature in features].count("past track") == 2
