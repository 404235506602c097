"""`cyclane doctor`."""

from flows.cli.actions.checks import ready_home
from flows.cli.printing import print_table
from schemas.errors import CyclaneError
from tasks.reports.doctor import examine


def check_installation() -> None:
    """Prints the result of every check, and then fails if any did."""
    findings = examine(ready_home())
    rows = [(finding.subject, finding.verdict, finding.detail) for finding in findings]
    print_table(None, ["check", "result", "detail"], rows)
    failed = [finding.subject for finding in findings if finding.verdict == "FAILED"]
    if failed:
        raise CyclaneError(f"Not in order: {', '.join(failed)}; the table says what to do.")
