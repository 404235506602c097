import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from flows.live import live
from flows.modelling import forecast
from schemas.period import ALL_TIME
from schemas.tables import SURFACE, WIND_FORECASTS
from tasks.modelling.madiff.samples import find_cases
from tasks.modelling.madiff.storm_numbers import storm_ahead
from tasks.modelling.registry import promote
from tasks.reports.fans import _winds_while_it_lasts
from tasks.risk.table import fill_hindcast_risk
from tasks.simulation.feeds import deck_text
from tasks.simulation.files import cma_text
from tasks.simulation.services import Reply
from tasks.simulation.weather import Season
from tasks.voyage.fleet.ships import add_ship
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import read_route
from tests.feeds import b_deck, straight
from tests.helpers import (
    add_waypoints,
    data_calls,
    frame,
    load_text,
    query,
    store_season,
    train_briefly,
    versions,
    write,
)
from warehouse.commit import upsert
from warehouse.query import connect

NOW = datetime(2021, 7, 23, 10, 5)
GALES = """
    SELECT waypoint_id, valid_at, avg(is_gale::INTEGER) AS madiff FROM (
        SELECT waypoint_id, valid_at, bool_or(kt >= 34)
            OVER (PARTITION BY waypoint_id, member ORDER BY valid_at) AS is_gale
        FROM wind_forecasts, unnest(members_kt) WITH ORDINALITY AS members (kt, member) WHERE valid_at > '{after}'
    ) GROUP BY ALL
"""


@pytest.fixture
def trained(stand_in, home, prefect_url, clock, monkeypatch):
    """Both models, on last year's storms and ERA5."""
    clock(NOW)
    store_season(home, Season(datetime(2020, 7, 20), storms=3), days=19)
    upsert(home, SURFACE, frame(home, "FROM surface").assign(source="era5"))
    for model in ("madiff", "tcdm"):
        promote(home, train_briefly(home, model).model_id)
    monkeypatch.setattr("flows.live.FORECAST_LOOK_BACK", timedelta(hours=17))
    monkeypatch.setattr(
        "flows.live._older_gap_starts", lambda home, now: {"gfs": now - timedelta(hours=19), "gmgsi": now}
    )
    return home


def test_a_live_run_forecasts_from_gfs_and_the_feeds_once_and_for_all(trained, stand_in, clock):
    run = live()
    assert not any("/api/" in path for _, path in stand_in.calls) and len(run.forecasts) == 3
    assert query(
        trained,
        "SELECT count(DISTINCT time), max(hour(time)) FILTER (day(time) = 23) FROM surface WHERE source = 'gfs'",
    ) == [(19, 10)]
    assert query(trained, "SELECT DISTINCT source FROM tiles") == [("gmgsi",)]
    issues = "SELECT DISTINCT hour(issued_at), is_hindcast, inputs FROM {}"
    ((*madiff, inputs),), ((*tcdm, _),) = (
        query(trained, issues.format(name)) for name in ("wind_forecasts", "intensity_forecasts")
    )
    assert madiff == tcdm == [6, False]
    assert json.loads(inputs) == {
        "surface": {"source": "gfs", "age_h": 4.1},
        "track": {"source": "CMA cma-live", "age_h": 4.1},
    }
    risk = frame(
        trained,
        f"FROM wind_risk LEFT JOIN ({GALES.format(after=NOW)}) USING (waypoint_id, valid_at) "
        "ORDER BY waypoint_id, lead_h",
    )
    assert set(risk["status"]) == {"assessed"} and not (risk["p34"] < risk["madiff"]).any() and risk["p34"].max() > 0.9
    assert (risk.groupby("waypoint_id")["p34"].diff().dropna() >= 0).all() and (risk["p50"] <= risk["p34"]).all()
    assert " was at " in run.forecasts[-1].notes[0] and "kt on 23 Jul 06:00 UTC" in run.forecasts[-1].notes[0]
    # An official forecast is not mixed with TCDM.
    assert (
        "TCDM" not in risk["inputs"][0]
        and risk["model_ids"][0].startswith("madiff")
        and "," not in risk["model_ids"][0]
    )
    assert run.forecasts[0].table.headers[-3:] == ["34 kt", "50 kt", "64 kt"] and "unknown" not in str(
        run.forecasts[0].table.rows
    )
    # GFS is an input, and never a label.
    with connect(trained) as connection:
        cases = find_cases(connection, "era5", ALL_TIME).query("time > '2021'")
    assert len(cases) and not (cases["is_trainable"] | cases["is_scored"]).any()
    before = versions(trained)
    upsert(trained, SURFACE, frame(trained, "FROM surface WHERE source = 'gfs'").assign(wind_ms=30.0))
    live()
    assert all(
        versions(trained)[name] == before[name] for name in ("wind_forecasts", "intensity_forecasts", "wind_risk")
    )


