"""The verdict, and the words that go with it."""

import json
import re
from functools import cache

import numpy as np
import pytest

from schemas.period import HOUR
from tasks.risk.known import Disturbance
from tasks.risk.reports import Fix
from tasks.voyage import tables, words
from tasks.voyage.conditions import ranges
from tasks.voyage.plain_text import plain_text
from tasks.voyage.summary import as_json
from tasks.voyage.verdict import verdict_of
from tests.tasks.voyage.made_up import CYCLE, NOW, ask, route, storm, typhoon, weather

HEAD_ON = route((18, 126), (18, 134))
FAR_OFF = route((35, 150), (35, 155))


@cache
def head_on():
    return ask(typhoon(), HEAD_ON)


def encounter(answer):
    return " ".join(words.storms(answer)[0].encounter)


@pytest.mark.parametrize(
    ("status", "chance", "verdict"),
    [
        ("assessed", 0.025, "clear"),
        ("assessed", 0.026, "caution"),
        ("assessed", 0.05, "caution"),
        ("assessed", 0.051, "avoid"),
        ("partial", 0.0, "unknown"),
        ("partial", 0.05, "unknown"),
        ("partial", 0.051, "avoid"),
        ("unknown", None, "unknown"),
    ],
)
def test_the_thresholds(status, chance, verdict):
    assert verdict_of(status, chance, 0.05) == verdict


def test_the_first_line_has_the_storm_the_chance_and_the_time_and_place_of_the_worst():
    pattern = (
        r"AVOID: (?:over )?(\d+)% chance of 34 kt from Alpha, worst on 11 Feb (\d\d):\d\d UTC at 18.0N ([\d.]+)E\."
    )
    percent, hour, longitude = map(float, re.fullmatch(pattern, words.headline(head_on())).groups())
    # They are 8.17° apart, and close at 0.208° and 0.175° an hour: they meet at 07:20, at 129.7E.
    assert percent > 95 and abs(hour - 7) <= 2 and abs(longitude - 129.7) < 0.5
    rows = tables.points_table(head_on()).rows
    assert [row[0] for row in rows] == ["1", "Worst point", "2"] and int(re.search(r"\d+", rows[1][3])[0]) > 50


def test_the_verdict_is_about_the_ships_own_limit_and_accepted_chance():
    wide = route((21.5, 126), (21.5, 134))
    usual = ask(typhoon(), wide)
    assert usual.verdict == "avoid"
    assert ask(typhoon(), wide, limit_kt=100).verdict == "clear"
    assert ask(typhoon(), wide, accept_percent=100 * usual.chance).verdict == "caution"


def test_high_seas_outside_the_gales_are_a_caution():
    answer = ask(typhoon(), route((22.5, 126), (22.5, 134)), accept_percent=20)
    assert answer.chance < 0.1 and answer.high_seas_chance > 0.2
    assert re.match(r"CAUTION: \d+% chance of 4 m seas near Alpha, worst on", words.headline(answer))


@pytest.mark.parametrize(("wait_h", "opening"), [(80, "CAUTION: "), (130, "UNKNOWN: the ship leaves after")])
def test_a_storm_that_passes_over_the_ship_before_it_leaves_is_never_clear(wait_h, opening):
    answer = ask(typhoon(), route((18, 132), (18, 136)), departs_at=NOW + wait_h * HOUR)
    headline = words.headline(answer)
    assert (answer.chance or 0) < 0.025 and as_json(answer)["origin"]["chance"] > 0.9
    assert headline.startswith(opening) and "from Alpha at the first point, before the ship leaves" in headline
    assert [storm.name for storm in words.storms(answer)] == ["Alpha"]


def test_a_passage_that_outlasts_the_forecast_still_opens_with_the_danger_that_is_known():
    answer = ask(typhoon(), route((22.5, 126), (22.5, 160)), accept_percent=20)
    assert re.match(
        r"UNKNOWN: the assessment ends .* Known so far: at least \d+% chance of 4 m seas near Alpha",
        words.headline(answer),
    )


def test_the_banner_gives_no_percentile_as_a_ceiling():
    banner = " ".join(words.expectation(head_on()))
    assert "kt one time in twenty" in banner and "chance of 64 kt is" in banner and "up to" not in banner


