"""The commands that run Prefect flows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.common import parse_day, parse_time, print_modelled, print_section, ready_home
from schemas.errors import CyclaneError
from schemas.period import Period
from tasks.progress import log

if TYPE_CHECKING:
    from warehouse.home import Home

Model = Annotated[str, typer.Argument(metavar="MODEL", help="madiff.")]


class Preset(StrEnum):
    default = "default"
    paper = "paper"


class Target(StrEnum):
    auto = "auto"
    era5 = "era5"
    station = "station"


@contextmanager
def _session(home: "Home") -> Iterator[None]:
    """Mistakes are looked for before this, since starting Prefect takes a while."""
    from flows.engine import prefect_session

    with prefect_session(home):
        yield


def _downloading_home() -> "Home":
    from warehouse.home import require_kind

    home = ready_home()
    require_kind(home, home.settings.services_are_simulated)
    return home


def backfill(
    start: Annotated[str | None, typer.Argument(metavar="START", help="The first day, such as 2018-09-07.")] = None,
    end: Annotated[str | None, typer.Argument(metavar="END", help="The last day, included.")] = None,
    storm: Annotated[str, typer.Option(metavar="NAME", help="In place of the days, with --season.")] = "",
    season: Annotated[int | None, typer.Option(metavar="YEAR", help="The storm's year.")] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only ingest, and only cma, ibtracs, era5 or gridsat.")
    ] = None,
    waypoint: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only for this waypoint.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and download nothing.")] = False,
    reload: Annotated[bool, typer.Option("--reload", help="Download again what is already stored.")] = False,
    all_imagery: Annotated[bool, typer.Option("--all-imagery", help="Images even when no storm is active.")] = False,
    allowance_gb: Annotated[float, typer.Option(min=0, metavar="GB", help="Stop at the start if it is larger.")] = 10,
) -> None:
    """Download what is missing for those days, then train, evaluate and forecast."""
    from tasks.backfill_request import BackfillRequest, OverLimitError

    first_day, last_day = (parse_day(day) if day else None for day in (start, end))
    sources, waypoints = [name.lower() for name in source or ()], ",".join(waypoint or ())
    request = BackfillRequest(first_day, last_day, storm, season, sources, waypoints, reload, all_imagery, allowance_gb)
    home = _downloading_home()
    request.tracks_wanted(home)
    if dry_run:
        print_section(*request.plan(home))
        return
    with _session(home):
        from flows.backfill import SourceName, backfill

        names, limits = [SourceName(name) for name in sources], (reload, all_imagery, allowance_gb)
        try:
            done = backfill(first_day, last_day, storm, season, names, waypoints, False, *limits)
        except OverLimitError as error:
            print_section(error.plan)
            raise
    print_section(done.table)
    print_modelled(done.modelled.scores, done.modelled.forecasts)


def nightly() -> None:
    """Fill every gap in the kept periods, train again if there is enough new data, and forecast."""
    with _session(_downloading_home()):
        from flows.nightly import nightly

        night = nightly()
    print_section(night.summary)
    print_modelled(night.modelled.scores, night.modelled.forecasts)


def _require_model(model: str, *years: str) -> None:
    if model.lower() != "madiff":
        raise CyclaneError(f"There is no model {model!r}; choose madiff.")
    for span in filter(None, years):
        Period.of_years(span)


def train(
    model: Model,
    train: Annotated[str, typer.Option(metavar="YEARS", help="Such as 2015:2019.")] = "",
    validate: Annotated[str, typer.Option(metavar="YEARS", help="Such as 2020.")] = "",
    preset: Annotated[Preset, typer.Option(help="paper is the paper as written.")] = Preset.default,
    target: Annotated[Target, typer.Option(help="The wind to learn. auto: the one with most hours.")] = Target.auto,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
) -> None:
    """Train a model. Without years, what is stored is split in time order."""
    _require_model(model, train, validate)
    with _session(ready_home()):
        from flows.modelling import train as train_flow

        print_section(train_flow("madiff", train, validate, preset.value, target.value, seed))


def _home_with_model() -> "Home":
    from tasks.registry import current_models

    home = ready_home()
    current_models(home)
    return home


def evaluate(
    model: Model,
    test: Annotated[str, typer.Option(metavar="YEARS", help="Default: all that follows the model's own.")] = "",
) -> None:
    """Score the current model beside persistence, on days that it has not seen."""
    _require_model(model, test)
    with _session(_home_with_model()):
        from flows.modelling import evaluate

        print_modelled(evaluate("madiff", test), [])


def forecast(
    at: Annotated[str, typer.Option(metavar="TIME", help="The issue time, UTC. Default: the latest with inputs.")] = "",
    first: Annotated[str, typer.Option("--from", metavar="DAY", help="The first day of 6-hourly hindcasts.")] = "",
    last: Annotated[str, typer.Option("--to", metavar="DAY", help="Their last day, included.")] = "",
) -> None:
    """Forecast the next 24 hours of wind at each waypoint, into wind_forecasts."""
    period = _issue_period(at, first, last)
    with _session(_home_with_model()):
        from flows.modelling import forecast

        print_modelled([], forecast(period.start, period.end) if period else forecast())


def _issue_period(at: str, first: str, last: str) -> Period | None:
    if (at and first) or bool(first) != bool(last):
        raise CyclaneError("Those options do not go together; give --at, or both --from and --to.")
    if first:
        return Period.of_days(parse_day(first), parse_day(last))
    if not at:
        return None
    time = parse_time(at)
    issued_at = time.replace(hour=time.hour - time.hour % 6, minute=0, second=0, microsecond=0)
    if issued_at != time:
        log.info("Forecasts are issued every 6 hours, so this one is from %s UTC.", f"{issued_at:%Y-%m-%d %H:%M}")
    return Period(issued_at, issued_at + timedelta(hours=1))
