"""The commands of modellers, who train, score and choose the models."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from flows.cli.flags import Command, Group
from flows.cli.options import AllowanceGb, ModelId
from flows.cli.parsing import TrainingForm, parse_model_name, require_years
from schemas.errors import CyclaneError
from schemas.period import CYCLE_H

# How finely `evaluate risk` judges its grid, unless it is told.
GRID_STEP_DEG = 2.0
GRID_STEP_H = 36


class Preset(StrEnum):
    default = "default"
    paper = "paper"


Model = Annotated[str, typer.Argument(metavar="MODEL", help="madiff (wind at waypoints) or tcdm (storm intensity).")]
TrainYears = Annotated[str, typer.Option("--train", metavar="YEARS", help="Such as 2015:2019.")]
ValidateYears = Annotated[str, typer.Option("--validate", metavar="YEARS", help="Such as 2020.")]
TestYears = Annotated[str, typer.Option("--test", metavar="YEARS", help="Default: all that follows the model's own.")]
PresetOption = Annotated[Preset, typer.Option(help="paper keeps as close to the paper as it can.")]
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
StoredId = Annotated[str, typer.Argument(metavar="ID", help="As `cyclane models` lists it.")]
WithExperiments = Annotated[bool, typer.Option("--all", help="List the models of experiments too.")]


def train(
    model: Model,
    train_years: TrainYears = "",
    validate_years: ValidateYears = "",
    preset: PresetOption = Preset.default,
    target: Target = "",
    settings: Settings = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")] = 0,
) -> None:
    """Train a model.

    Without years, what is stored is split in time order.

    Examples:
    $ cyclane train madiff --train 2015:2019 --validate 2020
    $ cyclane train tcdm --set recipe.max_epochs=5
    """
    form = _training_form(model, train_years, validate_years, preset, target, settings)

    from flows.cli.actions.train import run_training

    run_training(form, seed)


def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="madiff, tcdm, or risk (the chances of strong wind).")],
    test_years: TestYears = "",
    model_id: ModelId = "",
    step_deg: Annotated[
        float | None,
        typer.Option("--grid", metavar="DEGREES", help=f"For risk: the grid's step. Default: {GRID_STEP_DEG:g}."),
    ] = None,
    step_h: Annotated[
        int | None,
        typer.Option("--every", metavar="HOURS", help=f"For risk: how often it is judged. Default: {GRID_STEP_H}."),
    ] = None,
) -> None:
    """Score a model, or the chances, on days not seen before, and write a report.

    A model stands beside the baselines. The chances are replayed from stored advisories, and stand beside NHC's own.

    Examples:
    $ cyclane evaluate madiff --test 2021:2022
    $ cyclane evaluate risk --test 2020:2024
    """
    require_years(test_years)
    if model.lower() == "risk":
        _evaluate_risk(test_years, model_id, step_deg, step_h)
        return
    model_name = parse_model_name(model)
    if step_deg is not None or step_h is not None:
        raise CyclaneError(f"--grid and --every are for `evaluate risk`; leave them out for {model_name}.")

    from flows.cli.actions.stored_models import run_evaluation

    run_evaluation(model_name, test_years, model_id)


def _evaluate_risk(test_years: str, model_id: str, step_deg: float | None, step_h: int | None) -> None:
    step_deg = GRID_STEP_DEG if step_deg is None else step_deg
    step_h = GRID_STEP_H if step_h is None else step_h
    if model_id:
        raise CyclaneError("The chances are replayed with no trained model; leave out --model-id.")
    if not 0.5 <= step_deg <= 10:
        raise CyclaneError(f"A grid of {step_deg:g} degrees is too fine or too coarse; give --grid from 0.5 to 10.")
    if step_h not in range(CYCLE_H, 241, CYCLE_H):
        raise CyclaneError(f"Advisories come every {CYCLE_H} hours; give --every as a multiple of that, up to 240.")

    from flows.cli.actions.evaluate_risk import run_risk_evaluation

    run_risk_evaluation(test_years, step_deg, step_h)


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
    """Train and score the paper's ablations and sweeps.

    Each variant is trained with several seeds. No model becomes current.

    Example:
    $ cyclane experiment madiff --study modalities --seeds 3
    """
    form = _training_form(model, train_years, validate_years, preset, target, settings)
    require_years(test_years)

    from flows.cli.actions.train import run_experiment

    run_experiment(form, studies=",".join(studies or ()), test_years=test_years, seeds=seeds)


def samples(
    model: Model,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A .nc file.")],
    train_years: TrainYears = "",
    validate_years: ValidateYears = "",
    test_years: TestYears = "",
    preset: PresetOption = Preset.default,
    target: Target = "",
    settings: Settings = None,
) -> None:
    """Write a model's training set as NetCDF, split as train and evaluate would split it.

    Examples:
    $ cyclane samples madiff set.nc --train 2015:2019 --validate 2020
    $ cyclane samples tcdm tracks.nc --set modalities=history
    """
    form = _training_form(model, train_years, validate_years, preset, target, settings)
    require_years(test_years)

    from flows.cli.actions.samples import export_samples

    export_samples(form, test_years, path)


def _training_form(
    model: str, train_years: str, validate_years: str, preset: Preset, target: str, settings: list[str] | None
) -> TrainingForm:
    return TrainingForm(
        model=parse_model_name(model),
        train_years=train_years,
        validate_years=validate_years,
        preset=preset.value,
        target=target,
        settings=" ".join(settings or ()),
    )


def reproduce(
    simulated: Annotated[
        bool, typer.Option("--simulated", help="A miniature on simulated data, with no account.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what it would download.")] = False,
    allowance_gb: AllowanceGb = 10,
    studies: Studies = None,
    preset: Annotated[Preset | None, typer.Option(help="Default: paper, or default if simulated.")] = None,
    settings: Settings = None,
    seeds: Annotated[int | None, typer.Option(min=1, max=100, metavar="N", help="Default: the paper's five.")] = None,
) -> None:
    """Run the MADiff paper's whole 2015-2022 experiment.

    It works in ./cyclane-paper unless CYCLANE_HOME is set.

    Examples:
    $ cyclane reproduce --dry-run
    $ cyclane reproduce --simulated --study components
    """
    if preset is None:
        # The paper's recipe learns nothing from the few hundred simulated samples.
        preset = Preset.default if simulated else Preset.paper

    from flows.cli.actions.reproduce import reproduce_paper

    reproduce_paper(
        is_simulated=simulated,
        dry_run=dry_run,
        allowance_gb=allowance_gb,
        studies=",".join(studies or ()),
        preset=preset.value,
        settings=" ".join(settings or ()),
        seeds=seeds,
    )


models = typer.Typer(cls=Group)


@models.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, with_experiments: WithExperiments = False) -> None:
    """List the trained models, make one current, or move one to another home.

    Example:
    $ cyclane models
    """
    if not context.invoked_subcommand:
        list_models(with_experiments)


@models.command("list", cls=Command)
def list_models(with_experiments: WithExperiments = False) -> None:
    """List the trained models.

    Example:
    $ cyclane models list --all
    """
    from flows.cli.actions.status import print_models

    print_models(with_experiments)


@models.command(cls=Command)
def promote(model_id: StoredId) -> None:
    """Make a model current, whatever its scores.

    Example:
    $ cyclane models promote madiff-20260301-031500-9f2c
    """
    from flows.cli.actions.stored_models import promote_model

    promote_model(model_id)


@models.command(cls=Command)
def rollback(model: Model, target: Target = "") -> None:
    """Return to the model that was current before this one.

    Example:
    $ cyclane models rollback madiff
    """
    model_name = parse_model_name(model)

    from flows.cli.actions.stored_models import roll_back_model

    roll_back_model(model_name, target)


@models.command("export", cls=Command)
def export_model(
    model_id: StoredId, path: Annotated[Path, typer.Argument(metavar="FILE", help="Such as tcdm.safetensors.")]
) -> None:
    """Write a model as one file, for another home.

    Example:
    $ cyclane models export tcdm-20260301-031500-9f2c tcdm.safetensors
    """
    from flows.cli.actions.model_files import export_to_file

    export_to_file(model_id, path)


@models.command("import", cls=Command)
def import_model(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="As `cyclane models export` wrote it.")],
) -> None:
    """Add a model from another home. It is not current until you promote it.

    Example:
    $ cyclane models import tcdm.safetensors
    """
    from flows.cli.actions.model_files import import_from_file

    import_from_file(path)


HEADING = "For modellers"
COMMANDS = (train, evaluate, experiment, samples, reproduce)
