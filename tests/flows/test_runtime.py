"""What `serve` does round the runs, against a real Prefect server but without starting any."""

import asyncio
import io
import socket
from datetime import date, datetime

import pytest
import requests
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from prefect import get_client
from prefect.client.schemas.schedules import CronSchedule
from prefect.runner import Runner
from prefect.states import Cancelling, Running

from flows.nightly import nightly
from flows.runtime.deployments import FLOWS, add_deployments
from flows.runtime.janitor import Janitor
from flows.runtime.notify import notify, sending_heartbeat
from schemas.period import Period
from tasks.console import log
from tasks.download.periods import all_kept_periods, keep_complete
from tasks.reports.heat_map import COLOURS, coverage_by_day, coverage_png, gap_sentences
from tasks.sources.base import Wanted
from tasks.sources.registry import SOURCES
from tests.helpers import add_waypoints, api
from warehouse.home import open_home


@pytest.fixture
def client(prefect_url):
    with get_client(sync_client=True) as connected:
        yield connected


@pytest.fixture
def restart(home, client, monkeypatch):
    """Gives a function that registers two deployments as `serve` does when it starts."""
    monkeypatch.setattr(
        "flows.runtime.deployments.FLOWS", [flow for flow in FLOWS if flow.name in ("nightly", "train")]
    )
    deployment_ids = []

    def register():
        deployment_ids[:] = asyncio.run(add_deployments(open_home(), Runner()))
        return deployment_ids

    yield register
    for deployment_id in deployment_ids:
        client.delete_deployment(deployment_id)


def test_what_is_edited_in_the_ui_outlives_a_restart_until_the_setting_changes(
    restart, client, prefect_url, monkeypatch
):
    def crons(deployment_id):
        return sorted(each.schedule.cron for each in client.read_deployment_schedules(deployment_id))

    night_id, train_id = restart()
    (own,) = client.read_deployment_schedules(night_id)
    assert own.schedule.cron == "0 3 * * *"
    client.update_deployment_schedule(night_id, own.id, schedule=CronSchedule(cron="1 1 29 2 *"))
    for deployment_id in (night_id, train_id):
        client.create_deployment_schedules(deployment_id, [(CronSchedule(cron="2 2 29 2 *"), True)])
    api(prefect_url, f"deployments/{train_id}/pause_deployment")
    requests.patch(f"{prefect_url}/deployments/{train_id}", json={"parameters": {"seed": 7}}).raise_for_status()
    restart()
    assert (crons(night_id), crons(train_id)) == (["1 1 29 2 *", "2 2 29 2 *"], ["2 2 29 2 *"])
    train = client.read_deployment(train_id)
    assert train.paused and train.parameters == {"seed": 7}
    monkeypatch.setenv("CYCLANE_NIGHTLY_CRON", "3 3 29 2 *")
    restart()
    assert crons(night_id) == ["2 2 29 2 *", "3 3 29 2 *"]


def test_a_cancelled_run_and_its_subflow_never_pass_through_crashed_and_a_dead_one_does(home, client, monkeypatch):
    told = []
    monkeypatch.setattr("flows.runtime.janitor.notify", lambda home, subject, text: told.append(subject))
    cancelled = client.create_flow_run(nightly, state=Running())
    dead = client.create_flow_run(nightly, state=Running())
    step = client.request(
        "POST", "/task_runs/", json={"flow_run_id": str(cancelled.id), "task_key": "a", "dynamic_key": "0"}
    )
    subflow = client.create_flow_run(nightly, state=Running(), parent_task_run_id=step.json()["id"])
    client.set_flow_run_state(cancelled.id, Cancelling())
    runs = [cancelled, subflow, dead]
    for run in runs:
        (home.folder("locks") / f"run_{run.id}.lock").touch()
    janitor = Janitor(home, [])
    janitor.sweep()
    janitor.sweep()
    assert [client.read_flow_run(run.id).state.name for run in runs] == ["Cancelled", "Cancelled", "Crashed"]
    assert told == ["Cyclane's nightly run crashed"]


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.name)
def test_every_field_of_a_form_has_help_that_names_no_flag(flow):
    for name, field in flow.parameters.properties.items():
        assert field.get("description") and "--" not in field["description"], name
        if name == "sources":
            assert "gridsat (GridSat-B1 tiles)" in field["description"]


def test_a_heartbeat_or_notification_that_fails_stops_nothing_and_never_shows_its_url(home, monkeypatch, caplog):
    monkeypatch.setattr(log, "propagate", True)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        for name in ("CYCLANE_HEARTBEAT_URL", "CYCLANE_NOTIFY_WEBHOOK_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{not_listening.getsockname()[1]}/s3cret")
        with sending_heartbeat(open_home()):
            assert notify(open_home(), "a", "b") is False
    # Nor is one sent if nowhere is named.
    assert notify(home, "a", "b") is False
    assert "The heartbeat was not sent (no connection)" in caplog.text and "s3cret" not in caplog.text


def test_the_map_has_every_kept_period_and_no_other_day(home, clock):
    clock(datetime(2021, 8, 2))
    add_waypoints(home, A=(21, 126))
    leap_day = Period.of_days(date(2016, 2, 29), date(2016, 2, 29))
    recent = Period.of_days(date(2021, 7, 31), date(2021, 8, 2))
    for period in (leap_day, recent):
        keep_complete(home, [SOURCES["era5"], SOURCES["cma"]], Wanted(period))
    days = coverage_by_day(home, all_kept_periods(home))
    assert len(days) == 2 * (1 + 3)
    assert gap_sentences(days) == ["cma is missing on 2016-02-29.", "era5 is missing on 2016-02-29."]
    pixels = imread(io.BytesIO(coverage_png(days, Period(leap_day.start, recent.end))))[:, :, :3]
    above_legend = pixels[:-40]
    for status in ("missing", "not yet published"):
        assert (abs(above_legend - to_rgb(COLOURS[status])).max(axis=2) < 0.003).sum() > 40
