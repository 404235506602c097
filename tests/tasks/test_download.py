import json
import logging
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flows.demo.services import KEY, Reply, cds_error, json_reply
from schemas.errors import CyclaneError
from schemas.period import Period
from schemas.tables import SURFACE, TABLES
from schemas.units import utc_now
from schemas.waypoints import paper_waypoints_csv
from tasks.download import plan, run_request
from tasks.ingest import Report
from tasks.sources.era5.plan import enclosing_area, group_nearby
from tasks.sources.registry import SOURCES, downloadable
from tests.helpers import add_waypoints, load_text, query, refusal, surface_rows
from warehouse.commit import upsert
from warehouse.home import open_home

DAY = Period.of_days(date(2021, 7, 23), date(2021, 7, 23))


@pytest.fixture
def served(stand_in, home):
    add_waypoints(home, A=(21.1, 126.1))
    return home


def fill(home, name, period=DAY):
    total = Report()
    for request in plan(home, SOURCES[name], period):
        total.add(run_request(home, SOURCES[name], request, "run-1"))
    return total


@pytest.mark.parametrize("source", downloadable(), ids=lambda source: source.name)
def test_every_download_fills_its_gap_once_with_lineage(served, source):
    report = fill(served, source.name)
    assert report.rows and not report.problems
    assert plan(served, source, DAY) == []
    lineage = (
        f"SELECT count(*), count(origin), min(flow_run_id) FROM {source.table.name} LEFT JOIN loads USING (load_id)"
    )
    assert query(served, lineage) == [(report.rows, report.rows, "run-1")]
    assert query(served, "SELECT DISTINCT status FROM coverage WHERE source = ?", source.name) == [("complete",)]


@pytest.mark.parametrize("source", SOURCES.values(), ids=lambda source: source.name)
@pytest.mark.parametrize(
    "content", [b"", b"<html>Forbidden</html>", b"\x89HDF" + bytes(range(256)), b"GRIB" + b"\0" * 99]
)
def test_every_source_quarantines_what_is_not_its_file(home, source, content):
    add_waypoints(home, A=(21, 126))
    assert source.table in TABLES
    options = {"waypoint": "A"} if "waypoint" in source.options else {}
    assert refusal(load_text(home, source.name, content, **options))
    assert query(home, "SELECT source, extent FROM quarantine") == [(source.name, "file")]


def test_era5_arrives_as_the_service_has_it(served, stand_in):
    fill(served, "era5")
    truth = stand_in.season.surface(datetime(2021, 7, 23, 5), np.array(21.0), np.array(126.0))
    (row,) = query(served, "SELECT wind_ms, temperature_k, pressure_hpa FROM surface WHERE hour(time) = 5")
    assert row == pytest.approx((np.hypot(truth["u10"], truth["v10"]), truth["t2m"], truth["msl"] / 100), rel=1e-6)


def test_era5_across_new_year_and_the_date_line(stand_in, home):
    add_waypoints(home, E=(10, 179.9), W=(10, -179.9))
    fill(home, "era5", Period.of_days(date(2023, 12, 30), date(2024, 1, 2)))
    assert query(home, "SELECT count(*) FROM surface GROUP BY waypoint_id") == [(96,), (96,)]
    assert [job.inputs["area"][3] - job.inputs["area"][1] for job in stand_in.jobs.values()] == [0.25] * 4


def test_the_papers_waypoints_are_one_box_a_month(home):
    load_text(home, "waypoints", paper_waypoints_csv())
    requests = plan(home, SOURCES["era5"], Period.of_years("2020"))
    assert len(requests) == 12
    assert json.loads(requests[0].files[0].address)["area"] == [39.25, 110, 5.5, 157.75]


@given(st.lists(st.tuples(st.floats(-90, 90), st.floats(-180, 179.999)), min_size=1, max_size=30))
def test_boxes_are_modest_and_hold_every_waypoints_nearest_cell(places):
    groups = group_nearby(pd.DataFrame(places, columns=["latitude", "longitude"]))
    assert sum(map(len, groups)) == len(places)
    for group in groups:
        north, west, south, east = enclosing_area(group)
        cells = (group * 4).round() / 4
        assert cells["latitude"].between(south, north).all() and cells["longitude"].between(west, east).all()
        assert east - west <= 70.5 and north - south <= 70.5


def test_a_day_cut_short_at_the_edge_is_finished_next_time(served, stand_in):
    stand_in.era5_edge = datetime(2021, 7, 23, 7)
    assert fill(served, "era5").rows == 8
    stand_in.era5_edge = datetime(2021, 7, 30)
    assert fill(served, "era5").changes.inserted == 16


