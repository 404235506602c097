"""Every stored table."""

from schemas.tables.ensembles import ENSEMBLE_TRACKS
from schemas.tables.fleet import ALERTS, SHIPS, VOYAGE_RISK
from schemas.tables.forecasts import INTENSITY_FORECASTS, MODELS, SCORES, WIND_FORECASTS, WIND_RISK
from schemas.tables.lineage import BACKFILLS, EDITS, FETCHES, LOADS, QUARANTINE, VALIDATIONS
from schemas.tables.live import ADVISORIES, FEED_CHECKS, LISTINGS
from schemas.tables.observations import SURFACE, TILES, WAYPOINTS
from schemas.tables.official_chances import OFFICIAL_CHANCES
from schemas.tables.storms import ENVIRONMENTS, FRAMES
from schemas.tables.tracks import TRACKS

TABLES = (
    WAYPOINTS,
    SURFACE,
    TRACKS,
    TILES,
    FRAMES,
    ENVIRONMENTS,
    ADVISORIES,
    OFFICIAL_CHANCES,
    ENSEMBLE_TRACKS,
    FEED_CHECKS,
    LISTINGS,
    LOADS,
    VALIDATIONS,
    QUARANTINE,
    BACKFILLS,
    FETCHES,
    EDITS,
    MODELS,
    SCORES,
    WIND_FORECASTS,
    INTENSITY_FORECASTS,
    WIND_RISK,
    SHIPS,
    VOYAGE_RISK,
    ALERTS,
)
