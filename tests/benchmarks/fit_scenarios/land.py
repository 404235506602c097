"""How fast storms have decayed over land, and recovered at sea, in every basin's best tracks."""

import numpy as np
from scipy.optimize import curve_fit

from model.risk.size import GALE_MS

STEP_H = 6
# The scenarios hold a storm's wind under what it may have regained, so this is a quick recovery and not the mean one.
RECOVERY_QUANTILE = 0.9
RECOVERY_STEPS = 4
TROPICS_DEG = 30


def fit(best_tracks):
    is_new_stay = best_tracks[["storm_id", "is_over_land"]].ne(best_tracks[["storm_id", "is_over_land"]].shift())
    stays = best_tracks.groupby(is_new_stay.any(axis=1).cumsum())
    fixes = best_tracks.assign(
        step=stays.cumcount(),
        first_ms=stays["wind_ms"].transform("first"),
        peak_ms=best_tracks.groupby("storm_id")["wind_ms"].cummax(),
        has_met_land=best_tracks.groupby("storm_id")["is_over_land"].cummax(),
    )
    inland_ms, decay_per_h = _fit_decay(fixes)
    return {"inland_ms": inland_ms, "decay_per_h": decay_per_h, "recovery_ms_per_h": _fit_recovery(fixes)}


def _fit_decay(fixes):
    """Kaplan and DeMaria's (1995) Eq. 4 by least squares, from each first fix over land that has a gale."""
    inland = fixes[fixes["is_over_land"] & (fixes["first_ms"] >= GALE_MS) & (fixes["step"] > 0)]

    def decayed_ms(start, inland_ms, decay_per_h):
        first_ms, hours = start
        return inland_ms + (first_ms - inland_ms) * np.exp(-decay_per_h * hours)

    start = np.array([inland["first_ms"], STEP_H * inland["step"]])
    return curve_fit(decayed_ms, start, inland["wind_ms"], p0=(13.7, 0.095))[0]


def _fit_recovery(fixes):
    """Over the first day back at sea, in the tropics, of storms that had blown a gale."""
    is_back = ~fixes["is_over_land"] & fixes["has_met_land"] & (fixes["step"] == RECOVERY_STEPS)
    back = fixes[is_back & (fixes["peak_ms"] >= GALE_MS) & (fixes["latitude"].abs() < TROPICS_DEG)]
    return (back["wind_ms"] - back["first_ms"]).quantile(RECOVERY_QUANTILE) / (RECOVERY_STEPS * STEP_H)
