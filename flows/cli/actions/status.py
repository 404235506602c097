"""`cyclane status` and `cyclane models list`."""

from flows.cli.actions.checks import ready_home
from flows.cli.printing import print_section
from tasks.reports.status import models_section, status_sections


def print_status() -> None:
    home = ready_home()
    real_or_simulated = "simulated" if home.is_simulated else "real"
    print(f"{home.path} ({real_or_simulated} data)")
    for section in status_sections(home):
        print_section(section)


def print_models(with_experiments: bool) -> None:
    section = models_section(ready_home(), with_experiments)
    if section.rows:
        print_section(section)
    else:
        print("There is no trained model yet; run `cyclane train madiff`.")
