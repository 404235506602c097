"""`cyclane backfill`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from flows.cli.actions.checks import home_for_downloads
from flows.cli.printing import print_outcomes, print_section
from flows.runtime.connection import prefect_session
from tasks.download.backfill_request import BackfillRequest, OverLimitError
from warehouse.home import Home


def run_backfill(
    *,
    first_day: date | None,
    last_day: date | None,
    storm_name: str,
    season: int | None,
    source_names: list[str],
    waypoints: str,
    dry_run: bool,
    reload: bool,
    all_imagery: bool,
    allowance_gb: float,
) -> None:
    """Runs the backfill flow. A dry run only prints the plan, and does not start Prefect."""
    request = BackfillRequest(
        first_day, last_day, storm_name, season, source_names, waypoints, reload, all_imagery, allowance_gb
    )
    home = home_for_downloads()
    # Refuses an unknown waypoint before Prefect starts.
    request.waypoint_ids(home)
    if dry_run:
        print_plan(home, request)
        return
    with prefect_session(home), printing_plan_if_over_limit():
        # Prefect is imported only once its environment is set.
        from flows.backfill import SourceName, backfill

        backfilled = backfill(
            first_day=first_day,
            last_day=last_day,
            storm_name=storm_name,
            season=season,
            sources=[SourceName(name) for name in source_names],
            waypoints=waypoints,
            reload=reload,
            all_imagery=all_imagery,
            allowance_gb=allowance_gb,
        )
    print_section(backfilled.table)
    print_outcomes(backfilled.modelled.scores + backfilled.modelled.forecasts)


def print_plan(home: Home, request: BackfillRequest) -> None:
    """Prints what the backfill would download."""
    table, notes = request.plan(home)
    print_section(table, notes)


@contextmanager
def printing_plan_if_over_limit() -> Iterator[None]:
    """Prints the plan of a backfill that is refused at the start, and lets the refusal go on."""
    try:
        yield
    except OverLimitError as error:
        print_section(error.plan)
        raise
