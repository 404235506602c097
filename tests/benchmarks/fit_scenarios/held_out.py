"""Fits the scenarios to the earlier years, and scores them and some other designs on the later ones before 2020.

Each advisory's chance of 34 kt is judged on a grid at sea, by whether its storm's analysed radii passed over a point.

python -m tests.benchmarks.fit_scenarios.held_out
"""

import tempfile
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from model.risk import errors, fitted, land, scenarios, vortex
from model.risk.size import GALE_MS
from schemas.period import Period
from tasks.risk.merge import MergedStorm
from tasks.risk.proof.truth import read_best_tracks
from tasks.risk.reports import read_reports
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import shares_by
from tasks.sources.geography import is_land
from tests.benchmarks.fit_scenarios.whole import YEARS, fit, write
from warehouse.home import open_home
from warehouse.query import basins_of, connect

LAST_FITTED_YEAR = 2014
HELD_OUT = Period.of_years(f"{LAST_FITTED_YEAR + 1}:{YEARS[1]}")
# Successive advisories say much the same.
EVERY_NTH_ADVISORY = 7
SCENARIOS = 100
LEADS_H = np.array([12, 24, 48, 72, 96, 120])
GRID_MARGIN_DEG = 13
RESAMPLES = 2000


def with_the_cone(track_scales_km, basin, *rest):
    return track_scales_km(None, *rest)


def with_decay_over_own_land(official_winds_ms, outlook, official, is_over_land, noise):
    return land.weakened_by_land(official_winds_ms(outlook, official, is_over_land, noise), is_over_land)


def wrapping(module, name, wrapper):
    return partial(patch.object, module, name, partial(wrapper, getattr(module, name)))


# Each gives a context within which the scenarios are drawn that way.
DESIGNS = {
    "as it is": nullcontext,
    "the widened cone for track errors": wrapping(errors, "track_scales_km", with_the_cone),
    "0.55 of the motion in the wind": partial(patch.object, vortex, "MOTION_SHARE", 0.55),
    "each scenario decays over its own land": wrapping(scenarios, "_official_winds_ms", with_decay_over_own_land),
}


@contextmanager
def using(fits):
    """The scenarios take those fits in place of the shipped ones."""
    land_constants = {name.upper(): value for name, value in fits["land"].items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fits.json"
        write(fits, path)
        with patch.object(fitted, "FITS_FILE", path), patch.multiple(land, **land_constants):
            fitted.fitted.cache_clear()
            yield
    fitted.fitted.cache_clear()


def sea_grid_round(advisory):
    """The latitudes and longitudes of the whole degrees at sea."""
    latitudes = np.array([fix.latitude for fix in advisory.fixes])
    longitudes = np.unwrap([fix.longitude for fix in advisory.fixes], period=360)
    axes = [
        np.arange(each.min() // 1 - GRID_MARGIN_DEG, each.max() + GRID_MARGIN_DEG) for each in (latitudes, longitudes)
    ]
    latitudes, longitudes = (grid.ravel() for grid in np.meshgrid(*axes))
    is_sea = ~is_land(latitudes, longitudes)
    return latitudes[is_sea], longitudes[is_sea]


def sums_of(advisory, best_track):
    """Over the grid, for each design and lead."""
    start = advisory.fixes[0]
    (basin,) = basins_of(np.array([start.latitude]), np.array([start.longitude]))
    places = sea_grid_round(advisory)
    is_seen = best_track.first_hours(start.time, *places)[0, 0] <= LEADS_H[:, None]
    for name, design in DESIGNS.items():
        with design(), patch.object(scenarios, "SCENARIOS", SCENARIOS):
            drawn = KnownStorm(MergedStorm([advisory]), basin, State.ACTIVE, start.time).scenarios
            chances = shares_by(LEADS_H, drawn.first_hours(*places, GALE_MS))
        # The second term takes out what so few scenarios add to the score (Ferro 2014).
        brier = (chances - is_seen) ** 2 - chances * (1 - chances) / (SCENARIOS - 1)
        sums = {"brier": brier.sum(axis=1), "expected": chances.sum(axis=1), "seen": is_seen.sum(axis=1)}
        yield pd.DataFrame(sums).assign(lead_h=LEADS_H, design=name, storm_id=advisory.storm_id, basin=basin)


def print_designs(sums):
    by_storm = sums.pivot_table(index="storm_id", columns="design", values="brier", aggfunc="sum")[list(DESIGNS)]
    drawn_storms = np.random.default_rng(0).integers(len(by_storm), size=(RESAMPLES, len(by_storm)))
    resampled_sums = by_storm.to_numpy()[drawn_storms].sum(axis=1)
    lower, upper = np.percentile(resampled_sums / resampled_sums[:, :1], [2.5, 97.5], axis=0)
    ratios = pd.DataFrame({"ratio": by_storm.sum() / by_storm.iloc[:, 0].sum(), "lower95": lower, "upper95": upper})
    print(f"\nThe Brier score over the first design's, all leads together\n{ratios.round(3).to_string()}")


def print_bias(sums):
    shipped = sums[sums["design"] == next(iter(DESIGNS))]
    totals = pd.concat([shipped, shipped.assign(basin="all")]).groupby(["basin", "lead_h"])[["expected", "seen"]].sum()
    ratios = (totals["expected"] / totals["seen"]).unstack().dropna()
    print(f"\nGales expected over those seen\n{ratios.round(2).to_string()}")


def main():
    with connect(open_home()) as connection:
        fits = fit(connection, (YEARS[0], LAST_FITTED_YEAR))
        best_tracks = read_best_tracks(connection, HELD_OUT)
        warnings = [report for report in read_reports(connection, HELD_OUT) if report.is_warning]
    advisories = [each for each in warnings if each.agency == "NHC" and each.storm_id in best_tracks]
    advisories = advisories[::EVERY_NTH_ADVISORY]
    with using(fits):
        sums = pd.concat(table for each in advisories for table in sums_of(each, best_tracks[each.storm_id]))
    print(f"{len(advisories):,} advisories of {sums['storm_id'].nunique()} storms")
    print_bias(sums)
    print_designs(sums)


if __name__ == "__main__":
    main()
