"""The commands that train, score, choose and run models."""

from datetime import timedelta
from enum import StrEnum
from typing import Annotated

import typer

from flows.cli.common import parse_day, parse_time, print_outcomes, print_section, ready_home, session
from schemas.errors import CyclaneError
from schemas.period import Period, cycle_of
from tasks.console import log

MODELS = ("madiff", "tcdm")


class Preset(StrEnum):
    default = "default"
    paper = "paper"


Model = Annotated[str, typer.Argument(metavar="MODEL", help="madiff (wind at waypoints) or tcdm (storm intensity).")]
TrainYears = Annotated[str, typer.Option("--train", metavar="YEARS", help="Such as 2015:2019.")]
ValidateYears = Annotated[str, typer.Option("--validate", metavar="YEARS", help="Such as 2020.")]
TestYears = Annotated[str, typer.Option("--test", metavar="YEARS", help="Default: all that follows the model's own.")]
PresetOption = Annotated[Preset, typer.Option(help="paper is the paper as written.")]
Target = Annotated[
    str, typer.Option(metavar="NAME", help="Whose wind: era5 or station for madiff, an agency such as CMA for tcdm.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A change to the preset, such as width=64.")
]
Seeds = Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many times each variant is trained.")]
Studies = Annotated[
    list[str] | None,
    typer.Option("--study", metavar="NAME", help="seeds, modalities, components or sweep. Default: all."),
]
ModelId = Annotated[str, typer.Option("--model-id", metavar="ID", help="A stored model, in place of the current ones.")]


def _model_name(model: str, *years: str) -> str:
    if model.lower() not in MODELS:
        raise CyclaneError(f"There is no model {model!r}; choose {' or '.join(MODELS)}.")
    for span in years:
        Period.of_optional_years(span)
    return model.lower()


def train(
    model: Model,
    train_years: TrainYears = "",
    validate_years: ValidateYears = "",
    preset: PresetOption = Preset.default,
    target: Target = "",
    settings: Settings = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
) -> None:
    """Train a model. Without years, what is stored is split in time order."""
    form = (
        _model_name(model, train_years, validate_years),
        train_years,
        validate_years,
        preset.value,
        target,
        " ".join(settings or ()),
    )
    home = ready_home()
    from tasks.modelling.request import TrainingRequest

    TrainingRequest.from_form(*form)
    with session(home):
        from flows.modelling import train

        print_outcomes([train(*form, seed)])  # type: ignore[call-overload]


def evaluate(model: Model, test_years: TestYears = "", model_id: ModelId = "") -> None:
    """Score the current model beside the baselines, on days that it has not seen, and write a report."""
    from tasks.modelling.registry import current_models, find_model

    model, home = _model_name(model, test_years), ready_home()
    find_model(home, model_id) if model_id else current_models(home, model)
    with session(home):
        from flows.modelling import evaluate

        print_outcomes(evaluate(model, test_years, model_id))  # type: ignore[call-overload]


def experiment(
    model: Model,
    studies: Studies = None,
    train_years: TrainYears = "",
    validate_years: ValidateYears = "",
    test_years: TestYears = "",
    preset: PresetOption = Preset.default,
    target: Target = "",
    settings: Settings = None,
    seeds: Seeds = 5,
) -> None:
    """Train and score the paper's ablations and sweeps, with several seeds. No model becomes current."""
    model, home = _model_name(model, train_years, validate_years, test_years), ready_home()
    years, recipe, names = (
        (train_years, validate_years),
        (preset.value, target, " ".join(settings or ())),
        ",".join(studies or ()),
    )
    from tasks.modelling.experiment import choose_studies
    from tasks.modelling.request import TrainingRequest

    choose_studies(TrainingRequest.from_form(model, *years, *recipe), names)
    with session(home):
        from flows.modelling import experiment

        print_outcomes(experiment(model, names, *years, test_years, *recipe, seeds))  # type: ignore[call-overload]


def forecast(
    at: Annotated[str, typer.Option(metavar="TIME", help="The issue time, UTC. Default: the latest with inputs.")] = "",
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The first day of 6-hourly hindcasts.")] = "",
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="Their last day, included.")] = "",
    model_id: ModelId = "",
) -> None:
    """Give each waypoint's chances of a gale. With models, also its wind to 24 h and each storm's strength to 120 h."""
    from tasks.modelling.registry import find_model
    from tasks.risk.cycles import cycles_in

    period, home = _issue_period(at, first, last), ready_home()
    if model_id:
        find_model(home, model_id)
    cycles_in(home, period)
    with session(home):
        from flows.modelling import forecast

        print_outcomes(forecast(period.start, period.end, model_id) if period else forecast(model_id=model_id))


def _issue_period(at: str, first: str, last: str) -> Period | None:
    if (at and first) or bool(first) != bool(last):
        raise CyclaneError("Those options do not go together; give --at, or both --from and --to.")
    if first:
        return Period.of_days(parse_day(first), parse_day(last))
    if not at:
        return None
    time = parse_time(at)
    issued_at = cycle_of(time)
    if issued_at != time:
        log.info("Forecasts are issued every 6 hours, so this one is from %s UTC.", f"{issued_at:%Y-%m-%d %H:%M}")
    return Period(issued_at, issued_at + timedelta(hours=1))


registry = typer.Typer(help="List the trained models, make one current, or return to the one before.")


@registry.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context,
    has_experiments: Annotated[bool, typer.Option("--all", help="Those of experiments too.")] = False,
) -> None:
    if not context.invoked_subcommand:
        list_models(has_experiments)


@registry.command("list")
def list_models(
    has_experiments: Annotated[bool, typer.Option("--all", help="Those of experiments too.")] = False,
) -> None:
    """List the trained models."""
    from tasks.reports.status import models_section

    section = models_section(ready_home(), has_experiments)
    print_section(section) if section.rows else print("There is no trained model yet; run `cyclane train madiff`.")


@registry.command()
def promote(model_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Make a model current, whatever its scores."""
    from tasks.modelling.registry import promote

    promote(ready_home(), model_id)
    print(f"{model_id} is now current.")


@registry.command()
def rollback(model: Model, target: Target = "") -> None:
    """Return to the model that was current before this one."""
    from tasks.modelling.registry import roll_back

    name = _model_name(model)
    left, came = roll_back(ready_home(), name, target)
    print(f"{came} is current again, in place of {left}.")
