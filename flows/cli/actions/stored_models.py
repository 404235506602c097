"""The commands that use models already trained: `evaluate`, `forecast`, `models promote` and `models rollback`."""

from flows.cli.actions.checks import ready_home
from flows.cli.printing import print_outcomes
from flows.runtime.connection import prefect_session
from schemas.period import Period
from tasks.modelling.registry import current_models, find_model, promote, roll_back
from tasks.risk.cycles import cycles_in


def run_evaluation(model_name: str, test_years: str, model_id: str) -> None:
    """Scores the model with that id, or without an id each current model of that name."""
    home = ready_home()
    # Either refuses a missing model before Prefect starts.
    if model_id:
        find_model(home, model_id)
    else:
        current_models(home, model_name)
    with prefect_session(home):
        # Prefect is imported only once its environment is set.
        from flows.modelling import evaluate

        outcomes = evaluate(model_name, test_years, model_id)  # type: ignore[call-overload]
        print_outcomes(outcomes)


def run_forecast(period: Period | None, model_id: str) -> None:
    """Forecasts from each 6-hourly time of the period, or without one from the latest that has inputs."""
    home = ready_home()
    # These refuse a missing model, and a period with nothing to forecast from, before Prefect starts.
    if model_id:
        find_model(home, model_id)
    cycles_in(home, period)
    start = period.start if period else None
    end = period.end if period else None
    with prefect_session(home):
        # Prefect is imported only once its environment is set.
        from flows.modelling import forecast

        outcomes = forecast(start, end, model_id)
        print_outcomes(outcomes)


def promote_model(model_id: str) -> None:
    promote(ready_home(), model_id)
    print(f"{model_id} is now current.")


def roll_back_model(model_name: str, target: str) -> None:
    replaced_id, restored_id = roll_back(ready_home(), model_name, target)
    print(f"{restored_id} is current again, in place of {replaced_id}.")
