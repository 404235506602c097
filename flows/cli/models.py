"""The commands that run Prefect flows."""

from datetime import timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.common import parse_day, parse_time, print_table, ready_home
from schemas.errors import CyclaneError
from schemas.period import Period
from tasks.progress import log

if TYPE_CHECKING:
    from flows.forecast import Forecast
    from tasks.madiff.train import Trained
    from warehouse.home import Home


class Preset(StrEnum):
    default = "default"
    paper = "paper"


class Target(StrEnum):
    era5 = "era5"
    station = "station"


def _flow_home() -> "Home":
    from flows.engine import configure

    home = ready_home()
    configure(home)
    return home


def demo() -> None:
    """Run the whole job on a few simulated storms, in ./cyclane-demo unless CYCLANE_HOME is set."""
    from flows.demo.run import next_commands, run_demo

    home, trained, forecasts = run_demo()
    _print_scores(home, trained)
    _print_forecasts(forecasts)
    print("\nAll of this is simulated. Next, try:\n")
    print("\n".join(f"  {command}" for command in next_commands(home, forecasts[0].bulletin)))


def backfill(
    start: Annotated[str, typer.Argument(metavar="START", help="The first day, such as 2018-09-07.")],
    end: Annotated[str, typer.Argument(metavar="END", help="The last day, included.")],
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only ingest, and only cma, era5 or gridsat.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the downloads, and make none.")] = False,
) -> None:
    """Download what is missing for those days, then train and forecast."""
    from tasks.download import plan
    from tasks.sources.registry import downloadable
    from warehouse.home import require_kind

    first_day, last_day = parse_day(start), parse_day(end)
    period, sources, home = Period.of_days(first_day, last_day), downloadable(source), _flow_home()
    require_kind(home, is_simulated=False)
    if dry_run:
        rows = [(each.name, sum(len(request.files) for request in plan(home, each, period))) for each in sources]
        print_table(f"Missing for {period}", ["source", "files to download"], rows)
        return
    from flows.backfill import backfill

    done = backfill(first_day, last_day, source)
    print(f"{', '.join(done.reports)}: everything published for {period} is stored.")
    if done.trained:
        _print_scores(home, done.trained)
    _print_forecasts(done.forecasts)


def train(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="madiff.")],
    train: Annotated[str | None, typer.Option(metavar="YEARS", help="Such as 2015:2019.")] = None,
    validate: Annotated[str | None, typer.Option(metavar="YEARS", help="Such as 2020.")] = None,
    preset: Annotated[Preset, typer.Option(help="paper is the paper as written.")] = Preset.default,
    target: Annotated[Target | None, typer.Option(help="The wind to learn. Default: the one with most hours.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
) -> None:
    """Train a model and make it current. Without years, what is stored is split in time order."""
    if model.lower() != "madiff":
        raise CyclaneError(f"There is no model {model!r}; choose madiff.")
    for years in filter(None, (train, validate)):
        Period.of_years(years)
    home = _flow_home()
    from flows.train import train as train_flow

    _print_scores(home, train_flow("madiff", train, validate, preset.value, target.value if target else None, seed))


def forecast(
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="The issue time, UTC. Default: the latest with inputs.")
    ] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="DAY", help="The first day of 6-hourly hindcasts.")
    ] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="DAY", help="Their last day, included.")] = None,
) -> None:
    """Forecast the next 24 hours of wind at each waypoint, into wind_forecasts."""
    from tasks.registry import current_models

    period = _issue_period(at, first, last)
    # Checked here too, to answer before Prefect has started.
    current_models(_flow_home())
    from flows.forecast import forecast

    _print_forecasts(forecast(period.start, period.end) if period else forecast())


def _issue_period(at: str | None, first: str | None, last: str | None) -> Period | None:
    if (at and first) or bool(first) != bool(last):
        raise CyclaneError("Those options do not go together; give --at, or both --from and --to.")
    if first and last:
        return Period.of_days(parse_day(first), parse_day(last))
    if not at:
        return None
    time = parse_time(at)
    issued_at = time.replace(hour=time.hour - time.hour % 6, minute=0, second=0, microsecond=0)
    if issued_at != time:
        log.info("Forecasts are issued every 6 hours, so this one is from %s UTC.", f"{issued_at:%Y-%m-%d %H:%M}")
    return Period(issued_at, issued_at + timedelta(hours=1))


def _print_scores(home: "Home", trained: "Trained") -> None:
    pooled = trained.scores[trained.scores["first_lead_h"] != trained.scores["last_lead_h"]]
    metrics = list(pooled["metric"].unique())
    rows = [
        (method, *(f"{values[metric]:.2f}" if metric in values else None for metric in metrics))
        for method, scores in pooled.groupby("method")
        for values in [scores.set_index("metric")["value"]]
    ]
    data = "simulated data, which shows no skill" if home.is_simulated else "validation data"
    print_table(f"{trained.model_id} on {data} (leads 1-12 h)", ["method", *metrics], rows)


def _print_forecasts(forecasts: "list[Forecast]") -> None:
    from tasks.report import forecast_table

    for made in forecasts:
        table = forecast_table(made.bulletin)
        print_table(table.title, table.headers, table.rows)
        print("", *made.bulletin.cautions, sep="\n")
        print(f"{made.count:,} forecasts by {made.bulletin.model_id} are in wind_forecasts.\nPlot: {made.plot}")
