import pytest

from schemas.tables import SURFACE
from schemas.waypoints import paper_waypoints_csv
from tests.helpers import load_text, query, refusal, surface_rows
from warehouse.commit import upsert

HEADER = "waypoint_id,latitude,longitude\n"
PLACES = "SELECT waypoint_id, latitude, longitude FROM waypoints ORDER BY 1"


def test_the_papers_waypoints(home):
    load_text(home, "waypoints", paper_waypoints_csv())
    assert query(
        home,
        "SELECT kind, count(*), countif(holdout), min(waypoint_id) FILTER (holdout) "
        "FROM waypoints GROUP BY 1 ORDER BY 1",
    ) == [
        ("coastal", 12, 4, "CW09"),
        ("open", 36, 12, "OW25"),
    ]
    assert query(home, PLACES)[::47] == [("CW01", 18.25, 111.25), ("OW36", 8.0, 145.75)]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "007,-22.5,-123.25\nNA,1,2",
        "\ufeffWaypoint ID;Lat;LON\r\n007;-22,5;236,75\r\n;;\r\nNA;1;2\r\n",
        'Our route, 2020\n\nlon\tlat\tid\tremark\n123.25W\t22°30′S\t"007"\tx\n\n2E\t1N\tNA\n',
    ],
)
def test_files_as_people_save_them(home, text):
    load_text(home, "waypoints", text)
    assert query(home, PLACES) == [("007", -22.5, -123.25), ("NA", 1, 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "A,125,20", "past the pole"),
        (HEADER + "A,20,125\nA,21,125", "Line 3 has 'A'"),
        (HEADER + "A,20,5,125,5", "Line 2 has 5 fields"),
        (HEADER + "A,20,", "not an angle"),
        (HEADER + ",20,125", "not an id"),
        (HEADER, "no rows"),
        ("id,lat,lon,holdout\nA,20,125,maybe", "true or false"),
        ("id,lat,latitude,lon\nA,1,2,3", "could be latitude"),
        ("id,north,lon\nA,20,125", "no latitude column"),
        ((HEADER + "Gé,20,125").encode("cp1252"), "--encoding"),
    ],
)
def test_a_wrong_file_loads_nothing_and_names_the_cause(home, content, cause):
    assert cause in refusal(load_text(home, "waypoints", content))
    assert query(home, PLACES) == []


def test_a_waypoint_moves_only_while_it_has_no_data(home):
    load_text(home, "waypoints", "id,lat,lon,holdout\nA,20,125,yes")
    load_text(home, "waypoints", HEADER + "A,21,125")
    upsert(home, SURFACE, surface_rows(wind_ms=5.0))
    assert "new id" in refusal(load_text(home, "waypoints", HEADER + "A,22,125"))
    assert query(home, "SELECT latitude, holdout FROM waypoints") == [(21, True)]
