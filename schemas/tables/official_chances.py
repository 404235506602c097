"""The chances of strong wind that an agency has published."""

from dataclasses import replace

from schemas.definition import Column, Table
from schemas.tables.live import ADVISORIES
from schemas.tables.observations import LOAD_ID

OFFICIAL_CHANCES = Table(
    "official_chances",
    "NHC's own wind-speed probabilities at the places that it lists, storm by storm. A correction replaces its text.",
    key=("advisory_id", "place", "wind_kt", "lead_h"),
    columns=(
        Column("advisory_id", "VARCHAR", "The storm's id and the advisory's number, such as AL042024-006."),
        Column("track_id", "VARCHAR", "NHC's id for the storm, such as AL042024.", is_required=True),
        replace(ADVISORIES["issued_at"], is_required=True),
        Column("published_at", "TIMESTAMP", "When NHC sent it, UTC. A special one is off schedule.", is_required=True),
        Column("place", "VARCHAR", "The place, as NHC names it."),
        Column("latitude", "DOUBLE", "Degrees north, if its name is its position; else NULL.", limits=(-90, 90)),
        Column("longitude", "DOUBLE", "Degrees east, likewise.", limits=(-180, 180)),
        Column("wind_kt", "INTEGER", "The 1-minute wind that the chance is for: 34, 50 or 64.", limits=(34, 64)),
        ADVISORIES["lead_h"],
        Column(
            "chance",
            "DOUBLE",
            "The chance of that wind at any time up to that lead. Under 1% is 0.",
            is_required=True,
            limits=(0, 1),
        ),
        LOAD_ID,
    ),
)
