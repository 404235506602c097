"""The errors of carrying a storm on with its last half day's motion, in the best tracks of every basin."""

import numpy as np
import pandas as pd

from model.risk import errors
from model.risk.plane import offsets_km
from tests.benchmarks.fit_scenarios import track

MOTION_H = 12
EVERY_BASIN = "any"


def fit(best_tracks):
    """From one fix a day, since those of one day have much the same errors."""
    fixes = best_tracks.set_index(["storm_id", "time"])[["latitude", "longitude", "wind_ms"]]
    starts = fixes[fixes.index.get_level_values("time").hour == 0]
    before = _hours_on(fixes, starts, -MOTION_H)
    # At lead 0 the forecast is the best track itself, and has no error to fit.
    later_h = errors.LEADS_H[1:]
    leads = pd.concat(_carried(starts, before, _hours_on(fixes, starts, lead_h), lead_h) for lead_h in later_h)
    return track.fit(leads.dropna(subset="latitude").reset_index(drop=True), [EVERY_BASIN])


def _hours_on(fixes, starts, hours):
    """Each start's own storm so many hours later, or NaN where it has no fix."""
    storm_ids, times = (starts.index.get_level_values(name) for name in ("storm_id", "time"))
    later = pd.MultiIndex.from_arrays([storm_ids, times + pd.Timedelta(hours=hours)])
    return fixes.reindex(later).set_axis(starts.index)


def _carried(starts, before, truth, lead_h):
    """One lead of each start's forecast, in the columns that NHC's have."""
    north_deg = starts["latitude"] - before["latitude"]
    east_deg = (starts["longitude"] - before["longitude"] + 180) % 360 - 180
    north_km, east_km = offsets_km(before["latitude"], before["longitude"], starts["latitude"], starts["longitude"])
    return truth.add_prefix("true_").assign(
        forecast=np.arange(len(starts)),
        lead_h=lead_h,
        year=starts.index.get_level_values("time").year,
        basin=EVERY_BASIN,
        latitude=(starts["latitude"] + north_deg * lead_h / MOTION_H).clip(-80, 80),
        longitude=starts["longitude"] + east_deg * lead_h / MOTION_H,
        start_ms=starts["wind_ms"],
        wind_ms=starts["wind_ms"],
        north_km_per_h=north_km / MOTION_H,
        east_km_per_h=east_km / MOTION_H,
    )
