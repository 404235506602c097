"""The fleet's ships, as they are added, moved and removed. A route is stored as it was read, so its file may go."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import pandas as pd
from pydantic import TypeAdapter

from schemas.errors import CyclaneError
from schemas.tables import ALERTS, SHIPS
from schemas.units import utc_now
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes.route import Route, Schedule
from tasks.voyage.under_way import ArrivedError, remaining_passage
from warehouse.catalog import one_catalog_refresh
from warehouse.commit import delete_rows, upsert
from warehouse.home import Home
from warehouse.query import literal, read_table

MAX_NAME_CHARACTERS = 80
MAX_SHIPS = 2000
MAX_NAMES_SHOWN = 10
REQUEST_JSON = TypeAdapter(VoyageRequest)
SCHEDULE_TYPES = {"eta": "datetime64[us]", "etd": "datetime64[us]", "speed_kt": "float", "stay_h": "float"}
# Held from reading a ship to writing it, so that a position never brings back a passage that was just replaced.
FLEET_LOCK = "fleet"


@dataclass(frozen=True)
class Ship:
    name: str
    route: Route
    request: VoyageRequest
    added_at: datetime


def read_ships(home: Home) -> list[Ship]:
    return [_ship_of(row) for row in read_table(home, SHIPS).to_dict("records")]


def add_ship(home: Home, name: str, route: Route, request: VoyageRequest) -> Ship:
    """Stores the ship with this passage, in place of any that it had. Raises if nothing is left of the passage."""
    name = _checked_name(name)
    now = utc_now()
    if request.position and not request.position_at:
        request = replace(request, position_at=now.replace(microsecond=0))
    remaining_passage(route, request, now)
    with home.lock(FLEET_LOCK):
        names = list(read_table(home, SHIPS)["ship"])
        stored_name = _same_name(name, names)
        if not stored_name and len(names) >= MAX_SHIPS:
            raise CyclaneError(f"The fleet already has {MAX_SHIPS:,} ships; remove those that have arrived.")
        ship = Ship(stored_name or name, route, request, now.replace(microsecond=0))
        _store(home, ship)
    return ship


def report_position(home: Home, name: str, position: tuple[float, float], at: datetime) -> Ship:
    """Records where the ship was at that time. Every assessment reckons on from there, until the next report."""
    with home.lock(FLEET_LOCK):
        ship = _find(home, name)
        last_at = ship.request.position_at
        if last_at and at < last_at:
            raise CyclaneError(f"{ship.name} has a later position, of {last_at:%Y-%m-%d %H:%M} UTC; give a newer one.")
        moved = replace(ship, request=replace(ship.request, position=position, position_at=at))
        # This refuses a position that is far off the route. One at its end is an arrival, which is recorded.
        with suppress(ArrivedError):
            remaining_passage(moved.route, moved.request, utc_now())
        _store(home, moved)
    return moved


def remove_ship(home: Home, name: str) -> str:
    """Takes the ship out of the fleet, and returns its name as it was stored. Its past assessments stay."""
    with home.lock(FLEET_LOCK), one_catalog_refresh(home):
        stored_name = _find(home, name).name
        delete_rows(home, ALERTS, f"kind = 'ship' AND name = {literal(stored_name)}")
        delete_rows(home, SHIPS, f"ship = {literal(stored_name)}")
    return stored_name


def _checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not name or len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise CyclaneError(f"That is no name for a ship; give 1 to {MAX_NAME_CHARACTERS} printable characters.")
    return name


def _same_name(name: str, names: list[str]) -> str | None:
    """The stored name that differs from this one in letter case at most."""
    return next((stored for stored in names if stored.casefold() == name.casefold()), None)


def _find(home: Home, name: str) -> Ship:
    rows = read_table(home, SHIPS).set_index("ship", drop=False)
    names = list(rows.index)
    stored_name = _same_name(_checked_name(name), names)
    if stored_name:
        return _ship_of(rows.loc[stored_name].to_dict())
    if not names:
        raise CyclaneError(f"The fleet has no ship {name!r}, nor any other; add one with `cyclane fleet add`.")
    more = ", and more" if len(names) > MAX_NAMES_SHOWN else ""
    raise CyclaneError(f"The fleet has no ship {name!r}; it has {', '.join(names[:MAX_NAMES_SHOWN])}{more}.")


def _store(home: Home, ship: Ship) -> None:
    row = {
        "ship": ship.name,
        "route_name": ship.route.name,
        "route": _route_json(ship.route),
        "options": REQUEST_JSON.dump_json(ship.request).decode(),
        "added_at": ship.added_at,
    }
    upsert(home, SHIPS, pd.DataFrame([row]))


def _ship_of(row: dict) -> Ship:
    route = _route_of(row["route_name"], row["route"])
    return Ship(row["ship"], route, REQUEST_JSON.validate_json(row["options"]), row["added_at"].to_pydatetime())


def _route_json(route: Route) -> str:
    return json.dumps(
        {
            "points": _records(route.points),
            "schedule": _records(route.schedule.table),
            "schedule_problem": route.schedule.problem,
            "limit_kt": route.limit_kt,
            "notes": route.notes,
            "speed_range_kt": route.speed_range_kt,
        }
    )


def _records(table: pd.DataFrame) -> list[dict]:
    return json.loads(table.to_json(orient="records", date_format="iso", date_unit="us", double_precision=15))


def _route_of(name: str, text: str) -> Route:
    stored = json.loads(text)
    points = pd.DataFrame(stored["points"]).astype({"latitude": float, "longitude": float})
    schedule = Schedule(pd.DataFrame(stored["schedule"]).astype(SCHEDULE_TYPES), stored["schedule_problem"])
    speed_range_kt = tuple(stored["speed_range_kt"]) if stored["speed_range_kt"] else None
    return Route(name, points, schedule, stored["limit_kt"], stored["notes"], speed_range_kt)
