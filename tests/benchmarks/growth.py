"""Fits model/risk/growth.csv to the US agencies' best tracks in CYCLANE_HOME, and checks it on later storms.

python -m tests.benchmarks.growth [--fit]
"""

import sys
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import ndtr

from model.core.units import MS_PER_KNOT
from model.risk import growth, scenarios
from model.risk.scenarios import Course, Outlook
from schemas.views import IS_SYNOPTIC
from tasks.sources.geography import is_land
from warehouse.home import open_home
from warehouse.query import connect

FITTED_YEARS = (2001, 2019)
CHECKED_YEARS = (2020, 2024)
STEP_H = 6
SCENARIOS = 100
FIXES = f"""
    SELECT storm_id, time, basin, latitude, longitude, wind_ms, status IN ('tropical', 'subtropical') AS is_tropical
    FROM tracks WHERE agency = 'USA' AND is_best_track AND wind_ms IS NOT NULL AND {IS_SYNOPTIC} AND year(time) >= 2000
    QUALIFY row_number() OVER (PARTITION BY storm_id, time ORDER BY source, track_id) = 1 ORDER BY storm_id, time
"""
HEADER = """The gain in knots of a weak storm at sea, by NHC's and JTWC's best tracks of 2001-2019.
The columns are its trend, the wind and the latitude at which its class ends, the lead in hours, and the quantiles.
Written by `python -m tests.benchmarks.growth --fit`."""


def read_fixes():
    with connect(open_home()) as connection:
        fixes = connection.sql(FIXES).df()
    fixes["is_over_land"] = is_land(fixes["latitude"], fixes["longitude"])
    fixes["trend"] = [trend for _, storm in fixes.groupby("storm_id", sort=False) for trend in trends(storm)]
    is_weak = growth.is_in_table(fixes["wind_ms"], fixes["latitude"])
    is_alike = is_weak & fixes["trend"].isin(growth.TRENDS) & fixes["is_tropical"].fillna(False)
    return fixes.assign(may_grow=is_alike & ~fixes["is_over_land"])


def trends(storm):
    hours = ((storm["time"] - storm["time"].min()) / pd.Timedelta(hours=1)).to_numpy()
    wind_ms = storm["wind_ms"].to_numpy()
    return [growth.trend_of(hours[:count], wind_ms[:count]) for count in range(1, len(storm) + 1)]


def later(fixes, column, steps):
    """Fix by step: the column so many steps on, which is NaN once the storm has ended."""
    by_storm = fixes[column].astype(float).groupby(fixes["storm_id"])
    return np.column_stack([by_storm.shift(-step) for step in steps])


def fit(fixes):
    """A storm that ends at sea has no wind. One that meets land is left out from then on, as scenarios add the land."""
    steps = np.arange(growth.LEADS_H[-1] // STEP_H + 1)
    gains_kt = (np.nan_to_num(later(fixes, "wind_ms", steps)) - fixes[["wind_ms"]].to_numpy()) / MS_PER_KNOT
    gains_kt[np.logical_or.accumulate(later(fixes, "is_over_land", steps) == 1, axis=1)] = np.nan
    # Winds are given to 5 kt, which would otherwise make the quantiles jump.
    gains_kt[:, 1:] += np.random.default_rng(0).uniform(-2.5, 2.5, (len(fixes), 1))
    is_fitted = fixes["may_grow"] & fixes["time"].dt.year.between(*FITTED_YEARS)
    wind_index, latitude_index = growth.storm_class(fixes["wind_ms"], fixes["latitude"])
    rows = []
    for trend, (wind, wind_kt), (latitude, latitude_deg), lead_h in product(
        growth.TRENDS, enumerate(growth.WIND_EDGES_KT), enumerate(growth.LATITUDE_EDGES_DEG), growth.LEADS_H
    ):
        is_alike = is_fitted & (fixes["trend"] == trend) & (wind_index == wind) & (latitude_index == latitude)
        quantiles_kt = np.nanquantile(gains_kt[is_alike, lead_h // STEP_H], ndtr(growth.DEVIATES))
        rows.append([trend, wind_kt, latitude_deg, lead_h, *quantiles_kt.round().astype(int)])
    np.savetxt(growth.TABLE_FILE, rows, "%s", ",", header=HEADER)


def chance_of_64_kt(fixes, row):
    """Within 72 h, by scenarios that know only the storm's last day."""
    past = fixes.iloc[max(row - 4, 0) : row + 1]
    past = past[past["storm_id"] == fixes["storm_id"][row]]
    hours = ((past["time"] - fixes["time"][row]) / pd.Timedelta(hours=1)).to_numpy()
    longitude = np.unwrap(past["longitude"], period=360)
    outlook = Outlook(Course(hours, past["latitude"].to_numpy(), longitude, past["wind_ms"].to_numpy()), 0)
    winds_ms = scenarios.sample(outlook, is_land, np.random.default_rng(row)).vortex.maximum_ms
    return (winds_ms[:, :73].max(axis=1) >= 64 * MS_PER_KNOT).mean()


def check(fixes):
    """Each storm's first fix at sea as a depression of 30 kt, and its first as a tropical storm."""
    reached = np.nanmax(later(fixes, "wind_ms", range(72 // STEP_H + 1)), axis=1) >= 64 * MS_PER_KNOT
    is_checked = fixes["may_grow"] & fixes["time"].dt.year.between(*CHECKED_YEARS)
    wind_kt = (fixes["wind_ms"] / MS_PER_KNOT).round()
    for name, is_alike in (("depressions", wind_kt == 30), ("tropical storms", wind_kt >= 34)):
        cases = fixes[is_checked & is_alike].drop_duplicates("storm_id").assign(reached=pd.Series(reached))
        with patch.object(scenarios, "SCENARIOS", SCENARIOS):
            cases["growing"] = [chance_of_64_kt(fixes, row) for row in cases.index]
            with patch.object(scenarios, "may_grow", lambda outlook: False):
                cases["persisting"] = [chance_of_64_kt(fixes, row) for row in cases.index]
        columns = ["reached", "growing", "persisting"]
        table = pd.concat([cases, cases.assign(basin="all")]).groupby("basin")
        print(f"The share of {name} that reached 64 kt within 72 h, and the scenarios' mean chance of it")
        print(table[columns].mean().assign(storms=table.size()).round(2))
        brier = {rule: round(((cases[rule] - cases["reached"]) ** 2).mean(), 3) for rule in columns[1:]}
        print(", ".join(f"Brier score, {rule}: {score}" for rule, score in brier.items()))


if __name__ == "__main__":
    stored = read_fixes()
    if "--fit" in sys.argv:
        fit(stored)
    check(stored)