def test_a_formation_alert_near_the_route_or_one_that_could_not_be_read_is_never_clear():
    near = Disturbance("WP932022", is_alert=True, basins=("WP",), fix=Fix(CYCLE, 16, 135, 12))
    answer = ask(weather(disturbances=[near]), HEAD_ON)
    assert "from a storm not yet formed" in words.headline(answer) and "16.0N 135.0E" in words.alarms(answer)[-1]
    unread = Disturbance("WP932022", is_alert=True, basins=("WP",), fix=None)
    answer = ask(weather(disturbances=[unread]), FAR_OFF)
    assert words.headline(answer).startswith("CAUTION: a storm may be forming") and answer.chance < 0.01


def test_less_than_one_percent_counts_the_storms_not_yet_formed():
    philippine_sea = route((15, 135), (24, 124))
    winter = ask(weather(), philippine_sea, speed_kt=8)
    summer = as_json(ask(weather(at=NOW.replace(month=8, day=20)), philippine_sea, speed_kt=8))
    assert words.headline(winter) == "CLEAR: less than 1% chance of 34 kt on this passage."
    assert summer["p34"] == summer["p34_unformed"] > 0.01 and summer["p_seas4"] > 0.01
    assert "less than" not in summer["headline"] and summer["worst"]["storm"] is None
    assert summer["unformed"]["source"] == "the climatology" and "ECMWF" in summer["notes"][-2]


@pytest.mark.parametrize(
    ("south", "latitude", "side", "from_deg"),
    [
        (False, 21, "north of the centre, in the dangerous", 70),
        (True, -15, "north of the centre, in the navigable", 290),
    ],
)
def test_a_side_and_a_wind_direction_are_named_when_the_scenarios_agree(south, latitude, side, from_deg):
    known = weather(storm("Beta", (-18, 75))) if south else typhoon()
    longitude = 73.5 if south else 133.5
    answer = ask(known, route((latitude, longitude - 1), (latitude, longitude + 1)))
    assert side in encounter(answer) and "cross" not in encounter(answer)
    assert abs(answer.conditions.worst.wind_from_deg - from_deg) < 25


def test_no_side_is_named_when_the_scenarios_disagree():
    """The central track passes 120 nmi to the south, but only after four days."""
    answer = ask(typhoon(), route((20, 114), (20, 116)), departs_at=NOW + 86 * HOUR)
    assert answer.planned.closest.distance_km > 200 and answer.planned.closest.side == "right"
    assert "either side" in encounter(answer) and "semicircle" not in encounter(answer)
    assert 0.5 < as_json(answer)["closest_side_share"] < 0.95


def test_crossing_ahead_is_told_and_crossing_astern_is_not():
    # The ship is on the track after 18 h, and the centre gets to 125E after 44 h.
    ahead = encounter(ask(typhoon(), route((15, 125), (24, 125))))
    hours = int(re.search(r"The route crosses ahead of Alpha .* about (\d+) h before the centre", ahead)[1])
    assert abs(hours - 26) <= 4 and "semicircle" not in ahead
    assert "ahead" not in encounter(ask(typhoon(), route((13, 134), (24, 134))))


def test_a_track_of_our_own_is_called_so():
    own = ask(weather(storm("Alpha", (18, 135), is_official=False)), HEAD_ON)
    assert "its track is Cyclane's own" in encounter(own) and "Cyclane's own" not in str(words.storms(head_on()))


def test_the_headline_names_the_dangerous_storm_and_not_the_nearest():
    weak = storm("Weak", (21, 127), wind_kt=25, per_day=(0, -5))
    answer = ask(weather(weak, typhoon().known.storms[0]), route((21, 126), (20, 134)))
    assert answer.planned.closest.storm is weak and "from Alpha" in words.headline(answer)
    assert [each.name for each in words.storms(answer)] == ["Alpha", "Weak"]


