import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress

from flows.runtime.server import is_healthy
from tests.helpers import CYCLANE, api, wait_for


def own_prefect_environment(**extra):
    """As a user has it: Prefect keeps its database in the home."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | extra


class Serving:
    def __init__(self, arguments, cwd, environment):
        self.process = subprocess.Popen(
            [CYCLANE, *arguments, "--port", "0"],
            cwd=cwd,
            env=own_prefect_environment(**environment),
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.url = re.search(r"http://[\d.:]+\d", self.process.stdout.readline())[0]
        self.api_url = f"{self.url}/api"

    def deployments(self):
        return {each["name"]: each for each in api(self.api_url, "deployments/filter")}

    def start(self, name, **parameters):
        deployment_id = self.deployments()[name]["id"]
        return api(self.api_url, f"deployments/{deployment_id}/create_flow_run", parameters=parameters)["id"]

    def state(self, run_id):
        return api(self.api_url, "flow_runs/filter", flow_runs={"id": {"any_": [run_id]}})[0]["state_name"]

    def outcome(self, run_id):
        wait_for(lambda: self.state(run_id) in ("Completed", "Failed", "Crashed"), deadline_s=600)
        return self.state(run_id)

    def kill(self):
        """The command and every run that it started, as a power cut would."""
        runs = subprocess.run(
            ["pgrep", "-P", str(self.process.pid), "-f", "prefect"], capture_output=True
        ).stdout.split()
        for pid in (self.process.pid, *map(int, runs)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: not is_healthy(self.api_url))


@contextmanager
def serving(*arguments, cwd, **environment):
    served = Serving(arguments, cwd, environment)
    try:
        yield served
    finally:
        served.process.terminate()
        try:
            served.process.wait(60)
        except subprocess.TimeoutExpired:
            served.kill()
            raise
