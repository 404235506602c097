"""`cyclane demo`."""

from flows.cli.actions.voyage import print_briefing
from flows.cli.printing import print_lines, print_outcomes, print_section
from flows.demo.guide import dashboard_command, next_commands, ui_guide
from flows.demo.home import simulated_home
from flows.demo.morning import leave_gap, simulate_morning, write_crossing
from flows.demo.run import backfill_and_forecast, brief_voyage, risk_today
from flows.runtime.addresses import DASHBOARD_PATH
from flows.serve import serve
from tasks.console import log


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
    print(f"\nAnd see it all in the dashboard, at http://127.0.0.1:4200{DASHBOARD_PATH}/, with:\n")
    print(f"  {dashboard_command(home)}")


def serve_demo(port: int) -> None:
    """Serves the dashboard and the Prefect UI, with simulated services behind them and a storm that is active now."""
    with simulated_home() as home:
        # Before `serve` leaves the working folder.
        guide = ui_guide(home)

        def prepare() -> None:
            log.info("Simulating a typhoon and a small fleet in %s.", home.path)
            simulate_morning(home)
            leave_gap(home)
            write_crossing(home)

        def announce(ui_url: str, dashboard_url: str | None) -> None:
            addresses = f"The dashboard is at {dashboard_url} and the Prefect UI at {ui_url}"
            print_lines(f"{addresses}, with simulated services behind them.\n{guide}")

        serve(home, "127.0.0.1", port, announce, meanwhile=prepare)
