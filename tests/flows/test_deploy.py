"""The files in deploy/: the two pools for real, and statically what needs Docker or systemd."""

import os
import re
import subprocess
import tomllib
from contextlib import ExitStack

import pytest
import requests
import yaml
from prefect.utilities.importtools import import_object

from flows.runtime.server import is_healthy
from schemas.settings import Settings
from tests.flows.serving import own_prefect_environment
from tests.helpers import CYCLANE, ROOT, add_waypoints, api, query, wait_for
from tests.servers import PROGRAMS, free_ports, postgres_server, program, running

DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
DEPLOYMENTS = {each["name"]: each for each in yaml.safe_load((DEPLOY / "prefect.yaml").read_text())["deployments"]}
SECRETS = {"PREFECT_LOGIN": "ops:secret", "POSTGRES_PASSWORD": "secret2", "CDSAPI_KEY": "token"}


def test_the_pools_have_every_flow_on_the_default_schedules():
    pools = {name: each["work_pool"]["name"] for name, each in DEPLOYMENTS.items()}
    assert {name for name, pool in pools.items() if pool == "cpu"} == {"nightly", "live", "backfill"}
    assert {name for name, pool in pools.items() if pool == "gpu"} == {"train", "evaluate", "experiment", "forecast"}
    assert all(import_object(each["entrypoint"]).name == name for name, each in DEPLOYMENTS.items())
    for name in ("nightly", "live"):
        assert DEPLOYMENTS[name]["schedules"][0]["cron"] == Settings.model_fields[f"{name}_cron"].default


def test_the_image_copies_every_package_and_nothing_that_is_missing_or_ignored():
    dockerfile, project = (DEPLOY / "Dockerfile").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    copied = {name for line in re.findall(r"^COPY (.+) \S+$", dockerfile, re.MULTILINE) for name in line.split()}
    assert all((ROOT / name).exists() for name in copied)
    assert copied > set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    assert copied == set(re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE))


def test_compose_publishes_only_the_ui_on_loopback():
    assert [port for service in SERVICES.values() for port in service.get("ports", ())] == [
        "127.0.0.1:4200:4200",
        "127.0.0.1:4201:4201",
    ]


@pytest.mark.slow
def test_compose_accepts_its_file_but_not_without_a_password():
    command = [program("docker-compose", "docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--quiet"]
    subprocess.run(command, env=SECRETS, check=True)
    assert b"PREFECT_LOGIN" in subprocess.run(command, env=SECRETS | {"PREFECT_LOGIN": ""}, capture_output=True).stderr


@pytest.mark.slow
def test_systemd_accepts_its_unit(tmp_path):
    unit = tmp_path / "cyclane.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/cyclane/bin/cyclane", str(CYCLANE)))
    done = subprocess.run([program("systemd-analyze", "systemd"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr


def compose_environment(service, addresses):
    """The service's Prefect variables, with its secrets filled in and the other containers on loopback."""
    filled = {}
    for name, value in SERVICES[service]["environment"].items():
        value = re.sub(r"\$\{(\w+)[^}]*\}", lambda match: SECRETS.get(match[1], ""), value)
        filled[name] = re.sub("|".join(addresses), lambda match: addresses[match[0]], value)
    return {name: value for name, value in filled.items() if name.startswith("PREFECT_")}


@pytest.mark.slow
def test_a_backfill_on_the_cpu_pool_hands_its_models_to_the_gpu_pool(stand_in, home, tmp_path):
    add_waypoints(home, A=(21, 126), B=(22, 125))
    (tmp_path / "tasks.py").write_text("raise SystemExit('the user\\'s own file was imported')")
    (port,), log = free_ports(1), tmp_path / "log.txt"
    with ExitStack() as stack:
        database_port = stack.enter_context(postgres_server(SECRETS["POSTGRES_PASSWORD"]))
        addresses = {"database:5432": f"127.0.0.1:{database_port}", "server:4200": f"127.0.0.1:{port}"}

        def options(service):
            own = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "PREFECT_HOME": str(tmp_path / service)}
            own |= {"PREFECT_WORKER_QUERY_SECONDS": "2", **compose_environment(service, addresses)}
            return {"cwd": tmp_path, "env": own_prefect_environment(**own)}

        server = [{"0.0.0.0": "127.0.0.1", "4200": port}.get(word, word) for word in SERVICES["server"]["command"]]
        stack.enter_context(running(server, log, **options("server")))
        wait_for(lambda: is_healthy(f"http://127.0.0.1:{port}/api"))
        assert requests.post(f"http://127.0.0.1:{port}/api/deployments/filter").status_code == 401
        subprocess.run(["sh", DEPLOY / "register.sh"], check=True, **options("setup"))
        for service in ("cpu-worker", "gpu-worker"):
            stack.enter_context(running(SERVICES[service]["command"], log, **options(service)))
        url = f"http://{SECRETS['PREFECT_LOGIN']}@127.0.0.1:{port}/api"
        deployments = {each["name"]: each for each in api(url, "deployments/filter")}
        for name in ("nightly", "live"):
            assert deployments[name]["schedules"][0]["active"]
            requests.post(f"{url}/deployments/{deployments[name]['id']}/pause_deployment").raise_for_status()
        days = {"first_day": "2021-07-20", "last_day": "2021-08-06"}
        api(url, f"deployments/{deployments['backfill']['id']}/create_flow_run", parameters=days)

        def runs():
            found = api(url, "flow_runs/filter", sort="START_TIME_ASC", flow_runs={"start_time": {"is_null_": False}})
            return (
                found
                and found[0]["end_time"]
                and [(r["name"].split()[0], r["work_pool_name"], r["state_name"]) for r in found]
            )

        handed_over = [(name, "gpu", "Completed") for name in ("train", "evaluate", "train", "evaluate", "forecast")]
        assert wait_for(runs, 900) == [("backfill", "cpu", "Completed"), *handed_over], log.read_text()
    assert not list(tmp_path.rglob("prefect.db"))
    assert query(home, "SELECT count(DISTINCT model_id) FROM scores WHERE split = 'test'") == [(2,)]
    assert query(home, "SELECT count(*) > 0 FROM wind_risk") == [(True,)]
