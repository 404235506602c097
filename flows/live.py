"""The live flow: today's storms and their chances, then weather, imagery and the models. It trains nothing."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from flows.fill import Filled, fill, problems_of, summary_table
from flows.modelling import Outcome, run_models, show_model
from flows.runtime import artifacts
from flows.runtime.notify import notify
from flows.runtime.run_locks import run_home
from schemas.errors import CyclaneError
from schemas.period import FIX_LASTS, Period
from schemas.tables import MODELS
from schemas.units import utc_now
from tasks.console import Section, log
from tasks.download.feeds import read_feeds
from tasks.download.periods import nightly_period
from tasks.download.plan import BYTES_PER_GB, lacks_disk, make_plan, newest_within
from tasks.reports.risks import read_risks, risk_bulletin
from tasks.risk.known import KnownStorms
from tasks.risk.table import add_models_to_live_risk, issue_live_risk
from tasks.sources import gfs, gmgsi
from tasks.sources.base import Source, Wanted
from tasks.sources.feeds.client import PERSON_WAITING, UNATTENDED, side_by_side
from warehouse.home import Home, require_kind
from warehouse.query import connect, read_table

# The look-back of the oldest issue time that can still be forecast from.
NEEDED = FIX_LASTS + timedelta(hours=24)
# GFS's hours are worth keeping only until ERA5 comes.
MAX_GFS_GAP = timedelta(days=8)


class LeftUndoneError(CyclaneError):
    """Carries what the run did all the same."""

    run: "LiveRun"


@dataclass
class LiveRun:
    results: list[Filled] = field(default_factory=list)
    forecasts: list[Outcome] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> Section:
        return summary_table(f"Live run of {utc_now():%Y-%m-%d %H:%M} UTC", self.results)


@task(name="feeds", cache_policy=NO_CACHE)
def read_every_feed(home: Home) -> list[Filled]:
    results = [
        Filled(each.feed.name, each.report) for each in read_feeds(home, UNATTENDED, flow_run_id=flow_run.get_id())
    ]
    for problem in problems_of(results):
        log.warning("%s", problem)
    return results


@task(name="wind risk", cache_policy=NO_CACHE)
def issue_risk(home: Home) -> KnownStorms:
    return issue_live_risk(home)


@flow(name="live", flow_run_name=lambda: f"live {utc_now():%Y-%m-%d %H:%M}")
def live() -> LiveRun:
    """Reads the live feeds and fills wind_risk. Then it fetches GFS and GMGSI, and runs the current models."""
    run = LiveRun()
    with run_home() as home:
        require_kind(home, home.settings.services_are_simulated)
        try:
            _work(home, run)
        except Exception as error:
            notify(home, "Cyclane's live run failed", "\n".join([*run.problems, f"{type(error).__name__}: {error}"]))
            raise
        if run.problems:
            notify(home, "Cyclane's live run needs attention", "\n".join(run.problems))
            undone = LeftUndoneError(f"The live run left work undone. {run.problems[0]}")
            undone.run = run
            raise undone
    return run


def _work(home: Home, run: LiveRun) -> None:
    """The chances are stored before anything else can fail, and older gaps are filled after the forecast is out."""
    run.results = read_every_feed(home)
    at = issue_risk(home).at
    _show_risk(home, at)

    now = utc_now()
    # The next run is only hours away, so this one does not wait long for a service.
    hurried = replace(home, settings=UNATTENDED.applied_to(home.settings))
    weather = _probed(hurried, [gfs.SOURCE, gmgsi.SOURCE])
    for source, filled in weather:
        _keep(hurried, source, Period(now - NEEDED, now), None, filled)
    failures = _forecast(home, run, at, Period(now - FIX_LASTS, now))
    edges = _edges(home, now)
    for source, filled in weather:
        _keep(hurried, source, Period(edges[source.name], now - NEEDED), home.settings.live_allowance_gb, filled)

    run.results += [filled for _, filled in weather]
    run.problems += [*map(str, failures), *problems_of([filled for _, filled in weather])]
    artifacts.publish("summary", run.summary, notes=run.problems)
    artifacts.publish_validation_failures(home)


def _forecast(home: Home, run: LiveRun, at: datetime, period: Period) -> list[CyclaneError]:
    """Runs the current models, adds them to the chances, and shows both. Returns the models' failures."""
    models = read_table(home, MODELS)
    model_ids = list(models["model_id"][models["is_current"].astype(bool)])
    made, _, failures = run_models(home, model_ids, period, is_live=True)
    if made:
        add_models_to_live_risk(home, at)
    risks = read_risks(home, [at], is_live=True)
    bulletin = risk_bulletin(risks, home.is_simulated)
    run.forecasts = [
        *(show_model(home, issued, risks) for issued in made),
        Outcome("", bulletin.table, bulletin.cautions),
    ]
    if made:
        _show_risk(home, at)
    # One feed may fail, so long as another speaks for its seas and its storms.
    in_doubt = risks["waypoint_id"][risks["status"] != "assessed"].nunique()
    if in_doubt:
        run.problems += [f"The chances at {in_doubt:,} of the waypoints are not fully assessed.", *bulletin.cautions]
    return failures


def _show_risk(home: Home, at: datetime) -> None:
    bulletin = risk_bulletin(read_risks(home, [at], is_live=True), home.is_simulated)
    artifacts.publish("wind-risk", bulletin.table, notes=bulletin.cautions)


def _probed(home: Home, sources: list[Source]) -> list[tuple[Source, Filled]]:
    """Asks each service one quick question, so that one which is down is not asked for dozens of files."""
    settings = PERSON_WAITING.applied_to(home.settings)
    probes = [partial(source.download.probe, settings) for source in sources if source.download]
    probed = []
    for source, outcome in zip(sources, side_by_side(probes, UNATTENDED.timeout_s), strict=True):
        filled = Filled(source.name)
        if isinstance(outcome, CyclaneError):
            filled.report.problems.append(str(outcome))
            log.warning("%s: %s", source.name, outcome)
        probed.append((source, filled))
    return probed


def _edges(home: Home, now: datetime) -> dict[str, datetime]:
    """Where GFS takes over from ERA5, and GMGSI from GridSat-B1."""
    with connect(home) as connection:
        ((gridsat_edge,),) = connection.sql("SELECT max(time) FROM tiles WHERE source = 'gridsat'").fetchall()
    return {"gfs": now - MAX_GFS_GAP, "gmgsi": max(gridsat_edge or datetime.min, nightly_period(home).start)}


def _keep(home: Home, source: Source, period: Period, allowance_gb: float | None, filled: Filled) -> None:
    """Fetches what is missing of the period. A source that has already failed in this run is not asked again."""
    if filled.report.problems:
        return
    wants = [Wanted(period, is_nightly=True)]
    whole = make_plan(home, source, wants)
    plan = newest_within(whole, allowance_gb * BYTES_PER_GB) if allowance_gb else whole
    filled.deferred = len(whole.requests) - len(plan.requests)
    if obstacle := lacks_disk(home, [plan]):
        filled.report.problems.append(obstacle)
    else:
        fill(home, plan, wants, filled)
