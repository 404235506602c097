"""The commands of people who watch over a fleet."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.flags import Command, Group
from flows.cli.options import Encoding
from flows.cli.planners import Accept, Depart, Limit, Offline, Position, Schedule, Speed, SpeedRange

Name = Annotated[str, typer.Argument(metavar="NAME", help="The ship's name.")]

fleet = typer.Typer(cls=Group)


@fleet.callback(invoke_without_command=True)
def list_fleet(context: typer.Context) -> None:
    """List the ships that each live run assesses, the worst first.

    Examples:
    $ cyclane fleet
    $ cyclane fleet add "Morning Star" route.rtz
    """
    if context.invoked_subcommand is None:
        from flows.cli.actions.fleet_list import print_fleet

        print_fleet()


@fleet.command(cls=Command)
def add(
    name: Name,
    route: Annotated[Path, typer.Argument(metavar="ROUTE", help="RTZ, RTZP, GPX, or CSV with latitude,longitude.")],
    depart: Depart = "",
    speed: Speed = None,
    position: Position = "",
    limit: Limit = None,
    accept: Accept = 5,
    speed_range: SpeedRange = "",
    offline: Offline = False,
    schedule: Schedule = None,
    encoding: Encoding = None,
) -> None:
    """Add a ship with its passage, or give a ship a new one, and assess it now.

    Example:
    $ cyclane fleet add "Morning Star" route.csv --depart now --speed 14
    """
    from flows.cli.actions.fleet import add_to_fleet
    from flows.cli.actions.voyage import issue_time, request_of

    request = request_of(
        issue_time(""),
        depart=depart,
        speed_kt=speed,
        position=position,
        limit_kt=limit,
        accept_percent=accept,
        speed_range=speed_range,
        schedule_id=schedule,
        encoding=encoding,
    )
    add_to_fleet(name, route, request, is_offline=offline)


# A southern latitude starts with a minus sign, which would otherwise be read as an option.
@fleet.command(cls=Command, context_settings={"ignore_unknown_options": True})
def position(
    name: Name,
    place: Annotated[str, typer.Argument(metavar="LAT,LON", help="Such as 18.5,-65 or 18.5N,65W.")],
    at: Annotated[str, typer.Option(metavar="TIME", help="When it was there, UTC. Default: now.")] = "",
    offline: Offline = False,
) -> None:
    """Say where a ship is, and assess what is left of its passage.

    Example:
    $ cyclane fleet position "Morning Star" 18.5N,125E
    """
    from flows.cli.actions.fleet import move_ship

    move_ship(name, place, at, is_offline=offline)


@fleet.command(cls=Command)
def remove(name: Name) -> None:
    """Stop assessing a ship. Its past assessments stay in voyage_risk.

    Example:
    $ cyclane fleet remove "Morning Star"
    """
    from flows.cli.actions.fleet import remove_from_fleet

    remove_from_fleet(name)
