"""`cyclane nightly` and `cyclane live`: one run, now, of a flow that `cyclane serve` schedules."""

from flows.cli.actions.checks import home_for_downloads
from flows.cli.printing import print_outcomes, print_section
from flows.runtime.connection import prefect_session


def run_nightly() -> None:
    with prefect_session(home_for_downloads()):
        # Prefect is imported only once its environment is set.
        from flows.nightly import nightly

        night = nightly()
    print_section(night.summary)
    print_outcomes(night.modelled.scores + night.modelled.forecasts)


def run_live() -> None:
    """Runs the live flow. If it leaves work undone, what it did is printed before the command fails."""
    failure = None
    with prefect_session(home_for_downloads()):
        # Prefect is imported only once its environment is set.
        from flows.live import LeftUndoneError, live

        try:
            run = live()
        except LeftUndoneError as error:
            run = error.run
            failure = error
    print_section(run.summary)
    print_outcomes(run.forecasts)
    if failure:
        raise failure
