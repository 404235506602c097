"""Checks the climatology of unformed storms against analysed radii on a grid at sea, from the tracks in CYCLANE_HOME.

python -m tests.benchmarks.unformed FIRST_YEAR LAST_YEAR

JTWC's first warnings are read from REAL_DATA.
"""

import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from model.core.units import MS_PER_KNOT
from model.risk.climate import BASINS, DAYS_PER_YEAR, STEP_H
from model.risk.exposure import HORIZON_H, SCENARIOS
from model.risk.invests import Invest
from schemas.tables.tracks import THRESHOLDS_KT
from tasks.risk.coverage import Voucher
from tasks.risk.unformed import Unformed
from tests.benchmarks.analysed_gales import HOUR, sea_grid, swaths_of
from tests.benchmarks.first_warnings import read_vitals, with_first_warnings, without_doubtful_warnings
from tests.benchmarks.fit_unformed import read_fixes
from warehouse.query import basins_of

LEADS_H = np.array([12, 24, 48, 72, 96, HORIZON_H])
# Few gales are seen, so they are counted on a finer grid than the scenarios' are.
SEEN_GRID_DEG = 1
EXPECTED_GRID_DEG = 2
EXPECTED_GRID = sea_grid(EXPECTED_GRID_DEG)
DAYS_DRAWN = 18
INVESTS_DRAWN = 40
WHOLE_VITALS_YEARS = (2022, 2023)
CYCLES_PER_YEAR = DAYS_PER_YEAR * 24 / STEP_H
RESAMPLES = 1000


def areas_reached(unformed, basin, wind_kt):
    """By lead: the square degrees that the basin's unformed storms reach in the mean scenario."""
    counts = np.zeros(len(LEADS_H))
    for scenarios in unformed.in_basin(basin):
        is_near = scenarios.may_reach(*EXPECTED_GRID)
        first_hours = scenarios.first_hours(*(axis[is_near] for axis in EXPECTED_GRID), wind_kt * MS_PER_KNOT)
        counts += (first_hours[first_hours <= HORIZON_H][:, None] <= LEADS_H).sum(axis=0)
    return counts * EXPECTED_GRID_DEG**2 / SCENARIOS


def unformed_at(at, basin, is_archive=False, invests=()):
    return Unformed(at, at + 4 * HOUR, {basin: Voucher("benchmark", 0.0, is_archive)}, invests=list(invests))


def expected_areas(basin, is_archive, winds_kt):
    """Wind by lead, at a cycle on average."""
    areas = []
    for day in (np.arange(DAYS_DRAWN) + 0.5) * DAYS_PER_YEAR // DAYS_DRAWN:
        unformed = unformed_at(datetime(2001, 1, 1) + timedelta(days=day), basin, is_archive)
        areas.append([areas_reached(unformed, basin, wind_kt) for wind_kt in winds_kt])
    return np.mean(areas, axis=0)


def invests_areas(vitals):
    """By lead: what JTWC's invests add to the gales expected at a cycle, in the years whose fixes are all at hand."""
    invests = vitals[vitals["is_invest"] & vitals["time"].dt.year.isin(WHOLE_VITALS_YEARS)]
    drawn = invests.sample(INVESTS_DRAWN, random_state=0)
    added = []
    for fix, basin in zip(drawn.itertuples(), basins_of(drawn["latitude"], drawn["longitude"]), strict=True):
        invest = Invest(0.0, fix.latitude, fix.longitude, fix.wind_ms)
        with_it = areas_reached(unformed_at(fix.time, basin, invests=[invest]), basin, THRESHOLDS_KT[0])
        added.append(with_it - areas_reached(unformed_at(fix.time, basin), basin, THRESHOLDS_KT[0]))
    return np.mean(added, axis=0) * len(invests) / len(WHOLE_VITALS_YEARS) / CYCLES_PER_YEAR


def seen_areas(fixes, known_column, wind_kt):
    """Storm by lead: the square degrees that it reached, summed over the cycles at which it was not yet known."""
    rows = []
    swaths = swaths_of(fixes, known_column, sea_grid(SEEN_GRID_DEG), wind_kt)
    for swath in swaths:
        notices_h = np.arange(STEP_H, HORIZON_H - swath.hours.min(initial=0) + 1, STEP_H)
        first_hours = [swath.first_hours(swath.known_at - notice_h * HOUR)[1] for notice_h in notices_h]
        rows.append((np.concatenate(first_hours)[:, None] <= LEADS_H).sum(axis=0) * SEEN_GRID_DEG**2)
    return pd.DataFrame(rows, [swath.basin for swath in swaths], LEADS_H)


def report(fixes, year_count, known_column, winds_kt):
    """Where only some of a basin's storms have a known first warning, they stand for all of them."""
    storms = fixes.drop_duplicates("storm_id").groupby("basin")[known_column]
    weights = (storms.size() / storms.count())[storms.count() > 0] / year_count / CYCLES_PER_YEAR
    basins = [basin for basin in BASINS if basin in weights]
    areas = np.array([expected_areas(basin, known_column == "tracked_at", winds_kt) for basin in basins])
    for row, wind_kt in enumerate(winds_kt):
        expected = pd.DataFrame(areas[:, row], basins, LEADS_H)
        seen = seen_areas(fixes, known_column, wind_kt)
        seen = seen.mul(weights[seen.index].to_numpy(), axis=0)
        ratios = expected / seen.groupby(level=0).sum().replace(0, np.nan)
        ratios.loc["all"] = expected.sum() / seen.sum()
        resampled = np.random.default_rng(0).poisson(1, (RESAMPLES, len(seen))) @ seen.to_numpy()
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios.loc["5%"], ratios.loc["95%"] = expected.sum().to_numpy() / np.quantile(resampled, [0.95, 0.05], 0)
        ratios.loc["square degrees seen"] = seen.sum()
        print(f"Expected over seen at {wind_kt} kt, of {len(seen)} storms, known from {known_column}")
        print(ratios.round(2).to_string())


if __name__ == "__main__":
    first_year, last_year = map(int, sys.argv[1:])
    stored = read_fixes()
    all_vitals = read_vitals()
    chosen = with_first_warnings(stored[stored["year"].between(first_year, last_year)], all_vitals)
    report(chosen, last_year - first_year + 1, "tracked_at", THRESHOLDS_KT)
    report(without_doubtful_warnings(chosen, all_vitals), last_year - first_year + 1, "warned_at", THRESHOLDS_KT[:1])
    print(f"JTWC's invests add these square degrees to those expected: {invests_areas(all_vitals).round(2)}")
