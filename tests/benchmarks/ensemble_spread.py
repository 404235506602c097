"""Would the members' spread sharpen a formed storm's track errors? Scored on NHC's forecasts beside the stored runs.

python -m tests.benchmarks.ensemble_spread

An official forecast's error is taken to be normal and round. Its variance is either the lead's own, or that times a
power of the members' relative spread. Both are fitted with the storm that is scored left out.
"""

import numpy as np
import pandas as pd

from model.risk.members import LEADS_H
from model.risk.plane import offsets_km
from model.risk.scenarios import Course
from schemas.geo import distance_km
from schemas.period import HOUR
from tests.benchmarks.fit_ensemble import CURRENT_AGE_H, read_runs
from warehouse.home import open_home
from warehouse.query import connect

POWERS = np.arange(0, 1.01, 0.1)
LEAST_MEMBERS = 20
RESAMPLES = 2000
FORECASTS = """
    SELECT storm_id, (epoch(valid_at) - epoch($cycle)) / 3600 AS hours, forecast.latitude, forecast.longitude,
        best.latitude AS true_latitude, best.longitude AS true_longitude
    FROM advisories forecast LEFT JOIN (FROM tracks WHERE source = 'hurdat2') best USING (storm_id)
    WHERE is_forecast AND issued_at = $cycle AND best.time = valid_at
    QUALIFY row_number() OVER (PARTITION BY storm_id, valid_at ORDER BY revision DESC) = 1 ORDER BY storm_id, hours
"""


def cases_of(run, storm):
    """For each whole day of one forecast, its error and the spread of the members that have the storm then."""
    course = Course(*storm[["hours", "latitude", "longitude"]].to_numpy().T, np.zeros(len(storm)))
    own = run.members.select(run.members.are_of(course, CURRENT_AGE_H))
    for lead in storm[storm["hours"].isin([24, 48, 72, 96, 120])].itertuples():
        step = np.flatnonzero(lead.hours + CURRENT_AGE_H == LEADS_H)[0]
        is_there = own.wind_ms[:, step] > 0
        if is_there.sum() >= LEAST_MEMBERS:
            places = own.latitude[is_there, step], own.longitude[is_there, step]
            spread_km = np.hypot(*np.std(offsets_km(lead.latitude, lead.longitude, *places), axis=1))
            error_km = distance_km(lead.latitude, lead.longitude, lead.true_latitude, lead.true_longitude)
            yield {"storm_id": lead.storm_id, "lead_h": lead.hours, "spread_km": spread_km, "error_km": error_km}


def log_scores(fitted, scored, power):
    """The negative log likelihood of each scored error, less a constant."""
    usual = (fitted["error_km"] ** 2 / fitted["spread_km"] ** (2 * power)).groupby(fitted["lead_h"]).mean()
    mean_square_km2 = scored["lead_h"].map(usual) * scored["spread_km"] ** (2 * power)
    return np.log(mean_square_km2) + scored["error_km"] ** 2 / mean_square_km2


def gains_by_storm(cases):
    for _, scored in cases.groupby("storm_id"):
        fitted = cases.drop(scored.index)
        power = min(POWERS, key=lambda power: log_scores(fitted, fitted, power).sum())
        gains = log_scores(fitted, scored, 0) - log_scores(fitted, scored, power)
        yield {"power": power, "gain": gains.sum(), "count": len(gains)}


if __name__ == "__main__":
    rows = []
    with connect(open_home()) as connection:
        for stored in read_runs():
            forecasts = connection.execute(FORECASTS, {"cycle": stored.run_at + CURRENT_AGE_H * HOUR}).df()
            rows += [case for _, forecast in forecasts.groupby("storm_id") for case in cases_of(stored, forecast)]
    storms = pd.DataFrame(gains_by_storm(pd.DataFrame(rows)))
    draws = np.random.default_rng(0).integers(len(storms), size=(RESAMPLES, len(storms)))
    resampled = storms["gain"].to_numpy()[draws].sum(axis=1) / storms["count"].to_numpy()[draws].sum(axis=1)
    low, high = np.quantile(resampled, [0.05, 0.95])
    print(f"{len(rows)} forecast positions of {len(storms)} storms; the median power is {storms['power'].median():.1f}.")
    print(f"The spread gains {storms['gain'].sum() / len(rows):.3f} in log score (90%: {low:.3f} to {high:.3f}).")
