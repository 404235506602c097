import re
import subprocess
import threading
from datetime import datetime
from functools import partial

import pytest
import requests

from flows.serve import serve_dashboard
from schemas.errors import CyclaneError
from tasks.simulation.services import json_reply
from tests.flows.serving import own_prefect_environment, serving
from tests.helpers import CYCLANE, add_waypoints, api, query, wait_for

OLD_DAY = {"first_day": "2021-07-23", "last_day": "2021-07-23", "sources": ["era5"]}


@pytest.mark.slow
def test_serving_through_a_power_cut(stand_in, home, tmp_path):
    add_waypoints(home, A=(21, 126))
    for name in ("tasks", "model", "flows"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own file was imported')")
    stand_in.gridsat_edge, queue_moves = datetime(2000, 1, 1), threading.Event()

    def first_job_stays_queued(method, path):
        if "/jobs/" in path and next(iter(stand_in.jobs)) in path and not queue_moves.is_set():
            return json_reply({"status": "accepted", "links": [{"rel": "self", "href": stand_in.url + path}]})
        return None

    stand_in.fault = first_job_stays_queued
    # A schedule that no test run meets.
    environment = {"CYCLANE_NIGHTLY_CRON": "0 3 29 2 *"}
    with serving("serve", cwd=tmp_path, **environment) as first:
        assert first.url.startswith("http://127.0.0.1:")
        assert set(first.deployments()) == {
            "nightly",
            "live",
            "backfill",
            "train",
            "evaluate",
            "experiment",
            "forecast",
        }
        stuck = first.start("backfill", **OLD_DAY)
        wait_for(lambda: stand_in.jobs)
        queued = first.start("backfill", **OLD_DAY)
        assert first.outcome(first.start("nightly")) == "Completed"
        assert (first.state(stuck), first.state(queued)) == ("Running", "AwaitingConcurrencySlot")
        first.kill()
    queue_moves.set()
    with serving("serve", cwd=tmp_path, **environment) as second:
        assert (second.outcome(stuck), second.outcome(queued)) == ("Crashed", "Completed")
        assert query(home, "SELECT count(*) FROM surface WHERE year(time) = 2021") == [(24,)]
        assert [job.inputs["year"] for job in stand_in.jobs.values()].count(["2021"]) == 1
        command = [CYCLANE, "backfill", "2021-07-24", "2021-07-24", "--source", "cma"]
        subprocess.run(command, env=own_prefect_environment(), check=True)
        assert api(second.api_url, "flow_runs/count", flow_runs={"name": {"like_": "2021-07-24"}}) == 1
        again = subprocess.run([CYCLANE, "serve"], env=own_prefect_environment(), capture_output=True, text=True)
        assert "already running" in again.stderr
        nightly = second.deployments()["nightly"]
        ((is_active, schedule),) = [(each["active"], each["schedule"]) for each in nightly["schedules"]]
        assert is_active and not nightly["paused"] and (schedule["cron"], schedule["timezone"]) == ("0 3 29 2 *", "UTC")


def test_with_an_api_url_it_uses_that_server_and_leaves_the_schedule_on(home, prefect_url, tmp_path):
    with serving("serve", cwd=tmp_path, PREFECT_API_URL=prefect_url) as served:
        assert served.api_url == prefect_url
    nightly = served.deployments()["nightly"]
    assert not nightly["paused"] and nightly["schedules"][0]["active"]
    assert served.process.returncode == 0 and not (home.path / "prefect" / "prefect.db").exists()


@pytest.mark.slow
def test_a_password_guards_the_api_and_the_dashboard_and_runs_still_work(stand_in, home, tmp_path):
    add_waypoints(home, A=(21, 126))
    secret = {"PREFECT_SERVER_API_AUTH_STRING": "ops:secret"}
    command = [CYCLANE, "backfill", "2021-07-24", "2021-07-24", "--source", "cma"]
    with serving("serve", cwd=tmp_path, **secret) as served:
        assert requests.post(f"{served.api_url}/deployments/filter").status_code == 401
        assert requests.get(f"{served.url}/cyclane/").status_code == 401
        assert "Open Prefect" in requests.get(f"{served.url}/cyclane/", auth=("ops", "secret")).text
        assert (
            "needs a password"
            in subprocess.run(command, env=own_prefect_environment(), capture_output=True, text=True).stderr
        )
        subprocess.run(command, env=own_prefect_environment(**secret), check=True)
        served.api_url = served.api_url.replace("//", "//ops:secret@")
        # A dashboard that is served alone asks for the password with which it starts runs.
        client = {"PREFECT_API_URL": f"{served.url}/api", "PREFECT_API_AUTH_STRING": "ops:secret"}
        with serving("dashboard", cwd=tmp_path, **client) as alone:
            fill = partial(requests.post, f"{alone.url}/cyclane/warehouse/fill", OLD_DAY | {"source": "era5"})
            assert fill().status_code == 401
            assert fill(auth=("ops", "secret"), headers={"Origin": "https://other.example"}).status_code == 403
            run_id = re.search(f"{served.url}/runs/flow-run/([\\w-]+)", fill(auth=("ops", "secret")).text)[1]
        assert served.outcome(run_id) == "Completed"
        assert query(home, "SELECT count(*) FROM surface") == [(24,)]


def test_the_dashboard_will_not_listen_beyond_loopback_without_a_password(home):
    with pytest.raises(CyclaneError, match="set PREFECT_SERVER_API_AUTH_STRING"):
        serve_dashboard(home, "0.0.0.0", 0, print)
