import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from schemas.tables import SURFACE
from tasks.ingest.data_docs import write_data_docs
from tasks.ingest.validate import validate, validate_each
from tests.helpers import add_waypoints, hours, load, load_text, query, refusal, surface_rows, versions, write


def test_a_stray_value_is_set_aside_and_its_row_keeps_the_rest():
    verdict = validate(SURFACE, surface_rows(wind_ms=5.0, pressure_hpa=[1000, 0, 1001]))
    assert verdict.rows["wind_ms"].tolist() == [5, 5, 5]
    np.testing.assert_array_equal(verdict.rows["pressure_hpa"], [1000, np.nan, 1001])
    (entry,) = verdict.set_aside.itertuples()
    assert (entry.extent, entry.time.hour) == ("value", 1)
    assert '"pressure_hpa":0' in entry.record


@pytest.mark.parametrize(("strays", "passes"), [(10, True), (11, False)])
def test_more_than_a_tenth_is_not_strays(strays, passes):
    verdict = validate(SURFACE, surface_rows(100, wind_ms=[999.0] * strays + [5.0] * (100 - strays)))
    assert len(verdict.rows) == (90 if passes else 0)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (surface_rows(pressure_hpa=101325.0), "outside 860 to 1090, such as 101325"),
        (surface_rows(1, temperature_k=25.0), "temperature_k are outside"),
        (surface_rows(wind_ms=np.nan, pressure_hpa=1000.0), "Every value of wind_ms is missing"),
        (surface_rows(wind_ms=5.0).iloc[:0], "no rows"),
        (surface_rows(wind_ms=5.0, waypoint_id=["A", None, "A"]), "waypoint_id is missing"),
        (surface_rows(3, datetime(2020, 1, 1, 0, 30), wind_ms=5.0), "off the 1-hourly steps"),
        (surface_rows(3, datetime(2150, 1, 1), wind_ms=5.0), "in the future"),
        (surface_rows(wind_ms=5.0, source="guess"), "source is guess"),
        (pd.concat([surface_rows(50, wind_ms=wind) for wind in (5.0, 6.0)]), "share their waypoint_id, time"),
    ],
)
def test_a_batch_that_is_wrong_as_a_whole_is_refused(home, rows, cause):
    verdict = validate(SURFACE, rows)
    assert cause in verdict.refusal
    assert verdict.rows.empty
    assert "must" in (home.path / write_data_docs(home, "load", "file", verdict.suite_result)).read_text().lower()


def test_exact_repeats_collapse_and_a_conflict_keeps_the_first():
    times = hours(datetime(2020, 1, 1), 2)
    verdict = validate(SURFACE, surface_rows(time=[times[0], *times, times[1]], wind_ms=[5.0, 5.0, 6.0, 7.0]))
    assert verdict.rows["wind_ms"].tolist() == [5, 6]
    assert verdict.set_aside["extent"].tolist() == ["row"]


def test_threads_never_swap_verdicts():
    winds = [5.0, 500.0] * 12
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as pool:
            verdicts = list(pool.map(lambda wind: validate(SURFACE, surface_rows(wind_ms=wind)), winds))
    finally:
        sys.setswitchinterval(interval)
    assert [verdict.refusal is None for verdict in verdicts] == [wind == 5 for wind in winds]


def test_results_are_stored_and_a_refused_file_stops_no_other(home):
    add_waypoints(home, A=(20, 125))
    bad, good = (write(home, f"time,wind_ms\n2020-01-01 00:00,{wind}\n") for wind in (500, 5))
    report = load(home, "station", bad, good, waypoint="A")
    assert (report.files, len(report.problems)) == (1, 1)
    assert query(home, "SELECT wind_ms, origin, length(sha256) FROM surface JOIN loads USING (load_id)") == [
        (5, str(good), 64)
    ]
    assert query(home, "SELECT origin, extent FROM quarantine JOIN loads USING (load_id)") == [(str(bad), "file")]
    checks = "SELECT status, is_passed FROM validations JOIN loads USING (load_id) WHERE check_name = ? ORDER BY 1"
    assert query(home, checks, "wind_ms in range") == [("accepted", True), ("refused", False)]


def test_loading_again_changes_no_table_even_with_strays_or_a_refusal(home):
    add_waypoints(home, A=(20, 125))
    text = "time,wind_ms\n2020-01-01 00:00,5\n2020-01-01 01:00,500\n"
    for attempt in range(2):
        before = versions(home)
        assert load_text(home, "station", text, waypoint="A").set_aside == 1
        assert refusal(load_text(home, "station", "nonsense", waypoint="A"))
        assert (versions(home) == before) == (attempt == 1)


def test_data_docs_show_what_failed_and_can_load_or_run_nothing(home):
    add_waypoints(home, A=(20, 125))
    load_text(home, "station", "time,wind_ms,pressure_hpa\n2020-01-01 00:00,512,7\n", "<b>.csv", waypoint="A")
    ((path,),) = query(home, "SELECT data_docs FROM quarantine")
    page = (home.path / path).read_text()
    assert "wind_ms" in page and "pressure_hpa" in page and "512" in page and "&lt;b&gt;.csv" in page
    assert "default-src 'none'" in page and "<script" not in page and "http" not in page.replace("http-equiv", "")


@pytest.mark.parametrize("flaw", [{}, {"wind_ms": 999.0}, {"wind_ms": np.nan}, {"wind_ms": [5, 999.0, 5]}])
def test_a_batch_gets_the_same_verdict_among_good_ones_as_alone(flaw):
    good = surface_rows(200, datetime(2019, 1, 1), wind_ms=5.0)
    batches = [good, surface_rows(**{"wind_ms": 5.0} | flaw)]
    for together, rows in zip(validate_each(SURFACE, batches), batches, strict=True):
        alone = validate(SURFACE, rows)
        assert (together.refusal, len(together.set_aside)) == (alone.refusal, len(alone.set_aside))
        pd.testing.assert_frame_equal(together.rows, alone.rows)
    assert validate_each(SURFACE, [good, good[:0]])[1].refusal
