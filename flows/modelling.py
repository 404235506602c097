"""The flows that train and run models. Each imports torch when it runs, so that ingestion never waits for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal, ParamSpec, TypeVar, get_args

from prefect import flow
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import Field

from flows.runtime import artifacts
from flows.runtime.pools import hand_over, other_pool
from flows.runtime.run_locks import run_home
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import ALL_TIME, Period
from schemas.tables import MODELS
from tasks.console import Section, log
from tasks.modelling.registry import current_models, trained_by
from warehouse.home import Home, open_home
from warehouse.query import read_table

if TYPE_CHECKING:
    import pandas as pd

    from tasks.modelling.forecast import Issued
    from tasks.modelling.request import TrainingRequest

P = ParamSpec("P")
T = TypeVar("T")
Model = Literal["madiff", "tcdm"]
TrainYears = Annotated[str, Field(description="Such as 2015:2019. Empty: split what is stored in time order.")]
ValidateYears = Annotated[str, Field(description="Such as 2020.")]
TestYears = Annotated[str, Field(description="Such as 2021:2022. Empty: all that follows the model's own.")]
Preset = Annotated[Literal["default", "paper"], Field(description="paper is the paper as written.")]
Target = Annotated[
    str, Field(description="Whose wind: era5 or station for madiff, an agency for tcdm. Empty: the one with most.")
]
Settings = Annotated[str, Field(description="Changes to the preset, such as: recipe.max_epochs=5 width=64")]
MAX_PLOTS_SHOWN = 6


@dataclass(frozen=True)
class Outcome:
    """A table about one model, and the lines that go under it."""

    model_id: str
    table: Section
    notes: list[str]


@dataclass
class Modelled:
    scores: list[Outcome] = field(default_factory=list)
    forecasts: list[Outcome] = field(default_factory=list)


def _skippable(function: Callable[P, T]) -> Callable[P, T]:
    """Too little data fails a flow that someone asked for, but only skips one that follows another. It gives None."""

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


def _published(key: str, outcome: Outcome, pngs: Sequence[bytes] = ()) -> Outcome:
    artifacts.publish(key, outcome.table, notes=outcome.notes, pngs=pngs)
    return outcome


def _order(*form: Any) -> "TrainingRequest":
    from tasks.modelling.request import TrainingRequest

    return replace(TrainingRequest.from_form(*form), flow_run_id=flow_run.get_id())


@flow(name="train", flow_run_name="train {model} ({preset})")
@_skippable
def train(
    model: Model = "madiff",
    train_years: TrainYears = "",
    validate_years: ValidateYears = "",
    preset: Preset = "default",
    target: Target = "",
    settings: Settings = "",
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0,
) -> Outcome:
    """Trains a model. It becomes current if it beats persistence and is no worse than the current one."""
    from tasks.modelling.train import train_model
    from tasks.reports.tables import brief_table

    order = _order(model, train_years, validate_years, preset, target, settings, seed)
    with run_home() as home:
        trained = train_model(home, order)
        table = brief_table(order.kind, trained.scores, home.is_simulated)
        return _published("scores", Outcome(trained.model_id, table, [trained.verdict]))


@flow(name="evaluate", flow_run_name="evaluate {model}")
@_skippable
def evaluate(
    model: Model = "madiff",
    test_years: TestYears = "",
    model_id: Annotated[str, Field(description="Empty: each current model.")] = "",
) -> list[Outcome]:
    """Scores a model beside the baselines, on days that it has not seen, and writes a report."""
    from tasks.modelling.evaluate import evaluate_model
    from tasks.reports.evaluation import write_evaluation
    from tasks.reports.tables import brief_table

    outcomes = []
    with run_home() as home:
        for each in [model_id.strip()] if model_id.strip() else current_models(home, model)["model_id"]:
            evaluation = evaluate_model(home, each, Period.of_optional_years(test_years))
            table = brief_table(evaluation.model.kind, evaluation.scores, home.is_simulated)
            outcomes.append(
                _published("scores", Outcome(each, table, [f"Report: {write_evaluation(home, evaluation)}"]))
            )
    return outcomes


@flow(name="experiment", flow_run_name="experiment {model} ({preset})")
def experiment(
    model: Model = "madiff",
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
    from tasks.modelling.experiment import run_experiment
    from tasks.reports.evaluation import write_evaluation
    from tasks.reports.experiment import study_tables, write_experiment
    from tasks.reports.page import SIMULATED

    order = _order(model, train_years, validate_years, preset, target, settings)
    with run_home() as home:
        findings = run_experiment(home, order, Period.of_optional_years(test_years), studies, seeds)
        write_evaluation(home, findings.first)
        notes = [SIMULATED] * home.is_simulated + [*findings.remarks, f"Report: {write_experiment(home, findings)}"]
        tables = list(study_tables(findings).values())
        artifacts.publish("experiment", *tables, notes=notes)
    return [Outcome(findings.first.model.id, table, notes * (table is tables[-1])) for table in tables]


def _forecast_name() -> str:
    start = flow_run.get_parameters()["start"]
    return f"forecast from {start:%Y-%m-%d %H:%M}" if start else "forecast from the latest inputs"


@flow(name="forecast", flow_run_name=_forecast_name)
@_skippable
def forecast(
    start: Annotated[datetime | None, Field(description="The first issue time. Empty: the latest with inputs.")] = None,
    end: Annotated[datetime | None, Field(description="Issue times stop before this. Empty: no limit.")] = None,
    model_id: Annotated[str, Field(description="Empty: each current model.")] = "",
) -> list[Outcome]:
    """Gives each waypoint's chances from every 6-hourly time in a period, and runs any current models."""
    period = Period(_utc(start or ALL_TIME.start), _utc(end or ALL_TIME.end)) if start or end else None
    with run_home() as home:
        models = read_table(home, MODELS)
        current_ids = list(models["model_id"][models["is_current"].astype(bool)])
        outcomes, failures = _hindcast(home, [model_id.strip()] if model_id.strip() else current_ids, period)
    if failures:
        raise failures[0]
    return outcomes


