"""Starting a deployment's run in Prefect. No page asks Prefect anything, so each opens while it is busy or away."""

import hashlib
from dataclasses import dataclass

from schemas.errors import CyclaneError
from schemas.units import utc_now


@dataclass(frozen=True)
class Runs:
    # The root of Prefect's UI: a path if it is on the dashboard's own port, and None if there is no server.
    ui_url: str | None

    def start(self, flow_name: str, parameters: dict) -> str:
        """Starts a run of the flow, and returns the address of its page."""
        if self.ui_url is None:
            raise CyclaneError("This dashboard has no Prefect server; set PREFECT_API_URL, and start it again.")
        # Prefect takes seconds to import, which a dashboard that is served alone need not wait for.
        from prefect import get_client
        from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError

        # A button that is pressed twice within the minute starts one run.
        press = hashlib.sha256(f"{flow_name} {parameters} {utc_now():%Y%m%d%H%M}".encode()).hexdigest()
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise CyclaneError("No Prefect server answers at PREFECT_API_URL; start it, and try again.")
            try:
                deployment = client.read_deployment_by_name(f"{flow_name}/{flow_name}")
                run = client.create_flow_run_from_deployment(
                    deployment.id, parameters=parameters, idempotency_key=press
                )
            except ObjectNotFound:
                cure = "start `cyclane serve`, or register the work pools"
                raise CyclaneError(f"Prefect has no deployment named {flow_name}; {cure}.") from None
            except PrefectHTTPStatusError as error:
                cure = "check PREFECT_API_AUTH_STRING, and the server's log"
                raise CyclaneError(f"Prefect refused the run ({error.response.reason_phrase}); {cure}.") from None
        return f"{self.ui_url}/runs/flow-run/{run.id}"
