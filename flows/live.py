"""The live flow: the storms' chances and the fleet, then weather, imagery and the models. It trains nothing."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from flows.fill import Filled, fill_within, problems_of, summary_table
from flows.fleet import watch_fleet, watch_waypoints
from flows.modelling import run_models, show_model
from flows.outcome import Outcome
from flows.runtime import artifacts
from flows.runtime.notify import notify, notifying_failure, sending_heartbeat
from flows.runtime.run_locks import run_home
from schemas.errors import CyclaneError, damage_behind
from schemas.period import FIX_LASTS, Period
from schemas.settings import Settings
from schemas.units import utc_now
from tasks.console import Section, log
from tasks.download.ensemble import refresh_ensemble
from tasks.download.feeds import read_feeds
from tasks.download.periods import nightly_period
from tasks.modelling.registry import current_model_ids
from tasks.reports.risks import read_risks, risk_bulletin
from tasks.risk.known import KnownStorms
from tasks.risk.table import add_models_to_live_risk, issue_live_risk
from tasks.sources.base import DownloadableSource, Wanted
from tasks.sources.feeds.client import PERSON_WAITING, UNATTENDED, side_by_side
from tasks.sources.registry import live_sources
from warehouse.home import Home, require_simulated_or_real

# The look-back of the oldest issue time that can still be forecast from.
FORECAST_LOOK_BACK = FIX_LASTS + timedelta(hours=24)


class LeftUndoneError(CyclaneError):
    """The run left work undone. It carries what the run did all the same."""

    run: "LiveRun"


@dataclass
class LiveRun:
    """What a live run did, and what it left."""

    results: list[Filled] = field(default_factory=list)
    forecasts: list[Outcome] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> Section:
        return summary_table(f"Live run of {utc_now():%Y-%m-%d %H:%M} UTC", self.results)


@task(name="feeds", cache_policy=NO_CACHE)
def read_every_feed(home: Home) -> list[Filled]:
    """Reads the ensemble too. Its failure is only logged, since the answers say when they lack it."""
    run_id = flow_run.get_id()
    # Side by side, so that services which hang cost one deadline.
    with ThreadPoolExecutor(1) as pool:
        ensemble = pool.submit(refresh_ensemble, home, UNATTENDED, run_id)
        looks = read_feeds(home, UNATTENDED, flow_run_id=run_id)
    results = [Filled(look.feed.name, look.report) for look in looks]
    ensemble_problems = [str(ensemble.exception())] if ensemble.exception() else ensemble.result().problems
    for problem in (*problems_of(results), *ensemble_problems):
        log.warning("%s", problem)
    return results


@task(name="wind risk", cache_policy=NO_CACHE)
def issue_risk(home: Home) -> KnownStorms:
    return issue_live_risk(home)


def _run_name() -> str:
    return f"live {utc_now():%Y-%m-%d %H:%M}"


@flow(name="live", flow_run_name=_run_name)
def live() -> LiveRun:
    """Reads the live feeds, fills wind_risk and assesses the fleet. Then it fetches GFS and GMGSI for the models."""
    run = LiveRun()
    with run_home() as home, sending_heartbeat(home):
        require_simulated_or_real(home, home.settings.services_are_simulated)
        with notifying_failure(home, "live", lambda: run.problems):
            _work(home, run)
        if run.problems:
            notify(home, "Cyclane's live run needs attention", "\n".join(run.problems))
            undone = LeftUndoneError(f"The live run left work undone. {run.problems[0]}")
            undone.run = run
            raise undone
    return run


def _work(home: Home, run: LiveRun) -> None:
    # The chances are stored before anything else can fail.
    run.results = read_every_feed(home)
    issued_at = issue_risk(home).at
    _show_risk(home, issued_at)
    try:
        _watch_fleet(home, run)
        _fetch_and_forecast(home, run, issued_at)
    finally:
        # The models may raise the chances, so people are told after them, but whatever became of them.
        watch_waypoints(home, issued_at)


def _watch_fleet(home: Home, run: LiveRun) -> None:
    """A damaged table of the fleet's must not hold up the models."""
    try:
        run.problems += watch_fleet(home)
    except Exception as error:
        run.problems.append(f"The fleet was not watched: {damage_behind(error) or error}")


