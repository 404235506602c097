import shutil
from dataclasses import replace
from datetime import date, datetime, timedelta

import pytest

from flows.backfill import backfill
from flows.nightly import nightly
from flows.runtime.notify import notify
from schemas.period import Period
from tasks.download.periods import claim
from tasks.modelling.registry import promote
from tasks.simulation.services import Reply
from tasks.simulation.weather import Season
from tasks.sources.registry import SOURCES
from tests.flows.test_backfill import artifacts
from tests.helpers import add_waypoints, data_calls, query, store_season, train_briefly
from warehouse.home import create_home

UNFINISHED = "SELECT source, first_day, status FROM coverage WHERE status NOT IN ('complete', 'not yet published')"
INIT = datetime(2021, 8, 2, 3)


@pytest.fixture
def fresh(stand_in, prefect_url, notifications, clock, tmp_path, monkeypatch):
    """A home made on 2 August 2021, when July's images are not yet out."""
    clock(INIT)
    monkeypatch.setenv("CYCLANE_HOME", str(tmp_path / "home"))
    home = create_home(tmp_path / "home")
    add_waypoints(home, A=(21.1, 126.1))
    return home


def night(clock, days):
    clock(INIT + timedelta(days=days))
    return nightly(return_state=True)


def test_a_first_night_reaches_back_30_days_is_green_and_names_the_next_command(
    fresh, stand_in, clock, notifications, heartbeats
):
    result = night(clock, 0).result()
    assert {filled.source: filled.verdict for filled in result.results} == {
        "cma": "not yet published",
        "ibtracs": "complete",
        "era5": "complete so far",
        "gridsat": "not yet published",
    }
    assert heartbeats == ["/beat"]
    assert query(fresh, "SELECT min(time), max(time) FROM surface") == [
        (datetime(2021, 7, 3), datetime(2021, 7, 28, 3))
    ]
    assert query(fresh, "SELECT DISTINCT agency FROM storms") == [("USA",)]
    assert query(fresh, UNFINISHED) == notifications == []
    assert "`cyclane train madiff`" in result.notes[-1]
    # It stops at the producer's edge, rather than asking for every image up to today.
    assert len(data_calls(stand_in, "gridsat")) < 40
    add_waypoints(fresh, B=(22, 125))
    assert night(clock, 1).is_completed()
    assert query(fresh, "SELECT count(*) FROM surface GROUP BY waypoint_id") == [(26 * 24 + 4,)] * 2


def test_an_ibtracs_outage_keeps_old_tracks_loads_era5_fails_and_tells_once(
    fresh, stand_in, clock, notifications, heartbeats
):
    stand_in.gridsat_edge = datetime(2021, 6, 30)
    night(clock, 0)
    fixes = query(fresh, "FROM fixes ORDER BY ALL")
    stand_in.fault = lambda method, path: Reply(404) if "ibtracs" in path else Reply(468) if "cma" in path else None
    assert night(clock, 8).is_failed()
    assert query(fresh, "FROM fixes ORDER BY ALL") == fixes
    assert query(fresh, "SELECT max(time) FROM surface") == [(datetime(2021, 8, 5, 3),)]
    # This season's CMA file is not due, so its site's refusal is no fault.
    (told,) = notifications
    assert "ibtracs" in told["text"] and "cma" not in told["text"]
    # A night that fails has still run.
    assert len(heartbeats) == 2


def test_a_block_is_used_if_one_is_named(fresh, stand_in, clock, notifications, monkeypatch):
    import os

    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    url = os.environ["CYCLANE_NOTIFY_WEBHOOK_URL"]
    CustomWebhookNotificationBlock(name="ops", url=url, json_data={"by_block": "{{subject}}"}).save(
        "ops", overwrite=True
    )
    monkeypatch.setenv("CYCLANE_NOTIFY_BLOCK", "custom-webhook/ops")
    stand_in.fault = lambda method, path: Reply(500)
    assert night(clock, 0).is_failed()
    assert notifications == [{"by_block": "Cyclane's nightly run needs attention"}]


def test_a_notification_says_that_it_was_sent(notifications, home):
    assert notify(home, "subject", "text") is True and len(notifications) == 1


def test_a_night_that_starts_late_says_so(fresh, clock, notifications, monkeypatch):
    monkeypatch.setattr(
        "flows.nightly.flow_run.get_scheduled_start_time", lambda: datetime.now().astimezone() - timedelta(hours=7)
    )
    assert night(clock, 0).is_completed()
    assert [told["subject"] for told in notifications] == ["Cyclane's nightly run was late"]


@pytest.mark.slow
def test_a_quarantined_batch_is_retried_ever_less_often_until_it_heals(fresh, stand_in, clock, prefect_url):
    image, bad = stand_in.image, datetime(2021, 6, 1, 6)
    stand_in.image = lambda time: image(time)[:-9000] + bytes(9000) if time == bad else image(time)
    assert backfill(bad.date(), bad.date(), sources=["gridsat"], all_imagery=True, return_state=True).is_failed()
    stand_in.gridsat_edge, asked_on = datetime(2021, 6, 2), []
    for day in range(1, 5):
        stand_in.calls.clear()
        assert (state := night(clock, day)).is_failed()
        asked_on += [day] * bool(data_calls(stand_in, "06.01.06"))
    assert asked_on == [1, 3]
    # That day is before the night's own period.
    assert "gridsat is broken on 2021-06-01." in artifacts(prefect_url, state)["coverage"]
    stand_in.image = image
    assert night(clock, 7).is_completed()
    assert query(fresh, "SELECT count(*) FROM tiles") == [(8,)]


