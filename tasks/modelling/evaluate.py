"""Scores a model on a test period, beside baselines that learn from its own training period."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from model.core.samples import Ensemble, Samples
from schemas.period import Period
from schemas.tables import SCORES
from tasks.console import log, progress_bar
from tasks.modelling.scoring import EvaluationSet, base_rates, score_rows
from tasks.modelling.splits import Split, find_splits, find_test
from tasks.modelling.stored import StoredModel
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect

# The optional inputs that are numbers, which the baselines can take too.
NUMERIC_MODALITIES = {"ships"}


@dataclass(frozen=True)
class Evaluation:
    model: StoredModel
    trial: EvaluationSet
    # The model's first, then the baselines'.
    ensembles: dict[str, Ensemble]
    # Rows of the scores table.
    scores: pd.DataFrame


def evaluate_model(home: Home, model_id: str, period: Period | None) -> Evaluation:
    """On the given period, or on everything after the model's own."""
    model = StoredModel(home, model_id)
    with connect(home) as connection:
        return evaluate_beside_baselines(home, connection, model, period)


def evaluate_beside_baselines(
    home: Home, connection: Connection, model: StoredModel, period: Period | None
) -> Evaluation:
    kind = model.kind
    test = find_test(connection, kind, model.source, model.seen, period)
    log.info("Testing %s on %s (%d samples).", model.id, test.period, len(test.cases))
    numeric = NUMERIC_MODALITIES & set(model.network.channels)
    training, validation = (
        _labelled(connection, model, split, numeric)
        for split in find_splits(connection, kind, model.source, *model.seen)
    )
    samples = _labelled(connection, model, test, model.network.channels)
    trial = EvaluationSet(
        kind, "test", test, samples, kind.subsets(connection, test.cases, samples), base_rates(kind, training)
    )
    ensembles = {kind.name: model.draw(test.cases, samples)}
    with progress_bar("Fitting the baselines", len(kind.baselines)) as advance:
        for name, baseline in kind.baselines.items():
            ensembles[name] = baseline(training, validation, samples, model.network.config.diffusion.members)
            advance(1)
    return Evaluation(model, trial, ensembles, record_test(home, model.id, trial, ensembles))


def _labelled(connection: Connection, model: StoredModel, split: Split, modalities: Collection[str]) -> Samples:
    inputs = model.kind.inputs(connection, model.source, split.cases, model.features, modalities)
    return model.kind.with_labels(inputs, connection, model.source, split.cases)


def record_test(home: Home, model_id: str, trial: EvaluationSet, ensembles: dict[str, Ensemble]) -> pd.DataFrame:
    """The rows replace those of the model's last test."""
    scores = score_rows(trial, ensembles).assign(model_id=model_id)
    upsert(home, SCORES, scores, replacing={"model_id": [model_id], "split": ["test"]})
    refresh_catalog(home)
    return scores