def test_with_no_feed_the_risk_is_unknown_until_one_answers(served, stand_in, clock, monkeypatch):
    clock(NOW)
    monkeypatch.setattr("flows.live.FORECAST_LOOK_BACK", timedelta(hours=1))
    monkeypatch.setattr("flows.live._older_gap_starts", lambda home, now: {"gfs": now, "gmgsi": now})
    stand_in.fault = lambda method, path: Reply(503) if "nmc" in path or "jtwc" in path else None
    assert live(return_state=True).is_failed()
    assert query(served, "SELECT DISTINCT status, p34 FROM wind_risk") == [("unknown", None)]
    stand_in.fault = lambda method, path: Reply(503) if "nmc" in path else None
    assert live(return_state=True).is_completed()
    # The waypoint is 181 km from a storm that is leaving, whose gales reach 0.85 * 209 km.
    assert query(served, "SELECT status, max(p34) BETWEEN 0.3 AND 0.7, count(*) FROM wind_risk GROUP BY ALL") == [
        ("assessed", True, 40)
    ]


def test_a_monsoon_gale_that_madiff_expects_is_in_the_risk_far_from_any_storm(home):
    add_waypoints(home, A=(10, 150))
    at, members_kt = datetime(2021, 1, 1), np.full((24, 7), 20, np.float32)
    members_kt[5, 6], members_kt[9, [0, 6]] = 55, 40
    rows = {"model_id": "m", "waypoint_id": "A", "issued_at": at, "lead_h": range(1, 25), "is_hindcast": True}
    upsert(
        home,
        WIND_FORECASTS,
        pd.DataFrame(rows).assign(valid_at=pd.date_range(at, periods=25, freq="h")[1:], members_kt=list(members_kt)),
    )
    fill_hindcast_risk(home, [at], model_ids=["m"])
    found = frame(home, "FROM wind_risk WHERE lead_h IN (5, 6, 10, 120) ORDER BY lead_h")
    assert list(found["p34"][:3]) == [0, 1 / 7, 2 / 7] and list(found["p50"][:3]) == [0, 1 / 7, 1 / 7]
    # Its gale still stands at the last lead, beside what may have formed by then.
    assert (found["p34"] - found["p34_unformed"])[3] == pytest.approx(2 / 7, abs=0.001)
    assert set(found["status"]) == {"partial"}


def test_the_physics_loss_takes_the_official_forecast_where_there_is_one(home):
    season, at = Season(datetime(2021, 7, 20)), datetime(2021, 7, 22)
    load_text(home, "atcf", deck_text(season, 0, "BEST", ALL_TIME.end) + deck_text(season, 0, "JTWC", at))
    times = [at, at + timedelta(hours=6)]
    ends = [season.storms[0].fix(time + timedelta(hours=24)) for time in times]
    cases = pd.DataFrame(
        {
            "storm_id": "WP012021",
            "time": times,
            "latitude": [end.latitude for end in ends],
            "longitude": [end.longitude for end in ends],
        }
    )
    with connect(home) as connection:
        # The simulated forecasts drift 30 km a day from the truth.
        assert storm_ahead(connection, cases)["distance_km"][:, -1] == pytest.approx([30, 0], abs=8)


@pytest.fixture
def brief(served, clock, monkeypatch):
    """A live run that asks for an hour of GFS."""
    clock(NOW)
    monkeypatch.setattr("flows.live.FORECAST_LOOK_BACK", timedelta(hours=1))
    monkeypatch.setattr("flows.live._older_gap_starts", lambda home, now: {"gfs": now, "gmgsi": now})
    return served


