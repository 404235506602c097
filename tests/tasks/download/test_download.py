import itertools
import json
import logging
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import requests
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from schemas.period import Period
from schemas.tables import FRAMES, SURFACE, TABLES
from schemas.units import utc_now
from schemas.waypoints import paper_waypoints_csv
from tasks.download.fetches import record_attempts
from tasks.download.periods import keep_complete
from tasks.download.plan import make_plan
from tasks.download.run import run_request
from tasks.ingest.load import LoadReport
from tasks.reports.tile_files import load_tile
from tasks.simulation import cds
from tasks.simulation.cds import KEY
from tasks.simulation.services import Reply, json_reply
from tasks.sources.base import Wanted
from tasks.sources.era5.plan import enclosing_area, group_nearby
from tasks.sources.registry import SOURCES, downloadable
from tests.helpers import add_waypoints, load_text, query, refusal, surface_rows, write
from warehouse.commit import upsert
from warehouse.home import open_home

DAY = Period.of_days(date(2021, 7, 23), date(2021, 7, 23))


@pytest.fixture
def served(stand_in, home):
    add_waypoints(home, A=(21.1, 126.1))
    return home


def cds_error(status, title, detail):
    return json_reply(*cds.error(status, title, detail))


def plan(home, source, period=DAY):
    return make_plan(home, source, [Wanted(period, is_named=True)]).requests


def fill(home, name, period=DAY):
    """The report, with a problem for each failure."""
    total = LoadReport()
    for request in plan(home, SOURCES[name], period):
        report, attempts = run_request(home, SOURCES[name], request, "run-1")
        record_attempts(home, name, attempts)
        total.add(report)
        total.problems += [attempt.reason for attempt in attempts if attempt.is_failure]
    return total


@pytest.mark.parametrize("source", downloadable(), ids=lambda source: source.name)
def test_every_download_fills_its_gap_once_with_lineage(served, source, clock):
    if source.table is FRAMES:
        fill(served, "cma")
        keep_complete(served, [source], Wanted(DAY))
    if source.download.is_live:
        clock(DAY.start + timedelta(hours=4))
    report = fill(served, source.name)
    assert report.rows and not report.problems
    assert plan(served, source, DAY) == []
    lineage = (
        f"SELECT count(*), count(origin), min(flow_run_id) FROM {source.table.name} LEFT JOIN loads USING (load_id)"
    )
    assert query(served, lineage) == [(report.rows, report.rows, "run-1")]
    statuses = query(served, "SELECT DISTINCT status FROM coverage WHERE source = ?", source.name)
    assert statuses == ([] if source.download.is_live else [("complete",)])


@pytest.mark.parametrize("source", SOURCES.values(), ids=lambda source: source.name)
@pytest.mark.parametrize(
    "content", [b"", b"<html>Forbidden</html>", b"\x89HDF" + bytes(range(256)), b"GRIB" + b"\0" * 99]
)
@pytest.mark.slow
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


def test_a_plan_counts_the_disk_of_overlapping_tiles_once(home):
    add_waypoints(home, A=(21, 126))
    alone = plan(home, SOURCES["gridsat"])[0].files[0].stored_bytes
    add_waypoints(home, B=(21.01, 126), C=(-20, 60))
    # A tile of 256 pixels that lies across the blocks' edges touches five of them each way.
    assert (alone, plan(home, SOURCES["gridsat"])[0].files[0].stored_bytes) == (25 * 5000, 50 * 5000)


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
    stand_in.era5_edge = utc_now() - timedelta(days=8)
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


def test_preliminary_hours_are_replaced_once_their_month_is_final(served, clock):
    flags = "SELECT DISTINCT is_preliminary FROM surface"
    clock(datetime(2021, 8, 1))
    fill(served, "era5")
    clock(datetime(2021, 10, 1))
    assert (query(served, flags), plan(served, SOURCES["era5"])) == ([(True,)], [])
    upsert(served, SURFACE, surface_rows(1, DAY.start, wind_ms=77.0, is_preliminary=True))
    clock(datetime(2021, 10, 7))
    assert fill(served, "era5").changes.updated == 24
    assert query(served, flags) == [(False,)] and query(served, "FROM surface WHERE wind_ms = 77") == []


def test_a_day_of_nan_inside_a_delivery_does_not_count(served, stand_in):
    real = stand_in.season.surface
    stand_in.season.surface = lambda time, *place: {
        name: values * (np.nan if time.day == 24 else 1) for name, values in real(time, *place).items()
    }
    period = Period.of_days(date(2021, 7, 23), date(2021, 7, 25))
    assert fill(served, "era5", period).rows == 48
    assert [request.files[0].period.first_day.day for request in plan(served, SOURCES["era5"], period)] == [24]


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
    with caplog.at_level(logging.DEBUG):
        problem = refusal(fill(served, "era5"))
    assert cause in problem and KEY not in problem + caplog.text
    # A lasting error is not tried again.
    assert len(stand_in.calls) == (5 if reply.status == 503 else 3)


