"""The briefing's files, its map and its plots."""

import json
import re
from functools import cache

import numpy as np
import pytest
from matplotlib.path import Path as Outline

from schemas.period import HOUR
from tasks.voyage.base_map import Box, Projection
from tasks.voyage.chart import chart_of
from tasks.voyage.route_map import draw_map
from tasks.voyage.run import write_briefing
from tasks.voyage.timeline import draw_timelines
from tasks.voyage.weather_map import Mark, draw_weather_map
from tests.tasks.voyage.made_up import NOW, ask, route, storm, typhoon, weather

LONG_NAME = "Pilot_boarding_ground_number_two_east_of_the_outer_fairway_buoy_" * 3


@cache
def passage(name):
    if name == "calm":
        return ask(
            typhoon(), route((34.5, 140), (35, 146), (38, 150), name=LONG_NAME, names=[LONG_NAME] * 3), speed_kt=14
        )
    if name == "dangerous":
        points = (26.1, 127.6), (22, 128.5), (13, 130), (7.5, 134.3)
        names = ["Naha", "South of Okinawa", "Philippine Sea", "Koror"]
        return ask(typhoon(), route(*points, name="Naha to Koror", names=names), speed_kt=14, wants_advice=True)
    if name == "partly unknown":
        lost = weather(storm("Lost", (16, 158), wind_kt=50, per_day=(0.5, 0), age_h=18))
        return ask(lost, route((34.5, 140), (30, 150), (27, 175), name="Towards Midway"), speed_kt=14, limit_kt=40)
    southern = weather(storm("Gamma", (-17, -177.5), per_day=(-2, -2.5)))
    points = (-18.4, 178.4), (-21, -178), (-21.1, -175.3)
    names = ["Suva", LONG_NAME, "Nuku'alofa"]
    return ask(
        southern, route(*points, name="Suva to Tonga", names=names), departs_at=NOW + 8 * HOUR, wants_advice=True
    )


def covers(path, x, y):
    """Whether SVG path data, of closed outlines and their holes, covers the point."""
    outlines = re.findall(r"M([^z]+)z", path)
    corners = [np.array(each.replace("l", " ").split(), float).reshape(-1, 2).cumsum(axis=0) for each in outlines]
    return sum(Outline(each).contains_point((x, y)) for each in corners) % 2 == 1


def test_questions_that_differ_have_briefings_of_their_own(home):
    far_off = route((35, 150), (35, 155))
    questions = [{}, {"speed_kt": 12}, {"limit_kt": 40}, {"accept_percent": 2}, {}]
    answers = [*(ask(typhoon(), far_off, **each) for each in questions), ask(typhoon(), route((36, 150), (35, 155)))]
    for answer in answers:
        write_briefing(home, answer)
    assert len(list(home.folder("briefings").iterdir())) == 2 * (len(answers) - 1)


def test_unknown_water_is_hatched_and_an_overdue_storm_is_shown_where_it_was_last():
    answer = passage("partly unknown")
    chart = chart_of(answer)
    drawn = draw_map(answer, chart)
    projection = Projection(chart.box)
    assert covers(drawn.unknown_path, projection.x(158), projection.y(17))
    assert not covers(drawn.unknown_path, projection.x(141), projection.y(34))
    labels = {each.mark.label: each.mark for each in drawn.marks}
    assert labels["Lost last seen"][:2] == (158, 16) and any(label.startswith("Unknown from") for label in labels)

    wind = draw_timelines(answer)[0]
    ((left, width),) = wind.unknown_spans
    ends_h = answer.lead_h(answer.moment(answer.last_known_step)[0])
    assert (left, left + width) == pytest.approx((wind.axes.x(ends_h), wind.axes.right), abs=0.2)
    median_x = np.array(wind.median_path[1:].replace("l", " ").split(), float)[::2].cumsum()
    assert 0 < ends_h < 120 and median_x.max() < left + 1


def test_a_map_needs_no_passage_and_hatches_only_the_sea_that_is_not_known():
    box = Box(150, 200, 5, 40)
    ship = Mark(-170, 30, "Ship", is_important=True)
    drawn = draw_weather_map(weather(storm("Delta", (20, 175)), unknown=["EP"]), box, [ship], known_by_h=0)
    projection = Projection(box)
    assert covers(drawn.unknown_path, projection.x(190), projection.y(20))
    assert not covers(drawn.unknown_path, projection.x(160), projection.y(20))
    assert covers(drawn.bands[-1].path, projection.x(173), projection.y(20))
    assert not covers(drawn.bands[0].path, projection.x(173), projection.y(35))
    assert drawn.marks[-1].x == pytest.approx(projection.x(190), abs=0.1)
    assert {"Ship", "Delta 10/06Z"} <= {label.text for label in drawn.labels}


def test_the_advice_and_the_changes_are_on_the_page_and_a_detour_on_the_map(home):
    # With one speed, and a storm that lies still across the route, only a detour will do.
    still = weather(storm("Still", (25, 150), per_day=(0, -0.1)))
    answer = ask(still, route((25, 140), (25, 160)), speed_kt=20, speed_range_kt=(20, 20), wants_advice=True)
    briefed = write_briefing(home, answer, changes=["It was <clear>."])
    page = briefed.html_path.read_text()
    assert "What to do" in page and "Go round (draft)" in page and "It was &lt;clear&gt;." in page
    features = json.loads(briefed.geojson_path.read_text())["features"]
    (advised,) = [each for each in features if each["properties"]["kind"] == "advised route"]
    latitudes = np.array(advised["geometry"]["coordinates"][0])[:, 1]
    assert np.abs(latitudes - 25).max() > 3 and briefed.summary["advice"]["plans"][0]["is_draft"]
