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
from tasks.modelling.scoring import EvaluationSet
from tasks.modelling.splits import find_test
from tasks.modelling.stored import StoredModel
from tasks.modelling.train import train_and_record
from tasks.modelling.training_set import TrainingSet
from warehouse.home import Home
from warehouse.query import connect

WHOLE_MODEL = Variant("the whole model")
# The study that only trains the whole model with each seed.
SEEDS_STUDY = "seeds"


@dataclass(frozen=True)
class Experiment:
    """What an experiment found."""

    # The whole model with the first seed, beside the baselines.
    reference: Evaluation
    studies: dict[str, Study]
    # Rows of the scores table for each run, with its study, variant, seed and parameters.
    scores: pd.DataFrame
    # The variants whose inputs are not stored.
    skipped: list[str]

    @property
    def remarks(self) -> list[str]:
        if not self.skipped:
            return []
        return [f"Left out, because their inputs are not stored: {'; '.join(self.skipped)}."]


def choose_studies(request: TrainingRequest, listed: str) -> dict[str, Study]:
    """The listed studies, or all if none is listed. The whole model's seeds are always among them."""
    names = listed.lower().replace(",", " ").split()
    studies = {SEEDS_STUDY: Study("The whole model", [])} | request.spec.studies(request.config)
    for name in names:
        if name not in studies:
            raise CyclaneError(f"{request.spec.title} has no study {name!r}; choose from {', '.join(studies)}.")
    if not names:
        return studies
    return {name: study for name, study in studies.items() if name == SEEDS_STUDY or name in names}


def run_experiment(
    home: Home, request: TrainingRequest, test_period: Period | None, study_names: str, seeds: int
) -> Experiment:
    """Trains and scores each variant of the listed studies with that many seeds. No model becomes current."""
    spec = request.spec
    studies = choose_studies(request, study_names)
    with connect(home) as connection:
        training_set = TrainingSet(home, connection, request)
        # A test period that will not do is refused before any training.
        seen_periods = [training_set.training.period, training_set.validation.period]
        find_test(connection, spec, training_set.source, seen_periods, test_period)
        whole_model = _find_or_train(training_set, replace(request, seed=0))
        reference = evaluate_beside_baselines(home, connection, whole_model, test_period)

    stored_inputs = spec.learnt_inputs(whole_model.network)
    test_scores = {whole_model.id: reference.scores}
    runs = []
    skipped = []
    for name, study in studies.items():
        for variant in (WHOLE_MODEL, *study.variants):
            if not stored_inputs.issuperset(variant.needs):
                skipped.append(variant.label)
                continue
            settings = request.settings | variant.settings
            for seed in range(seeds):
                log.info("%s: %s, seed %d.", study.title, variant.label, seed)
                model = _find_or_train(training_set, replace(request, settings=settings, seed=seed))
                if study.is_tested and model.id not in test_scores:
                    test_scores[model.id] = _test(home, model, reference.test_set)
                rows = test_scores[model.id] if study.is_tested else _validation_scores(home, model.id)
                rows = rows[rows["method"] == spec.name]
                parameters = model.row["parameters"]
                runs.append(rows.assign(study=name, variant=variant.label, seed=seed, parameters=parameters))
    return Experiment(reference, studies, pd.concat(runs), skipped)


def _find_or_train(training_set: TrainingSet, request: TrainingRequest) -> StoredModel:
    """An earlier experiment's model, if it had the same samples, settings and seed. Otherwise a new one."""
    home = training_set.home
    alike = registry.models_like(home, request.spec.name, training_set.source)
    is_same = alike["is_experiment"] & (alike["fingerprint"] == training_set.fingerprint(request))
    for model_id in alike["model_id"][is_same]:
        if registry.has_files(home, model_id):
            return StoredModel(home, model_id)
    trained = train_and_record(training_set, request, is_experiment=True)
    return StoredModel(home, trained.model_id)


def _test(home: Home, model: StoredModel, test_set: EvaluationSet) -> pd.DataFrame:
    ensemble = model.draw(test_set.split.cases, test_set.samples)
    return record_test(home, model.id, test_set, {model.spec.name: ensemble})


def _validation_scores(home: Home, model_id: str) -> pd.DataFrame:
    with connect(home) as connection:
        return connection.execute("FROM scores WHERE model_id = ? AND split = 'validate'", [model_id]).df()
