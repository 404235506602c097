"""The commands that change the fleet. They start no Prefect server, and notify nobody: the next live run does."""

from pathlib import Path

from flows.cli.actions.checks import ready_home
from flows.cli.actions.voyage import checked_route, issue_time
from flows.cli.parsing import parse_time
from schemas.errors import CyclaneError
from schemas.units import utc_now
from tasks.voyage.fleet.assess import assess_fleet, present_weather
from tasks.voyage.fleet.ships import add_ship, read_ships, remove_ship, report_position
from tasks.voyage.request import VoyageRequest, parse_position
from tasks.voyage.run import refresh_feeds
from warehouse.home import Home


def add_to_fleet(name: str, route_path: Path, request: VoyageRequest, is_offline: bool) -> None:
    route = checked_route(route_path, request, issue_time(""))
    home = ready_home()
    names_before = [ship.name for ship in read_ships(home)]
    ship = add_ship(home, name, route, request)
    _print_assessment(home, ship.name, is_offline)
    if ship.name in names_before:
        print(f"This passage replaces the one that {ship.name} had.")
    else:
        print(f"{ship.name} is in the fleet, and each live run will assess it.")


def move_ship(name: str, position_text: str, at: str, is_offline: bool) -> None:
    position = parse_position(position_text)
    is_now = at.strip().lower() in ("", "now")
    position_at = utc_now().replace(microsecond=0) if is_now else parse_time(at)
    home = ready_home()
    ship = report_position(home, name, position, position_at)
    _print_assessment(home, ship.name, is_offline)


def remove_from_fleet(name: str) -> None:
    print(f"{remove_ship(ready_home(), name)} is no longer in the fleet.")


def _print_assessment(home: Home, name: str, is_offline: bool) -> None:
    if not is_offline:
        refresh_feeds(home)
    for risk in assess_fleet(home, present_weather(home), [name]):
        print(risk.row["headline"])
        if risk.problem:
            raise CyclaneError(risk.problem)
        if risk.briefing:
            print(f"Briefing: {risk.briefing}")
