"""`cyclane serve`, `cyclane dashboard` and `cyclane worker`."""

from flows.cli.actions.checks import home_for_downloads, ready_home
from flows.serve import serve, serve_dashboard, work


def serve_home(host: str, port: int) -> None:
    home = home_for_downloads()
    schedules = f"nightly runs at '{home.settings.nightly_cron}' and live at '{home.settings.live_cron}', UTC"

    def announce(ui_url: str, dashboard_url: str | None) -> None:
        print(f"The Prefect UI is at {ui_url}; {schedules}. Ctrl-C stops it.")
        elsewhere = "That server has no dashboard; `cyclane dashboard` serves it."
        print(f"The dashboard is at {dashboard_url}" if dashboard_url else elsewhere, flush=True)

    serve(home, host, port, announce)


def serve_dashboard_alone(host: str, port: int) -> None:
    def announce(url: str) -> None:
        print(f"The dashboard is at {url}", "Ctrl-C stops it.", sep="\n", flush=True)

    serve_dashboard(ready_home(), host, port, announce)


def work_for_pool(pool: str) -> None:
    work(ready_home(), pool)
