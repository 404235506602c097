"""The nightly flow: keep every period complete, retrain if there is cause, and forecast."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from prefect import flow
from prefect.runtime import flow_run

from flows.fill import Filled, excuse_if_covered, fill, from_inbox, problems_of, summary_table
from flows.modelling import Modelled, forecast_where_deployed, train_and_evaluate
from flows.runtime import artifacts
from flows.runtime.notify import notify
from flows.runtime.run_locks import run_home
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period
from schemas.units import utc_now
from tasks.console import Section, log
from tasks.download.periods import keep_complete, kept_wants, nightly_period
from tasks.download.plan import BYTES_PER_GB, lacks_disk, make_plan, newest_within
from tasks.ingest.inbox import unclaimed
from tasks.modelling.registry import current_models, lines_of_models
from tasks.sources.base import Source, Wanted
from tasks.sources.registry import switched_on
from warehouse.home import Home, require_kind
from warehouse.query import connect
from warehouse.upkeep import tidy

# A model is trained again once the warehouse has this share more samples than it had then, and this many.
RETRAIN_GROWTH = 0.1
RETRAIN_SAMPLES = 200
LATE_START = timedelta(hours=6)
HEAT_MAP_SPAN = timedelta(days=366)


@dataclass
class Night:
    results: list[Filled] = field(default_factory=list)
    modelled: Modelled = field(default_factory=Modelled)
    # What was skipped or put off, which is no fault.
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def summary(self) -> Section:
        return summary_table(f"Night of {utc_now().date()}", self.results)


@flow(name="nightly", flow_run_name=lambda: f"nightly {utc_now().date()}")
def nightly() -> Night:
    """Fills every gap in the kept periods, trains again if there is enough new data, and forecasts."""
    night, lateness = Night(), _late_start()
    with run_home() as home:
        require_kind(home, home.settings.services_are_simulated)
        try:
            _work(home, night)
        except Exception as error:
            notify(
                home, "Cyclane's nightly run failed", "\n".join([*night.problems, f"{type(error).__name__}: {error}"])
            )
            raise
        if night.problems:
            notify(home, "Cyclane's nightly run needs attention", "\n".join(night.problems + lateness))
            raise CyclaneError(f"The night left work undone; `cyclane status` shows the gaps. {night.problems[0]}")
        if lateness:
            notify(home, "Cyclane's nightly run was late", lateness[0])
    return night


def _late_start() -> list[str]:
    late = datetime.now(UTC) - flow_run.get_scheduled_start_time()
    return [f"It started {late / timedelta(hours=1):.0f} h after its time."] if late > LATE_START else []


def _work(home: Home, night: Night) -> None:
    recent = nightly_period(home)
    keep_complete(home, switched_on(home), Wanted(recent))
    night.results = [_keep(home, source) for source in switched_on(home)]
    for source, filled in zip(switched_on(home), night.results, strict=True):
        excuse_if_covered(home, source, kept_wants(home, source), filled)
    night.problems += problems_of(night.results)
    night.notes += [
        f"{each.source}: {each.deferred} requests wait for a later night." for each in night.results if each.deferred
    ]
    night.notes += [
        f"inbox/{name} is not named as a CMA, IBTrACS or SHIPS file, so it was left." for name in unclaimed(home)
    ]
    tidy(home)
    try:
        _model(home, night)
    except NotEnoughDataError as error:
        night.notes.append(f"Training and forecasting are skipped. {error}")
    except CyclaneError as error:
        night.problems.append(str(error))
    for note in night.notes:
        log.info("%s", note)
    excuses = [note for each in night.results for note in each.notes]
    artifacts.publish("summary", night.summary, notes=night.problems + night.notes + excuses)
    artifacts.publish_coverage(home, Period(max(recent.start, recent.end - HEAT_MAP_SPAN), recent.end))
    artifacts.publish_validation_failures(home)


def _keep(home: Home, source: Source) -> Filled:
    """Whatever goes wrong with one source, the others still get their turn."""
    filled = Filled(source.name)
    try:
        filled, wants = from_inbox(home, source), kept_wants(home, source)
        whole = make_plan(home, source, wants)
        plan = newest_within(whole, home.settings.nightly_allowance_gb * BYTES_PER_GB)
        filled.deferred = len(whole.requests) - len(plan.requests)
        if obstacle := lacks_disk(home, [plan]):
            raise CyclaneError(obstacle)
        fill(home, plan, wants, filled)
    except Exception as error:
        filled.report.problems.append(
            str(error) if isinstance(error, CyclaneError) else f"{type(error).__name__}: {error}"
        )
        log.warning("%s: %s", source.name, filled.report.problems[-1], exc_info=not isinstance(error, CyclaneError))
    return filled


def _model(home: Home, night: Night) -> None:
    for model in lines_of_models(home).itertuples():
        gained = _trainable_samples(home, model.model, model.target_source) - model.stored_samples
        if gained < max(RETRAIN_SAMPLES, RETRAIN_GROWTH * model.stored_samples):
            what = f"{model.model} on {model.target_source}"
            night.notes.append(f"Training is skipped for {what}: only {max(gained, 0):,} samples are new.")
        elif night.problems or any(each.deferred for each in night.results):
            night.notes.append("Training waits until the data is complete.")
        else:
            settings = " ".join(map("=".join, json.loads(model.settings).items()))
            night.modelled.scores += train_and_evaluate(model.model, model.preset, model.target_source, settings)
    current_models(home)
    night.modelled.forecasts = forecast_where_deployed() or []


def _trainable_samples(home: Home, model: str, target_source: str) -> int:
    # Imported here so that a home with no model never waits for torch.
    from tasks.modelling.specs import MODEL_SPECS
    from tasks.modelling.splits import trainable_cases

    with connect(home) as connection:
        return len(trainable_cases(connection, MODEL_SPECS[model], target_source))
