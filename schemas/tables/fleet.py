"""The ships that each live run assesses, and what it found."""

from schemas.definition import Column, Table
from schemas.tables.forecasts import CHANCE_NAMES

VERDICTS = ("clear", "caution", "avoid", "unknown")
SHIP = Column("ship", "VARCHAR", "The ship's name, as it was given.")

SHIPS = Table(
    "ships",
    "The fleet: each ship with its present passage.",
    key=("ship",),
    columns=(
        SHIP,
        Column("route_name", "VARCHAR", "The name of its route."),
        Column("route", "VARCHAR", "The route's points and schedule as they were read, as JSON."),
        Column("options", "VARCHAR", "Its departure, speed, limits and last reported position, as JSON."),
        Column("added_at", "TIMESTAMP", "When this passage was added, UTC."),
    ),
)

_CHANCE_COMMENTS = (
    "The chance of meeting 34 kt on what is left of the passage; NULL if unknown.",
    "The same for 50 kt.",
    "The same for 64 kt.",
    "The part of p34 that only storms not yet formed bring.",
    "The same as p34, for a cyclone's seas of 4 m.",
)

VOYAGE_RISK = Table(
    "voyage_risk",
    "Each assessment of each ship of the fleet. None is ever rewritten.",
    key=("ship", "issued_at"),
    columns=(
        SHIP,
        Column("issued_at", "TIMESTAMP", "The issue time, UTC."),
        Column("route_name", "VARCHAR", "The name of the route that was assessed."),
        Column("verdict", "VARCHAR", "clear, caution, avoid or unknown.", choices=VERDICTS),
        Column("status", "VARCHAR", "assessed, partial or unknown, as for a voyage; or ended, once it has arrived."),
        Column("headline", "VARCHAR", "The line that its briefing opens with."),
        *(Column(name, "DOUBLE", comment) for name, comment in zip(CHANCE_NAMES, _CHANCE_COMMENTS, strict=True)),
        Column("limit_kt", "DOUBLE", "The wind that the verdict is about: the ship's own limit, or 34."),
        Column("p_limit", "DOUBLE", "The chance of meeting that wind."),
        Column("accepted_chance", "DOUBLE", "The chance of that wind that the ship accepts, from 0 to 1."),
        Column("latitude", "DOUBLE", "Where the ship was taken to be at issued_at, degrees north."),
        Column("longitude", "DOUBLE", "The same, degrees east."),
        Column("arrives_at", "TIMESTAMP", "When it was expected to arrive, UTC."),
        Column("briefing", "VARCHAR", "The briefing's file in the home's briefings/, until that is pruned."),
    ),
    keep_old_when="true",
)

ALERTS = Table(
    "alerts",
    "What people were last told of each ship and waypoint, so that each change is told once.",
    key=("kind", "name"),
    columns=(
        Column("kind", "VARCHAR", "ship or waypoint.", choices=("ship", "waypoint")),
        Column("name", "VARCHAR", "The ship's name, or the waypoint's id."),
        Column("state", "VARCHAR", "A ship's verdict; or for a waypoint, such as 'over 5%', 'under' or 'unknown'."),
        Column("told_at", "TIMESTAMP", "When it was told, UTC."),
    ),
)
