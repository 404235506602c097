"""The commands that start and check an installation."""

from typing import Annotated

import typer

from flows.cli.common import print_outcomes, print_section, print_table, ready_home, session
from flows.cli.models import Preset, Settings, Studies
from flows.cli.voyage import print_briefed
from schemas.errors import CyclaneError

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The UI's port.")]


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Open the Prefect UI, to start the backfill by hand.")] = False,
    port: Port = 4200,
) -> None:
    """Run the whole job on a few simulated storms, in ./cyclane-demo unless CYCLANE_HOME is set."""
    from flows.demo import run

    with run.simulated_home() as home:
        if serve:
            run.serve_demo(home, port)
            return
        modelled = run.run_demo(home)
        today = run.risk_today(home)
    print_outcomes(modelled.scores + modelled.forecasts)
    print_section(today.table, today.cautions)
    print_briefed(run.brief_voyage(home))
    print("\nAll of this is simulated. Next, try:\n")
    print("\n".join(f"  {command}" for command in run.next_commands(home)))


def reproduce(
    simulated: Annotated[
        bool, typer.Option("--simulated", help="A miniature on simulated data, with no account.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what it would download.")] = False,
    allowance_gb: Annotated[float, typer.Option(min=0, metavar="GB", help="Stop at the start if it is larger.")] = 10,
    studies: Studies = None,
    preset: Annotated[Preset | None, typer.Option(help="Default: paper, or default if simulated.")] = None,
    settings: Settings = None,
    seeds: Annotated[int | None, typer.Option(min=1, max=100, metavar="N", help="Default: the paper's five.")] = None,
) -> None:
    """Run the MADiff paper's whole 2015-2022 experiment, in ./cyclane-paper unless CYCLANE_HOME is set."""
    from flows.reproduce import paper_home, run_protocol
    from tasks.download.backfill_request import OverLimitError
    from tasks.modelling.experiment import choose_studies
    from tasks.modelling.request import TrainingRequest

    # The paper's recipe learns nothing from the few hundred simulated samples.
    preset = preset or (Preset.default if simulated else Preset.paper)
    names, changes = ",".join(studies or ()), " ".join(settings or ())
    choose_studies(TrainingRequest.from_form("madiff", "", "", preset, "", changes), names)
    with paper_home(simulated) as (home, protocol):
        if dry_run:
            for request in protocol.requests(allowance_gb):
                print_section(*request.plan(home))
            return
        with session(home):
            try:
                print_outcomes(run_protocol(protocol, allowance_gb, names, preset.value, changes, seeds))
            except OverLimitError as error:
                print_section(error.plan)
                raise


def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a password.")] = "127.0.0.1",
    port: Port = 4200,
) -> None:
    """Run the Prefect server and UI, the nightly and live schedules, and the runs started from the UI."""
    from flows.serve import serve
    from warehouse.home import require_kind

    home = ready_home()
    require_kind(home, home.settings.services_are_simulated)
    schedule = f"nightly runs at '{home.settings.nightly_cron}' and live at '{home.settings.live_cron}', UTC"
    serve(home, host, port, lambda url: print(f"The Prefect UI is at {url}; {schedule}. Ctrl-C stops it.", flush=True))


def worker(pool: Annotated[str, typer.Argument(metavar="POOL", help="cpu or gpu, as in deploy/prefect.yaml.")]) -> None:
    """Run one work pool's runs, for the Prefect server at PREFECT_API_URL."""
    from flows.serve import work

    work(ready_home(), pool)


def doctor() -> None:
    """Check the CDS key and licence, the services, the encoders, the GPU and the disk."""
    from tasks.reports.doctor import examine

    findings = examine(ready_home())
    print_table(None, ["check", "result", "detail"], [(each.subject, each.verdict, each.detail) for each in findings])
    if failed := [each.subject for each in findings if each.verdict == "FAILED"]:
        raise CyclaneError(f"Not in order: {', '.join(failed)}; the table says what to do.")
