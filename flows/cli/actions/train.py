"""`cyclane train` and `cyclane experiment`."""

from dataclasses import asdict

from flows.cli.actions.checks import ready_home
from flows.cli.parsing import TrainingForm
from flows.cli.printing import print_outcomes
from flows.runtime.connection import prefect_session
from tasks.modelling.experiment import choose_studies
from tasks.modelling.request import TrainingRequest


def run_training(form: TrainingForm, seed: int) -> None:
    home = ready_home()
    # Refuses a wrong setting before Prefect starts.
    _training_request(form)
    with prefect_session(home):
        # Prefect is imported only once its environment is set.
        from flows.modelling import train

        outcome = train(**asdict(form), seed=seed)
        print_outcomes([outcome])


def run_experiment(form: TrainingForm, studies: str, test_years: str, seeds: int) -> None:
    home = ready_home()
    require_studies(form, studies)
    with prefect_session(home):
        # Prefect is imported only once its environment is set.
        from flows.modelling import experiment

        outcomes = experiment(**asdict(form), studies=studies, test_years=test_years, seeds=seeds)
        print_outcomes(outcomes)


def require_studies(form: TrainingForm, studies: str) -> None:
    """Refuses a wrong setting, or a study that the model does not have."""
    choose_studies(_training_request(form), studies)


def _training_request(form: TrainingForm) -> TrainingRequest:
    return TrainingRequest.from_form(
        form.model, form.train_years, form.validate_years, form.preset, form.target, form.settings
    )
