"""The flows that train and run models.

Whatever loads torch is imported only when a model is about to run, so that a run with no model never waits for it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial, wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal, ParamSpec, TypeVar

import pandas as pd
from prefect import flow
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import Field

from flows.outcome import Outcome
from flows.runtime.artifacts import Link, link_to
from flows.runtime.pools import hand_over, other_pool
from flows.runtime.run_locks import run_home
from flows.runtime.subflows import show_subflows
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import ALL_TIME, Period
from tasks.console import log, run_step
from tasks.modelling.names import DEFAULT_MODEL, MODEL_NAMES, ModelName
from tasks.modelling.registry import current_model_ids, current_models, trained_by
from tasks.reports.risks import read_risks, risk_bulletin
from tasks.risk.cycles import cycles_in
from tasks.risk.table import fill_hindcast_risk
from warehouse.home import Home

if TYPE_CHECKING:
    from tasks.modelling.forecast import Issued

P = ParamSpec("P")
T = TypeVar("T")
Model = Annotated[ModelName, Field(description="madiff forecasts the wind at waypoints, and tcdm a storm's intensity.")]
TrainYears = Annotated[str, Field(description="Such as 2015:2019. Empty: split what is stored in time order.")]
ValidateYears = Annotated[str, Field(description="Such as 2020.")]
TestYears = Annotated[str, Field(description="Such as 2021:2022. Empty: all that follows the model's own.")]
Preset = Annotated[Literal["default", "paper"], Field(description="paper keeps as close to the paper as it can.")]
Target = Annotated[
    str, Field(description="Whose wind: era5 or station for madiff, an agency for tcdm. Empty: the one with most.")
]
Settings = Annotated[str, Field(description="Changes to the preset, such as: recipe.max_epochs=5 width=64")]
ModelId = Annotated[str, Field(description="As the dashboard's Models page shows it. Empty: each current model.")]
MAX_PLOTS_SHOWN = 6


@dataclass
class ModelOutcomes:
    """What the models have to show after a backfill or a night."""

    scores: list[Outcome] = field(default_factory=list)
    forecasts: list[Outcome] = field(default_factory=list)


def _skippable(function: Callable[P, T]) -> Callable[P, T]:
    """Makes too little data skip a flow that follows another, which then gives None. One run by hand still fails."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            return function(*args, **kwargs)
        except NotEnoughDataError as error:
            if not flow_run.get_parent_flow_run_id():
                raise
            log.info("Skipped %s. %s", function.__name__, error)
            return Completed(name="Skipped", message=str(error))

    return run


@flow(name="train", flow_run_name="train {model} ({preset})")
@_skippable
def train(
    model: Model = DEFAULT_MODEL,
    train_years: TrainYears = "",
    validate_years: ValidateYears = "",
    preset: Preset = "default",
    target: Target = "",
    settings: Settings = "",
    seed: Annotated[
        int, Field(ge=0, lt=2**32, description="The same seed, data and settings give the same model.")
    ] = 0,
    only_if_new: Annotated[bool, Field(description="Train only if no stored model has learnt from this data.")] = False,
) -> Outcome:
    """Trains a model. It becomes current if it beats persistence and is no worse than the current one."""
    with run_home() as home:
        from flows import training  # Loads torch.

        request = training.read_request(
            model=model,
            train_years=train_years,
            validate_years=validate_years,
            preset=preset,
            target=target,
            settings=settings,
            seed=seed,
        )
        return training.train_and_publish(home, request, only_if_new)


def _evaluation_name() -> str:
    form = flow_run.get_parameters()
    return f"evaluate {form['model_id'].strip() or form['model']}"


@flow(name="evaluate", flow_run_name=_evaluation_name)
@_skippable
def evaluate(
    model: Model = DEFAULT_MODEL,
    test_years: TestYears = "",
    model_id: ModelId = "",
) -> list[Outcome]:
    """Scores a model beside the baselines, on days that it has not seen, and writes a report."""
    from flows import training  # Loads torch.

    named_id = model_id.strip()
    with run_home() as home:
        model_ids = [named_id] if named_id else list(current_models(home, model)["model_id"])
        test_period = Period.of_optional_years(test_years)
        return [training.evaluate_and_publish(home, each_id, test_period) for each_id in model_ids]


