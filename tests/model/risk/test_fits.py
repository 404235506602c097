"""The fitting scripts find the numbers from which simulated storms were made."""

import numpy as np
import pandas as pd
import pytest

from model.risk import errors
from model.risk.plane import moved
from tests.benchmarks.fit_scenarios import land, track


def simulated_forecasts(count=800):
    """Northward forecasts, missed by a random walk with t tails: (lead + 3) km across, and twice that along."""
    random = np.random.default_rng(0)
    ages_h = errors.LEADS_H + 3
    steps = random.normal(size=(2, count, len(ages_h))) * np.sqrt(np.diff(ages_h, prepend=0))
    tails = np.sqrt(6 / random.chisquare(6, (count, 1)))
    north, east = tails * steps.cumsum(axis=-1) / np.sqrt(ages_h)
    true_latitude, true_longitude = moved(20.0, -60.0, 2 * ages_h * north, ages_h * east)
    forecast = np.repeat(np.arange(count), len(ages_h))
    leads = {
        "forecast": forecast,
        "lead_h": np.tile(errors.LEADS_H, count),
        "basin": np.where(forecast % 2, "NA", "EP"),
        "true_latitude": true_latitude.ravel(),
        "true_longitude": true_longitude.ravel(),
    }
    winds = dict.fromkeys(["start_ms", "wind_ms", "true_wind_ms"], 30.0)
    course = {"latitude": 20.0, "longitude": -60.0, "north_km_per_h": 20.0, "east_km_per_h": 0.0}
    return pd.DataFrame(leads).assign(year=2019, **winds, **course)


def test_the_track_fit_finds_the_scales_the_tails_and_the_correlation():
    fit = track.fit(simulated_forecasts())
    assert fit["scales_km"][:, :, 2] == pytest.approx(np.array([[54, 27], [54, 27]]), rel=0.15)
    assert fit["degrees_of_freedom"] == pytest.approx(6, abs=1.5)
    assert fit["forgetting"] == pytest.approx(0.5, abs=0.08)


def test_the_land_fit_finds_the_decay_and_the_recovery():
    inland_ms = 12 + 38 * np.exp(-0.08 * 6 * np.arange(5))
    back_at_sea_ms = inland_ms[-1] + 0.25 * 6 * np.arange(1, 7)
    fixes = {"wind_ms": [50, *inland_ms, *back_at_sea_ms], "is_over_land": [False, *[True] * 5, *[False] * 6]}
    fit = land.fit(pd.DataFrame(fixes).assign(storm_id="A", latitude=15.0))
    assert fit == pytest.approx({"inland_ms": 12, "decay_per_h": 0.08, "recovery_ms_per_h": 0.25}, rel=1e-3)
