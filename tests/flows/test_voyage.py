import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from matplotlib.path import Path as Outline
from typer.testing import CliRunner

from flows.cli.app import app
from schemas.errors import CyclaneError
from tasks.simulation.feeds import deck_text
from tasks.simulation.services import Reply
from tasks.simulation.weather import Season
from tasks.sources.geography import is_land
from tasks.voyage.base_map import Box, Projection, land_path
from tasks.voyage.passage import plan_passage
from tasks.voyage.routes import read_route
from tests.feeds import states, voyage
from tests.helpers import DATA, load, load_text, needs_data, query, write

# The first simulated storm is two days old, and its 06 UTC advisory is out.
NOW = datetime(2021, 7, 23, 10)


def across(season, hours=24):
    """Due south, reaching the storm's centre after so many hours."""
    fix = season.storms[0].fix(NOW + timedelta(hours=hours))
    return [(fix.latitude + hours / 6, fix.longitude), (fix.latitude - 6, fix.longitude)]


def test_day_one_answers_from_the_feeds_with_a_briefing_and_geojson(stand_in, home, clock):
    clock(NOW)
    answer = voyage(home, across(stand_in.season), "--depart", "now", "--limit", "45")
    assert answer["status"] == "assessed" and answer["p34"] > 0.75 and answer["closest_km"] < 60
    assert answer["p34"] >= answer["p_limit"] >= answer["p50"] >= answer["p64"] > 0
    assert answer["issued_at"] == answer["departs_at"] == "2021-07-23T10:00:00Z"
    assert answer["departs_at"] < answer["onset34_at"] < answer["closest_at"]
    assert answer["verdict"] == "avoid" and answer["p_seas4"] > 0.5 > answer["p34_unformed"]
    assert answer["unformed"]["source"].startswith("ECMWF's") and any("CC BY" in note for note in answer["notes"])
    (storm,) = answer["storms"]
    both_forecasts = "CMA and JTWC official forecasts in equal shares, with the usual errors"
    assert storm["inputs"]["track"] == {"source": both_forecasts, "age_h": 4}
    assert "wind radii" in storm["inputs"]["size"]["source"] and query(home, "SELECT count(*) FROM storms") == [(1,)]
    earlier, *_, later = answer["departures"]
    assert (earlier["shift_h"], earlier["p34"], later["shift_h"]) == (-24, None, 24) and later["p34"] < answer["p34"]
    # By then the storm has gone by to the north-west, so the ship passes behind it.
    assert later["closest_km"] > 150 and "east" in later["closest_bearing"]
    page = Path(answer["briefing"]).read_text()
    assert "may pass on either side" in page and "semicircle" not in page
    assert len(page) < 60_000
    assert page.count("distant swell and other weather") == 1
    assert not any(each in page for each in ("<b>", "src=", "href=", "<script"))
    kinds = {each["properties"]["kind"] for each in json.loads(Path(answer["geojson"]).read_text())["features"]}
    assert kinds == {"route", "waypoint", "past track", "forecast track", "storm", "contour"}
    stand_in.calls.clear()
    assert voyage(home, across(stand_in.season), "--depart", "now")["p34"] == answer["p34"] and stand_in.calls == []


def test_what_is_beyond_the_forecast_or_any_feed_is_never_called_safe(stand_in, home, clock):
    clock(NOW)
    assert voyage(home, [(5, 150), (5, 155)], "--depart", "now", "--offline")["p34"] is None and stand_in.calls == []
    far = voyage(home, [(5, 150), (5, 155)], "--depart", "now")
    long = voyage(home, [(5, 150), (5, 175)], "--depart", "now")
    late = voyage(home, [(5, 150), (5, 155)], "--depart", "2021-08-01")
    assert (far["status"], far["p34"], long["status"], late["status"]) == ("assessed", 0, "partial", "unknown")
    assert [each["high_kt"] for each in long["waypoints"]] == [0, None]
    # The West Pacific's feeds say nothing of the South Atlantic, nor NHC's.
    assert voyage(home, [(-10, -20), (-12, -20)], "--depart", "now")["status"] == "unknown"
    assert voyage(home, [(3, -25), (-3, -25)], "--depart", "now")["status"] == "partial"
    with pytest.raises(CyclaneError, match=r"The passage ended on 2021-07-22 14:5. UTC"):
        voyage(home, [(5, 150), (5, 155)], "--depart", "2021-07-21T17:00+08:00")