@flow(name="experiment", flow_run_name="experiment {model} ({preset})")
def experiment(
    model: Model = DEFAULT_MODEL,
    studies: Annotated[str, Field(description="Of seeds, modalities, components and sweep. Empty: all.")] = "",
    train_years: TrainYears = "",
    validate_years: ValidateYears = "",
    test_years: TestYears = "",
    preset: Preset = "default",
    target: Target = "",
    settings: Settings = "",
    seeds: Annotated[int, Field(ge=1, description="How many times each variant is trained.")] = 5,
) -> list[Outcome]:
    """Trains and scores the paper's ablations and sweeps. None of these models becomes current."""
    with run_home() as home:
        from flows import training  # Loads torch.

        request = training.read_request(
            model=model,
            train_years=train_years,
            validate_years=validate_years,
            preset=preset,
            target=target,
            settings=settings,
        )
        return training.experiment_and_publish(home, request, Period.of_optional_years(test_years), studies, seeds)


def _forecast_name() -> str:
    form = flow_run.get_parameters()
    if form["start"]:
        return f"forecast from {_utc(form['start']):%Y-%m-%d %H:%M}"
    if form["end"]:
        return f"forecast until {_utc(form['end']):%Y-%m-%d %H:%M}"
    return "forecast from the latest inputs"


@flow(name="forecast", flow_run_name=_forecast_name)
@_skippable
def forecast(
    start: Annotated[datetime | None, Field(description="The first issue time. Empty: the latest with inputs.")] = None,
    end: Annotated[datetime | None, Field(description="Issue times stop before this. Empty: no limit.")] = None,
    model_id: ModelId = "",
    only_if_new: Annotated[bool, Field(description="Leave out a model that has already made these forecasts.")] = False,
) -> list[Outcome]:
    """Gives each waypoint's chances from every 6-hourly time in a period, and runs any current models."""
    named_id = model_id.strip()
    with run_home() as home:
        model_ids = [named_id] if named_id else current_model_ids(home)
        outcomes, failures = _hindcast(home, model_ids, _issue_period(start, end), only_if_new)
    if failures:
        raise failures[0]
    return outcomes


def _issue_period(start: datetime | None, end: datetime | None) -> Period | None:
    if not start and not end:
        return None
    period = Period(_utc(start or ALL_TIME.start), _utc(end or ALL_TIME.end))
    if start and end and period.end <= period.start:
        raise CyclaneError(
            f"The end ({period.end:%Y-%m-%d %H:%M} UTC) is not after the start ({period.start:%Y-%m-%d %H:%M} UTC); "
            "choose a later end."
        )
    return period


def _utc(time: datetime) -> datetime:
    """The UI sends times with an offset."""
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def _hindcast(
    home: Home, model_ids: list[str], period: Period | None, only_if_new: bool
) -> tuple[list[Outcome], list[CyclaneError]]:
    """Every model first, then wind_risk from the storms and whichever models ran. Also returns the models' failures."""
    all_issued, refusals, failures = run_models(home, model_ids, period, is_live=False, only_if_new=only_if_new)
    if only_if_new and refusals and not all_issued:
        raise failures[0] if failures else NotEnoughDataError(" ".join(map(str, refusals)))
    cycles = _issue_times(all_issued) if all_issued and not period else cycles_in(home, period)
    run_step("wind risk", partial(fill_hindcast_risk, home, cycles, model_ids))

    risks = read_risks(home, cycles, is_live=False)
    bulletin = risk_bulletin(risks, home.is_simulated)
    notes = bulletin.cautions + [str(refusal) for refusal in refusals]
    chances = Outcome("", bulletin.table, notes)
    # Prefect shows a key's newest artifact as the latest, so a hindcast never takes the live run's keys.
    chances.publish("hindcast-wind-risk")
    model_outcomes = [show_model(home, issued, risks) for issued in all_issued]
    return [*model_outcomes, chances], failures


def _issue_times(all_issued: list["Issued"]) -> list[datetime]:
    times: set[datetime] = set()
    for issued in all_issued:
        times.update(time.to_pydatetime() for time in issued.cases["time"].unique())
    return sorted(times)


def run_models(
    home: Home, model_ids: list[str], period: Period | None, is_live: bool, only_if_new: bool = False
) -> tuple[list["Issued"], list[CyclaneError], list[CyclaneError]]:
    """Forecasts with each model, whatever becomes of the others.

    Returns what the models issued, why any had nothing to forecast from, and why any failed.
    """
    if not model_ids:
        return [], [], []
    from tasks.modelling.forecast import forecast_model  # Loads torch.

    all_issued: list[Issued] = []
    refusals: list[CyclaneError] = []
    failures: list[CyclaneError] = []
    for model_id in model_ids:
        work = partial(forecast_model, home, model_id, period, is_live, only_if_new)
        try:
            all_issued.append(run_step(f"forecast with {model_id}", work))
        except NotEnoughDataError as error:
            refusals.append(error)
        except CyclaneError as error:
            failures.append(error)
    return all_issued, refusals, failures


