"""The work of the train, evaluate and experiment flows. Importing it loads torch."""

from functools import partial

from prefect.runtime import flow_run

from flows.outcome import Outcome
from flows.runtime import artifacts
from schemas.period import Period
from tasks.console import run_step
from tasks.modelling.evaluate import evaluate_model
from tasks.modelling.experiment import run_experiment
from tasks.modelling.request import TrainingRequest
from tasks.modelling.train import train_model
from tasks.reports.evaluation import write_evaluation
from tasks.reports.experiment import study_tables, write_experiment
from tasks.reports.page import SIMULATED
from tasks.reports.tables import brief_table
from tasks.reports.verdict import verdict
from warehouse.home import Home


def read_request(
    *, model: str, train_years: str, validate_years: str, preset: str, target: str, settings: str, seed: int = 0
) -> TrainingRequest:
    """The request that a flow's parameters make, signed with the current run's id."""
    return TrainingRequest.from_form(
        model=model,
        train_years=train_years,
        validate_years=validate_years,
        preset=preset,
        target=target,
        settings=settings,
        seed=seed,
        flow_run_id=flow_run.get_id(),
    )


def train_and_publish(home: Home, request: TrainingRequest, only_if_new: bool) -> Outcome:
    """Trains a model, and publishes its validation scores and whether it became current."""
    trained = train_model(home, request, only_if_new)
    table = brief_table(request.spec, trained.scores, home.is_simulated)
    outcome = Outcome(trained.model_id, table, [trained.verdict])
    outcome.publish("scores")
    return outcome


def evaluate_and_publish(home: Home, model_id: str, test_period: Period | None) -> Outcome:
    """Tests a model, writes its report, and publishes its scores."""
    evaluation = run_step(f"test {model_id}", partial(evaluate_model, home, model_id, test_period))
    table = brief_table(evaluation.model.spec, evaluation.scores, home.is_simulated)
    report = run_step(f"report on {model_id}", partial(write_evaluation, home, evaluation))
    remarks = [verdict(evaluation.model.spec, evaluation.scores)]
    outcome = Outcome(model_id, table, remarks, [artifacts.link_to(home, "Report", report)])
    outcome.publish("scores")
    return outcome


def experiment_and_publish(
    home: Home, request: TrainingRequest, test_period: Period | None, studies: str, seeds: int
) -> list[Outcome]:
    """Runs the studies, writes their reports, and publishes a table for each. The notes go under the last."""
    experiment = run_experiment(home, request, test_period, studies, seeds)
    write_evaluation(home, experiment.reference)
    report = artifacts.link_to(home, "Report", write_experiment(home, experiment))
    notes = [SIMULATED] if home.is_simulated else []
    notes += experiment.remarks
    tables = list(study_tables(experiment).values())
    artifacts.publish("experiment", *tables, notes=[*notes, report])

    model_id = experiment.reference.model.id
    outcomes = [Outcome(model_id, table, []) for table in tables[:-1]]
    outcomes.append(Outcome(model_id, tables[-1], notes, [report]))
    return outcomes
