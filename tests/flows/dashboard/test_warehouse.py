from datetime import date, datetime

import pandas as pd
import pytest

from flows.dashboard.coverage import kept_periods
from flows.dashboard.runs import Runs
from schemas.period import Period
from schemas.tables import FETCHES, SURFACE
from tasks.download.periods import keep_complete
from tasks.simulation.ensemble import run_file
from tasks.sources.base import Wanted
from tasks.sources.registry import SOURCES
from tests.flows.dashboard.pages import client_of, headline_of, press, text_of
from tests.helpers import add_waypoints, load_text, query, surface_rows
from warehouse.commit import upsert
from warehouse.query import connect


def keep(home, first_day, last_day, *waypoint_ids):
    keep_complete(home, [SOURCES["era5"]], Wanted(Period.of_days(first_day, last_day), waypoint_ids))


@pytest.fixture
def gappy(home):
    """Of four kept days, the first is stored and the rest are missing."""
    add_waypoints(home, A=(21, 126))
    upsert(home, SURFACE, surface_rows(24, wind_ms=5.0, temperature_k=300.0, pressure_hpa=1000.0))
    keep(home, date(2020, 1, 1), date(2020, 1, 4))
    return home


def test_an_old_periods_broken_day_turns_the_line_red_and_has_its_bar_and_button(gappy):
    client = client_of(gappy)
    assert headline_of(client.get("warehouse"))[0] == "good"
    keep(gappy, date(2005, 6, 1), date(2005, 6, 2))
    failure = {"source": "era5", "name": "x", "status": "failed", "reason": "<b>CDS</b> is down.", "attempts": 1}
    times = {"start_at": datetime(2005, 6, 2), "end_at": datetime(2005, 6, 3), "checked_at": datetime(2021, 1, 1)}
    upsert(gappy, FETCHES, pd.DataFrame([failure | times]))
    page = client.get("warehouse")
    assert headline_of(page)[0] == "bad"
    assert text_of(page, "gaps") == (
        "Gaps 3 broken era5 2 Jun 2005 Fill missing era5 2 Jan 2020 to 4 Jan 2020 Fill missing era5 1 Jun 2005 Fill "
        "era5 failed for 1 file: <b>CDS</b> is down."
    )
    with connect(gappy) as connection:
        bars = [bar for kept in kept_periods(connection) for bar in kept.bars]
    assert [[(run.status, run.left_percent, run.width_percent) for run in bar.runs] for bar in bars] == [
        [("complete", 0, 25), ("missing", 25, 75)],
        [("missing", 0, 50), ("broken", 50, 50)],
    ]
    refused = press(client, page, "Fill era5, 2 Jun 2005")
    assert refused.status_code == 400 and "set PREFECT_API_URL" in refused.text


@pytest.mark.slow
def test_a_gaps_button_asks_only_for_the_waypoints_that_are_kept(gappy, monkeypatch):
    add_waypoints(gappy, B=(22, 125), C=(23, 124))
    keep(gappy, date(2005, 6, 1), date(2005, 6, 2), "A", "C")
    started = []
    monkeypatch.setattr(Runs, "start", lambda _, flow_name, form: started.append((flow_name, form)))
    client = client_of(gappy)
    press(client, press(client, client.get("warehouse"), "Fill era5, 1 Jun 2005"), "Fill era5, 1 Jan 2020")
    common = {"sources": ["era5"], "all_imagery": False}
    assert started == [
        ("backfill", {"first_day": "2005-06-01", "last_day": "2005-06-02", "waypoints": "A,C", **common}),
        ("backfill", {"first_day": "2020-01-01", "last_day": "2020-01-04", "waypoints": "", **common}),
    ]


@pytest.mark.slow
def test_a_kept_period_is_withdrawn_only_after_asking_and_its_data_stays(gappy):
    client = client_of(gappy)
    question = client.get("warehouse/withdraw?first_day=2020-01-01&last_day=2020-01-02")
    assert query(gappy, "SELECT first_day FROM backfills") == [(date(2020, 1, 1),)]
    assert "no longer kept complete. To undo this, run cyclane restore" in text_of(press(client, question, "Withdraw"))
    assert query(gappy, "SELECT first_day, last_day FROM backfills") == [(date(2020, 1, 3), date(2020, 1, 4))]
    assert query(gappy, "SELECT count(*) FROM surface") == [(24,)]
    assert "No day from 2020-01-01 to 2020-01-02 is kept" in press(client, question, "Withdraw").text
    for days in ("first_day=2020-01-04&last_day=2020-01-03", "first_day=x", "first_day=2020-01-01&last_day=9999-12-31"):
        assert client.get(f"warehouse/withdraw?{days}").status_code == 400


@pytest.mark.slow
def test_damage_is_red_and_leaves_the_rest_of_the_page(gappy):
    next((gappy.path / "delta" / "surface").rglob("*.parquet")).write_bytes(b"cut")
    page = client_of(gappy).get("warehouse")
    assert headline_of(page)[0] == "bad" and "The table surface is damaged" in page.text
    assert "cannot be shown" in text_of(page, "coverage") and "A 21.0N 126.0E" in text_of(page, "waypoints")


@pytest.mark.slow
def test_a_refused_file_links_to_its_data_docs(gappy):
    rows = "".join(f"2020-01-01 0{hour}:00,900\n" for hour in range(9))
    load_text(gappy, "station", f"time,wind_ms\n{rows}", "<i>buoy.csv", waypoint="A")
    client = client_of(gappy)
    page = client.get("warehouse")
    assert "station <i>buoy.csv: the file" in text_of(page, "quarantine")
    ((data_docs,),) = query(gappy, "SELECT data_docs FROM quarantine")
    assert f'href="/cyclane/{data_docs}"' in page.text and "is refused" in client.get(data_docs).text


def test_the_ensembles_newest_data_is_its_last_run(home):
    load_text(home, "ensemble", run_file(datetime(2021, 7, 20, 12), ()))
    assert "ensemble 20 Jul 2021" in text_of(client_of(home).get("warehouse"), "freshness")