def show_model(home: Home, issued: "Issued", risks: pd.DataFrame) -> Outcome:
    """Publishes one model's table and plots. `risks` has the chances that were issued with it."""
    from tasks.reports.model_bulletins import MODEL_BULLETINS  # Loads torch.

    model = issued.model
    bulletin = run_step(f"plot {model.id}", partial(MODEL_BULLETINS[model.spec.name], home, issued, risks))
    shown_plots = bulletin.plots[-MAX_PLOTS_SHOWN:]
    unshown_count = len(bulletin.plots) - len(shown_plots)
    count = len(issued.cases)
    noun = "forecasts" if count > 1 else "forecast"

    notes = list(bulletin.cautions)
    notes.append(f"{model.spec.forecast_table.name} has {count:,} {noun} by {model.id} from this run.")
    if unshown_count:
        notes.append(f"{unshown_count:,} more plots are beside these.")
    outcome = Outcome(model.id, bulletin.table, notes, [link_to(home, "Plot", plot) for plot in shown_plots])
    product = "forecast" if issued.is_live else "hindcast"
    outcome.publish(f"{product}-{model.spec.name}", pngs=[plot.read_bytes() for plot in shown_plots])
    return outcome


def train_and_evaluate(
    home: Home, model: str, preset: str = "default", target: str = "", settings: str = "", only_if_new: bool = False
) -> list[Outcome]:
    """Runs the train flow and then evaluate, each on the work pool where it is deployed.

    Returns nothing if training is skipped, or if another pool does the work.
    """
    parameters: dict[str, Any] = {"model": model, "preset": preset, "target": target, "settings": settings}
    parameters["only_if_new"] = only_if_new
    if other_pool(train):
        run_id = hand_over(train, **parameters)
        if run_id:
            hand_over(evaluate, model=model, model_id=trained_by(home, run_id))
        return []
    trained = train(**parameters)
    if not trained:
        return []
    evaluated = evaluate(model=parameters["model"], model_id=trained.model_id) or []
    return [trained, *evaluated]


def forecast_where_deployed(
    start: datetime | None = None, end: datetime | None = None, only_if_new: bool = False
) -> list[Outcome] | None:
    """Runs the forecast flow on the work pool where it is deployed.

    Returns None if there was nothing to forecast from, and no outcomes if another pool shows them.
    """
    if not other_pool(forecast):
        return forecast(start, end, only_if_new=only_if_new)
    parameters = {"start": start, "end": end} if start else {}
    run_id = hand_over(forecast, only_if_new=only_if_new, **parameters)
    return [] if run_id else None


def train_evaluate_forecast(home: Home, period: Period) -> ModelOutcomes:
    """Trains and evaluates each model that has new data, forecasts, and shows it all on this run's page."""
    outcomes = ModelOutcomes()
    try:
        for model in MODEL_NAMES:
            outcomes.scores += train_and_evaluate(home, model, only_if_new=True)
        outcomes.forecasts = _forecast_unseen_days(current_models(home), period)
    except NotEnoughDataError as error:
        show_subflows([f"Forecasting is skipped. {error}"])
    except CyclaneError:
        show_subflows()
        raise
    else:
        show_subflows(_report_links(home))
    return outcomes


def _forecast_unseen_days(models: pd.DataFrame, period: Period) -> list[Outcome]:
    """Hindcasts the days of the period that none of the models has seen, or else from their latest inputs."""
    forecasts = None
    validation_ends = models["validate_end"][models["validate_end"] < period.end]
    if not validation_ends.empty:
        unseen_from = max(period.start, validation_ends.max().to_pydatetime())
        forecasts = forecast_where_deployed(unseen_from, period.end)
    if forecasts is None:
        forecasts = forecast_where_deployed()
    return forecasts or []


def _report_links(home: Home) -> list[Link]:
    """For those of the current models that have been evaluated, by this run or an earlier one."""
    reports = [home.folder("reports") / f"{model_id}.html" for model_id in current_model_ids(home)]
    return [link_to(home, "Report on a current model", report) for report in reports if report.exists()]
