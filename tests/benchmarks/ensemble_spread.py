"""Would the members' spread sharpen a formed storm's track errors? Scored on NHC's forecasts beside the stored runs.

python -m tests.benchmarks.ensemble_spread

Each scenario's departure from the official track is stretched by a power of the members' spread over the scenarios'
own, relative to what is usual at that lead. The power is chosen with the storm that is scored left out.
"""

import numpy as np
import pandas as pd

from model.risk.members import LEADS_H
from model.risk.plane import offsets_km
from schemas.period import HOUR
from tasks.risk.history import StormHistory, Viewpoint
from tests.benchmarks.fit_ensemble import CURRENT_AGE_H, SEASON, read_runs
from tests.benchmarks.fit_unformed import read_fixes
from warehouse.home import open_home
from warehouse.query import connect

POWERS = np.arange(0, 1.01, 0.25)
LEAST_MEMBERS = 20
RESAMPLES = 2000


def cases_of(run, storm, best_track):
    """For each whole day of a forecast: the scenarios' and the true departures from it, and the spreads' ratio."""
    own = run.members.select(run.members.are_of(storm.outlook.official, CURRENT_AGE_H))
    for lead_h in range(24, int(min(storm.outlook.official.hours[-1], 120)) + 1, 24):
        step = np.flatnonzero(lead_h + CURRENT_AGE_H == LEADS_H)[0]
        is_there = own.wind_ms[:, step] > 0
        truth = best_track[best_track["time"] == storm.at + lead_h * HOUR]
        if is_there.sum() < LEAST_MEMBERS or truth.empty:
            continue
        centre = storm.central.latitude[0, lead_h], storm.central.longitude[0, lead_h]
        members_km = offsets_km(*centre, own.latitude[is_there, step], own.longitude[is_there, step])
        drawn_km = offsets_km(*centre, storm.scenarios.latitude[:, lead_h], storm.scenarios.longitude[:, lead_h])
        yield {
            "storm_id": storm.storm_id,
            "lead_h": lead_h,
            "ratio": np.hypot(*np.std(members_km, axis=1)) / np.hypot(*np.std(drawn_km, axis=1)),
            "drawn_km": np.array(drawn_km),
            "true_km": np.array(offsets_km(*centre, truth["latitude"].to_numpy(), truth["longitude"].to_numpy())),
        }


def energy_score_km(drawn_km, true_km):
    """The CRPS in two dimensions (Gneiting and Raftery 2007, Eq. 22)."""
    between_km = np.hypot(*(drawn_km - np.roll(drawn_km, 1, axis=1))).mean()
    return np.hypot(*(drawn_km - true_km)).mean() - between_km / 2


def scores_km(fitted, scored, power):
    usual_ratios = fitted.groupby("lead_h")["ratio"].median()
    stretches = (scored["ratio"] / scored["lead_h"].map(usual_ratios)) ** power
    return sum(map(energy_score_km, stretches * scored["drawn_km"], scored["true_km"]))


def scores_by_storm(cases):
    for _, scored in cases.groupby("storm_id"):
        fitted = cases.drop(scored.index)
        power = min(POWERS, key=lambda power: scores_km(fitted, fitted, power))
        yield power, scores_km(fitted, scored, 0), scores_km(fitted, scored, power)


def read_cases():
    home = open_home()
    fixes = read_fixes()
    rows = []
    with connect(home) as connection:
        history = StormHistory(home, connection, SEASON, uses_tcdm=False)
        history.motion = lambda basin, before: None
        for run in read_runs():
            for storm in history.known(Viewpoint.cycle(run.run_at + CURRENT_AGE_H * HOUR)).storms:
                if storm.merged.forecast:
                    rows += cases_of(run, storm, fixes[fixes["storm_id"] == storm.storm_id])
    return pd.DataFrame(rows)


if __name__ == "__main__":
    all_cases = read_cases()
    powers, plain_km, stretched_km = np.transpose(list(scores_by_storm(all_cases)))
    draws = np.random.default_rng(0).integers(len(powers), size=(RESAMPLES, len(powers)))
    low, high = np.quantile(stretched_km[draws].sum(axis=1) / plain_km[draws].sum(axis=1), [0.05, 0.95])
    print(f"{len(all_cases)} forecast positions of {len(powers)} storms; the median power is {np.median(powers)}.")
    print(f"Energy score: {plain_km.sum() / len(all_cases):.1f} km, and {stretched_km.sum() / len(all_cases):.1f} km")
    print(f"with the spread. The ratio is {stretched_km.sum() / plain_km.sum():.3f} (90%: {low:.3f} to {high:.3f}).")