def test_the_chances_are_stored_and_told_whatever_fails_after_the_feeds(notifications, heartbeats, brief, monkeypatch):
    route = read_route(write(brief, "latitude,longitude\n21.1,126.1\n23,123\n", "route.csv"))
    add_ship(brief, "Star", route, VoyageRequest(NOW, speed_kt=10, wants_advice=False))
    monkeypatch.setattr("flows.fill.make_plan", lambda *arguments: 1 / 0)
    assert live(return_state=True).is_failed()
    assert query(brief, "SELECT status, max(p34) > 0.3 FROM wind_risk GROUP BY ALL") == [("assessed", True)]
    ((headline,),) = query(brief, "SELECT headline FROM voyage_risk")
    ship, waypoint, failure = notifications
    assert ship == {"subject": "Star: avoid", "text": f"Star: avoid\nStar: {headline}"}
    assert "A: the chance of a gale within 120 h is" in waypoint["text"] and "ZeroDivisionError" in failure["text"]
    assert heartbeats == ["/beat"] and query(brief, "SELECT count(DISTINCT run_at) FROM ensemble_tracks") == [(1,)]


def test_a_service_that_is_down_is_asked_one_question(brief, stand_in):
    stand_in.fault = lambda method, path: Reply(503)
    assert live(return_state=True).is_failed()
    assert len(data_calls(stand_in, "/gfs/")) == len(data_calls(stand_in, "/gmgsi/")) == 1


@pytest.mark.slow
def test_a_second_run_in_the_hour_that_knows_more_rewrites_nothing_and_is_issued_later(brief, stand_in, clock):
    storms, stand_in.season.storms = stand_in.season.storms, []
    live()
    stand_in.season.storms = storms
    clock(NOW + timedelta(minutes=30))
    assert "10:35" in live().forecasts[-1].table.title
    issues = "SELECT minute(issued_at), max(p34) > 0.3 FROM wind_risk GROUP BY 1 ORDER BY 1"
    assert query(brief, issues) == [(0, False), (35, True)]


@pytest.mark.slow
def test_a_fix_at_an_odd_minute_is_no_issue_time(trained):
    season = Season(datetime(2020, 7, 20), storms=3)
    stray = straight("AL092020", datetime(2020, 7, 23, 18, 5), (33, -79), [70])
    load_text(trained, "atcf", b_deck(stray))
    wind, _, _ = forecast(at := season.storms[0].born_at + timedelta(hours=66), at + timedelta(hours=1))
    assert at == datetime(2020, 7, 23, 18) and len(wind.table.rows) == 3
    assert query(trained, "SELECT count(*) FROM texts WHERE minute(time) != 0") == [(0,)]


@pytest.mark.slow
def test_a_period_shows_every_waypoints_worst_time_and_no_wind_for_a_storm_that_is_gone(trained):
    add_waypoints(trained, PORT=(22.5, 123), FAR=(5, 150))
    wind, intensity, risk = forecast(datetime(2020, 7, 21), datetime(2020, 7, 27))
    assert query(trained, "SELECT count(DISTINCT issued_at) FROM wind_risk") == [(24,)]
    rows = {row[0]: row for row in risk.table.rows}
    assert len(rows) == 5 and risk.table.rows[-1][0] == "FAR" and rows["PORT"][1] < "2020-07-25"
    ((worst,),) = query(trained, "SELECT max(p34) FROM wind_risk WHERE waypoint_id = 'PORT'")
    assert int(rows["PORT"][5].strip("≥%")) == pytest.approx(100 * worst, abs=2) and worst > 0.5
    assert "from 2020-07-2" in wind.table.title and wind.table.title.split("from ")[1] < "2020-07-25"
    assert "Unknown" not in str(wind.notes) and any("best tracks" in note for note in risk.notes)
    path = frame(trained, "FROM intensity_forecasts ORDER BY issued_at, lead_h LIMIT 20")
    path["dissipation_probability"] = np.where(path["lead_h"] < 48, 0.9, 0.96)
    assert [each == "gone" for each in _winds_while_it_lasts(path)] == [False, True, True] and intensity.table.rows


def test_the_risk_needs_no_model(served):
    load_text(served, "cma", cma_text(Season(datetime(2021, 7, 20))))
    (risk,) = forecast(datetime(2021, 7, 22), datetime(2021, 7, 23))
    assert query(served, "SELECT count(DISTINCT issued_at), max(p34) > 0.5 FROM wind_risk") == [(4, True)]
    assert risk.table.rows[0][0] == "A"
