"""The backfill flow: download what is missing, then train and forecast."""

from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period
from tasks.download import plan, record_backfill, run_request
from tasks.ingest import Report
from tasks.progress import log, progress_bar
from tasks.sources.base import Request, Source
from tasks.sources.registry import downloadable
from warehouse.home import Home, open_home, require_kind
from warehouse.upkeep import tidy

if TYPE_CHECKING:
    from flows.forecast import Forecast
    from tasks.madiff.train import Trained

# A service that fails this many requests running is down, and the rest would only wait to fail too.
MAX_FAILURES_IN_A_ROW = 3


@dataclass
class Backfilled:
    reports: dict[str, Report]
    trained: "Trained | None" = None
    forecasts: "list[Forecast]" = field(default_factory=list)


@task(name="download", task_run_name="{source.name} {request.label}", cache_policy=NO_CACHE)
def download(home: Home, source: Source, request: Request) -> Report:
    return run_request(home, source, request, flow_run.get_id())


@flow(name="backfill", flow_run_name="backfill {first_day} to {last_day}")
def backfill(
    first_day: date, last_day: date, sources: list[str] | None = None, is_simulated: bool = False
) -> Backfilled:
    """Downloads what is missing for those days, both included. With no sources named, trains and forecasts too."""
    home, period = open_home(), Period.of_days(first_day, last_day)
    require_kind(home, is_simulated)
    done = Backfilled({source.name: _fill(home, source, period) for source in downloadable(sources)})
    tidy(home)
    if failed := [name for name, report in done.reports.items() if report.problems]:
        raise CyclaneError(
            f"The backfill left {' and '.join(failed)} incomplete, for the reasons above; "
            "run it again to fetch only what is still missing."
        )
    if not sources:
        _train_and_forecast(done, period)
    return done


def _fill(home: Home, source: Source, period: Period) -> Report:
    record_backfill(home, source, period)
    requests, total, failures = plan(home, source, period), Report(), 0
    with progress_bar(f"Loading {source.name}", len(requests)) as advance:
        for request in requests:
            try:
                total.add(download(home, source, request))
                failures = 0
            except CyclaneError as error:
                total.problems.append(str(error))
                failures += 1
            if failures == MAX_FAILURES_IN_A_ROW:
                break
            advance(1)
    # A file can load and still leave hours out, so completeness is judged from the stored data.
    left = [request.label for request in plan(home, source, period) if any(file.is_due for file in request.files)]
    if left:
        total.problems.append(f"Still incomplete: {', '.join(left[:5])}{' and more' if len(left) > 5 else ''}.")
    log.info("%s: %s.", source.name, total)
    problems = list(dict.fromkeys(total.problems))
    for problem in problems[:-1][:10] + problems[-1:]:
        log.warning("%s: %s", source.name, problem)
    return total


def _train_and_forecast(done: Backfilled, period: Period) -> None:
    # Imported here so that a run that only ingests does not wait for torch.
    from flows.forecast import forecast
    from flows.train import train

    try:
        done.trained = train()
        # Hindcasts of the days that the model has not seen, or failing that from the latest inputs.
        start = max(period.start, done.trained.validate.end)
        try:
            done.forecasts = forecast(start, period.end)
        except NotEnoughDataError:
            done.forecasts = forecast()
    except NotEnoughDataError as error:
        log.warning("Training is skipped. %s", error)
