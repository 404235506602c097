"""Fits model/risk/members.json to the runs of ECMWF's ensemble in CYCLANE_HOME, and scores it on weeks left out.

python -m tests.benchmarks.fit_ensemble

The home needs the best tracks and NHC's advisories of those runs, and REAL_DATA has JTWC's first warnings.
"""

import json
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize

from model.risk.climate import BASINS
from model.risk.exposure import HORIZON_H
from model.risk.members import CALIBRATION_FILE, Calibration, beliefs, perturbed_lives
from model.risk.scenarios import GALE_MS
from schemas.period import HOUR, Period
from schemas.tables.ensembles import WHOLE_RUNS
from tasks.risk.coverage import Voucher
from tasks.risk.ensemble_runs import EnsembleRuns
from tasks.risk.unformed import Unformed
from tests.benchmarks.analysed_gales import sea_grid, seen_first_hours, swaths_of
from tests.benchmarks.first_warnings import known_courses, read_vitals, with_first_warnings
from tests.benchmarks.fit_unformed import read_fixes
from warehouse.home import open_home
from warehouse.query import connect, rows_of

SEASON = Period(datetime(2023, 7, 1), datetime(2023, 10, 1))
GRID = sea_grid(1.5)
# A run is fitted as it is first used. It is also scored as it would be used three days into an outage.
CURRENT_AGE_H = 12
OLD_AGE_H = 84
FITTED_LEADS_H = (48, HORIZON_H)
# Each track is perturbed this many times, to find the share of its scenarios in which it reaches a point.
COPIES = 4
# The likelihood does not choose these. They scored best of the six sets that were tried, and all scored much alike.
UNFITTED = Calibration((), 1.0, wind_ratios=(1.0, 1.3), wind_deviation=0.12, shift_km=70.0)
# The runs saw only the height of one northern season, so some of the climatology is always kept.
LEAST_CLIMATE_SHARE = 0.15
SCORED_LEADS_H = (24, 48, 72, 96, HORIZON_H)
# Keeps a gale that nothing foresaw from ruling the fit.
LEAST_CHANCE = 1e-4
WEIGHT_PENALTY = 0.5
# The chances from this one up are also summed apart, to show whether the high ones are reliable.
LIKELY = 0.1


@dataclass(frozen=True)
class Case:
    """One run at one issue time. The points are the grid's, once for each of FITTED_LEADS_H."""

    unformed: Unformed
    is_seen: np.ndarray
    climatology: np.ndarray
    predictors: np.ndarray
    least_beliefs: np.ndarray
    # Point by track: the share of all scenarios in which the track would bring a gale, if it were fully believed.
    reaches: sparse.csr_array


def unformed_at(at, fixes, run=None):
    """What a live run at that cycle knows."""
    vouchers = dict.fromkeys(BASINS, Voucher("feed", 0.0))
    return Unformed(at, at + 4 * HOUR, vouchers, known_courses(fixes, "warned_at", at), run=run, calibration=UNFITTED)


def grid_first_hours(scenarios, wind_ms=GALE_MS):
    """The points that the scenarios may reach, and scenario by those points, the first hour of that wind."""
    points = np.flatnonzero(scenarios.may_reach(*GRID))
    return points, scenarios.first_hours(GRID[0][points], GRID[1][points], wind_ms)