@pytest.mark.slow
def test_a_new_cma_year_takes_over_and_a_revised_one_replaces_it(fresh, stand_in, clock, monkeypatch):
    monkeypatch.setattr("flows.nightly.archive_sources", lambda home: [SOURCES["cma"], SOURCES["ibtracs"]])
    night(clock, 40)
    ids = query(fresh, "SELECT storm_id FROM storms ORDER BY first_fix_at")
    night(clock, 250)
    assert query(fresh, "SELECT storm_id FROM storms WHERE agency = 'CMA' ORDER BY first_fix_at") == ids
    stand_in.season.storms[0] = replace(stand_in.season.storms[0], peak_ms=70)
    night(clock, 258)
    assert query(fresh, "SELECT max(peak_wind_ms) FROM storms") == [(70,)]


@pytest.mark.slow
def test_a_running_backfill_keeps_its_days_and_a_dead_ones_are_taken_up_within_the_allowance(
    fresh, stand_in, clock, monkeypatch
):
    old = Period.of_days(date(2020, 1, 1), date(2020, 1, 3))
    stand_in.fault = lambda method, path: Reply(400)
    backfill(old.first_day, old.last_day, sources=["gridsat"], all_imagery=True, return_state=True)
    stand_in.fault = lambda method, path: None
    with claim(fresh, [SOURCES["gridsat"]], old):
        assert night(clock, 0).is_completed()
    assert query(fresh, "FROM tiles") == []
    monkeypatch.setenv("CYCLANE_NIGHTLY_ALLOWANCE_GB", "0.2")
    assert night(clock, 0).result().results[-1].verdict == "catching up"
    assert query(fresh, "SELECT DISTINCT day(time) FROM tiles ORDER BY 1") == [(2,), (3,)]


@pytest.mark.slow
def test_it_trains_only_on_enough_new_data_and_forecasts_only_from_new_inputs(
    fresh, stand_in, clock, monkeypatch, prefect_url
):
    monkeypatch.setattr("flows.nightly.archive_sources", lambda home: [SOURCES["cma"]])
    monkeypatch.setattr("flows.nightly.RETRAIN_SAMPLES", 30)
    season = Season(datetime(2020, 7, 20), storms=4)
    store_season(fresh, season, days=19)
    for model in ("madiff", "tcdm"):
        promote(fresh, train_briefly(fresh, model).model_id)
    state = night(clock, 0)
    result = state.result()
    shown = {key for key in artifacts(prefect_url, state) if "cast" in key or "risk" in key}
    assert shown == {"hindcast-madiff", "hindcast-tcdm", "hindcast-wind-risk"}
    assert ["Training is skipped" in note for note in result.notes] == [True, True]
    # One storm's strength, and three waypoints' winds and chances.
    assert sorted(len(each.table.rows) for each in result.modelled.forecasts) == [1, 3, 3]
    assert query(fresh, "SELECT count(*), count(DISTINCT storm_id) FROM intensity_forecasts") == [(20, 1)]
    assert len(list((fresh.path / "plots").glob("*tcdm*.png"))) == 1
    again = night(clock, 0).result()
    assert again.modelled.forecasts == [] and "no model has new inputs" in again.notes[-1]
    store_season(fresh, season, days=25)
    assert "(</cyclane/reports/madiff-" in artifacts(prefect_url, night(clock, 1))["scores"]
    # Only the winds have grown. The new model keeps its forerunner's settings, and is evaluated.
    assert query(fresh, "SELECT model, count(*) FROM models GROUP BY model, settings ORDER BY 1") == [
        ("madiff", 2),
        ("tcdm", 1),
    ]
    assert query(fresh, "SELECT count(DISTINCT model_id) FROM scores WHERE split = 'test'") == [(1,)]
    shutil.rmtree(fresh.path / "models")
    assert night(clock, 2).is_failed()


@pytest.mark.slow
def test_120_nights_with_real_delays_and_a_weeks_outage(fresh, stand_in, clock, notifications):
    stand_in.season = Season(datetime(2021, 7, 10), every_h=24 * 27)
    never_made, outage, failed = ".2021.08.08.09.", range(60, 67), []
    for day in range(120):
        stand_in.fault = lambda method, path, day=day: (
            Reply(503) if day in outage else Reply(404) if never_made in path else None
        )
        failed += [day] * night(clock, day).is_failed()
    assert failed == list(outage) and len(notifications) == 7
    assert query(fresh, UNFINISHED) == query(fresh, "FROM quarantine") == []
    # It is 29 November: ERA5 is out to the 24th and final to August, and GridSat is out to October.
    start, edge = datetime(2021, 7, 3), datetime(2021, 11, 24, 3)
    assert query(fresh, "SELECT count(*), min(time) FILTER (is_preliminary) FROM surface") == [
        ((edge - start) // timedelta(hours=1) + 1, datetime(2021, 9, 1))
    ]
    wanted = {storm.born_at + timedelta(hours=hour) for storm in stand_in.season.storms for hour in range(-24, 109, 3)}
    lacking = {time for time in wanted if time.month < 11} - {
        time for (time,) in query(fresh, "SELECT time FROM tiles")
    }
    assert lacking == {datetime(2021, 8, 8, 9)}
    assert len(data_calls(stand_in, never_made)) <= 4
    stand_in.calls.clear()
    backfill(start.date(), date(2021, 10, 31), sources=["ibtracs", "era5", "gridsat"])
    assert stand_in.calls == []