@pytest.mark.parametrize("fault", ["down", "page"])
def test_with_every_feed_failing_the_answer_is_unknown(stand_in, home, clock, fault):
    clock(NOW)
    stand_in.fault = lambda method, path: Reply(503) if fault == "down" else Reply(200, b"<html>Sign in</html>")
    answer = voyage(home, across(stand_in.season))
    assert (answer["status"], answer["p34"], answer["closest_km"]) == ("unknown", None, None) and answer["reasons"]
    assert "UNKNOWN:" in Path(answer["briefing"]).read_text()


@pytest.mark.parametrize("fault", ["frozen", "one frozen, one blind", "aged"])
def test_a_storm_on_feeds_that_have_frozen_is_overdue(stand_in, home, clock, fault):
    clock(NOW)
    options = []
    if fault == "aged":
        assert voyage(home, across(stand_in.season))["status"] == "assessed"
        clock(NOW + timedelta(hours=6, minutes=1))
        options.append("--offline")
    else:
        stand_in.live.feeds.frozen_at = datetime(2021, 7, 22, 18)
        empty = Reply(200, b'list(({"typhoonList": []}))')
        stand_in.fault = lambda method, path: empty if "blind" in fault and "nmc" in path else None
    answer = voyage(home, across(stand_in.season), *options)
    assert (answer["status"], states(answer)) == ("partial", {"Simalpha": "overdue"}) and answer["p34"] > 0.5


def test_one_feed_is_enough_and_a_storm_that_has_ended_is_no_storm(stand_in, home, clock):
    clock(NOW)
    stand_in.fault = lambda method, path: Reply(500) if "jtwc" in path else None
    answer = voyage(home, across(stand_in.season), "--depart", "now")
    assert answer["p34"] > 0.75 and answer["storms"][0]["inputs"]["track"]["source"].startswith("CMA official")
    clock(datetime(2021, 7, 26, 12))
    stand_in.fault = lambda method, path: Reply(500) if "nmc" in path else None
    answer = voyage(home, across(stand_in.season), "--depart", "now")
    assert (answer["status"], answer["p34"], answer["storms"]) == ("assessed", answer["p34_unformed"], [])


def test_a_replay_reads_nothing_stamped_later_and_asks_no_feed(stand_in, home):
    season, answers = Season(datetime(2021, 7, 20)), []
    for until in (NOW, NOW + timedelta(days=3)):
        load_text(home, "atcf", deck_text(season, 0, "BEST", until) + deck_text(season, 0, "JTWC", until))
        answers.append(voyage(home, across(season), "--at", str(NOW), "--depart", "now"))
    # One storm's deck does not show that there was no other.
    assert answers[0] == answers[1] and answers[0]["status"] == "partial" and stand_in.calls == []


@needs_data
@pytest.mark.parametrize(
    "files", [["cma/CH2018BST.txt"], [f"cma/CH{year}BST.txt" for year in range(2012, 2019)]], ids=["one", "seven"]
)
def test_crossing_mangkhuts_path(home, files):
    load(home, "cma", *(DATA / name for name in files))
    # The ship leaves at 12 UTC, and that cycle's fix is known from 15 UTC.
    then = "--at", "2018-09-13T15:00", "--depart", "2018-09-13T12:00"
    assert voyage(home, [(19.5, 125.5), (10, 125.5)], *then)["p34"] >= 0.9
    far = voyage(home, [(30, 150), (30, 160)], *then)
    assert far["status"] == "assessed" and far["p34"] < 0.01 and far["closest_km"] > 2000
    assert voyage(home, [(19.5, 125.5), (10, 125.5)], "--at", "2005-09-13", "--depart", "now")["status"] == "unknown"


def run(*arguments):
    return CliRunner().invoke(app, ["voyage", *map(str, arguments)], catch_exceptions=False)


def write_route(home, points, name):
    return write(home, "latitude,longitude\n" + "".join(f"{north},{east}\n" for north, east in points), name)


