"""`cyclane evaluate risk`."""

from flows.cli.actions.checks import ready_home
from flows.cli.printing import print_section
from schemas.errors import CyclaneError
from schemas.period import Period
from tasks.reports.proof.page import cautions, verdict, write_proof
from tasks.reports.proof.tables import brief_table
from tasks.risk.proof.replay import Sampling, evaluate_risk


def run_risk_evaluation(test_years: str, step_deg: float, step_h: int) -> None:
    """Scores the chances, writes their report, and prints its headline figures."""
    home = ready_home()
    if not home.is_writable:
        raise CyclaneError(f"{home.path} is read-only, and the scores are stored there; use a writable copy.")
    proof = evaluate_risk(home, Period.of_optional_years(test_years), Sampling(step_deg, step_h))
    path = write_proof(home, proof)
    print_section(brief_table(proof, home.is_simulated), [verdict(proof), *cautions(proof), f"Report: {path}"])