def _fetch_and_forecast(home: Home, run: LiveRun, issued_at: datetime) -> None:
    now = utc_now()
    look_back = Period(now - FORECAST_LOOK_BACK, now)
    # The next run is only hours away, so this one does not wait long for a service.
    hurried_home = replace(home, settings=UNATTENDED.applied_to(home.settings))
    sources = live_sources(home)
    results = _probe(hurried_home, sources)
    for source, filled in zip(sources, results, strict=True):
        _fill_unless_failed(hurried_home, source, look_back, None, filled)
    failures = _forecast(home, run, issued_at, Period(now - FIX_LASTS, now))

    # Older gaps are filled after the forecast is out.
    gap_starts = _older_gap_starts(home, now)
    for source, filled in zip(sources, results, strict=True):
        older = Period(gap_starts[source.name], look_back.start)
        _fill_unless_failed(hurried_home, source, older, home.settings.live_allowance_gb, filled)

    run.results += results
    run.problems += [str(failure) for failure in failures]
    run.problems += problems_of(results)
    artifacts.publish("summary", run.summary, notes=run.problems)
    artifacts.publish_validation_failures(home)


def _forecast(home: Home, run: LiveRun, issued_at: datetime, period: Period) -> list[CyclaneError]:
    """Runs the current models, adds them to the chances, and shows both. Returns the models' failures."""
    model_ids = current_model_ids(home)
    forecasts, _, failures = run_models(home, model_ids, period, is_live=True)
    if forecasts:
        add_models_to_live_risk(home, issued_at)
    risks = read_risks(home, [issued_at], is_live=True)
    bulletin = risk_bulletin(risks, home.is_simulated)
    run.forecasts = [show_model(home, forecast, risks) for forecast in forecasts]
    run.forecasts.append(Outcome("", bulletin.table, bulletin.cautions))
    if forecasts:
        _show_risk(home, issued_at)
    # One feed may fail, so long as another speaks for its seas and its storms.
    unassessed_count = risks["waypoint_id"][risks["status"] != "assessed"].nunique()
    if unassessed_count:
        run.problems.append(f"The chances at {unassessed_count:,} of the waypoints are not fully assessed.")
        run.problems += bulletin.cautions
    return failures


def _show_risk(home: Home, issued_at: datetime) -> None:
    risks = read_risks(home, [issued_at], is_live=True)
    bulletin = risk_bulletin(risks, home.is_simulated)
    artifacts.publish("wind-risk", bulletin.table, notes=bulletin.cautions)


def _probe(home: Home, sources: list[DownloadableSource]) -> list[Filled]:
    """Starts each source's result, with a problem if its service is down, so that it is not asked for every file."""
    settings = PERSON_WAITING.applied_to(home.settings)
    calls = [partial(_ask_needed_probes, source, settings) for source in sources]
    results = []
    for source, outcome in zip(sources, side_by_side(calls, UNATTENDED.timeout_s), strict=True):
        filled = Filled(source.name)
        if isinstance(outcome, CyclaneError):
            filled.report.problems.append(str(outcome))
            log.warning("%s: %s", source.name, outcome)
        results.append(filled)
    return results


def _ask_needed_probes(source: DownloadableSource, settings: Settings) -> None:
    for probe in source.download.probes(settings):
        if probe.is_needed:
            probe.ask()


def _older_gap_starts(home: Home, now: datetime) -> dict[str, datetime]:
    """How far back each live source's gaps are worth filling, by its name."""
    nightly_start = nightly_period(home).start
    return {
        source.name: source.download.live_reaches_back_to(home, now, nightly_start)
        for source in live_sources(home)
        if source.download.live_reaches_back_to
    }


def _fill_unless_failed(
    home: Home, source: DownloadableSource, period: Period, allowance_gb: float | None, filled: Filled
) -> None:
    """Fetches what is missing of the period. A source that has already failed in this run is not asked again."""
    if not filled.report.problems:
        fill_within(home, source, [Wanted(period, is_nightly=True)], allowance_gb, filled)