@pytest.mark.parametrize(("key", "cause"), [("123:abc", "UID:KEY"), ("", "needs a CDS key"), ('"abc"', "quotes")])
def test_an_unusable_key_is_refused_before_any_call(served, stand_in, monkeypatch, key, cause):
    monkeypatch.setenv("CDSAPI_KEY", key)
    assert cause in refusal(fill(served, "era5"))
    assert stand_in.calls == []


def test_a_job_that_outlasts_the_run_is_picked_up_even_when_more_days_are_wanted(served, stand_in, monkeypatch):
    monkeypatch.setenv("CYCLANE_CDS_DEADLINE_H", "1e-12")
    assert "still queued or running" in refusal(fill(open_home(), "era5"))
    assert fill(served, "era5", Period.of_days(date(2021, 7, 22), date(2021, 7, 24))).rows == 72
    assert [job.inputs["day"] for job in stand_in.jobs.values()] == [["23"], ["22", "24"]]


def test_a_job_that_another_run_finishes_while_this_one_plans_is_not_paid_for_again(served, stand_in):
    era5 = SOURCES["era5"]

    def missing_as_the_other_run_ends(home, wanted):
        stale = era5.download.missing(home, wanted)
        fill(home, "era5")
        # A source builds its files after it has read the tables.
        return [
            replace(request, files=tuple(replace(file, planned_at=utc_now()) for file in request.files))
            for request in stale
        ]

    overtaken = replace(era5, download=replace(era5.download, missing=missing_as_the_other_run_ends))
    (request,) = plan(served, overtaken)
    _, (attempt,) = run_request(served, era5, request)
    assert attempt.status == "loaded" and len(stand_in.jobs) == 1


