import json
import re
import shutil
import threading
from datetime import date, datetime
from types import SimpleNamespace

import pytest

from flows.backfill import backfill
from flows.modelling import forecast
from flows.runtime.artifacts import link_to, markdown_table
from schemas.errors import CyclaneError
from schemas.period import Period
from schemas.waypoints import paper_waypoints_csv
from tasks.console import Section
from tasks.reports.status import status_sections
from tasks.simulation.cds import KEY
from tasks.simulation.files import cma_text
from tasks.simulation.services import Reply
from tests.helpers import add_waypoints, api, data_calls, load_text, query, versions, wait_for
from warehouse.home import open_home

DAY = date(2021, 7, 23)
STATUSES = "SELECT source, status, sum(stored), sum(absent) FROM coverage GROUP BY ALL ORDER BY ALL"


def artifacts(url, state):
    found = api(url, "artifacts/filter", artifacts={"flow_run_id": {"any_": [str(state.state_details.flow_run_id)]}})
    return {artifact["key"]: artifact["data"] for artifact in found}


def progress_descriptions(url, state):
    found = api(url, "artifacts/filter", artifacts={"flow_run_id": {"any_": [str(state.state_details.flow_run_id)]}})
    return {artifact["description"]: artifact["data"] for artifact in found if artifact["type"] == "progress"}


def log_of(url, state, last_words):
    """The run's messages, once the one with those words has arrived."""

    def messages():
        found = api(url, "logs/filter", logs={"flow_run_id": {"any_": [str(state.state_details.flow_run_id)]}})
        text = "\n".join(each["message"] for each in found)
        return last_words in text and text

    return wait_for(messages)


def section(home, title):
    return next((each.rows for each in status_sections(home) if each.title.startswith(title)), [])


def test_a_backfill_loads_tracks_then_only_usable_imagery_and_a_second_asks_for_nothing(
    served, stand_in, prefect_url, monkeypatch
):
    monkeypatch.setattr("flows.runtime.steps.PROGRESS_EVERY_S", 0.2)
    # One storm is too few to train on.
    stand_in.season.storms = stand_in.season.storms[:1]
    # The first storm is born on the 21st at 00:00, so its look-back starts with the 20th.
    state = backfill(date(2021, 7, 19), date(2021, 7, 20), return_state=True)
    assert state.is_completed()
    assert query(served, STATUSES) == [
        ("cma", "complete", 1, 0),
        ("era5", "complete", 48, 0),
        ("gridsat", "complete", 8, 0),
    ]
    assert data_calls(stand_in, "ibtracs") == data_calls(stand_in, "07.19") == []
    assert data_calls(stand_in, "cmorph") == data_calls(stand_in, "ships") == []
    run_id = str(state.state_details.flow_run_id)
    assert query(served, "SELECT DISTINCT flow_run_id FROM loads") == [(run_id,)]
    left = artifacts(prefect_url, state)
    assert (
        left["progress-gridsat"] == 100 and "| era5 | complete |" in left["summary"] and "image/png" in left["coverage"]
    )
    of_run = {"flow_runs": {"id": {"any_": [run_id]}}}
    wait_for(lambda: "commit gridsat" in json.dumps(api(prefect_url, "task_runs/filter", **of_run)))
    tasks = api(prefect_url, "task_runs/filter", **of_run)
    names = {each["name"] for each in tasks}
    assert {"cma 2021", "validate cma CH2021BST.txt", "commit cma CH2021BST.txt", "train tcdm (default)"} <= names
    assert "| train tcdm (default) | Skipped | Training needs two storms" in left["models"]
    assert "Forecasting is skipped" in left["models"] and "| ibtracs | nothing to fetch |" in left["summary"]
    trainings = api(prefect_url, "flow_runs/filter", flow_runs={"parent_flow_run_id": {"any_": [run_id]}})
    states = {each["name"]: each["state_name"] for each in trainings}
    assert states == {"train madiff (default)": "Skipped", "train tcdm (default)": "Skipped"}
    logs = log_of(prefect_url, state, "2021-07-20: 8 files loaded")
    assert "min: Loading gridsat (0 of 1)" in logs and "waiting for CDS's job" in logs
    (run,) = api(prefect_url, "flow_runs/filter", **of_run)
    assert run["name"] == "backfill 2021-07-19 to 2021-07-20"
    assert KEY not in json.dumps([run, tasks, logs, left]) and "cache key" not in json.dumps(logs)
    stand_in.calls.clear()
    before = versions(served)
    backfill(date(2021, 7, 19), date(2021, 7, 20))
    assert stand_in.calls == [] and versions(served) == before


