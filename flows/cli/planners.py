"""The commands of people who plan passages."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.options import Encoding, ModelId
from flows.cli.parsing import parse_issue_period

EXIT_CODES = {"assessed": 0, "partial": 3, "unknown": 4}

# The options that describe a ship and its passage, which `fleet add` takes too.
Depart = Annotated[str, typer.Option(metavar="TIME", help="UTC, or now; past if under way. Default: the route's own.")]
Speed = Annotated[float | None, typer.Option(metavar="KNOTS", help="Default: the route's schedule.")]
Limit = Annotated[float | None, typer.Option(metavar="KNOTS", help="The ship's own wind limit. Default: 34.")]
Accept = Annotated[float, typer.Option(metavar="PERCENT", help="The chance of that wind that the ship accepts.")]
Position = Annotated[str, typer.Option(metavar="LAT,LON", help="Where a ship under way is. Default: on schedule.")]
SpeedRange = Annotated[str, typer.Option(metavar="MIN,MAX", help="The speeds that advice may use, in knots.")]
Offline = Annotated[bool, typer.Option("--offline", help="Do not refresh the live tracks.")]
Schedule = Annotated[str | None, typer.Option(metavar="ID", help="An RTZ schedule. Default: the first.")]


def voyage(
    routes: Annotated[
        list[Path], typer.Argument(metavar="ROUTE...", help="RTZ, RTZP, GPX, or CSV with latitude,longitude.")
    ],
    depart: Depart = "",
    speed: Speed = None,
    position: Position = "",
    limit: Limit = None,
    accept: Accept = 5,
    speed_range: SpeedRange = "",
    at: Annotated[str, typer.Option(metavar="TIME", help="Replay what was known then. Default: now.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    as_text: Annotated[bool, typer.Option("--text", help="Print it in under 2 kB, for a ship's mail.")] = False,
    offline: Offline = False,
    no_advice: Annotated[bool, typer.Option("--no-advice", help="Do not search for safer plans.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The .html briefing. Default: in the home.")
    ] = None,
    save_advice: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the advised plan as .rtz, .gpx or .csv.")
    ] = None,
    schedule: Schedule = None,
    encoding: Encoding = None,
) -> None:
    """Is this passage safe from cyclones, and if not, what is?

    Says clear, caution, avoid or unknown. Exits with 0 if all is assessed, 3 if partial and 4 if unknown.

    Examples:
    $ cyclane voyage route.rtz
    $ cyclane voyage route.csv --depart now --speed 14 --limit 40
    $ cyclane voyage route.rtz --position 18.5N,125E --save-advice safer.rtz
    $ cyclane voyage north.gpx south.gpx --depart now --speed 14 --text
    """
    from flows.cli.actions.voyage import Outputs, assess_voyages, issue_time, request_of

    issued_at = issue_time(at)
    request = request_of(
        issued_at,
        depart=depart,
        speed_kt=speed,
        position=position,
        limit_kt=limit,
        accept_percent=accept,
        speed_range=speed_range,
        schedule_id=schedule,
        encoding=encoding,
        wants_advice=not no_advice,
    )
    outputs = Outputs(as_json, as_text, briefing=output, advice=save_advice)
    statuses = assess_voyages(routes, request, issued_at, outputs, is_replay=bool(at), is_offline=offline)
    raise typer.Exit(max(EXIT_CODES[status] for status in statuses))


def forecast(
    at: Annotated[str, typer.Option(metavar="TIME", help="The issue time, UTC. Default: the latest with inputs.")] = "",
    first_day: Annotated[str, typer.Option("--from", metavar="DAY", help="The first day of 6-hourly hindcasts.")] = "",
    last_day: Annotated[str, typer.Option("--to", metavar="DAY", help="Their last day, included.")] = "",
    model_id: ModelId = "",
) -> None:
    """Give each waypoint's chances of a gale.

    With models, also its wind to 24 h and each storm's strength to 120 h.

    Examples:
    $ cyclane forecast --at 2018-09-14T06:00
    $ cyclane forecast --from 2018-09-10 --to 2018-09-17
    """
    period = parse_issue_period(at, first_day, last_day)

    from flows.cli.actions.stored_models import run_forecast

    run_forecast(period, model_id)


HEADING = "For people who plan passages"
COMMANDS = (voyage, forecast)
