"""A storm's own past as predictors. Each fix's record uses that fix and earlier ones alone."""

import numpy as np
import pandas as pd

from model.tcdm.config import FIX_STEP_H
from schemas.geo import wrap_longitude


def with_motion(fixes: pd.DataFrame) -> pd.DataFrame:
    """Adds the changes since the fix 6 h before, which are NaN without one. `fixes` is in time order."""
    storms = fixes.groupby("storm_id")
    follows = storms["time"].diff() == pd.Timedelta(hours=FIX_STEP_H)
    changes = storms[["latitude", "longitude", "wind_ms", "pressure_hpa"]].diff().where(follows, axis="index")
    return fixes.assign(
        north_deg=changes["latitude"],
        east_deg=wrap_longitude(changes["longitude"]),
        gain_ms=changes["wind_ms"],
        rise_hpa=changes["pressure_hpa"],
        peak_ms=storms["wind_ms"].cummax(),
        age_days=(fixes["time"] - storms["time"].transform("min")) / pd.Timedelta(days=1),
    )


def history_numbers(fixes: pd.DataFrame) -> np.ndarray:
    """The wind comes first. The south is mirrored, and its seasons shifted, so that both hemispheres look alike."""
    is_south, longitude_rad = fixes["latitude"] < 0, np.radians(fixes["longitude"])
    season_rad = 2 * np.pi * (fixes["time"].dt.day_of_year / 365.25 + is_south / 2)
    columns = [fixes[name] for name in ("wind_ms", "pressure_hpa", "gain_ms", "rise_hpa", "east_deg")]
    columns += [fixes["north_deg"] * (1 - 2 * is_south), fixes["latitude"].abs(), is_south]
    columns += [np.sin(longitude_rad), np.cos(longitude_rad), np.sin(season_rad), np.cos(season_rad)]
    columns += [fixes["peak_ms"] - fixes["wind_ms"], np.log1p(fixes["age_days"])]
    return np.column_stack(columns).astype(np.float32)


def course_deg(fixes: pd.DataFrame) -> np.ndarray:
    """The position, and its change in an hour."""
    motion = fixes[["north_deg", "east_deg"]].fillna(0) / FIX_STEP_H
    return np.column_stack([fixes["latitude"], fixes["longitude"], motion]).astype(np.float32)