@pytest.mark.slow
def test_a_storm_by_name_for_chosen_waypoints_and_a_reload(served, stand_in):
    add_waypoints(served, far=(40, 170))
    form = {"storm_name": " simBRAVO", "season": 2021, "sources": ["era5"], "waypoints": "A"}
    # The tracks are fetched though they are not among the sources, since only they give its days.
    backfill(**form)
    assert query(served, "SELECT waypoint_id, min(time), max(time) FROM surface GROUP BY 1") == [
        ("A", datetime(2021, 7, 26), datetime(2021, 8, 1, 23))
    ]
    assert query(served, "SELECT DISTINCT status FROM coverage") == [("complete",)]
    backfill(**form, reload=True)
    assert len(stand_in.jobs) == 4


@pytest.mark.parametrize(
    ("form", "name", "cause"),
    [
        ({}, "backfill with no days or storm", "needs a first and a last day"),
        ({"first_day": DAY}, "backfill 2021-07-23", "needs a first and a last day"),
        ({"storm_name": "x", "dry_run": True}, "plan x", "or else a storm's name"),
        ({"first_day": DAY, "last_day": DAY, "waypoints": "A, Z"}, "backfill 2021-07-23 to 2021-07-23", "from A."),
        ({"storm_name": "Simbrav", "season": 2021}, "backfill Simbrav 2021", "choose from Simbravo, "),
    ],
)
def test_a_wrong_form_fails_with_its_cause_and_no_traceback(served, prefect_url, form, name, cause):
    state = backfill(**form, return_state=True)
    assert state.is_failed() and cause in state.message
    (run,) = api(prefect_url, "flow_runs/filter", flow_runs={"id": {"any_": [str(state.state_details.flow_run_id)]}})
    assert run["name"] == name and query(served, "FROM backfills") == []
    if "season" in form:
        assert "Traceback" not in log_of(prefect_url, state, "Finished in state Failed")


def test_a_forecast_that_ends_before_it_starts_says_so(served):
    with pytest.raises(CyclaneError, match=r"The end \(2021-07-22 00:00 UTC\) is not after the start"):
        forecast(datetime(2021, 7, 23), datetime(2021, 7, 22))


def test_without_a_cds_key_that_works_no_image_is_downloaded(served, stand_in, monkeypatch):
    monkeypatch.setenv("CDSAPI_KEY", "")
    with pytest.raises(CyclaneError, match=r"has not started\. ERA5 needs a CDS key"):
        backfill(DAY, DAY, sources=["era5", "gridsat"])
    assert stand_in.calls == [] and query(served, "FROM backfills") == []
    monkeypatch.setenv("CDSAPI_KEY", "wrong")
    with pytest.raises(CyclaneError, match="CDS does not accept the key"):
        backfill(DAY, DAY, sources=["era5", "gridsat"])
    assert data_calls(stand_in, "gridsat") == []


@pytest.mark.slow
def test_days_that_are_not_out_yet_are_not_called_complete(served, stand_in, prefect_url, clock):
    clock(datetime(2021, 7, 24, 12))
    state = backfill(DAY, date(2021, 8, 30), sources=["era5"], return_state=True)
    summary = artifacts(prefect_url, state)["summary"]
    assert "2021-07-23 to 2021-07-24" in summary and "| era5 | not yet published |" in summary
    assert "after today are left out" in summary and "skipped, because sources were chosen" in summary