@pytest.mark.parametrize(("name", "variable"), [("cma", "CYCLANE_CMA_URL"), ("era5", "CDSAPI_URL")])
def test_an_outage_is_told_in_words(served, monkeypatch, name, variable):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv(variable, f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert refusal(fill(open_home(), name)).endswith(" (no connection); try again later.")


def test_a_tls_error_on_a_poll_keeps_the_job(served, stand_in, monkeypatch):
    send, polls = requests.Session.send, itertools.count(1)

    def flaky(session, request, **options):
        if "/jobs/" in request.url and next(polls) == 2:
            raise requests.exceptions.SSLError("UNEXPECTED_EOF")
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", flaky)
    assert fill(served, "era5").rows == 24 and len(stand_in.jobs) == 1


def test_a_request_that_is_too_large_is_split(served, stand_in):
    stand_in.cost_limit = 24 * 4 * 6 * 2
    assert fill(served, "era5", Period.of_days(date(2021, 7, 1), date(2021, 7, 7))).rows == 168
    assert sorted(day for job in stand_in.jobs.values() for day in job.inputs["day"]) == [f"0{n}" for n in range(1, 8)]


def test_a_year_stays_under_the_netcdf_limit(served):
    asked = [json.loads(request.files[0].address) for request in plan(served, SOURCES["era5"], Period.of_years("2020"))]
    assert sum(len(each["day"]) for each in asked) == 366
    assert max(len(each["day"]) * len(each["time"]) * len(each["variable"]) for each in asked) <= 20_166


@pytest.mark.parametrize(
    ("status", "text", "loads"),
    [("rejected", "Number queued requests for this dataset is temporarily limited.", True), ("failed", "MARS", False)],
)
def test_a_full_queue_passes_and_a_failed_job_does_not(served, stand_in, status, text, loads):
    def first_job_ends_badly(method, path):
        if "/jobs/" in path and next(iter(stand_in.jobs)) in path:
            ending = json_reply({"status": status, "links": [{"rel": "self", "href": stand_in.url + path}]})
            return json_reply({"title": "The job", "traceback": text}, 400) if path.endswith("results") else ending
        return None

    stand_in.fault = first_job_ends_badly
    assert bool(fill(served, "era5").rows) == loads
    fill(served, "era5")
    assert query(served, "SELECT count(*) FROM surface") == [(24,)] and len(stand_in.jobs) == 2


def test_a_job_that_cds_has_forgotten_is_submitted_again(served, stand_in, monkeypatch):
    monkeypatch.setenv("CYCLANE_CDS_DEADLINE_H", "1e-12")
    fill(open_home(), "era5")
    stand_in.jobs.clear()
    assert fill(served, "era5").rows == 24


@pytest.mark.parametrize("name", ["era5", "cma"])
def test_retry_after_is_honoured(served, stand_in, monkeypatch, name):
    replies, pauses = [Reply(429, b"", {"Retry-After": "17"})], []
    stand_in.fault = lambda method, path: replies.pop() if replies and "messages" not in path else None
    monkeypatch.setattr("tasks.sources.clients.retry.pause", pauses.append)
    assert fill(served, name).rows and pauses == [17]


def test_a_result_damaged_on_the_way_is_downloaded_again_not_paid_for_again(served, stand_in):
    spoilt = [True]
    stand_in.tamper = lambda path, reply: (
        Reply(200, bytes(len(reply.body))) if path.endswith(".nc") and spoilt and spoilt.pop() else reply
    )
    assert fill(served, "era5").rows == 24 and len(stand_in.jobs) == 1
    ((kept,),) = query(served, "SELECT kept_file FROM quarantine")
    assert set((served.path / kept).read_bytes()) == {0}


def test_passing_errors_and_cut_replies_are_tried_again(served, stand_in):
    replies = [Reply(200, b"66666", {"Content-Length": "999"}), Reply(503)]
    stand_in.fault = lambda method, path: replies.pop() if replies else None
    assert fill(served, "cma").rows == 114


@pytest.mark.parametrize(("name", "variable"), [("cma", "CYCLANE_CMA_URL"), ("era5", "CDSAPI_URL")])
def test_a_reply_that_only_trickles_meets_a_deadline(served, monkeypatch, name, variable):
    def trickle():
        with suppress(OSError), listener.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            for _ in range(1000):
                client.sendall(b" ")
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        monkeypatch.setenv(variable, f"http://127.0.0.1:{listener.getsockname()[1]}")
        for setting, value in (("HTTP_TIMEOUT_S", "0.3"), ("DOWNLOAD_DEADLINE_S", "0.3"), ("HTTP_ATTEMPTS", "1")):
            monkeypatch.setenv(f"CYCLANE_{setting}", value)
        assert "(no answer in time)" in refusal(fill(open_home(), name))


@pytest.mark.parametrize("reply", [Reply(468, b"<html>"), Reply(200, b"\n<!DOCTYPE html><p>challenge")])
def test_cmas_firewall_is_a_refusal_that_names_the_inbox(served, stand_in, reply):
    stand_in.fault = lambda method, path: reply
    assert str(served.path / "inbox") in refusal(fill(served, "cma"))
    assert len(stand_in.calls) == 1


@pytest.mark.parametrize("chunks", [(1, 2000, 5143), (1, 500, 1286)])
def test_only_the_infrared_variable_is_transferred(served, stand_in, tmp_path, chunks):
    random, path, sent = np.random.default_rng(0), tmp_path / "whole.nc", []
    packed = np.tile(random.integers(0, 9000, (2000, 139), np.int16), 37)
    with xr.open_dataset(write(served, stand_in.image(DAY.start)), mask_and_scale=False) as simulated:
        whole = simulated.load().drop_encoding()
    whole["irwin_cdr"][0] = packed
    whole["irwvp"] = ("y", "x"), random.integers(0, 9000, (2000, 2000), np.int16)
    whole[["irwvp", "irwin_cdr"]].to_netcdf(path, encoding={"irwin_cdr": {"zlib": True, "chunksizes": chunks}})
    stand_in.image = lambda time: path.read_bytes()
    stand_in.tamper = lambda path, reply: sent.append(len(reply.body)) or reply
    assert fill(served, "gridsat", Period(DAY.start, DAY.start + timedelta(hours=3))).rows == 1
    assert sum(sent) < path.stat().st_size - 7_500_000
    assert load_tile(served, "A", DAY.start)[128, 128] == pytest.approx(200 + packed[1301, 4373] / 100)
    assert not list((served.path / "scratch").rglob("*.nc"))


def test_the_second_mirror_serves_what_the_first_cannot_even_without_ranges(served, stand_in, monkeypatch):
    monkeypatch.setenv("CYCLANE_GRIDSAT_URL", f"{stand_in.url}/first {stand_in.url}/second")
    first = {"00": Reply(404), "03": Reply(500)}
    stand_in.fault = lambda method, path: (
        first[path[-12:-10]]
        if "first" in path
        else Reply(200, stand_in.image(DAY.start.replace(hour=int(path[-12:-10]))))
    )
    assert fill(open_home(), "gridsat", Period(DAY.start, DAY.start + timedelta(hours=6))).rows == 2
    assert query(served, "SELECT bool_and(origin LIKE '%/second/%') FROM loads") == [(True,)]


def test_a_password_in_a_url_is_not_stored(served, stand_in, monkeypatch):
    monkeypatch.setenv("CYCLANE_CMA_URL", stand_in.url.replace("//", "//me:secret@") + "/cma")
    fill(open_home(), "cma")
    assert query(served, "SELECT origin FROM loads") == [(f"{stand_in.url}/cma/CH2021BST.txt",)]
