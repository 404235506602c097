"""The cyclone tracks of ECMWF's ensemble."""

from schemas.definition import Column, Table
from schemas.tables.observations import LATITUDE, LOAD_ID, LONGITUDE

ENSEMBLE_TRACKS = Table(
    "ensemble_tracks",
    "Each member's cyclone tracks in ECMWF's ensemble, formed or not.",
    key=("run_at", "system_id", "member", "lead_h"),
    columns=(
        Column("run_at", "TIMESTAMP", "The time that the run starts from, UTC."),
        Column("system_id", "VARCHAR", "ECMWF's id for the system, which holds within one run only."),
        Column("member", "INTEGER", "The member's number."),
        Column("lead_h", "INTEGER", "Whole hours after run_at.", limits=(0, 384)),
        LATITUDE,
        LONGITUDE,
        Column("wind_ms", "DOUBLE", "The member's strongest wind at 10 m, m/s."),
        LOAD_ID,
    ),
)
