"""Every stored table."""

from schemas.tables.forecasts import INTENSITY_FORECASTS, MODELS, SCORES, WIND_FORECASTS, WIND_RISK
from schemas.tables.lineage import BACKFILLS, FETCHES, LOADS, QUARANTINE, VALIDATIONS
from schemas.tables.observations import SURFACE, TILES, TRACKS, WAYPOINTS

TABLES = (
    WAYPOINTS,
    SURFACE,
    TRACKS,
    TILES,
    LOADS,
    VALIDATIONS,
    QUARANTINE,
    BACKFILLS,
    FETCHES,
    MODELS,
    SCORES,
    WIND_FORECASTS,
    INTENSITY_FORECASTS,
    WIND_RISK,
)
