"""Fits model/risk/invests.json to JTWC's invests in REAL_DATA and the best tracks in CYCLANE_HOME.

python -m tests.benchmarks.fit_invests

No invests before 2021 are at hand, so each year is scored by a fit to the other two.
"""

import json
from dataclasses import asdict

import numpy as np
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from model.core.units import MS_PER_KNOT
from model.risk.climate import STEP_H
from model.risk.exposure import HORIZON_H
from model.risk.invests import FITTED_WINDS_MS, PROSPECTS_FILE, Prospects
from tests.benchmarks.first_warnings import read_vitals, storm_ids_of
from tests.benchmarks.fit_unformed import hours_between, read_fixes


def invests_with_outcomes(vitals, fixes):
    invests = vitals[vitals["is_invest"]]
    onset_at = storm_ids_of(invests, fixes).map(fixes.groupby("storm_id")["onset_at"].first())
    # A gale begins half a step before its first fix.
    delay_h = (hours_between(invests["time"], onset_at) - STEP_H / 2).clip(lower=0)
    return invests.assign(delay_h=delay_h, has_gale=delay_h <= HORIZON_H)


def fit(invests):
    winds_ms = invests[["wind_ms"]].clip(*FITTED_WINDS_MS).to_numpy()
    gales = LogisticRegression(C=100).fit(winds_ms, invests["has_gale"])
    delays = PoissonRegressor(alpha=0).fit(winds_ms[invests["has_gale"]], invests["delay_h"][invests["has_gale"]])
    gale_weights = np.round([gales.intercept_[0], gales.coef_[0, 0]], 4).tolist()
    return Prospects(gale_weights, np.round([delays.intercept_, delays.coef_[0]], 4).tolist())


if __name__ == "__main__":
    known = invests_with_outcomes(read_vitals(), read_fixes())
    prospects = fit(known)
    PROSPECTS_FILE.write_text(json.dumps(asdict(prospects), indent=2) + "\n")
    for wind_kt in (15, 20, 25, 30):
        wind_ms = wind_kt * MS_PER_KNOT
        print(f"{wind_kt} kt: {prospects.chance(wind_ms):.0%}, after {prospects.mean_delay_h(wind_ms):.0f} h")
    for year, left_out in known.groupby(known["time"].dt.year):
        expected = fit(known.drop(left_out.index)).chance(left_out["wind_ms"]).mean()
        print(f"{year}: {len(left_out)} fixes, {expected:.0%} expected, {left_out['has_gale'].mean():.0%} seen")
