"""The US agencies' fixes, as TCIR and SHIPS carry them."""

import pandas as pd

from schemas.geo import wrap_longitude
from schemas.units import KNOTS_PER_MS
from warehouse.query import basins_of


def us_track_rows(source: str, fixes: pd.DataFrame) -> pd.DataFrame:
    """Rows of the tracks table, from track_id, agency_number, season, time, the position, wind_kt and pressure_hpa."""
    longitude = wrap_longitude(fixes["longitude"].astype(float).round(4))
    wind_ms = (fixes["wind_kt"].astype(float) / KNOTS_PER_MS).round(2)
    return fixes[["track_id", "agency_number", "season", "time"]].assign(
        storm_id=fixes["track_id"],
        source=source,
        agency="USA",
        is_best_track=True,
        basin=basins_of(fixes["latitude"], longitude),
        sub_centre=0,
        latitude=fixes["latitude"].astype(float).round(4),
        longitude=longitude,
        wind_ms=wind_ms.where(fixes["wind_kt"] > 0),
        wind_averaging_min=1,
        pressure_hpa=fixes["pressure_hpa"].astype(float).where(fixes["pressure_hpa"] > 0),
    )
