"""The Today page: the storms, the ships and waypoints that they threaten, and how old all of that is."""

from contextlib import suppress
from datetime import datetime
from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Response

from flows.dashboard import freshness
from flows.dashboard.chances import chance_cell, latest_issue, waypoints_worst_first
from flows.dashboard.files import served_path
from flows.dashboard.freshness import InputAge, is_stale
from flows.dashboard.headline import LOST_FLEET, headline
from flows.dashboard.site import ThisSite
from schemas.errors import DamageError
from tasks.reports.overview import Overview, read_overview
from tasks.reports.status import unless_damaged
from tasks.voyage.fleet.standing import read_standing
from warehouse.home import Home
from warehouse.query import Connection, connect

# The rest are folded away, and those past the last are only counted.
SHIPS_SHOWN = 6
WAYPOINTS_SHOWN = 8
MAX_WAYPOINTS = 500

router = APIRouter()


@router.get("/")
def show_today(site: ThisSite, done: str = "") -> Response:
    home = site.home
    overview = read_overview(home)
    ships = None
    with unless_damaged():
        ships = _ships(home)
    is_fleet_damaged = ships is None
    ships = ships or []
    with connect(home) as connection:
        issued_at = latest_issue(connection)
        waypoints = waypoints_worst_first(connection, issued_at)
        if overview and not waypoints:
            issued_at = overview.issued_at
        inputs = _input_ages(home, connection, issued_at, overview)
    levels = {
        "ship": {ship["ship"]: ship["level"] for ship in ships if ship["level"] != "ended"},
        "waypoint": {waypoint["waypoint_id"]: waypoint["level"] for waypoint in waypoints},
    }
    ship_levels = [LOST_FLEET] if is_fleet_damaged else list(levels["ship"].values())
    return site.page(
        "today.html",
        done=done,
        headline=headline(issued_at, ship_levels, [_headline_level(waypoint) for waypoint in waypoints]),
        is_fleet_damaged=is_fleet_damaged,
        is_stale=is_stale(issued_at),
        overview=overview,
        is_overview_stale=overview is None or is_stale(overview.issued_at),
        levels=levels,
        ships=ships,
        ships_shown=SHIPS_SHOWN,
        waypoints=waypoints[:MAX_WAYPOINTS],
        waypoint_count=len(waypoints),
        waypoints_shown=WAYPOINTS_SHOWN,
        inputs=inputs,
        cell=chance_cell,
    )


@router.get("/old-briefing/{name}")
def show_old_briefing(site: ThisSite, name: str) -> Response:
    """A briefing speaks in the present tense, so one that is out of date is shown under a warning."""
    if not served_path(site.home, "briefings", name):
        raise HTTPException(HTTPStatus.NOT_FOUND)
    return site.page("old_briefing.html", briefing=name)


def _headline_level(waypoint: dict) -> str:
    """As for a ship, only a likely gale outranks not being assessed."""
    return "unknown" if waypoint["level"] == "caution" and waypoint["status"] != "assessed" else waypoint["level"]


def _ships(home: Home) -> list[dict]:
    """Each ship's latest assessment, the worst first. A briefing that has been pruned is not linked."""
    standing = read_standing(home).astype(object)
    ships = standing.where(standing.notna(), None).to_dict("records")
    for ship in ships:
        ship["level"] = "ended" if ship["status"] == "ended" else ship["verdict"]
        ship["has_briefing"] = bool(ship["briefing"] and served_path(home, "briefings", ship["briefing"]))
    return ships


def _input_ages(
    home: Home, connection: Connection, issued_at: datetime | None, overview: Overview | None
) -> list[InputAge]:
    """Damage to their records must not hide the chances. The Warehouse page reports it."""
    ages = [freshness.live_run_age(issued_at)]
    with suppress(DamageError):
        ages.append(freshness.nightly_run_age(home))
    for subject, read in {"The feeds": freshness.feed_ages, "MADiff's inputs": freshness.madiff_input_ages}.items():
        found = [InputAge(subject, None, "failed", "Their record is damaged; run `cyclane verify`.")]
        with unless_damaged():
            found = read(connection)
        ages += found
    return ages + (freshness.storm_input_ages(overview) if overview else [])


@router.post("/live")
def run_live(site: ThisSite) -> Response:
    run_url = site.runs.start("live", {})
    return site.done("/", "A live run is queued. This page shows its chances within a minute of their issue.", run_url)
