"""The commands that download."""

from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.common import parse_day, print_outcomes, print_section, ready_home, session

if TYPE_CHECKING:
    from warehouse.home import Home


def _downloading_home() -> "Home":
    from warehouse.home import require_kind

    home = ready_home()
    require_kind(home, home.settings.services_are_simulated)
    return home


def backfill(
    start: Annotated[str | None, typer.Argument(metavar="START", help="The first day, such as 2018-09-07.")] = None,
    end: Annotated[str | None, typer.Argument(metavar="END", help="The last day, included.")] = None,
    storm: Annotated[str, typer.Option(metavar="NAME", help="In place of the days, with --season.")] = "",
    season: Annotated[int | None, typer.Option(metavar="YEAR", help="The storm's year.")] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only ingest, and only this source, such as era5.")
    ] = None,
    waypoint: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only for this waypoint.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and download nothing.")] = False,
    reload: Annotated[bool, typer.Option("--reload", help="Download again what is already stored.")] = False,
    all_imagery: Annotated[bool, typer.Option("--all-imagery", help="Images even when no storm is active.")] = False,
    allowance_gb: Annotated[float, typer.Option(min=0, metavar="GB", help="Stop at the start if it is larger.")] = 10,
) -> None:
    """Download what is missing for those days, then train, evaluate and forecast."""
    from tasks.download.backfill_request import BackfillRequest, OverLimitError

    first_day, last_day = (parse_day(day) if day else None for day in (start, end))
    sources, waypoints = [name.lower() for name in source or ()], ",".join(waypoint or ())
    request = BackfillRequest(first_day, last_day, storm, season, sources, waypoints, reload, all_imagery, allowance_gb)
    home = _downloading_home()
    request.tracks_wanted(home)
    if dry_run:
        print_section(*request.plan(home))
        return
    with session(home):
        from flows.backfill import SourceName, backfill

        names, limits = [SourceName(name) for name in sources], (reload, all_imagery, allowance_gb)
        try:
            done = backfill(first_day, last_day, storm, season, names, waypoints, False, *limits)
        except OverLimitError as error:
            print_section(error.plan)
            raise
    print_section(done.table)
    print_outcomes(done.modelled.scores + done.modelled.forecasts)


def nightly() -> None:
    """Fill every gap in the kept periods, train again if there is enough new data, and forecast."""
    with session(_downloading_home()):
        from flows.nightly import nightly

        night = nightly()
    print_section(night.summary)
    print_outcomes(night.modelled.scores + night.modelled.forecasts)


def live() -> None:
    """Fetch today's tracks, GFS and imagery, forecast, and fill wind_risk."""
    with session(_downloading_home()):
        from flows.live import LeftUndoneError, live

        try:
            run, undone = live(), None
        except LeftUndoneError as error:
            run, undone = error.run, error
    print_section(run.summary)
    print_outcomes(run.forecasts)
    if undone:
        raise undone