def test_a_storm_thousands_of_miles_away_is_not_in_the_headline():
    answer = ask(typhoon(), route((42, 165), (45, -130)), speed_kt=16)
    assert words.headline(answer).startswith("UNKNOWN: the assessment ends on 15 Feb 10:00 UTC at 44.")
    assert words.storms(answer) == [] and words.other_storms(answer)[0].startswith("Further off: Alpha at 18.0N")


def test_the_storm_and_the_ship_are_described():
    assert words.storms(head_on())[0].facts[:2] == [
        "Alpha was at 18.0N 135.0E on 10 Feb 06:00 UTC, with 100 kt and 950 hPa. It is moving west (270°) at 12 kt.",
        "Radii of 34 kt, in nmi: 200 NE, 160 SE, 160 SW, 160 NW.",
    ]
    assert "The next warning is due on 10 Feb 15:00 UTC." in words.storms(head_on())[0].facts
    assert words.timing(head_on()).endswith("457 nmi at 10 kt.")


def test_a_storm_that_comes_after_arrival_is_told():
    answer = ask(typhoon(), route((21, 125), (18.5, 125)), speed_kt=20)
    assert answer.chance < 0.01 and answer.destination.chance > 0.8
    risk = r"\d+% chance of 34 kt from Alpha at the destination, within 48 h of arrival\."
    assert re.match(f"CAUTION: (over )?{risk} The passage itself has less than 1%", words.headline(answer))
    assert re.search(risk, *words.alarms(ask(typhoon(), route((21, 125), (18.5, 125)), speed_kt=4)))


def test_a_known_danger_is_avoid_although_the_rest_is_unknown():
    answer = ask(typhoon(), route((18, 126), (18, 170)))
    assert answer.status == "partial" and words.headline(answer).startswith("AVOID: at least ")
    assert words.unknowns(answer)[0].startswith("The assessment ends on 15 Feb 10:00 UTC at 18.0N 147.0E")


def test_unknown_water_is_never_given_as_a_calm_or_in_a_feeds_own_words():
    answer = ask(weather(unknown=["EP"]), route((30, 165), (30, -175)), speed_kt=15)
    assert (answer.status, answer.verdict) == ("partial", "unknown")
    assert {row[1] for row in tables.chances_table(answer).rows} == {"unknown"}
    assert [row[3:] for row in tables.points_table(answer).rows] == [("under 10", "under 2"), ("unknown", "unknown")]
    banner = " ".join([words.headline(answer), *words.unknowns(answer)])
    assert "East Pacific" in banner and not re.search("http|_url|503", banner, re.IGNORECASE)
    assert "HTTP 503" in tables.input_notes(answer)[0] and "HTTP 503" in as_json(answer)["reasons"][0]


@pytest.mark.parametrize("departs_h", [119.9, 120, 500])
def test_a_departure_at_or_after_the_forecasts_end_is_unknown(departs_h):
    answer = ask(typhoon(), FAR_OFF, departs_at=NOW + departs_h * HOUR)
    assert json.loads(json.dumps(as_json(answer), allow_nan=False))["verdict"] == "unknown"


def test_the_ranges_are_the_percentiles():
    values = np.random.default_rng(0).gamma(1, np.linspace(0.1, 30, 50), (1000, 50))
    expected = np.percentile(values, [5, 50, 95], axis=0, method="nearest")
    assert np.array_equal(ranges(values, 10), np.where(expected >= 10, expected, 0))


def test_the_ships_mail_is_short_plain_and_keeps_what_matters():
    storms = [storm(f"São Tomé {number}", (18 + number, 135 + 2 * number)) for number in range(3)]
    wordy = route((18, 126), (18, 170), name="高雄\x1b[2J" + "x" * 5000)
    wordy.notes.extend(f"Note {number} " + "word " * 100 for number in range(200))
    answer = ask(weather(*storms, unknown=["EP"]), wordy)
    text = plain_text(answer)
    assert len(text.replace("\n", "\r\n").encode("ascii")) < 2000 and text.replace("\n", "").isprintable()
    assert text.startswith("AVOID: at least 99% chance of 34 kt from Sao Tome")
    flat = " ".join(text.split())
    assert all(each in flat for each in ("The assessment ends", "left out for room", "Official warnings come first."))
    assert "left out" not in plain_text(ask(typhoon(), FAR_OFF))
