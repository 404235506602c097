from datetime import date, datetime, timedelta

import pandas as pd
import pytest

from schemas.tables import BACKFILLS, SURFACE, TILES, TRACKS
from schemas.units import utc_now
from tests.helpers import add_waypoints, query, surface_rows
from warehouse.commit import upsert

T0 = datetime(2020, 1, 1)
WHOLE = {"wind_ms": 5.0, "temperature_k": 290.0, "pressure_hpa": 1000.0}


def add_fixes(home, *fixes):
    shared = {"agency": "CMA", "time": T0, "season": 2020, "wind_ms": 18.0, "pressure_hpa": 996.0, "name": None}
    upsert(home, TRACKS, pd.DataFrame([shared | fix for fix in fixes]))


def test_the_sentence_is_the_papers(home):
    # 0.45 degrees of latitude are 50.04 km.
    add_waypoints(home, A=(22.65, 112.3))
    add_fixes(home, {"storm_id": "s", "name": "Aiyunni", "latitude": 23.1, "longitude": 112.3})
    ((text, distance_km),) = query(home, "SELECT text, distance_km FROM texts")
    assert text == (
        "TC Aiyunni is located at 23.1 °N, 112.3 °E, with a maximum sustained wind of 18 m/s and a minimum "
        "central pressure of 996 hPa. The TC center is 50 km away from the target waypoint."
    )
    assert distance_km == pytest.approx(50.038, abs=1e-3)


def test_the_nearest_storm_is_found_across_the_date_line_and_only_at_6_hourly_fixes(home):
    add_waypoints(home, A=(20.0, 179.5))
    add_fixes(
        home,
        {"storm_id": "near", "latitude": 20.0, "longitude": -179.5, "wind_ms": None},
        {"storm_id": "far", "latitude": 20.0, "longitude": 175.0},
        {"storm_id": "far", "latitude": 20.0, "longitude": 175.0, "time": T0 + timedelta(hours=3)},
    )
    ((storm_id, text),) = query(home, "SELECT storm_id, text FROM texts")
    assert storm_id == "near"
    assert text.startswith("TC Unnamed is located at 20.0 °N, 179.5 °W, with an unknown maximum sustained wind")
    assert "104 km" in text


def test_fixes_show_cmas_track_alone_where_there_is_one(home):
    place = {"latitude": 20.0, "longitude": 130.0}
    add_fixes(
        home,
        place | {"storm_id": "both", "agency": "ATCF", "time": T0 - timedelta(hours=6)},
        place | {"storm_id": "both", "agency": "CMA"},
        place | {"storm_id": "other", "agency": "JTWC"},
    )
    assert query(home, "SELECT storm_id, agency FROM fixes ORDER BY 1") == [("both", "CMA"), ("other", "JTWC")]
    assert query(home, "SELECT count(*) FROM storms") == [(2,)]


def test_conditions_prefer_the_station_by_variable_and_count_nothing_twice(home):
    add_waypoints(home, A=(20.0, 125.0))
    add_fixes(
        home, *({"storm_id": name, "latitude": north, "longitude": 125.0} for name, north in (("a", 21), ("b", 25)))
    )
    upsert(home, SURFACE, surface_rows(2, **WHOLE))
    upsert(home, SURFACE, surface_rows(2, source="station", wind_ms=[9.0, None], pressure_hpa=[None, 990.0]))
    upsert(home, TILES, pd.DataFrame({"waypoint_id": "A", "time": [T0, T0 + timedelta(hours=6)], "min_k": 200.0}))
    assert query(
        home, "SELECT hour(time), wind_ms, wind_source, pressure_hpa, storm_id, min_k FROM conditions ORDER BY 1"
    ) == [
        (0, 9.0, "station", 1000.0, "a", 200.0),
        (1, 5.0, "era5", 990.0, "a", None),
        (6, None, None, None, None, 200.0),
    ]


def test_coverage_tells_complete_partial_missing_and_unpublished_apart(home):
    add_waypoints(home, A=(20.0, 125.0))
    today = utc_now().date()
    periods = [
        ("era5", date(2020, 1, 1), date(2020, 1, 4)),
        ("era5", today, today),
        ("cma", date(2019, 6, 1), date(2020, 1, 2)),
    ]
    upsert(home, BACKFILLS, pd.DataFrame(periods, columns=BACKFILLS.column_names))
    upsert(home, SURFACE, surface_rows(30, **WHOLE))
    upsert(home, SURFACE, surface_rows(24, datetime(2020, 1, 3), wind_ms=5.0))
    add_fixes(home, {"storm_id": "s", "latitude": 20.0, "longitude": 125.0})
    assert query(home, "SELECT source, first_day, stored, status FROM coverage ORDER BY ALL") == [
        ("cma", date(2019, 1, 1), 0, "missing"),
        ("cma", date(2020, 1, 1), 1, "complete"),
        ("era5", date(2020, 1, 1), 24, "complete"),
        ("era5", date(2020, 1, 2), 6, "partial"),
        ("era5", date(2020, 1, 3), 0, "missing"),
        ("era5", date(2020, 1, 4), 0, "missing"),
        ("era5", today, 0, "not yet published"),
    ]
