import pytest

from flows.demo.morning import simulate_morning
from schemas.units import utc_now
from tasks.reports.overview import FILE, read_overview
from tasks.simulation.weather import season_active_at
from tasks.voyage.fleet.assess import present_weather
from tasks.voyage.overview import write_overview
from tests.helpers import add_waypoints


def places_on(chart):
    return {place.name: place for place in chart.places}


@pytest.mark.slow
def test_with_no_feed_the_watched_sea_is_drawn_as_unknown_over_the_date_line(home):
    add_waypoints(home, West=(-17, 178), East=(-19, -175), Far=(20, -70))
    write_overview(home, present_weather(home))
    overview = read_overview(home)
    (chart,) = overview.maps
    places = places_on(chart)
    assert chart.title == "The South Pacific" and "unknown-water" in chart.svg
    assert set(places) == {"West", "East"} and 0 < places["West"].x < places["East"].x < chart.width
    assert "South Pacific" in overview.doubts[0] and "South Atlantic" not in overview.doubts[0]
    (home.path / FILE).write_text("{")
    assert read_overview(home) is None


@pytest.mark.slow
def test_storms_far_apart_get_a_map_each_and_that_with_the_fleet_comes_first(stand_in, home):
    stand_in.season = season_active_at(utc_now())
    add_waypoints(home, **{"<b>Port": (23, 124)})
    simulate_morning(home)
    overview = read_overview(home)
    near, far = overview.maps
    assert near.title == "Simgolf in the West Pacific" and far.title.startswith("Simhotel") and not far.places
    assert {"<b>Port", "Sim Trader"} <= set(places_on(near)) and "<b>" not in near.svg
    assert {storm.name: storm.state for storm in overview.storms} == {"Simgolf": "active", "Simhotel": "active"}
