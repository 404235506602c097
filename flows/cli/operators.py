"""The commands of operators, who set an installation up and keep it running."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.options import Encoding

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on.")]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a password.")]


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Serve the dashboard and the Prefect UI instead.")] = False,
    port: Port = 4200,
) -> None:
    """Run the whole job on a few simulated storms.

    It works in ./cyclane-demo unless CYCLANE_HOME is set.

    Examples:
    $ cyclane demo
    $ cyclane demo --serve
    """
    from flows.cli.actions.demo import run_demo, serve_demo

    if serve:
        serve_demo(port)
    else:
        run_demo()


def init(
    waypoints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV of waypoint_id,latitude,longitude.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Make the home, the folder that holds everything.

    It gets the MADiff paper's 48 waypoints unless it is given others.

    Examples:
    $ cyclane init
    $ cyclane init --waypoints ports.csv
    """
    from flows.cli.actions.load import make_home

    make_home(waypoints, encoding)


def doctor() -> None:
    """Check the CDS key and licence, the services, the encoders, the GPU and the disk.

    Example:
    $ cyclane doctor
    """
    from flows.cli.actions.doctor import check_installation

    check_installation()


def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Print only what needs attention; exit with 1 if any.")
    ] = False,
) -> None:
    """Show what is stored, missing and quarantined.

    Examples:
    $ cyclane status
    $ cyclane status --check --json
    """
    from flows.cli.actions.status import print_status

    is_ok = print_status(as_json, only_findings=check)
    if check and not is_ok:
        raise typer.Exit(1)


def verify(
    repair: Annotated[bool, typer.Option("--repair", help="Set damaged files aside, and keep the rest.")] = False,
) -> None:
    """Check every table, image and model against its size and checksum.

    It exits with 1 if it finds damage, even if it repairs it.

    Examples:
    $ cyclane verify
    $ cyclane verify --repair
    """
    from flows.cli.actions.verify import verify_home

    if not verify_home(repair):
        raise typer.Exit(1)


def backup(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder, outside the home.")]) -> None:
    """Copy the tables, images, models and settings into a second home, even while a run writes.

    Example:
    $ cyclane backup /mnt/backups/cyclane-monday
    """
    from flows.cli.actions.verify import back_up_home

    back_up_home(folder)


def serve(host: Host = "127.0.0.1", port: Port = 4200) -> None:
    """Run the dashboard, the Prefect server and UI, the schedules, and the runs started from either.

    Example:
    $ cyclane serve --port 4300
    """
    from flows.cli.actions.serve import serve_home

    serve_home(host, port)


def dashboard(host: Host = "127.0.0.1", port: Port = 4201) -> None:
    """Serve the dashboard alone, beside the Prefect server at PREFECT_API_URL.

    Example:
    $ cyclane dashboard --port 4301
    """
    from flows.cli.actions.serve import serve_dashboard_alone

    serve_dashboard_alone(host, port)


def worker(pool: Annotated[str, typer.Argument(metavar="POOL", help="cpu or gpu, as in deploy/prefect.yaml.")]) -> None:
    """Run one work pool's runs, for the Prefect server at PREFECT_API_URL.

    Example:
    $ cyclane worker gpu
    """
    from flows.cli.actions.serve import work_for_pool

    work_for_pool(pool)


def nightly() -> None:
    """Fill every gap in the kept periods, train again if there is enough new data, and forecast.

    Example:
    $ cyclane nightly
    """
    from flows.cli.actions.scheduled import run_nightly

    run_nightly()


def live() -> None:
    """Fetch today's tracks, GFS and imagery, forecast, and fill wind_risk.

    Example:
    $ cyclane live
    """
    from flows.cli.actions.scheduled import run_live

    run_live()


HEADING = "For operators"
COMMANDS = (demo, init, doctor, status, verify, backup, serve, dashboard, worker, nightly, live)