def track_reaches(unformed, basin, candidates, random):
    copies = candidates.select(np.repeat(np.arange(len(candidates.members)), COPIES))
    owners = np.arange(len(copies.members))
    lives = perturbed_lives(copies, owners, unformed.run.age_h(unformed.at), unformed.calibration, random)
    scenarios = unformed.nursery(basin).scenarios(lives, random.standard_normal(len(owners)))
    points, first_hours = grid_first_hours(replace(scenarios, owners=None))
    by_lead = []
    for lead_h in FITTED_LEADS_H:
        rows, columns = np.nonzero(first_hours <= lead_h)
        shares = np.full(len(rows), 1 / COPIES / candidates.member_count)
        shape = len(GRID[0]), len(candidates.members)
        by_lead.append(sparse.csr_array((shares, (points[columns], rows // COPIES)), shape))
    return sparse.vstack(by_lead)


def chances(unformed, leads_h, wind_ms=GALE_MS):
    """Lead by point, as the product gives them."""
    earliest = {}
    for basin in BASINS:
        for scenarios in unformed.in_basin(basin):
            points, first_hours = grid_first_hours(scenarios, wind_ms)
            for column in np.flatnonzero(first_hours.min(axis=0) <= HORIZON_H):
                hours = first_hours[:, column]
                earliest[points[column]] = np.minimum(hours, earliest.get(points[column], hours))
    shares = np.zeros((len(leads_h), len(GRID[0])))
    for point, hours in earliest.items():
        shares[:, point] = (hours <= np.array(leads_h)[:, None]).mean(axis=1)
    return shares


def case_of(run, fixes, swaths, climatology):
    at = run.run_at + CURRENT_AGE_H * HOUR
    unformed = unformed_at(at, fixes, run)
    random = np.random.default_rng(0)
    by_basin = {basin: unformed.candidates(basin) for basin in BASINS if unformed.candidates(basin)}
    first_hours = seen_first_hours(swaths, at, len(GRID[0]))
    return Case(
        unformed,
        is_seen=np.concatenate([first_hours <= lead_h for lead_h in FITTED_LEADS_H]),
        climatology=np.concatenate([climatology[SCORED_LEADS_H.index(lead_h)] for lead_h in FITTED_LEADS_H]),
        predictors=np.vstack([unformed.predictors(each) for each in by_basin.values()]),
        least_beliefs=np.concatenate([each.least_beliefs for each in by_basin.values()]),
        reaches=sparse.hstack([track_reaches(unformed, *each, random) for each in by_basin.items()], "csr"),
    )


def fit(cases):
    """The calibration under which the gales that were seen are likeliest."""
    predictors = np.vstack([case.predictors for case in cases])
    least_beliefs = np.concatenate([case.least_beliefs for case in cases])
    reaches = sparse.block_diag([case.reaches for case in cases], "csr")
    is_seen = np.concatenate([case.is_seen for case in cases])
    climatology = np.concatenate([case.climatology for case in cases])
    matters = is_seen | (climatology > 0) | (reaches.sum(axis=1) > 0)
    reaches, is_seen, climatology = reaches[matters], is_seen[matters], climatology[matters]

    def loss(parameters):
        climate_share, *weights = parameters
        foreseen = np.minimum(reaches @ beliefs(predictors, weights, least_beliefs), 1)
        chance = 1 - (1 - foreseen) * (1 - climate_share * climatology)
        chance = LEAST_CHANCE + (1 - 2 * LEAST_CHANCE) * chance
        return -np.log(np.where(is_seen, chance, 1 - chance)).sum() + WEIGHT_PENALTY * np.square(weights).sum()

    bounds = [(LEAST_CLIMATE_SHARE, 1), *[(None, None)] * predictors.shape[1]]
    start = [LEAST_CLIMATE_SHARE, *np.zeros(predictors.shape[1])]
    climate_share, *weights = minimize(loss, start, bounds=bounds, options={"ftol": 1e-7}).x.round(3).tolist()
    return replace(UNFITTED, weights=tuple(weights), climate_share=climate_share)


def week_of(time):
    return time.isocalendar().week


def climatology_by_week(fixes):
    """The climatology's chances in the middle of each week that has an issue time."""

    @cache
    def in_week(week):
        return chances(unformed_at(datetime.fromisocalendar(SEASON.start.year, week, 4), fixes), SCORED_LEADS_H)

    return lambda at: in_week(week_of(at))


def scored_rows(unformed, swaths, climatology):
    """For each lead, the sums over the grid that the scores are made of."""
    first_hours = seen_first_hours(swaths, unformed.at, len(GRID[0]))
    for lead_h, ours, usual in zip(SCORED_LEADS_H, chances(unformed, SCORED_LEADS_H), climatology, strict=True):
        is_seen = first_hours <= lead_h
        is_likely = ours >= LIKELY
        yield {
            "age_h": unformed.run.age_h(unformed.at),
            "week": week_of(unformed.run.run_at),
            "lead_h": lead_h,
            "seen": is_seen.sum(),
            "expected": ours.sum(),
            "brier": np.square(ours - is_seen).sum(),
            "climatology_brier": np.square(usual - is_seen).sum(),
            "likely_expected": ours[is_likely].sum(),
            "likely_seen": is_seen[is_likely].sum(),
        }


def score_left_out(cases, fixes, swaths, climatology_at):
    """Each week's runs as the product draws them, with a calibration that was fitted to the other weeks."""
    rows = []
    for week in sorted({week_of(case.unformed.run.run_at) for case in cases}):
        calibration = fit([case for case in cases if week_of(case.unformed.run.run_at) != week])
        for run in [case.unformed.run for case in cases if week_of(case.unformed.run.run_at) == week]:
            for age_h in (CURRENT_AGE_H, OLD_AGE_H):
                at = run.run_at + age_h * HOUR
                unformed = replace(unformed_at(at, fixes, run), calibration=calibration)
                rows += scored_rows(unformed, swaths, climatology_at(at))
    return pd.DataFrame(rows)


def report(rows):
    sums = rows.drop(columns="week").groupby(["age_h", "lead_h"]).sum()
    sums["expected_over_seen"] = sums["expected"] / sums["seen"]
    sums["brier_ratio"] = sums["brier"] / sums["climatology_brier"]
    print(sums.round(2).to_string())
    weeks = rows[(rows["age_h"] == CURRENT_AGE_H) & (rows["lead_h"] == HORIZON_H)].groupby("week").sum()
    print("The Brier score over the climatology's at 120 h, by week:")
    print((weeks["brier"] / weeks["climatology_brier"]).round(2).to_dict())


def read_runs():
    with connect(open_home()) as connection:
        stored = EnsembleRuns(connection, SEASON)
        starts = [row["run_at"] for row in rows_of(connection, WHOLE_RUNS, [SEASON.start, SEASON.end])]
        return [stored.newest(start, start + CURRENT_AGE_H * HOUR) for start in starts]


if __name__ == "__main__":
    all_fixes = read_fixes()
    near_season = all_fixes[all_fixes["onset_at"].between(SEASON.start, SEASON.end + timedelta(days=10))]
    season_fixes = with_first_warnings(near_season, read_vitals())
    season_swaths = swaths_of(season_fixes, "warned_at", GRID)
    usual_at = climatology_by_week(season_fixes)
    all_cases = [case_of(run, season_fixes, season_swaths, usual_at(run.run_at)) for run in read_runs()]
    CALIBRATION_FILE.write_text(json.dumps(asdict(fit(all_cases)), indent=2) + "\n")
    report(score_left_out(all_cases, season_fixes, season_swaths, usual_at))
