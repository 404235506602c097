"""The live flow's watch: every ship of the fleet is assessed, and people are told of what has changed."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from prefect import task
from prefect.cache_policies import NO_CACHE

from flows.runtime import artifacts
from flows.runtime.notify import notify
from tasks.console import log
from tasks.risk.weather import Weather
from tasks.voyage.fleet.alerts import tell_of_ships, tell_of_waypoints
from tasks.voyage.fleet.assess import ShipRisk, assess_fleet, present_weather
from tasks.voyage.fleet.standing import read_standing, standing_table
from tasks.voyage.overview import write_overview
from warehouse.home import Home


@task(name="fleet", cache_policy=NO_CACHE)
def watch_fleet(home: Home) -> list[str]:
    """Assesses the ships, notifies each changed verdict, and draws the dashboard's maps. Returns what went wrong."""
    weather = _weather(home)
    risks = assess_fleet(home, weather)
    tell_of_ships(home, risks, partial(notify, home))
    if risks:
        _publish(home, risks)
    problems = [risk.problem for risk in risks if risk.problem]
    try:
        write_overview(home, weather)
    except Exception as error:
        # The models' forecasts are still to come, and matter more.
        log.exception("Drawing the dashboard's maps failed.")
        problems.append(f"The dashboard's maps were not drawn: {error}")
    return problems


@task(name="waypoint alerts", cache_policy=NO_CACHE)
def watch_waypoints(home: Home, issued_at: datetime) -> None:
    tell_of_waypoints(home, issued_at, partial(notify, home))


def _weather(home: Home) -> Weather:
    """As a voyage would have it. Ships must not go unwatched because a model fails, which the models' step reports."""
    try:
        return present_weather(home)
    except Exception as error:
        log.warning("The fleet is assessed without TCDM, which failed: %s", error)
        return present_weather(home, uses_tcdm=False)


def _publish(home: Home, risks: list[ShipRisk]) -> None:
    """The fleet's table, in which each ship's name links to its briefing."""
    table = standing_table(read_standing(home), home.is_simulated)
    briefings = {risk.row["ship"]: risk.briefing for risk in risks if risk.briefing}
    rows = [
        (artifacts.link_to(home, str(name), briefings[name]) if name in briefings else name, *cells)
        for name, *cells in table.rows
    ]
    artifacts.publish("fleet", replace(table, rows=rows))
