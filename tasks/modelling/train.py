"""Trains a model on the warehouse, scores it on the validation period, and registers it."""

import json
import uuid
from dataclasses import asdict, dataclass, replace
from functools import partial

import pandas as pd

from model.core import fitting, storage
from model.core.config import Config
from model.core.forecaster import Forecaster
from model.core.training import Epoch, Run
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.tables import MODELS, SCORES
from schemas.units import utc_now
from tasks.console import log, progress_bar, run_step
from tasks.modelling.features import device_of
from tasks.modelling.promotion import promote_if_better
from tasks.modelling.registry import has_files, models_like, write_files
from tasks.modelling.request import TrainingRequest
from tasks.modelling.scoring import score_rows
from tasks.modelling.spec import PERSISTENCE
from tasks.modelling.training_set import TrainingSet
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import connect


@dataclass(frozen=True)
class Trained:
    """A model that has just been stored."""

    model_id: str
    # Its validation rows of the scores table.
    scores: pd.DataFrame
    # Whether it became current, and why.
    verdict: str = ""


def train_model(home: Home, request: TrainingRequest, only_if_new: bool = False) -> Trained:
    """Trains and records a model, and makes it current if it is good enough.

    With `only_if_new`, it refuses data that a stored model has already learnt from.
    """
    name = request.spec.name
    with connect(home) as connection:
        training_set = run_step(f"build {name}'s samples", partial(TrainingSet, home, connection, request))
        if only_if_new:
            _require_new_data(training_set, request)
        trained = train_and_record(training_set, request)
        validation_set = training_set.validation_set
        compare = partial(promote_if_better, home, connection, trained.model_id, trained.scores, validation_set)
        verdict = run_step(f"promote {name} if better", compare)
    return replace(trained, verdict=verdict)


def _require_new_data(training_set: TrainingSet, request: TrainingRequest) -> None:
    """Raises if no table has changed since a model was trained, or if the changes leave its samples as they were."""
    home = training_set.home
    models = models_like(home, request.spec.name, training_set.source)
    has_same_tables = models["table_versions"] == json.dumps(training_set.table_versions)
    has_same_samples = models["fingerprint"] == training_set.fingerprint(request)
    is_alike = (has_same_tables | has_same_samples) & ~models["is_experiment"].astype(bool)
    for model_id in models["model_id"][is_alike]:
        if has_files(home, model_id):
            raise NotEnoughDataError(f"Nothing is new since {model_id} was trained.")


def train_and_record(training_set: TrainingSet, request: TrainingRequest, is_experiment: bool = False) -> Trained:
    """Trains a model, and stores its files, its validation scores and its row. It is not current yet."""
    home = training_set.home
    fingerprint = training_set.fingerprint(request)
    checkpoint = home.folder("scratch") / f"{request.spec.name}-{fingerprint}.checkpoint"
    if checkpoint.exists():
        log.info("Resuming from the last epoch of an earlier run.")
    run = Run(request.seed, device_of(home), checkpoint)
    network, history = run_step(f"fit {request.spec.name}", partial(_fit, training_set, request.config, run))

    model_id = f"{request.spec.name}-{utc_now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    card = _card(training_set, request, network, history)
    write_files(home, model_id, storage.pack(network, card))
    score = partial(_validation_scores, training_set, network, request.config.diffusion.members)
    scores = run_step(f"score {request.spec.name}", score).assign(model_id=model_id)
    upsert(home, SCORES, pd.concat([scores, _held_out_scores(training_set, network).assign(model_id=model_id)]))
    row = _model_row(training_set, request, network)
    row |= {"model_id": model_id, "fingerprint": fingerprint, "is_experiment": is_experiment}
    upsert(home, MODELS, pd.DataFrame([row]))
    checkpoint.unlink(missing_ok=True)
    return Trained(model_id, scores)


def _fit(training_set: TrainingSet, config: Config, run: Run) -> tuple[Forecaster, list[Epoch]]:
    spec = training_set.spec
    main_modalities = set(config.modalities) - set(spec.auxiliary_modalities)
    if not any(training_set.has(modality) for modality in main_modalities):
        raise CyclaneError(f"The training period has no {' or '.join(config.modalities)}; choose other modalities.")
    is_fitted, is_held_out = training_set.fitted_and_held_out(config.held_out_share)
    fitted_samples = training_set.all_samples[is_fitted]
    held_out_samples = training_set.all_samples[is_held_out]
    with progress_bar(f"Training on {run.device}", config.recipe.max_epochs) as advance:

        def on_epoch(epoch: Epoch) -> None:
            log.info("Epoch %d: loss %.4f, held out %.4f.", epoch.number, epoch.train_loss, epoch.validation_loss)
            advance(1)

        logged_run = replace(run, on_epoch=on_epoch)
        try:
            return fitting.train(spec.network, config, fitted_samples, held_out_samples, logged_run)
        except FloatingPointError:
            raise CyclaneError("Training diverged; lower recipe.learning_rate.") from None


def _card(
    training_set: TrainingSet, request: TrainingRequest, network: Forecaster, history: list[Epoch]
) -> storage.Card:
    encoders = {name: card for name, card in training_set.features.cards.items() if name in network.channels}
    return storage.Card(
        asdict(request.config),
        training_set.source,
        encoders,
        request.seed,
        training_set.table_versions,
        history,
        network.scaling,
    )


def _validation_scores(training_set: TrainingSet, network: Forecaster, members: int) -> pd.DataFrame:
    """The network's, beside those of persistence."""
    spec = training_set.spec
    validation_set = training_set.validation_set
    samples = validation_set.samples
    persistence = spec.baselines[PERSISTENCE]
    ensembles = {
        spec.name: fitting.draw(network, samples, spec.seeds(validation_set.split.cases)),
        # The validation samples both give persistence its spread and are the ones that it forecasts.
        PERSISTENCE: persistence(training_set.training_samples, samples, samples, members),
    }
    return score_rows(validation_set, ensembles)


def _held_out_scores(training_set: TrainingSet, network: Forecaster) -> pd.DataFrame:
    _, is_held_out = training_set.fitted_and_held_out(network.config.held_out_share)
    cases = training_set.all_cases[is_held_out]
    rows = training_set.spec.held_out_scores(network, cases, training_set.all_samples[is_held_out])
    return pd.DataFrame(rows).assign(split="validate")


def _model_row(training_set: TrainingSet, request: TrainingRequest, network: Forecaster) -> dict:
    return {
        "model": request.spec.name,
        "preset": request.preset,
        "settings": json.dumps(request.settings, sort_keys=True),
        "seed": request.seed,
        "target_source": training_set.source,
        "modalities": ",".join(network.channels),
        "is_current": False,
        "is_simulated": training_set.home.is_simulated,
        "trained_at": utc_now(),
        "stored_samples": training_set.stored_samples,
        "table_versions": json.dumps(training_set.table_versions),
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "flow_run_id": request.flow_run_id,
        "train_start": training_set.training.period.start,
        "train_end": training_set.training.period.end,
        "train_samples": len(training_set.training.cases),
        "validate_start": training_set.validation.period.start,
        "validate_end": training_set.validation.period.end,
        "validate_samples": len(training_set.validation.cases),
    }
