"""Trains a model on the warehouse, scores it on the validation period, and registers it."""

import hashlib
import json
import uuid
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from model.core import fitting, storage
from model.core.config import Config
from model.core.forecaster import Forecaster
from model.core.samples import Ensemble, Samples
from model.core.training import Epoch, Run
from schemas.errors import CyclaneError
from schemas.tables import MODELS, SCORES
from schemas.units import utc_now
from tasks.console import log, progress_bar
from tasks.modelling.features import Features, device_of
from tasks.modelling.gate import challenge
from tasks.modelling.registry import write_files
from tasks.modelling.request import TrainingRequest
from tasks.modelling.scoring import EvaluationSet, base_rates, score_rows
from tasks.modelling.splits import Split, find_splits, hold_out, trainable_cases
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect


@dataclass(frozen=True)
class Trained:
    model_id: str
    # Rows of the scores table.
    scores: pd.DataFrame
    # Whether it became current, and why.
    verdict: str = ""


class TrainingSet:
    """The training and validation samples, built once for any number of models."""

    def __init__(self, home: Home, connection: Connection, order: TrainingRequest) -> None:
        kind, self.home, self.features = order.kind, home, Features(home)
        self.kind, self.source = kind, kind.choose_target(connection, order.target)
        self.training, self.validation = find_splits(connection, kind, self.source, order.train, order.validate)
        log.info(
            "Training %s on %s (%d samples of %s wind).",
            kind.title,
            self.training.period,
            len(self.training.cases),
            self.source,
        )
        log.info("Validating on %s (%d samples).", self.validation.period, len(self.validation.cases))
        self.cases = pd.concat([self.training.cases, self.validation.cases], ignore_index=True)
        inputs = kind.inputs(connection, self.source, self.cases, self.features, order.config.modalities)
        self.samples = kind.with_labels(inputs, connection, self.source, self.cases)
        self.is_training = np.arange(len(self.cases)) < len(self.training.cases)
        self.digest = self.samples.digest()
        self.stored_samples = len(trainable_cases(connection, kind, self.source))
        versions = dict(connection.execute("SELECT table_name, version FROM snapshot").fetchall())
        self.versions = {name: versions[name] for name in kind.tables_read}
        rates = base_rates(kind, self.samples[self.is_training])
        self.trial = EvaluationSet(kind, "validate", self.validation, self.samples[~self.is_training], {}, rates)

    def has(self, modality: str) -> bool:
        return modality in self.samples.streams and bool(
            (self.samples.streams[modality].windows[self.is_training] >= 0).any()
        )

    def fingerprint(self, order: TrainingRequest) -> str:
        config = replace(order.config, modalities=tuple(filter(self.has, order.config.modalities)))
        content = [self.digest, len(self.training.cases), asdict(config), order.seed, device_of(self.home).type]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    def baseline(self, name: str, samples: Samples, members: int) -> Ensemble:
        return self.kind.baselines[name](self.samples[self.is_training], self.trial.samples, samples, members)


def train_model(home: Home, order: TrainingRequest) -> Trained:
    with connect(home) as connection:
        lessons = TrainingSet(home, connection, order)
        trained = learn(lessons, order)
        return replace(trained, verdict=challenge(home, connection, trained.model_id, trained.scores, lessons.trial))


def learn(lessons: TrainingSet, order: TrainingRequest, is_experiment: bool = False) -> Trained:
    """Trains, scores and records a model. It is not current yet."""
    home, kind, config, trial = lessons.home, order.kind, order.config, lessons.trial
    fingerprint = lessons.fingerprint(order)
    checkpoint = home.folder("scratch") / f"{kind.name}-{fingerprint}.checkpoint"
    if checkpoint.exists():
        log.info("Resuming from the last epoch of an earlier run.")
    network, history = _fit(lessons, config, Run(order.seed, device_of(home), checkpoint))
    model_id = f"{kind.name}-{utc_now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
    encoders = {name: card for name, card in lessons.features.cards.items() if name in network.channels}
    card = storage.Card(
        asdict(config), lessons.source, encoders, order.seed, lessons.versions, history, network.scaling
    )
    write_files(home, model_id, storage.pack(network, card))
    ensembles = {
        kind.name: fitting.draw(network, trial.samples, kind.seeds(trial.split.cases)),
        "persistence": lessons.baseline("persistence", trial.samples, config.diffusion.members),
    }
    scores = score_rows(trial, ensembles).assign(model_id=model_id)
    upsert(home, SCORES, scores)
    row = _model_row(lessons, order, network) | {
        "model_id": model_id,
        "fingerprint": fingerprint,
        "is_experiment": is_experiment,
    }
    upsert(home, MODELS, pd.DataFrame([row]))
    refresh_catalog(home)
    checkpoint.unlink(missing_ok=True)
    return Trained(model_id, scores)


def _fit(lessons: TrainingSet, config: Config, how: Run) -> tuple[Forecaster, list[Epoch]]:
    if not any(map(lessons.has, set(config.modalities) - {"storm"})):
        raise CyclaneError(f"The training period has no {' or '.join(config.modalities)}; choose other modalities.")
    is_held = ~lessons.is_training
    is_held[lessons.is_training] = hold_out(lessons.kind, lessons.training.cases, config.held_out_share)
    with progress_bar(f"Training on {how.device}", config.recipe.max_epochs) as advance:

        def on_epoch(epoch: Epoch) -> None:
            log.info("Epoch %d: loss %.4f, held out %.4f.", epoch.number, epoch.train_loss, epoch.validation_loss)
            advance(1)

        samples = lessons.samples[~is_held], lessons.samples[is_held]
        try:
            return fitting.train(lessons.kind.network, config, *samples, replace(how, on_epoch=on_epoch))
        except FloatingPointError:
            raise CyclaneError("Training diverged; lower recipe.learning_rate.") from None


def _model_row(lessons: TrainingSet, order: TrainingRequest, network: Forecaster) -> dict:
    row = {
        "model": order.kind.name,
        "preset": order.preset,
        "settings": json.dumps(order.settings, sort_keys=True),
        "seed": order.seed,
        "target_source": lessons.source,
        "modalities": ",".join(network.channels),
        "is_current": False,
        "is_simulated": lessons.home.is_simulated,
        "trained_at": utc_now(),
        "stored_samples": lessons.stored_samples,
        "table_versions": json.dumps(lessons.versions),
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "flow_run_id": order.flow_run_id,
    }
    return row | _describe("train", lessons.training) | _describe("validate", lessons.validation)


def _describe(name: str, split: Split) -> dict:
    return {f"{name}_start": split.period.start, f"{name}_end": split.period.end, f"{name}_samples": len(split.cases)}
