"""Which scenarios get a storm that has not formed, and where and when it first blows a gale."""

import numpy as np

from model.risk.climate import BASINS, EDGE_LATITUDE, ONSET_HOURS, STEP_H, Climate, cell_deg, in_season
from model.risk.exposure import HORIZON_H, SCENARIOS
from model.risk.young_storms import Onsets

# The scenarios' hours in which a first gale is drawn. One just past the horizon is already blowing up within it.
FIRST_ONSET_H = ONSET_HOURS[0]
LAST_ONSET_H = HORIZON_H + STEP_H // 2


def seasonal_onsets(
    climate: Climate, basin: str, day_of_year: float, shares_unknown: np.ndarray, random: np.random.Generator
) -> Onsets:
    """The first gales of the basin's storms, at the rates of that season.

    `shares_unknown` has, for each hour from FIRST_ONSET_H to LAST_ONSET_H, the share of such storms to draw.
    """
    is_in_basin = climate.cell_basins == BASINS.index(basin)
    per_day = in_season(climate.onsets_per_day, day_of_year) * is_in_basin
    count = round(SCENARIOS * float(per_day.sum()) * float(shares_unknown.sum()) / 24)

    rows, columns = np.unravel_index(evenly_drawn(per_day.ravel(), count, random), per_day.shape)
    latitude = (rows + random.random(count)) * cell_deg(per_day) - EDGE_LATITUDE
    longitude = (columns + random.random(count)) * cell_deg(per_day)
    hours = FIRST_ONSET_H + evenly_drawn(shares_unknown, count, random) + random.random(count)
    owners = random.integers(SCENARIOS, size=count)
    return Onsets(owners, hours, latitude.astype(np.float32), longitude.astype(np.float32))


def shares_unknown(climate: Climate, basin: str, is_archive: bool, cycle_age_h: float) -> np.ndarray:
    """By the hour of their first gale: the share of storms of which nothing was known at the last cycle.

    An archive has a storm from its first fix, which is about a day before the feeds have its first warning.
    """
    shares = climate.shares_untracked if is_archive else climate.shares_unwarned
    middle_hours = np.arange(FIRST_ONSET_H, LAST_ONSET_H) + 0.5
    # The shares are by the first fix that has a gale, which comes half a step after the gale has begun.
    fix_hours = middle_hours + STEP_H / 2
    return np.interp(fix_hours + cycle_age_h, ONSET_HOURS, shares[BASINS.index(basin)])


def evenly_drawn(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """So many indices in a random order, each as often as its weight says, to within one: systematic sampling."""
    totals = np.cumsum(weights, dtype=float)
    points = (np.arange(count) + random.random()) / max(count, 1) * totals[-1]
    return random.permutation(np.searchsorted(totals, points, side="right"))
