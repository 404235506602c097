"""`cyclane demo`."""

from flows.cli.actions.voyage import print_briefing
from flows.cli.printing import print_lines, print_outcomes, print_section
from flows.demo.guide import next_commands, ui_guide
from flows.demo.home import simulated_home
from flows.demo.run import backfill_and_forecast, brief_voyage, risk_today
from flows.serve import serve


def run_demo() -> None:
    """Runs every step of the demo, and prints the results and what to try next."""
    with simulated_home() as home:
        modelled = backfill_and_forecast(home)
        today = risk_today(home)
    print_outcomes(modelled.scores + modelled.forecasts)
    print_section(today.table, today.cautions)
    print_briefing(brief_voyage(home))
    print("\nAll of this is simulated. Next, try:\n")
    for command in next_commands(home):
        print(f"  {command}")


def serve_demo(port: int) -> None:
    """Serves the Prefect UI with simulated services behind it, for the user to start the backfill."""
    with simulated_home() as home:
        # Before `serve` leaves the working folder.
        guide = ui_guide(home)

        def announce(ui_url: str, dashboard_url: str | None) -> None:
            print_lines(f"The Prefect UI is at {ui_url}, with simulated services behind it.\n{guide}")

        serve(home, "127.0.0.1", port, announce)
