"""A model's studies: every variant, with several seeds, on the same samples. A killed one goes on where it stopped."""

from dataclasses import dataclass, replace

import pandas as pd

from model.evaluation.studies import Study, Variant
from schemas.errors import CyclaneError
from schemas.period import Period
from tasks.console import log
from tasks.modelling import registry
from tasks.modelling.evaluate import Evaluation, evaluate_beside_baselines, record_test
from tasks.modelling.request import TrainingRequest
from tasks.modelling.splits import find_test
from tasks.modelling.stored import StoredModel
from tasks.modelling.train import TrainingSet, learn
from warehouse.home import Home
from warehouse.query import connect

WHOLE = Variant("the whole model")
SEEDS = "seeds"


@dataclass(frozen=True)
class Findings:
    # The whole model with the first seed, beside the baselines.
    first: Evaluation
    studies: dict[str, Study]
    # Rows of the scores table for each run, with its study, variant, seed and parameters.
    scores: pd.DataFrame
    # The variants whose inputs are not stored.
    skipped: list[str]

    @property
    def remarks(self) -> list[str]:
        return [f"Left out, because their inputs are not stored: {'; '.join(self.skipped)}."] * bool(self.skipped)


def choose_studies(order: TrainingRequest, listed: str) -> dict[str, Study]:
    """The listed studies, or all. The whole model's seeds are always among them."""
    names = listed.lower().replace(",", " ").split()
    studies = {SEEDS: Study("The whole model", [])} | order.kind.studies(order.config)
    if unknown := [name for name in names if name not in studies]:
        raise CyclaneError(f"{order.kind.title} has no study {unknown[0]!r}; choose from {', '.join(studies)}.")
    return {name: study for name, study in studies.items() if name in (SEEDS, *names) or not names}


def run_experiment(home: Home, order: TrainingRequest, test: Period | None, study_names: str, seeds: int) -> Findings:
    studies, tables, skipped = choose_studies(order, study_names), [], []
    with connect(home) as connection:
        lessons = TrainingSet(home, connection, order)
        # A test period that will not do is refused before any training.
        find_test(connection, order.kind, lessons.source, [lessons.training.period, lessons.validation.period], test)
        first = evaluate_beside_baselines(home, connection, _model(lessons, replace(order, seed=0)), test)
    stored, tested = _stored_inputs(first.model), {first.model.id: first.scores}
    for name, study in studies.items():
        for variant in (WHOLE, *study.variants):
            if not set(variant.needs) <= stored:
                skipped.append(variant.label)
                continue
            for seed in range(seeds):
                log.info("%s: %s, seed %d.", study.title, variant.label, seed)
                model = _model(lessons, replace(order, settings=order.settings | variant.settings, seed=seed))
                if study.is_tested and model.id not in tested:
                    ensemble = model.draw(first.trial.split.cases, first.trial.samples)
                    tested[model.id] = record_test(home, model.id, first.trial, {order.kind.name: ensemble})
                rows = tested[model.id] if study.is_tested else _validation_scores(home, model.id)
                labels = {"study": name, "variant": variant.label, "seed": seed, "parameters": model.row["parameters"]}
                tables.append(rows[rows["method"] == order.kind.name].assign(**labels))
    return Findings(first, studies, pd.concat(tables), skipped)


def _model(lessons: TrainingSet, order: TrainingRequest) -> StoredModel:
    """An earlier experiment's, if it had the same samples, settings and seed."""
    alike = registry.models_like(lessons.home, order.kind.name, lessons.source)
    same = alike["model_id"][alike["is_experiment"] & (alike["fingerprint"] == lessons.fingerprint(order))]
    kept = [model_id for model_id in same if registry.has_files(lessons.home, model_id)]
    return StoredModel(lessons.home, kept[0] if kept else learn(lessons, order, is_experiment=True).model_id)


def _stored_inputs(whole: StoredModel) -> set[str]:
    """The modalities that the whole model found, and the image channels among them."""
    found, channels = set(whole.network.channels), getattr(whole.network.config, "channels", ())
    if channels and "image" in found:
        found |= {
            name for name, seen in zip(channels, whole.network.scaling.scales["image"].spread, strict=True) if seen
        }
    return found


def _validation_scores(home: Home, model_id: str) -> pd.DataFrame:
    with connect(home) as connection:
        return connection.execute("FROM scores WHERE model_id = ? AND split = 'validate'", [model_id]).df()
