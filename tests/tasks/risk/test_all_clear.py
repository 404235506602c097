"""Inputs that must never give an all-clear, and healthy ones that must not be left in doubt."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from schemas.period import Period
from tasks.risk.history import StormHistory, Viewpoint
from tasks.simulation import products
from tasks.sources.advisory.bulletin import AgencyBulletin, Point
from tests.feeds import CYCLE, HOUR, LISTS, NOW, ROUTE, TYPHOON, a_deck, b_deck, cma_view, states, straight, voyage
from tests.helpers import DATA, load, load_text, needs_data, query
from warehouse.query import connect


@pytest.mark.parametrize(("track_id", "longitude"), [("CP012021", -179), ("EP052021", 181.5), ("EP052021", 178)])
def test_a_storm_is_where_it_is_whatever_its_id(feeds, home, track_id, longitude):
    feeds.warn(straight(track_id, CYCLE, (18, (longitude + 180) % 360 - 180), [110] * 8), dated_at=NOW)
    answer = voyage(home, [(18, 172), (18, 179.5)])
    assert answer["status"] == "assessed" and answer["p34"] > 0.98


def test_a_storm_in_nhcs_decks_reaches_a_ship_in_the_west_pacific(feeds, home):
    storm = replace(straight("EP052021", CYCLE, (18, 172), [110] * 8), agency="NHC")
    feeds.decks("nhc/btk", bep052021=b_deck(storm))
    feeds.files["/nhc/aid_public/aep052021.dat"] = a_deck(storm)
    assert voyage(home, [(18, 163), (18, 171)])["p34"] > 0.98


@needs_data
def test_mangkhut_is_carried_on_from_luzon_and_named_as_overdue(feeds, home, clock):
    lines = (DATA / "forecasts/atcf/bwp262018.dat").read_text().splitlines(keepends=True)
    feeds.decks("jtwc/2018", bwp262018="".join(line for line in lines if line[8:18] <= "2018091500"))
    feeds.refuse(*LISTS)
    clock(datetime(2018, 9, 15, 13))
    answer = voyage(home, [(22.1, 114.2), (18.5, 115)])
    assert answer["p34"] > 0.7 and answer["status"] == "partial" and states(answer) == {"Mangkhut": "overdue"}
    assert "Mangkhut is overdue" in answer["reasons"][0] and "18.2N 120.9E with 115 kt" in answer["reasons"][0]
    assert "Mangkhut is overdue" in Path(answer["briefing"]).read_text()


def test_a_late_forecast_that_ends_at_48_h_is_carried_on(feeds, home, clock):
    storm = straight("WP182021", CYCLE, (18, 135), [60, 70, 80, 90, 100])
    feeds.decks("jtwc/2021", bwp182021=b_deck(storm), awp182021=a_deck(storm))
    clock(CYCLE + 13 * HOUR)
    answer = voyage(home, [(18, 122), (18, 131)])
    assert answer["p34"] > 0.9 and answer["p64"] > 0.3
    assert answer["storms"][0]["inputs"]["track"] == {
        "source": "JTWC official forecast, with the usual errors",
        "age_h": 13,
    }


@pytest.mark.parametrize("end", ["extratropical", "stop", "final warning"])
def test_a_storm_that_its_agency_has_closed_at_70_kt_still_blows(feeds, home, clock, end):
    storm = straight("WP182021", CYCLE, (33, 150), [70], per_day=(2, 8), is_final=True, is_tropical=False)
    if end == "extratropical":
        feeds.decks("jtwc/2021", bwp182021=b_deck(storm))
    elif end == "stop":
        feeds.files["/nmc/list_default"], feeds.files["/nmc/view_77"] = cma_view(storm, "stop")
    else:
        feeds.warn(storm, dated_at=CYCLE + 13 * HOUR)
    clock(CYCLE + 13 * HOUR)
    answer = voyage(home, [(34.5, 156), (34, 154)])
    assert answer["p34"] > 0.7 and answer["status"] == "assessed" and states(answer) == {"Test": "closed"}
    # 70 kt fades to 30 in 80 h.
    feeds.warn(dated_at=CYCLE + 82 * HOUR)
    clock(CYCLE + 82 * HOUR)
    assert states(voyage(home, [(34.5, 156), (34, 154)])) == {}


@pytest.mark.parametrize("other", ["stale", "empty"])
@pytest.mark.parametrize("order", ["{0}/a {0}/b", "{0}/b {0}/a"])
def test_the_mirror_with_the_newest_fix_stands(feeds, home, monkeypatch, other, order):
    monkeypatch.setenv("CYCLANE_JTWC_URL", order.format(feeds.stand_in.url))
    feeds.decks("a", bwp182021=b_deck(TYPHOON, "XX"))
    old = straight("WP182021", CYCLE - 96 * HOUR, (18, 155), [25])
    feeds.decks("b", **({"bwp182021": b_deck(old, "XX")} if other == "stale" else {}))
    feeds.refuse(*LISTS)
    assert voyage(home, ROUTE)["p34"] > 0.8


@needs_data
@pytest.mark.parametrize("at", ["1971-08-17T12:00", "1971-08-17T15:00", "1971-08-17T21:00"])
def test_a_fix_without_a_wind_is_no_calm(home, at):
    load(home, "cma", DATA / "cma/CH1971BST.txt")
    answer = voyage(home, [(47, 162), (45, 158)], "--at", at)
    assert answer["p34"] > 0.8 and states(answer)["Shirley"] == "active"
    assert any("best tracks" in note for note in answer["notes"])


def test_a_deck_with_no_wind_and_no_pressure_blows_a_gale(feeds, home):
    fixes = [
        replace(fix, wind_kt=None, pressure_hpa=None, radii_nmi={}) for fix in (*TYPHOON.past_track, TYPHOON.points[0])
    ]
    feeds.decks("jtwc/2021", bwp182021=b_deck(replace(TYPHOON, past_track=fixes[:-1], points=fixes[-1:]), "XX"))
    answer = voyage(home, ROUTE)
    assert answer["status"] == "partial" and answer["p34"] > 0.1


@pytest.mark.parametrize("deck", [503, "WP, 18, 2021102006,   , BEST,   0, 18", "<html>Sign in</html>"])
def test_a_listed_deck_that_cannot_be_read_outweighs_an_earlier_quiet_look(feeds, home, clock, deck):
    clock(NOW - 5 * HOUR)
    assert voyage(home, ROUTE)["status"] == "assessed"
    clock(NOW)
    feeds.decks("jtwc/2021", bwp182021=deck)
    answer = voyage(home, ROUTE)
    assert answer["status"] == "unknown" and "bwp182021.dat cannot be read" in answer["reasons"][0]
    assert voyage(home, [(20, -60), (20, -65)])["status"] == "assessed"


def test_a_listed_warning_that_cannot_be_read_is_not_a_quiet_sea(feeds, home, clock):
    hurricane = straight("AL122021", CYCLE, (20, -55), [100] * 8)
    feeds.warn(TYPHOON, hurricane, dated_at=NOW)
    feeds.refuse("jtwc-warnings/products", "nhc-storms/text", status=403)
    assert voyage(home, ROUTE)["status"] == "unknown"
    # NHC's list gives the position and the wind itself.
    answer = voyage(home, [(20, -57), (20, -55)])
    assert answer["status"] == "partial" and answer["p34"] > 0.9 and states(answer) == {"Test": "overdue"}


@pytest.mark.parametrize("error_days", [11, -11])
def test_a_wrong_clock_is_no_quiet_sea(feeds, home, clock, error_days):
    clock(NOW - timedelta(days=11, hours=1))
    assert voyage(home, ROUTE)["status"] == "assessed"
    feeds.warn(TYPHOON, dated_at=NOW)
    feeds.stand_in.tamper = lambda path, reply: replace(reply, headers={"Date": f"{NOW:%a, %d %b %Y %H:%M:%S} GMT"})
    clock(NOW + timedelta(days=error_days))
    answer = voyage(home, ROUTE)
    assert answer["status"] == "unknown" and "clock is 264 h" in answer["reasons"][0]
    clock(NOW)
    assert voyage(home, ROUTE)["p34"] > 0.98


def test_one_servers_wrong_date_or_a_caches_delay_condemns_no_other(feeds, home):
    def tamper(path, reply):
        old = {"Date": f"{NOW - 3 * HOUR:%a, %d %b %Y %H:%M:%S} GMT"}
        return replace(reply, headers=old if "nmc" in path else old | {"Age": "10800"})

    feeds.stand_in.tamper = tamper
    assert voyage(home, ROUTE)["status"] == "assessed"
    assert query(home, "SELECT DISTINCT feed FROM feed_checks WHERE problem IS NOT NULL") == [("cma-live",)]


@needs_data
def test_an_archive_vouches_only_for_the_days_that_it_covers(home):
    past_soulik = [(17, 134), (18, 138)]
    load(home, "cma", DATA / "cma/CH2001BST.txt")
    assert voyage(home, past_soulik, "--at", "2001-01-03T06:00")["status"] == "unknown"
    assert voyage(home, past_soulik, "--at", "2001-02-03")["status"] == "assessed"
    assert voyage(home, past_soulik, "--at", "2001-12-30")["status"] != "assessed"
    load(home, "cma", DATA / "cma/CH2000BST.txt")
    answer = voyage(home, past_soulik, "--at", "2001-01-03T06:00")
    assert answer["status"] == "assessed" and answer["p34"] > 0.5


@needs_data
def test_an_excerpt_vouches_for_nothing_and_deletes_nothing(home):
    crossing = [(19.5, 125.5), (10, 125.5)], "--at", "2018-09-13T15:00", "--depart", "2018-09-13T12:00"
    load(home, "cma", DATA / "cases/tracks/one_storm.txt")
    assert voyage(home, *crossing)["status"] == "unknown"
    load(home, "cma", DATA / "cma/CH2018BST.txt")
    assert not load(home, "cma", DATA / "cases/tracks/one_storm.txt").changes
    answer = voyage(home, *crossing)
    assert answer["status"] == "assessed" and answer["p34"] > 0.9


@needs_data
def test_scenarios_are_centred_on_a_forecast_that_touches_land(home):
    load(home, "cma", DATA / "cma/CH2024BST.txt")
    at = datetime(2024, 9, 2)
    fixes = query(
        home, "SELECT time, latitude, longitude, knots(wind_ms) / 0.871 FROM fixes WHERE name = 'Yagi' ORDER BY 1"
    )
    points = [Point(*fix[:3], round(fix[3])) for fix in fixes if (fix[0] - at) / HOUR in range(0, 121, 12)]
    load_text(home, "atcf", a_deck(AgencyBulletin("JTWC", "WP122024", "Yagi", points, None)))
    with connect(home) as connection:
        (storm,) = StormHistory(home, connection, Period(at, at)).known(Viewpoint.cycle(at)).storms
    assert np.median(storm.scenarios.vortex.maximum_ms[:, 72]) * 3600 / 1852 == pytest.approx(138, abs=2)


def test_a_replay_knows_what_had_been_received_or_for_an_archive_published(feeds, home, clock):
    def knows(at):
        return bool(voyage(home, ROUTE, "--at", str(at))["storms"])

    feeds.warn(replace(TYPHOON, past_track=[]), dated_at=NOW)
    voyage(home, ROUTE)
    clock(NOW + HOUR)
    assert [knows(CYCLE + hours * HOUR) for hours in (1.5, 3.5, 4.5)] == [False, False, True]
    earlier = straight("WP172021", CYCLE - 480 * HOUR, (18, 135), [100] * 8)
    load_text(home, "atcf", a_deck(earlier))
    assert [knows(earlier.issued_at + hours * HOUR) for hours in (1.5, 3)] == [False, True]
    with connect(home) as connection:
        assert StormHistory(home, connection, Period(CYCLE, CYCLE)).known(Viewpoint.cycle(CYCLE)).storms


@pytest.mark.parametrize("age_h", [13, 48, 200])
def test_storms_that_end_without_a_word_leave_no_doubt_once_the_lists_drop_them(feeds, home, clock, age_h):
    feeds.decks("jtwc/2022", bsh032022=b_deck(straight("SH032022", CYCLE, (-25, 70), [45], per_day=(-3, 2)), "XX"))
    remnant = straight("AL122021", CYCLE, (30, -50), [35, 30, 30, 25, 25, 20], is_tropical=False)
    feeds.decks("nhc/btk", bal122021=b_deck(remnant))
    feeds.files["/nhc/aid_public/aal122021.dat"] = a_deck(remnant)
    clock(CYCLE + age_h * HOUR)
    south, north = voyage(home, [(-26.5, 71), (-28, 72)]), voyage(home, [(30, -52), (30, -60)])
    assert (south["status"], north["status"]) == ("assessed", "assessed")
    assert (south["p34"] > 0.3) == (age_h == 13)


def test_a_storm_that_a_list_drops_with_a_warning_promised_is_overdue_and_the_doubt_is_local(feeds, home, clock):
    feeds.warn(straight("SH032022", CYCLE, (-18, 55), [90] * 8, per_day=(-1, -2)), dated_at=NOW)
    off_madagascar, off_fiji = [(-18, 51), (-19, 54)], [(-18, 176), (-20, 170)]
    assert voyage(home, off_madagascar)["status"] == "assessed"
    feeds.files.clear()
    clock(NOW + 12 * HOUR)
    answer = voyage(home, off_madagascar)
    assert answer["status"] == "partial" and answer["p34"] > 0.9 and states(answer) == {"Test": "overdue"}
    assert voyage(home, off_fiji)["status"] == voyage(home, [(12, 55), (12, 60)])["status"] == "assessed"


def test_a_list_that_leaves_out_a_storm_under_warning_vouches_for_nothing(feeds, home, clock):
    feeds.warn(straight("AL122021", CYCLE, (20, -55), [100] * 8), dated_at=NOW)
    voyage(home, ROUTE)
    clock(NOW + 6 * HOUR)
    feeds.warn(straight("AL122021", CYCLE + 6 * HOUR, (20, -56), [110] * 8), dated_at=NOW + 6 * HOUR)
    feeds.files["/nhc-storms/CurrentStorms.json"] = products.nhc_list([])
    answer = voyage(home, [(15, -100), (15, -105)])
    assert answer["status"] == "unknown" and "leaves out AL122021" in " ".join(answer["reasons"])
    assert states(voyage(home, [(20, -60), (20, -57)])) == {"Test": "active"}


def test_a_southern_warning_is_current_for_the_twelve_hours_that_it_says(feeds, home, clock):
    storm = replace(straight("SH032022", CYCLE, (-18, 70), [60] * 8), next_due_at=CYCLE + 15 * HOUR)
    for age_h, status in ((15.5, "assessed"), (16.5, "partial")):
        clock(CYCLE + age_h * HOUR)
        feeds.warn(storm, dated_at=CYCLE + age_h * HOUR)
        assert voyage(home, [(-18, 62), (-18, 68)])["status"] == status


def test_only_a_folder_with_a_fresh_deck_vouches(feeds, home, clock):
    feeds.refuse(*LISTS)
    assert voyage(home, ROUTE)["status"] == "unknown"
    clock(NOW + HOUR)
    feeds.decks("jtwc/2021", bio952021=b_deck(straight("IO952021", CYCLE, (10, 60), [15])))
    assert voyage(home, ROUTE)["status"] == "assessed"


def test_a_good_look_outlasts_a_failed_one_only_until_new_warnings_are_out(feeds, home, clock):
    voyage(home, ROUTE)
    feeds.refuse(*LISTS)
    for hours, status in ((2, "assessed"), (5.5, "unknown")):
        clock(NOW + hours * HOUR)
        assert voyage(home, ROUTE)["status"] == status


def test_an_unseen_sea_casts_doubt_only_as_far_as_its_storms_go(feeds, home):
    feeds.refuse("nhc-storms")
    assert voyage(home, [(22, 118), (22, 130)])["status"] == "assessed"
    answer = voyage(home, [(18, 168), (18, 176)])
    assert answer["status"] == "partial" and "Storms in the East Pacific" in answer["reasons"][0]


def test_two_storms_of_one_agency_stay_two_as_one_swallows_the_other(feeds, home):
    swallowed = straight("WP192021", CYCLE, (18.5, 135.5), [25], is_final=True, name="Small")
    feeds.warn(TYPHOON, swallowed, dated_at=NOW)
    feeds.files["/nmc/list_default"], feeds.files["/nmc/view_77"] = cma_view(TYPHOON, "start")
    answer = voyage(home, ROUTE)
    assert states(answer) == {"Test": "active", "Small": "closed"} and answer["p34"] > 0.98


def test_an_answer_names_alerts_and_invests_within_reach_and_counts_one_that_blows_a_gale(feeds, home):
    alert = replace(straight("WP932021", CYCLE, (15, 131), [20]), alert="formation", past_track=[])
    feeds.warn(alert, dated_at=NOW)
    invests = {"WP932021": ((15, 131), 20), "WP942021": ((18, 128), 45), "IO952021": ((10, 60), 20)}
    decks = {f"b{name.lower()}": b_deck(straight(name, CYCLE, place, [kt])) for name, (place, kt) in invests.items()}
    feeds.decks("jtwc/2021", **decks)
    answer = voyage(home, ROUTE)
    assert {each["track_id"]: each["kind"] for each in answer["disturbances"]} == {
        "WP932021": "formation alert",
        "WP942021": "invest",
    }
    assert answer["status"] == "assessed" and answer["p34"] > 0.3
    assert "Formation alert WP93 was at 15.0N 131.0E" in Path(answer["briefing"]).read_text()
    assert query(home, "SELECT count(*) FROM storms") == [(0,)]


def test_a_failed_feed_is_left_alone_for_five_minutes_and_a_good_one_for_fifteen(feeds, home, clock):
    def roots_asked(minutes):
        feeds.stand_in.calls.clear()
        clock(NOW + timedelta(minutes=minutes))
        voyage(home, ROUTE)
        return {path.split("/")[1] for _, path in feeds.stand_in.calls}

    feeds.refuse("nmc")
    everything = {*LISTS, "jtwc", "nhc"}
    # The ensemble is asked for only until its newest run is stored.
    first = everything | {"ensemble"}
    assert [roots_asked(minutes) for minutes in (0, 4, 6, 16)] == [first, set(), {"nmc"}, everything]
