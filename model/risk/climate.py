"""The climatology of young storms: where and when they first blow a gale, and how they then move and grow.

It holds smoothed fields and regression weights, and no track. `python -m tests.benchmarks.fit_unformed` fits them to
the best tracks of NHC (HURDAT2) and JTWC up to 2019, which are in the public domain.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

CLIMATE_FILE = Path(__file__).with_name("climate.npz")
BASINS = ("WP", "EP", "NA", "NI", "SI", "SP")
STEP_H = 6
MONTHS = 12
DAYS_PER_YEAR = 365.25
# The maps reach this far from the equator. Their first row is the southernmost, and their first column is at 0°E.
EDGE_LATITUDE = 60
# The times of a storm's first gale, in hours after a cycle, for which the chance that it was unknown then is kept.
ONSET_HOURS = np.arange(-48, 133, STEP_H)


@dataclass(frozen=True)
class Climate:
    """A map is month by row by column. The weights are those of the predictors in `young_storms`."""

    # The storms a day that first blow a gale in each cell, and each cell's index in BASINS, or -1.
    onsets_per_day: np.ndarray
    cell_basins: np.ndarray
    # Basin by south, north, west and east: the box that its storms keep to, with longitudes from 0 to 360 and on.
    domains: np.ndarray
    # Basin by ONSET_HOURS: the share of storms that had no best-track fix at the cycle, and that had no warning.
    shares_untracked: np.ndarray
    shares_unwarned: np.ndarray

    # Maps of the mean motion and of the standard deviation round it, northward and then eastward.
    motion_ms: np.ndarray
    motion_deviation_ms: np.ndarray
    # The share of a departure from the mean motion that is left after a step.
    motion_memory: np.ndarray

    # A step's gain in wind at sea: its weights, a map of what place and season add, and its deviation's weights.
    gain_weights: np.ndarray
    local_gain_ms: np.ndarray
    gain_deviation_weights: np.ndarray
    # The weights of the gain of a step that ends over land, and those of the log odds that a step is the track's last.
    inland_weights: np.ndarray
    ending_weights: np.ndarray
    # The median wind at the first gale, and the median gain in the step before it.
    onset_wind_ms: np.ndarray
    onset_gain_ms: np.ndarray

    # The log of the mean size over the average vortex's: its weights, what each basin adds, and its deviation.
    size_weights: np.ndarray
    basin_log_sizes: np.ndarray
    size_deviation: np.ndarray


@cache
def fitted_climate() -> Climate:
    with np.load(CLIMATE_FILE) as arrays:
        return Climate(**{name: arrays[name].astype(np.float32) for name in arrays})


def in_season(maps: np.ndarray, day_of_year: float) -> np.ndarray:
    """The map for that day, between those of the two nearest months. The months are the third axis from the end."""
    month = day_of_year / DAYS_PER_YEAR * MONTHS - 0.5
    before = int(np.floor(month))
    share = month - before
    return (1 - share) * maps[..., before % MONTHS, :, :] + share * maps[..., (before + 1) % MONTHS, :, :]


def cell_deg(maps: np.ndarray) -> float:
    return 360 / maps.shape[-1]


def cells_of(maps: np.ndarray, latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each place. One that is poleward of the maps takes their last row."""
    row_count, column_count = maps.shape[-2:]
    rows = ((latitude + EDGE_LATITUDE) / cell_deg(maps)).astype(int).clip(0, row_count - 1)
    columns = np.floor(longitude / cell_deg(maps)).astype(int) % column_count
    return rows, columns


def values_at(maps: np.ndarray, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    rows, columns = cells_of(maps, latitude, longitude)
    return maps[..., rows, columns]
