"""The nightly flow: keep every period complete, retrain if there is cause, and forecast."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from prefect import flow
from prefect.runtime import flow_run

from flows.fill import (
    Filled,
    excuse_if_covered,
    fill_within,
    from_inbox,
    judge_publication,
    notes_of,
    problems_of,
    summary_table,
)
from flows.modelling import ModelOutcomes, forecast_where_deployed, train_and_evaluate
from flows.runtime import artifacts
from flows.runtime.notify import notify, notifying_failure, sending_heartbeat
from flows.runtime.pruning import prune
from flows.runtime.run_locks import run_home
from flows.runtime.subflows import show_subflows
from schemas.errors import CyclaneError, DamageError, NotEnoughDataError, damage_behind
from schemas.period import HOUR, Period
from schemas.units import utc_now
from tasks.console import Section, log
from tasks.download.periods import all_kept_periods, keep_complete, kept_wants, nightly_period
from tasks.ingest.inbox import unclaimed
from tasks.modelling.registry import current_models, current_or_newest_models
from tasks.reports.heat_map import coverage_by_day
from tasks.reports.last_night import record_night
from tasks.sources.base import DownloadableSource, Wanted
from tasks.sources.registry import archive_sources, downloadable
from warehouse.home import Home, require_simulated_or_real
from warehouse.query import connect
from warehouse.upkeep import tidy
from warehouse.verify import find_damage

# A model is trained again once the warehouse has this share more samples than it had then, and this many.
RETRAIN_GROWTH = 0.1
RETRAIN_SAMPLES = 200
LATE_START = timedelta(hours=6)
# A lost folder of scenes is thousands of findings, which `cyclane verify` lists.
MAX_DAMAGE_TOLD = 10


@dataclass
class Night:
    """What a nightly run did, and what it left."""

    results: list[Filled] = field(default_factory=list)
    modelled: ModelOutcomes = field(default_factory=ModelOutcomes)
    # What was skipped or put off, which is no fault.
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> Section:
        return summary_table(f"Night of {utc_now().date()}", self.results)


def _run_name() -> str:
    return f"nightly {utc_now().date()}"


@flow(name="nightly", flow_run_name=_run_name)
def nightly() -> Night:
    """Fills every gap in the kept periods, trains again if there is enough new data, and forecasts."""
    night = Night()
    lateness = _lateness()
    with run_home() as home, sending_heartbeat(home):
        require_simulated_or_real(home, home.settings.services_are_simulated)
        with notifying_failure(home, "nightly", lambda: night.problems):
            _check_and_work(home, night)
        if night.problems:
            lines = [*night.problems, lateness] if lateness else night.problems
            notify(home, "Cyclane's nightly run needs attention", "\n".join(lines))
            raise CyclaneError(
                f"The night left work undone; the dashboard or `cyclane status` shows the gaps. {night.problems[0]}"
            )
        if lateness:
            notify(home, "Cyclane's nightly run was late", lateness)
    return night


def _lateness() -> str | None:
    """A sentence that says so, if the run started long after its time."""
    delay = datetime.now(UTC) - flow_run.get_scheduled_start_time()
    if delay > LATE_START:
        return f"It started {delay / HOUR:.0f} h after its time."
    return None


def _check_and_work(home: Home, night: Night) -> None:
    """Looks for damage, does all the work that it allows, and records how the night ended."""
    night.problems += [
        str(DamageError(damage.sentence)) for damage in find_damage(home, is_quick=True)[:MAX_DAMAGE_TOLD]
    ]
    try:
        _work(home, night)
    except Exception as error:
        damage = damage_behind(error)
        if damage is None:
            # The text of an unforeseen error may hold anything, and this record is shown to whoever asks.
            record_night(home, [*night.problems, f"It failed with {type(error).__name__}."])
            raise
        night.problems.append(str(damage))
    night.problems = list(dict.fromkeys(night.problems))
    record_night(home, night.problems)
    prune(home)


def _work(home: Home, night: Night) -> None:
    _fill_every_source(home, night, nightly_period(home))
    night.notes += _inbox_notes(home)
    tidy(home)
    try:
        _retrain(home, night)
        _forecast(home, night)
    except NotEnoughDataError as error:
        night.notes.append(f"Training and forecasting are skipped. {error}")
    except CyclaneError as error:
        night.problems.append(str(error))
    for note in night.notes:
        log.info("%s", note)
    _publish(home, night)


def _publish(home: Home, night: Night) -> None:
    kept_periods = all_kept_periods(home)
    days = coverage_by_day(home, kept_periods)
    judge_publication(night.results, days)
    artifacts.publish("summary", night.summary, notes=night.problems + night.notes + notes_of(night.results))
    if kept_periods:
        artifacts.publish_coverage(days, Period(kept_periods[0].start, kept_periods[-1].end))
    artifacts.publish_validation_failures(home)
    show_subflows()


def _fill_every_source(home: Home, night: Night, period: Period) -> None:
    sources = archive_sources(home)
    keep_complete(home, sources, Wanted(period))
    night.results = [_fill_source(home, source) for source in sources]
    for source, filled in zip(sources, night.results, strict=True):
        excuse_if_covered(home, source, kept_wants(home, source), filled)
        if filled.deferred:
            night.notes.append(f"{source.name}: {filled.deferred} requests wait for a later night.")
    night.problems += problems_of(night.results)


def _fill_source(home: Home, source: DownloadableSource) -> Filled:
    """Loads its inbox and fills its gaps. An error becomes a problem, so that the other sources still get a turn."""
    filled = Filled(source.name)
    try:
        filled = from_inbox(home, source)
        fill_within(home, source, kept_wants(home, source), home.settings.nightly_allowance_gb, filled)
    except Exception as error:
        cause = damage_behind(error) or error
        is_explained = isinstance(cause, CyclaneError)
        problem = str(cause) if is_explained else f"{type(error).__name__}: {error}"
        filled.report.problems.append(problem)
        log.warning("%s: %s", source.name, problem, exc_info=not is_explained)
    return filled


def _inbox_notes(home: Home) -> list[str]:
    """A sentence for each file in the inbox that no source took."""
    *titles, last_title = [source.download.title for source in downloadable() if source.inbox_pattern]
    choices = f"{', '.join(titles)} or {last_title}"
    return [f"inbox/{name} is not named as a {choices} file, so it was left." for name in unclaimed(home)]


def _retrain(home: Home, night: Night) -> None:
    """Trains each model again, as it was trained before, if the data is complete and has grown enough."""
    is_data_complete = not night.problems and not any(filled.deferred for filled in night.results)
    for row in current_or_newest_models(home).itertuples():
        new_samples = _trainable_samples(home, row.model, row.target_source) - row.stored_samples
        if new_samples < max(RETRAIN_SAMPLES, RETRAIN_GROWTH * row.stored_samples):
            what = f"{row.model} on {row.target_source}"
            night.notes.append(f"Training is skipped for {what}: only {max(new_samples, 0):,} samples are new.")
        elif not is_data_complete:
            night.notes.append("Training waits until the data is complete.")
        else:
            pairs = [f"{name}={value}" for name, value in json.loads(row.settings).items()]
            night.modelled.scores += train_and_evaluate(home, row.model, row.preset, row.target_source, " ".join(pairs))


def _forecast(home: Home, night: Night) -> None:
    # This raises if there is no current model, with the command that trains one.
    current_models(home)
    forecasts = forecast_where_deployed(only_if_new=True)
    if forecasts is None:
        night.notes.append("Forecasting is skipped: no model has new inputs.")
    night.modelled.forecasts = forecasts or []


def _trainable_samples(home: Home, model: str, target_source: str) -> int:
    # Imported here so that a home with no model never waits for torch.
    from tasks.modelling.specs import MODEL_SPECS
    from tasks.modelling.splits import trainable_cases

    with connect(home) as connection:
        return len(trainable_cases(connection, MODEL_SPECS[model], target_source))
