"""`cyclane serve` and `cyclane worker`."""

from flows.cli.actions.checks import home_for_downloads, ready_home
from flows.serve import serve, work


def serve_home(host: str, port: int) -> None:
    home = home_for_downloads()
    schedules = f"nightly runs at '{home.settings.nightly_cron}' and live at '{home.settings.live_cron}', UTC"

    def announce(ui_url: str) -> None:
        print(f"The Prefect UI is at {ui_url}; {schedules}. Ctrl-C stops it.", flush=True)

    serve(home, host, port, announce)


def work_for_pool(pool: str) -> None:
    work(ready_home(), pool)
