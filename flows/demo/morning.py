"""What the demo's dashboard opens on: a storm that is active now, a small fleet, and a gap to fill."""

import tempfile
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from schemas.period import Period
from schemas.units import utc_now
from tasks.download.ensemble import refresh_ensemble
from tasks.download.feeds import read_feeds
from tasks.download.periods import keep_complete
from tasks.risk.known import KnownStorms
from tasks.risk.table import issue_live_risk
from tasks.sources.base import Wanted
from tasks.sources.feeds.client import UNATTENDED
from tasks.sources.registry import find_downloadable
from tasks.voyage.fleet.assess import assess_fleet, present_weather
from tasks.voyage.fleet.ships import add_ship
from tasks.voyage.overview import write_overview
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import Route, read_route
from warehouse.home import Home

# Two days of the simulated season. `cyclane demo` fills them with the rest.
GAP = Period.of_days(date(2021, 8, 20), date(2021, 8, 21))

# A route to check. It crosses the active storm's track, from a port at which a ship can wait for it to pass.
CROSSING_FILE = "Aparri to Naha.csv"
CROSSING_CSV = """name,latitude,longitude
Off Aparri,18.9,122.4
Off Ishigaki,23.9,124.7
Naha,26.2,127.6
"""
CROSSING_SPEED_KT = 12


class DemoShip(NamedTuple):
    name: str
    route_name: str
    # Each as name,latitude,longitude.
    points: tuple[str, ...]
    departs_in_h: int
    speed_kt: float


FLEET = (
    DemoShip(
        "Sim Trader",
        "Hong Kong to Naha",
        ("Hong Kong,22.1,114.4", "Bashi Channel,21.4,121.0", "South of Miyako,24.2,125.8", "Naha,26.2,127.6"),
        departs_in_h=2,
        speed_kt=15,
    ),
    DemoShip(
        "Sim Pioneer",
        "Shanghai to Kagoshima",
        ("Yangtze mouth,31.1,122.6", "Off Uji,30.8,129.4", "Kagoshima Bay,31.1,130.6"),
        departs_in_h=6,
        speed_kt=13,
    ),
    DemoShip(
        "Sim Voyager",
        "Manila to Sanya",
        ("Manila Bay,14.3,120.4", "North of the Paracels,17.6,113.0", "Sanya,18.0,109.6"),
        departs_in_h=-6,
        speed_kt=16,
    ),
)


def simulate_morning(home: Home) -> KnownStorms:
    """Does a live run's work on the storms and the fleet, with no Prefect server. Returns the storms."""
    read_feeds(home, UNATTENDED)
    refresh_ensemble(home, UNATTENDED)
    known = issue_live_risk(home)
    for ship in FLEET:
        departs_at = utc_now().replace(minute=0, second=0, microsecond=0) + timedelta(hours=ship.departs_in_h)
        add_ship(home, ship.name, _route_of(ship), VoyageRequest(departs_at, ship.speed_kt))
    weather = present_weather(home, uses_tcdm=False)
    assess_fleet(home, weather)
    write_overview(home, weather)
    return known


def leave_gap(home: Home) -> None:
    keep_complete(home, [find_downloadable("era5")], Wanted(GAP))


def write_crossing(home: Home) -> None:
    (home.path / CROSSING_FILE).write_text(CROSSING_CSV)


def _route_of(ship: DemoShip) -> Route:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{ship.route_name}.csv"
        path.write_text("\n".join(["name,latitude,longitude", *ship.points]))
        return read_route(path)