def test_a_dry_run_asks_and_changes_nothing(served, stand_in):
    backfill(DAY, DAY, sources=["era5"])
    stand_in.calls.clear()
    before = versions(served)
    rows = {row[0]: row[1:] for row in backfill(DAY, date(2021, 7, 24), dry_run=True).table.rows}
    # Sixteen images, each 9.5 MB to fetch and 25 blocks of 5 kB to keep.
    assert rows["gridsat"] == (16, "152.0 MB", "2.0 MB", "0%") and (rows["era5"][0], rows["era5"][3]) == (1, "50%")
    assert stand_in.calls == [] and versions(served) == before


def test_a_backfill_over_its_allowance_or_the_disk_stops_with_its_plan(served, stand_in, prefect_url, monkeypatch):
    load_text(served, "waypoints", paper_waypoints_csv())
    state = backfill(date(2015, 1, 1), date(2022, 12, 31), sources=["era5", "gridsat"], return_state=True)
    assert state.is_failed() and "allowance of 10 GB" in state.message
    assert "| gridsat | 23376 |" in artifacts(prefect_url, state)["plan"]
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e8))
    with pytest.raises(CyclaneError, match="of disk"):
        backfill(DAY, DAY, sources=["gridsat"])
    assert stand_in.calls == [] and query(served, "FROM backfills") == []


def test_one_source_failing_stops_no_other_and_no_training_follows(served, stand_in, prefect_url, monkeypatch):
    monkeypatch.setattr("flows.backfill.train_evaluate_forecast", lambda home, period: pytest.fail("trained"))
    real = stand_in.season.surface
    stand_in.season.surface = lambda *where: real(*where) | {"t2m": real(*where)["t2m"] - 273}
    state = backfill(DAY, DAY, return_state=True)
    assert state.is_failed() and "left era5 incomplete" in state.message
    assert query(served, STATUSES) == [
        ("cma", "complete", 1, 0),
        ("era5", "broken", 0, 0),
        ("gridsat", "complete", 8, 0),
    ]
    left = artifacts(prefect_url, state)
    assert "check its unit" in left["validation-failures"] and "because the data is incomplete" in left["summary"]
    (page,) = set(re.findall(r"\[Data Docs\]\(</cyclane/(.*?)>\)", left["validation-failures"]))
    assert "is refused" in (served.path / page).read_text()

    def era5_tasks():
        of_run = {"flow_runs": {"id": {"any_": [str(state.state_details.flow_run_id)]}}}
        tasks = api(prefect_url, "task_runs/filter", **of_run)
        return {(each["name"].split()[0], each["state_name"]) for each in tasks if "era5" in each["name"]}

    # The refusal is committed, and stays so when its download fails.
    wait_for(lambda: ("era5", "Failed") in era5_tasks())
    assert era5_tasks() == {("era5", "Failed"), ("validate", "Completed"), ("commit", "Completed")}
    assert section(served, "Gaps") == [("broken", "cyclane backfill 2021-07-23 2021-07-23 --source era5")]
    stand_in.season.surface = real
    backfill(DAY, DAY, sources=["era5"])
    assert section(served, "Gaps") == section(served, "Quarantine") == section(served, "Why") == []


def test_an_image_that_was_never_made_is_absent_and_not_asked_for_again(served, stand_in):
    stand_in.fault = lambda method, path: Reply(404) if ".07.23.21." in path else None
    backfill(DAY, DAY, sources=["gridsat"])
    assert query(served, STATUSES) == [("gridsat", "complete", 7, 1)]
    stand_in.calls.clear()
    backfill(DAY, DAY, sources=["gridsat"])
    assert stand_in.calls == []


