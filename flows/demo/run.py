"""The demo's steps: a backfill with its models, today's chances, and one ship's briefing."""

from datetime import date, timedelta
from typing import TYPE_CHECKING

from flows.demo.morning import simulate_morning
from flows.runtime.connection import prefect_session
from schemas.errors import CyclaneError
from tasks.console import log
from tasks.ingest.load import File, ingest
from tasks.reports.bulletin import Bulletin
from tasks.reports.risks import read_risks, risk_bulletin
from tasks.simulation.feeds import deck_text
from tasks.simulation.weather import DEMO_SEASON
from tasks.sources.base import Context
from tasks.sources.registry import SOURCES
from tasks.voyage.answer import answer_voyage
from tasks.voyage.request import VoyageRequest
from tasks.voyage.routes import read_route
from tasks.voyage.run import Briefing, weather_at, write_briefing
from warehouse.home import Home

if TYPE_CHECKING:
    from flows.modelling import ModelOutcomes

FIRST_DAY = DEMO_SEASON.start.date()
LAST_DAY = date(2021, 8, 25)
# The demo shows the last storm, which the models have not seen, as it bears down on the waypoints.
SHOWN_STORM_INDEX = -1
SHOWN_AT = DEMO_SEASON.storms[SHOWN_STORM_INDEX].born_at + timedelta(hours=42)

ROUTE_FILE = "Kaohsiung to Okinawa.csv"
ROUTE_CSV = """name,latitude,longitude
Kaohsiung,22.5,120.2
Off Eluanbi,21.6,120.8
Off Lanyu,21.8,121.9
South of Miyako,24.2,125.6
Naha,26.2,127.6
"""
DEPARTS_AT = SHOWN_AT + timedelta(hours=12)
SPEED_KT = 14


def backfill_and_forecast(home: Home) -> "ModelOutcomes":
    """Loads the simulated season, trains and scores both models, and forecasts the last storm."""
    log.info("Simulating %d storms and loading them into %s.", len(DEMO_SEASON.storms), home.path)
    with prefect_session(home):
        # Prefect is imported only once its environment is set.
        from flows.backfill import backfill
        from flows.modelling import forecast

        modelled = backfill(FIRST_DAY, LAST_DAY).modelled
        _load_advisories(home)
        modelled.forecasts = forecast(SHOWN_AT, SHOWN_AT + timedelta(hours=1))
    return modelled


def _load_advisories(home: Home) -> None:
    """Loads the last storm's radii and official forecasts, which the archives lack."""
    best_track = deck_text(DEMO_SEASON, SHOWN_STORM_INDEX, "BEST", SHOWN_AT)
    official_forecasts = deck_text(DEMO_SEASON, SHOWN_STORM_INDEX, "JTWC", SHOWN_AT)
    deck_path = home.folder("scratch") / "simulated-deck.dat"
    deck_path.write_text(best_track + official_forecasts)
    report = ingest(SOURCES["atcf"], [File(deck_path, "the demo")], Context(home))
    if report.problems:
        raise CyclaneError(report.problems[0])


def risk_today(home: Home) -> Bulletin:
    """Each waypoint's chances, as a live run gives them, for simulated storms that are active now."""
    issued_at = simulate_morning(home).at
    risks = read_risks(home, [issued_at], is_live=True)
    return risk_bulletin(risks, home.is_simulated)


def brief_voyage(home: Home) -> Briefing:
    """Writes the route and the briefing of a ship that means to cross ahead of the last storm."""
    route_path = home.path / ROUTE_FILE
    route_path.write_text(ROUTE_CSV)
    weather = weather_at(home, SHOWN_AT, is_replay=True)
    request = VoyageRequest(DEPARTS_AT, SPEED_KT)
    answer = answer_voyage(weather, read_route(route_path), request, is_replay=True, is_simulated=home.is_simulated)
    return write_briefing(home, answer)
