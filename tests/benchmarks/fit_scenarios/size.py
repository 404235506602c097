"""The usual gale radius in each basin, and what NHC's radii say of the true ones."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from model.risk import size
from tests.benchmarks.fit_scenarios.records import fit_forgetting, recency


def fit(best_tracks, leads):
    """The file's two parts on size."""
    usual = _fit_usual(best_tracks)
    cases = _cases(leads, usual, with_forecast_radii=True)
    analysed = _cases(leads, usual, with_forecast_radii=False)
    persistence = _fit_persistence([cases, analysed])
    mean, deviation = _predicted(persistence, cases)
    persistence = replace(persistence, forgetting=fit_forgetting(cases, (cases["truth"] - mean) / deviation))
    return {"usual_size": asdict(usual), "size_persistence": asdict(persistence)}


def _fit_usual(best_tracks):
    """By maximum likelihood, on the fixes at sea."""
    fixes = best_tracks[best_tracks["gale_km"].notna() & (best_tracks["wind_ms"] >= size.GALE_MS)]
    fixes = fixes[~fixes["is_over_land"]]
    basins = sorted(set(fixes["basin"]))
    terms = size.usual_terms(fixes["wind_ms"].to_numpy(), fixes["latitude"].to_numpy())
    design = np.column_stack([*(fixes["basin"] == basin for basin in basins), *terms])
    log_gale_km = np.log(fixes["gale_km"].to_numpy())
    deviation_design = np.column_stack([np.ones(len(fixes)), *terms[:2]])
    case_weights = recency(fixes["time"].dt.year)

    def loss(parameters):
        weights, deviation_weights = np.split(parameters, [design.shape[1]])
        return _normal_loss(log_gale_km - design @ weights, np.exp(deviation_design @ deviation_weights), case_weights)

    first_guess = [*np.linalg.lstsq(design, log_gale_km, rcond=None)[0], np.log(0.4), 0, 0]
    by_basin, weights, deviation_weights = np.split(minimize(loss, first_guess).x, [len(basins), design.shape[1]])
    return size.UsualSize(dict(zip(basins, by_basin, strict=True)), weights, deviation_weights)


def _normal_loss(misses, deviation, case_weights):
    return np.average(np.log(deviation) + (misses / deviation) ** 2 / 2, weights=case_weights)


def _anomalies(usual, leads, prefix):
    """Of the forecast, or with the prefix `true_`, of the best track."""
    by_basin = [
        usual.anomaly(basin, *(own[prefix + name] for name in ("wind_ms", "latitude", "gale_km")))
        for basin, own in leads.groupby("basin")
    ]
    return pd.concat(by_basin)


def _cases(leads, usual, with_forecast_radii):
    """The leads that had a gale at sea, each with its true anomaly and the last radii up to it.

    Without the forecast radii, they stand for the agencies that analyse radii and forecast none.
    """
    radii = leads[["lead_h", "wind_ms"]].add_prefix("radii_")
    radii["reported"] = _anomalies(usual, leads, prefix="")
    is_given = radii["reported"].notna() & (with_forecast_radii | (leads["lead_h"] == 0))
    cases = leads.join(radii.where(is_given).groupby(leads["forecast"]).ffill())
    cases["truth"] = _anomalies(usual, leads, prefix="true_")
    return cases[cases["truth"].notna() & cases["reported"].notna() & cases["true_is_over_land"].eq(False)]


def _predicted(persistence, cases):
    log_wind_ratio = np.log(cases["true_wind_ms"].to_numpy() / cases["radii_wind_ms"].to_numpy())
    leads_h = cases["lead_h"].to_numpy(float)
    since_radii_h = leads_h - cases["radii_lead_h"].to_numpy()
    return persistence.anomaly(cases["reported"].to_numpy(), leads_h, since_radii_h, log_wind_ratio)


def _fit_persistence(case_sets):
    """By maximum likelihood, with normal errors."""
    weights = [recency(cases["year"]) for cases in case_sets]

    def unpacked(parameters):
        shares, drifts, log_deviations = parameters[:-2].reshape(3, -1)
        log_lasts_h, narrowing = parameters[-2:]
        return size.Persistence(shares, drifts, np.exp(log_deviations), np.exp(log_lasts_h), narrowing, np.nan)

    def loss(parameters):
        total = 0
        for cases, case_weights in zip(case_sets, weights, strict=True):
            mean, deviation = _predicted(unpacked(parameters), cases)
            total += _normal_loss(cases["truth"].to_numpy() - mean, deviation, case_weights)
        return total

    first_guess = [*np.repeat([0.8, 0, np.log(0.7)], len(size.LEADS_H)), np.log(96), 0]
    return unpacked(minimize(loss, first_guess, method="L-BFGS-B", options={"ftol": 1e-6}).x)