@pytest.mark.slow
def test_a_masters_day_several_routes_a_saved_plan_a_position_and_a_mail(stand_in, home, clock, tmp_path):
    clock(NOW)
    start, end = across(stand_in.season, hours=48)
    through = write_route(home, [start, end], "through.csv")
    long = write_route(home, [(45, 160), (45, -150)], "long.csv")
    options = "--depart", "now", "--speed", "10"

    both = run(through, long, *options, "--json")
    dangerous, unknown = json.loads(both.stdout)
    assert (dangerous["verdict"], unknown["verdict"], unknown["advice"], both.exit_code) == (
        "avoid",
        "unknown",
        None,
        3,
    )
    assert re.search(r"through +AVOID .*\n *long +UNKNOWN", run(through, long, *options, "--no-advice").stdout)

    saved = tmp_path / "safer.rtz"
    alone = json.loads(run(through, *options, "--json", "--speed-range", "6-12", "--save-advice", saved).stdout)
    assert alone["p34"] == dangerous["p34"] and alone["saved_advice"] == str(saved)
    assert alone["advice"]["speed_range_kt"] == [6, 12]
    arrives_at = datetime.fromisoformat(alone["advice"]["plans"][0]["arrives_at"].removesuffix("Z"))
    assert abs(plan_passage(read_route(saved), None, None).arrives_at - arrives_at) < timedelta(minutes=2)
    assert json.loads(run(saved, "--json").stdout)["p34"] < 0.1

    unsaved = tmp_path / "none.gpx"
    mail = run(through, "--speed", "10", "--position", f"{end[0] + 1},{end[1]}", "--text", "--save-advice", unsaved)
    assert re.match("(CLEAR|CAUTION): ", mail.stdout) and "60 nmi to go" in " ".join(mail.stdout.split())
    assert len(mail.stdout_bytes) < 2000 and not unsaved.exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--json", "--text"], "do not go together"),
        (["--save-advice", "x.rtz", "--no-advice"], "do not go together"),
        (["--save-advice", "r.csv"], "overwrite the route itself"),
        (["--save-advice", "nowhere/x.rtz"], "a folder that exists"),
        (["--save-advice", "x.pdf"], "rtz"),
        (["r.csv", "-o", "x.html"], "each name one file"),
        (["r.csv", "--position", "18N,65W"], r"r\.csv is refused: The position 18\.0N 65\.0W is"),
    ],
)
def test_options_that_cannot_be_met_are_refused_before_any_work(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    Path("r.csv").write_text("latitude,longitude\n18,126\n18,134\n")
    with pytest.raises(CyclaneError, match=cause):
        run("r.csv", "--depart", "now", "--speed", "10", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["r.csv"]


@needs_data
def test_manila_to_hong_kong_ahead_of_mangkhut(home):
    """The ship would have passed within 10 nmi of the centre, though the central track keeps it 200 nmi off."""
    load(home, "cma", *(DATA / f"cma/CH{year}BST.txt" for year in range(2012, 2019)))
    route = write_route(home, [(14.3, 120.4), (14.9, 119.7), (22.1, 114.2)], "Manila to Hong Kong.csv")
    shown = run(route, "--at", "2018-09-13T12:00", "--depart", "2018-09-14T06:00", "--speed", "12").stdout
    assert re.match(r"AVOID: \d+% chance of 34 kt from Mangkhut, worst on 1[56] Sep", shown)
    assert "semicircle" not in shown and "ahead of Mangkhut" in shown and "its track is Cyclane's own" in shown


@pytest.mark.parametrize("box", [(116, 131, 17, 29), (-100, -75, 18, 35), (140, 200, -45, -10), (70, 95, 5, 25)])
def test_the_maps_land_is_where_the_land_is(box):
    projection = Projection(Box(*box))
    places = np.random.default_rng(0).uniform(box[::2], box[1::2], (2000, 2))
    is_drawn = np.zeros(len(places), bool)
    for outline in re.findall(r"M([^z]+)z", land_path(projection)):
        corners = np.array(outline.replace("l", " ").split(), float).reshape(-1, 2).cumsum(axis=0)
        is_drawn |= Outline(corners).contains_points(projection.project(places))
    assert (is_drawn == is_land(places[:, 1], places[:, 0])).mean() > 0.97
