"""The commands that start and check an installation."""

from typing import Annotated

import typer

from flows.cli.common import print_modelled, print_table, ready_home
from schemas.errors import CyclaneError

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The UI's port.")]


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Open the Prefect UI, to start the backfill by hand.")] = False,
    port: Port = 4200,
) -> None:
    """Run the whole job on a few simulated storms, in ./cyclane-demo unless CYCLANE_HOME is set."""
    from flows.demo import run

    with run.demo_home() as home:
        if serve:
            run.serve_demo(home, port)
            return
        modelled = run.run_demo(home)
    print_modelled(modelled.scores, modelled.forecasts)
    print("\nAll of this is simulated. Next, try:\n")
    print("\n".join(f"  {command}" for command in run.next_commands(home)))


def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a password.")] = "127.0.0.1",
    port: Port = 4200,
) -> None:
    """Run the Prefect server and UI, the nightly schedule, and the runs started from the UI."""
    from flows.serve import serve
    from warehouse.home import require_kind

    home = ready_home()
    require_kind(home, home.settings.services_are_simulated)
    schedule = f"nightly runs at '{home.settings.nightly_cron}' UTC"
    serve(
        home, host, port, lambda url: print(f"The Prefect UI is at {url} and {schedule}. Ctrl-C stops it.", flush=True)
    )


def doctor() -> None:
    """Check the CDS key and licence, the services, the encoders, the GPU and the disk."""
    from tasks.doctor import examine

    findings = examine(ready_home())
    print_table(None, ["check", "result", "detail"], [(each.subject, each.verdict, each.detail) for each in findings])
    if failed := [each.subject for each in findings if each.verdict == "FAILED"]:
        raise CyclaneError(f"Not in order: {', '.join(failed)}; the table says what to do.")