def test_days_not_yet_published_are_no_fault(served, stand_in):
    today = utc_now().date()
    stand_in.era5_edge -= timedelta(days=2)
    stand_in.fault = lambda method, path: Reply(404) if "gridsat" in path else None
    for name in ("era5", "gridsat", "cma"):
        report = fill(served, name, Period.of_days(today - timedelta(days=6), today + timedelta(days=400)))
        assert (report.rows, report.problems) == (0, [])


def test_old_preliminary_hours_and_hours_without_every_variable_are_asked_for(served):
    whole = {"wind_ms": 1.0, "temperature_k": 290.0, "pressure_hpa": 1000.0}
    upsert(served, SURFACE, surface_rows(24, datetime(2021, 7, 1), **whole))
    upsert(served, SURFACE, surface_rows(24, datetime(2021, 7, 2), **whole, is_preliminary=True))
    upsert(served, SURFACE, surface_rows(24, datetime(2021, 7, 3), wind_ms=1.0))
    (request,) = plan(served, SOURCES["era5"], Period.of_days(date(2021, 7, 1), date(2021, 7, 3)))
    assert json.loads(request.files[0].address)["day"] == ["02", "03"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (cds_error(401, "Authentication failed", f"bad key {KEY}"), "does not accept the key"),
        (cds_error(403, "required licences not accepted", "please visit"), "licence is not accepted"),
        (cds_error(400, "invalid request", f"echo {KEY}"), "did not deliver"),
        (Reply(503), "503"),
    ],
)
def test_cds_errors_are_bounded_explained_and_never_show_the_key(served, stand_in, caplog, reply, cause):
    stand_in.fault = lambda method, path: reply if method == "POST" or reply.status == 503 else None
    with caplog.at_level(logging.DEBUG), pytest.raises(CyclaneError, match=cause) as raised:
        fill(served, "era5")
    assert KEY not in str(raised.value) + caplog.text
    assert len(stand_in.calls) <= 12


def test_a_job_that_never_ends_meets_its_deadline(served, stand_in, monkeypatch):
    monkeypatch.setenv("CYCLANE_CDS_DEADLINE_H", "0.0001")
    stand_in.fault = lambda method, path: json_reply({"status": "accepted"}) if "/jobs/" in path else None
    with pytest.raises(CyclaneError, match="was not done"):
        fill(open_home(), "era5")


@pytest.mark.parametrize(("key", "cause"), [("123:abc", "UID:KEY"), ("", "needs a CDS key"), ('"abc"', "quotes")])
def test_an_unusable_key_is_refused_before_any_call(served, stand_in, monkeypatch, key, cause):
    monkeypatch.setenv("CDSAPI_KEY", key)
    with pytest.raises(CyclaneError, match=cause):
        fill(served, "era5")
    assert stand_in.calls == []


def test_passing_errors_and_cut_replies_are_tried_again(served, stand_in):
    replies = [Reply(200, b"66666", {"Content-Length": "999"}), Reply(503)]
    stand_in.fault = lambda method, path: replies.pop() if replies else None
    assert fill(served, "cma").rows == 114


def test_a_firewalls_page_is_kept_in_quarantine_and_the_gap_stays(served, stand_in):
    stand_in.fault = lambda method, path: Reply(200, b"<html>challenge</html>")
    assert "web page" in refusal(fill(served, "cma"))
    ((kept,),) = query(served, "SELECT kept_file FROM quarantine")
    assert (served.path / kept).read_bytes() == b"<html>challenge</html>"
    assert len(plan(served, SOURCES["cma"], DAY)) == 1


def test_one_absent_image_leaves_the_rest_of_its_day(served, stand_in):
    stand_in.fault = lambda method, path: Reply(404) if ".23.09." in path else None
    report = fill(served, "gridsat")
    assert (report.files, len(report.problems)) == (7, 1)
    (request,) = plan(served, SOURCES["gridsat"], DAY)
    assert [file.name for file in request.files] == ["GRIDSAT-B1.2021.07.23.09.v02r01.nc"]


def test_a_password_in_a_url_is_not_stored(served, stand_in, monkeypatch):
    monkeypatch.setenv("CYCLANE_CMA_URL", stand_in.url.replace("//", "//me:secret@") + "/cma")
    fill(open_home(), "cma")
    assert query(served, "SELECT origin FROM loads") == [(f"{stand_in.url}/cma/CH2021BST.txt",)]
