from datetime import date, datetime

import pytest

from schemas.errors import CyclaneError
from tasks.download.backfill_request import BackfillRequest
from tasks.download.choices import nearest_names
from tasks.simulation.services import Reply
from tests.helpers import add_waypoints, data_calls, query

DAY = date(2021, 7, 23)


def request(first_day=None, last_day=None, storm="", season=None, sources=()):
    return BackfillRequest(first_day, last_day, storm, season, list(sources), "", False, False, 10)


@pytest.fixture
def new_home(stand_in, home):
    add_waypoints(home, A=(21.1, 126.1))
    return home


def test_a_dry_run_for_a_storm_gets_its_tracks_and_nothing_else(new_home, stand_in):
    table, notes = request(storm="simalpha", season=2021).plan(new_home)
    *sources, total = table.rows
    # It is born on the 21st, and the plan starts a day before.
    assert table.title.startswith("Plan for 2021-07-20 to") and "tracks of 2021 were loaded" in notes[0]
    assert total[:2] == ("total", sum(row[1] for row in sources)) and total[1] > 40
    megabytes = [float(row[2].removesuffix(" MB")) for row in table.rows]
    assert megabytes[-1] == pytest.approx(sum(megabytes[:-1]), abs=0.2)
    assert data_calls(stand_in) == data_calls(stand_in, "/cma/") and query(new_home, "FROM backfills") == []
    stand_in.calls.clear()
    request(storm="Simbravo", season=2021).plan(new_home)
    assert stand_in.calls == []


def test_a_storm_that_an_outage_hides_is_not_blamed_on_its_spelling(new_home, stand_in):
    stand_in.fault = lambda method, path: Reply(503)
    with pytest.raises(CyclaneError, match=r"tracks of 2021 could not be loaded.*HTTP 503"):
        request(storm="Simalpha", season=2021).plan(new_home)
    assert query(new_home, "FROM fetches") == []


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"first_day": DAY, "last_day": DAY, "storm": "x", "season": 2021}, "or else a storm's name"),
        ({"first_day": DAY, "last_day": date(2021, 7, 1)}, "swap them"),
        ({"first_day": date(2030, 1, 2), "last_day": date(2030, 1, 1)}, "swap them"),
        ({"first_day": date(2021, 7, 24), "last_day": date.max}, "2021-07-24 has not come yet"),
        ({"first_day": date(1979, 1, 1), "last_day": date(1979, 12, 31), "sources": ["gridsat"]}, "start on 1980"),
        ({"storm": "x", "season": 2030}, "no season 2030"),
        ({"storm": "x", "season": 21}, "The records start"),
    ],
)
def test_days_that_cannot_have_data_are_refused(clock, form, cause):
    clock(datetime(2021, 7, 23, 23, 59))
    with pytest.raises(CyclaneError, match=cause):
        request(**form)


def test_the_likeliest_name_comes_first_and_a_long_list_is_cut():
    listed = nearest_names("ow7", [f"CW{number:02d}" for number in range(1, 20)] + ["OW07"])
    assert listed.startswith("OW07, ") and listed.endswith(" and 8 more")
