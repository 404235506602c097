"""The train, evaluate and forecast flows. Each imports torch when it runs, so that ingestion never waits for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, ParamSpec, TypeVar

from prefect import flow
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import Field

from flows import artifacts
from flows.liveness import run_home
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period
from tasks.progress import log
from tasks.registry import current_models
from tasks.report import Bulletin, forecast_table, plot_forecasts, read_bulletin, scores_table
from tasks.status import Section
from warehouse.home import Home, open_home

if TYPE_CHECKING:
    from tasks.madiff.evaluate import Scored

P = ParamSpec("P")
T = TypeVar("T")
Model = Literal["madiff"]


@dataclass(frozen=True)
class Forecast:
    count: int
    # The last issue time's.
    bulletin: Bulletin
    plot: Path


@dataclass
class Modelled:
    scores: list[Section] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)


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


def _years(text: str) -> Period | None:
    return Period.of_years(text) if text.strip() else None


def _publish_scores(home: Home, scored: "Scored") -> Section:
    table = scores_table(scored.model_id, scored.period, scored.scores, home.is_simulated)
    artifacts.publish("scores", table)
    return table


@flow(name="train", flow_run_name="train {model} ({preset})")
@_skippable
def train(
    model: Model = "madiff",
    train_years: Annotated[
        str, Field(description="Such as 2015:2019. Empty: split what is stored in time order.")
    ] = "",
    validate_years: Annotated[str, Field(description="Such as 2020.")] = "",
    preset: Annotated[Literal["default", "paper"], Field(description="paper is the paper as written.")] = "default",
    target: Annotated[
        Literal["auto", "era5", "station"], Field(description="The wind to learn. auto: the one with most hours.")
    ] = "auto",
    seed: int = 0,
) -> Section:
    """Trains a model on what is stored, and makes it current if it beats persistence."""
    from tasks.madiff.train import train_madiff

    with run_home() as home:
        periods, source = (_years(train_years), _years(validate_years)), None if target == "auto" else target
        return _publish_scores(home, train_madiff(home, *periods, preset, source, seed, flow_run.get_id()))


@flow(name="evaluate", flow_run_name="evaluate {model}")
@_skippable
def evaluate(
    model: Model = "madiff",
    test_years: Annotated[str, Field(description="Such as 2021:2022. Empty: all that follows the model's own.")] = "",
    model_id: Annotated[str, Field(description="Empty: each current model.")] = "",
) -> list[Section]:
    """Scores a model beside persistence on days that it has not seen."""
    from tasks.madiff.evaluate import evaluate_madiff

    with run_home() as home:
        models = [row for _, row in current_models(home).iterrows() if model_id in ("", row["model_id"])]
        if not models:
            raise CyclaneError(f"{model_id!r} is not a current model; the models view lists them.")
        return [_publish_scores(home, evaluate_madiff(home, row, _years(test_years))) for row in models]


def _forecast_name() -> str:
    start = flow_run.get_parameters()["start"]
    return f"forecast from {start:%Y-%m-%d %H:%M}" if start else "forecast from the latest inputs"


@flow(name="forecast", flow_run_name=_forecast_name)
@_skippable
def forecast(
    start: Annotated[datetime | None, Field(description="The first issue time. Empty: the latest with inputs.")] = None,
    end: Annotated[datetime | None, Field(description="Issue times stop before this. Empty: no limit.")] = None,
) -> list[Forecast]:
    """Forecasts the next 24 hours with each current model, from every 6-hourly time in a period."""
    from tasks.madiff.forecast import forecast_madiff

    period = Period(_utc(start or datetime(1800, 1, 1)), _utc(end or datetime(2200, 1, 1))) if start or end else None
    made, refusals = [], []
    with run_home() as home:
        for model in current_models(home).itertuples():
            try:
                issued = forecast_madiff(home, model.model_id, period)
            except NotEnoughDataError as error:
                refusals.append(error)
                continue
            if issued.first_at < model.train_end and model.train_start <= issued.last_at:
                log.warning("%s was trained on some of these days, so it looks better than it is.", model.model_id)
            bulletin = read_bulletin(home, model.model_id, issued.last_at)
            made.append(Forecast(issued.forecasts, bulletin, plot_forecasts(home, bulletin)))
            artifacts.publish(
                "forecast", forecast_table(bulletin), notes=bulletin.cautions, png=made[-1].plot.read_bytes()
            )
    if not made:
        raise refusals[0]
    for refusal in refusals:
        log.warning("%s", refusal)
    return made


def _utc(time: datetime) -> datetime:
    """The UI sends times with an offset."""
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def train_evaluate_forecast(period: Period | None, preset: str = "default", target: str = "auto") -> Modelled:
    """Hindcasts the days of `period` that the new model has not seen, or failing that from the latest inputs."""
    validation = train(preset=preset, target=target)  # type: ignore[call-overload]
    if not validation:
        return Modelled()
    newest = current_models(open_home()).sort_values("trained_at").iloc[-1]
    scores = [validation, *(evaluate(model_id=newest["model_id"]) or ())]
    unseen_from = newest["validate_end"].to_pydatetime()
    hindcasts = period and period.end > unseen_from and forecast(max(period.start, unseen_from), period.end)
    return Modelled(scores, hindcasts or forecast() or [])