def _hindcast(home: Home, model_ids: list[str], period: Period | None) -> tuple[list[Outcome], list[CyclaneError]]:
    """Every model first, then wind_risk from the storms and whichever models ran. Also returns the models' failures."""
    from tasks.reports.risks import read_risks, risk_bulletin
    from tasks.risk.cycles import cycles_in
    from tasks.risk.table import fill_hindcast_risk

    made, refusals, failures = run_models(home, model_ids, period, is_live=False)
    model_times = {time.to_pydatetime() for issued in made for time in issued.cases["time"].unique()}
    cycles = sorted(model_times) if made and not period else cycles_in(home, period)
    fill_hindcast_risk(home, cycles, model_ids)
    risks = read_risks(home, cycles, is_live=False)
    bulletin = risk_bulletin(risks, home.is_simulated)
    notes = [*bulletin.cautions, *map(str, refusals)]
    chances = _published("wind-risk", Outcome("", bulletin.table, notes))
    return [*(show_model(home, issued, risks) for issued in made), chances], failures


def run_models(
    home: Home, model_ids: list[str], period: Period | None, is_live: bool
) -> tuple[list["Issued"], list[CyclaneError], list[CyclaneError]]:
    """What each model issued, why any had nothing to forecast from, and why any failed. None stops another."""
    made: list[Issued] = []
    refusals: list[CyclaneError] = []
    failures: list[CyclaneError] = []
    if not model_ids:
        return made, refusals, failures
    from tasks.modelling.forecast import forecast_model

    for model_id in model_ids:
        try:
            made.append(forecast_model(home, model_id, period, is_live))
        except NotEnoughDataError as error:
            refusals.append(error)
        except CyclaneError as error:
            failures.append(error)
    return made, refusals, failures


def show_model(home: Home, issued: "Issued", risks: "pd.DataFrame") -> Outcome:
    """Publishes one model's table and plots. `risks` has the chances that were issued with it."""
    from tasks.reports.fans import intensity_bulletin
    from tasks.reports.winds import wind_bulletin

    kind, model_id = issued.model.kind, issued.model.id
    bulletin = wind_bulletin(home, issued, risks) if kind.name == "madiff" else intensity_bulletin(home, issued)
    plots, count = bulletin.plots[-MAX_PLOTS_SHOWN:], len(issued.cases)
    notes = [
        *bulletin.cautions,
        f"{kind.table.name} has {count:,} forecast{'s' * (count > 1)} by {model_id} from this run.",
    ]
    notes += [f"Plot: {plot}" for plot in plots]
    if earlier := len(bulletin.plots) - len(plots):
        notes.append(f"{earlier:,} more plots are beside these.")
    return _published(
        f"forecast-{kind.name}", Outcome(model_id, bulletin.table, notes), [plot.read_bytes() for plot in plots]
    )


def _utc(time: datetime) -> datetime:
    """The UI sends times with an offset."""
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def train_and_evaluate(model: str, preset: str = "default", target: str = "", settings: str = "") -> list[Outcome]:
    """Nothing if there is too little to train on, or if another work pool does it and shows the outcomes."""
    form: dict[str, Any] = {"model": model, "preset": preset, "target": target, "settings": settings}
    if other_pool(train):
        if run_id := hand_over(train, **form):
            hand_over(evaluate, model=model, model_id=trained_by(open_home(), run_id))
        return []
    trained = train(**form)
    return [trained, *(evaluate(form["model"], model_id=trained.model_id) or ())] if trained else []


def forecast_where_deployed(start: datetime | None = None, end: datetime | None = None) -> list[Outcome] | None:
    """None if there was nothing to forecast from."""
    if not other_pool(forecast):
        return forecast(start, end)
    return [] if hand_over(forecast, **({"start": start, "end": end} if start else {})) else None


def train_evaluate_forecast(period: Period) -> Modelled:
    """The current models hindcast the days of `period` that none has seen, or else from their latest inputs."""
    scores = [outcome for model in get_args(Model) for outcome in train_and_evaluate(model)]
    try:
        models = current_models(open_home())
    except NotEnoughDataError:
        return Modelled(scores)
    within = models[models["validate_end"] < period.end]
    unseen_from = max([period.start, *within["validate_end"].dt.to_pydatetime()])
    hindcasts = forecast_where_deployed(unseen_from, period.end) if len(within) else None
    return Modelled(scores, (forecast_where_deployed() if hindcasts is None else hindcasts) or [])