def test_a_server_that_has_nothing_is_late_not_absent(served, stand_in):
    stand_in.fault = lambda method, path: Reply(404)
    with pytest.raises(CyclaneError, match="incomplete"):
        backfill(DAY, date(2021, 7, 24), sources=["gridsat"], all_imagery=True)
    assert query(served, STATUSES) == [("gridsat", "late", 0, 0)]
    assert section(served, "Gaps") == [
        ("late", "cyclane backfill 2021-07-23 2021-07-24 --source gridsat --all-imagery")
    ]


def test_a_service_that_is_down_is_given_up_on_and_shows_no_progress(served, stand_in, prefect_url):
    stand_in.fault = lambda method, path: Reply(400)
    state = backfill(date(2021, 1, 1), date(2021, 3, 31), sources=["gridsat"], return_state=True)
    assert state.is_failed() and "incomplete" in state.message and len(stand_in.calls) <= 4 * 16
    ((description, percent),) = progress_descriptions(prefect_url, state).items()
    assert percent == 0 and re.fullmatch(r"gridsat: 0 of 720 files stored, \d+ failed", description)


def test_few_cds_jobs_are_queued_at_once(served, stand_in):
    open_jobs, most, lock = [0], [0], threading.Lock()

    def count(method, path):
        with lock:
            open_jobs[0] += (method == "POST") - path.startswith("/results/")
            most[0] = max(most[0], open_jobs[0])

    stand_in.fault = count
    backfill(date(2021, 1, 31), date(2021, 5, 1), sources=["era5"])
    assert (len(stand_in.jobs), most[0]) == (5, 2)


def test_the_inbox_stands_in_for_a_site_that_refuses_scripts(served, stand_in):
    stand_in.fault = lambda method, path: Reply(468)
    with pytest.raises(CyclaneError, match="incomplete"):
        backfill(DAY, DAY, sources=["cma"])
    assert "inbox" in section(served, "Why")[0][-1]
    (served.path / "inbox" / "CH2021BST (1).txt").write_text(cma_text(stand_in.season))
    backfill(DAY, DAY, sources=["cma"])
    assert query(served, STATUSES) == [("cma", "complete", 1, 0)]
    assert [path.name for path in (served.path / "inbox").rglob("*.txt") if path.parent.name == "loaded"] == [
        "CH2021BST (1).txt"
    ]


@pytest.mark.slow
def test_a_season_that_cmas_site_refuses_is_a_note_where_ibtracs_covers_it(served, stand_in, prefect_url):
    stand_in.fault = lambda method, path: Reply(468) if path.startswith("/cma/") else None
    state = backfill(DAY, DAY, return_state=True)
    assert state.is_completed() and "IBTrACS is used instead" in artifacts(prefect_url, state)["summary"]
    of_run = {"parent_flow_run_id": {"any_": [str(state.state_details.flow_run_id)]}}
    assert "train madiff (default)" in {each["name"] for each in api(prefect_url, "flow_runs/filter", flow_runs=of_run)}
    # The simulated IBTrACS ends in August.
    with pytest.raises(CyclaneError, match="left cma incomplete"):
        backfill(date(2021, 11, 1), date(2021, 11, 1))


def test_users_text_stays_text_in_an_artifact():
    table = markdown_table(Section(str(Period.of_years("2020")), ["id"], [("<img src=x>|![a](b)\n_mc_dropout_",)]))
    assert table.splitlines()[-1] == r"| \<img src=x\>\|\!\[a\](b) \_mc_dropout\_ |"


def test_a_link_holds_whatever_the_files_name_and_goes_to_a_dashboard_that_is_served_alone(home, monkeypatch):
    briefing = home.folder("briefings") / "a >(b) #1.html"
    table = markdown_table(Section("", ["page"], [(link_to(home, "[x]", briefing),)]))
    assert table.splitlines()[-1] == r"| [\[x\]](</cyclane/briefings/a%20%3E%28b%29%20%231.html>) |"
    monkeypatch.setenv("CYCLANE_DASHBOARD_URL", "http://127.0.0.1:4201/")
    assert link_to(open_home(), "x", briefing).url.startswith("http://127.0.0.1:4201/cyclane/briefings/a%20")
