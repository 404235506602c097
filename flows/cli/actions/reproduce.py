"""`cyclane reproduce`."""

from flows.cli.actions.backfill import print_plan, printing_plan_if_over_limit
from flows.cli.actions.train import require_studies
from flows.cli.parsing import TrainingForm
from flows.cli.printing import print_outcomes
from flows.reproduce import paper_home, run_protocol
from flows.runtime.connection import prefect_session


def reproduce_paper(
    *,
    is_simulated: bool,
    dry_run: bool,
    allowance_gb: float,
    studies: str,
    preset: str,
    settings: str,
    seeds: int | None,
) -> None:
    """Runs the paper's protocol. A dry run only prints what it would download, and does not start Prefect."""
    form = TrainingForm(model="madiff", train_years="", validate_years="", preset=preset, target="", settings=settings)
    require_studies(form, studies)
    with paper_home(is_simulated) as (home, protocol):
        if dry_run:
            for request in protocol.backfill_requests(allowance_gb):
                print_plan(home, request)
            return
        with prefect_session(home), printing_plan_if_over_limit():
            outcomes = run_protocol(protocol, allowance_gb, studies, preset, settings, seeds)
            print_outcomes(outcomes)
