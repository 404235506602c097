"""Assesses every ship of the fleet on one draw of the scenarios, into voyage_risk and the briefings."""

import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from schemas.errors import CyclaneError
from schemas.period import Period
from schemas.tables import VOYAGE_RISK
from schemas.tables.tracks import THRESHOLDS_KT
from schemas.units import utc_now
from tasks.console import log
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.weather import GALE_KT, Weather
from tasks.voyage import words
from tasks.voyage.answer import Answer, answer_voyage
from tasks.voyage.fleet.changes import changes_since
from tasks.voyage.fleet.ships import Ship, read_ships
from tasks.voyage.fleet.standing import LATEST
from tasks.voyage.run import write_briefing
from tasks.voyage.under_way import ArrivedError
from tasks.voyage.verdict import Verdict
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import connect, rows_of

ENDED_HEADLINE = "The passage has ended, and the ship is no longer assessed. If it is still at sea, give its position."


@dataclass(frozen=True)
class ShipRisk:
    """One ship's assessment."""

    # Its row of voyage_risk.
    row: dict
    # What people are told of a change in: its verdict, or more than that if the verdict is unknown.
    state: str
    briefing: Path | None = None
    # What went wrong, if the ship could not be assessed or briefed.
    problem: str | None = None


def present_weather(home: Home, uses_tcdm: bool = True) -> Weather:
    """The weather from this second on, by everything that is stored."""
    now = utc_now().replace(microsecond=0)
    with connect(home) as connection:
        history = StormHistory(home, connection, Period(now, utc_now()), uses_tcdm)
        return Weather(history.known(Viewpoint.live(now)))


def assess_fleet(home: Home, weather: Weather, names: Collection[str] | None = None) -> list[ShipRisk]:
    """Stores an assessment and a briefing for each ship, or for those named. One that fails holds up no other."""
    ships = [ship for ship in read_ships(home) if names is None or ship.name in names]
    with connect(home) as connection:
        last_rows = {row["ship"]: row for row in rows_of(connection, LATEST) if row["issued_at"]}
    risks = [_assess_ship(home, weather, ship, last_rows.get(ship.name)) for ship in ships]
    if risks:
        upsert(home, VOYAGE_RISK, pd.DataFrame([risk.row for risk in risks]))
    return risks


def _assess_ship(home: Home, weather: Weather, ship: Ship, last_row: dict | None) -> ShipRisk:
    row = {
        "ship": ship.name,
        "issued_at": weather.known.at,
        "route_name": ship.route.name,
        "verdict": "unknown",
        "status": "unknown",
        "limit_kt": ship.request.limit_kt or ship.route.limit_kt or GALE_KT,
        "accepted_chance": ship.request.accepted_chance,
    }
    # The briefing takes its title from the route.
    route = replace(ship.route, name=f"{ship.name}: {ship.route.name}")
    state = "unknown, not assessed"
    try:
        answer = answer_voyage(weather, route, ship.request, is_simulated=home.is_simulated)
        row |= _findings(answer)
        state = _state(answer)
        path = home.folder("briefings") / _file_name(ship, answer)
        write_briefing(home, answer, path, changes_since(last_row, row))
    except ArrivedError:
        return ShipRisk(row | {"status": "ended", "headline": ENDED_HEADLINE}, "passage ended")
    except Exception as error:
        return _failed(row, state, error)
    return ShipRisk(row | {"briefing": path.name}, state, path)


def _findings(answer: Answer) -> dict:
    place = answer.passage.route.points.iloc[0]
    return {
        "verdict": str(answer.verdict),
        "status": answer.status,
        "headline": words.headline(answer),
        **{f"p{wind_kt}": answer.planned.chance(wind_kt) for wind_kt in THRESHOLDS_KT},
        "p34_unformed": None if answer.status == "unknown" else answer.planned.unformed_chance,
        "p_seas4": answer.high_seas_chance,
        "p_limit": answer.chance,
        "latitude": float(place["latitude"]),
        "longitude": float(place["longitude"]),
        "arrives_at": answer.passage.arrives_at.replace(microsecond=0),
    }


def _state(answer: Answer) -> str:
    """A passage of over five days is always unknown, so that alone would hide a storm's approach or a lost feed."""
    if answer.verdict is not Verdict.UNKNOWN:
        return str(answer.verdict)
    danger = ", with danger known" if answer.calls_for_caution else ""
    doubt = ", with storms in doubt" if answer.planned.steps.doubts else ""
    return f"unknown{danger}{doubt}"


def _failed(row: dict, state: str, error: Exception) -> ShipRisk:
    """A ship that was assessed keeps its verdict, even if its briefing could not be written."""
    if isinstance(error, CyclaneError | OSError):
        cause = str(error)
    else:
        log.exception("Assessing %s failed.", row["ship"])
        cause = f"{type(error).__name__}: {error}"
    if "headline" in row:
        return ShipRisk(row, state, problem=f"{row['ship']} has no briefing: {cause}")
    headline = f"UNKNOWN: the ship could not be assessed. {cause}"
    return ShipRisk(row | {"headline": headline}, state, problem=f"{row['ship']} could not be assessed: {cause}")


def _file_name(ship: Ship, answer: Answer) -> str:
    """The checksum tells apart names that differ only in what a file's name cannot hold."""
    plain_name = re.sub(r"[^\w-]+", "_", ship.name)[:40]
    return f"{answer.issued_at:%Y%m%dT%H%M%S}-{plain_name}-{zlib.crc32(ship.name.encode()):08x}.html"
