"""The chances of strong wind that an agency has published."""

from schemas.definition import Column, Table
from schemas.tables.live import ADVISORIES
from schemas.tables.observations import LOAD_ID

OFFICIAL_CHANCES = Table(
    "official_chances",
    "NHC's own wind-speed probabilities at named places, as issued.",
    key=("track_id", "issued_at", "place", "wind_kt", "lead_h"),
    columns=(
        ADVISORIES["track_id"],
        ADVISORIES["issued_at"],
        Column("place", "VARCHAR", "The place, as NHC names it."),
        Column("wind_kt", "INTEGER", "The 1-minute wind that the chance is for: 34, 50 or 64."),
        ADVISORIES["lead_h"],
        Column("latitude", "DOUBLE", "Degrees north, for a place at sea that is named by its position; else NULL."),
        Column("longitude", "DOUBLE", "Degrees east, likewise."),
        Column("chance", "DOUBLE", "The chance of that wind by that lead.", limits=(0, 1)),
        LOAD_ID,
    ),
)
