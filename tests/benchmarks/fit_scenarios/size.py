"""The usual gale radius in each basin, and what NHC's radii say of the true ones."""

from dataclasses import asdict

import numpy as np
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
    usual["forgetting"] = fit_forgetting(cases, (cases["truth"] - mean) / deviation)
    return {"usual_size": usual, "size_persistence": asdict(persistence)}


def _fit_usual(best_tracks):
    """By least squares in the logarithm, on the fixes at sea."""
    fixes = best_tracks[best_tracks["gale_km"].notna() & (best_tracks["wind_ms"] >= size.GALE_MS)]
    fixes = fixes[~fixes["is_over_land"]]
    basins = sorted(set(fixes["basin"]))
    terms = size.usual_terms(fixes["wind_ms"].to_numpy(), fixes["latitude"].to_numpy())
    design = np.column_stack([*(fixes["basin"] == basin for basin in basins), *terms])
    log_gale_km = np.log(fixes["gale_km"].to_numpy())
    case_weights = recency(fixes["time"].dt.year)
    roots = np.sqrt(case_weights)
    weights = np.linalg.lstsq(design * roots[:, None], log_gale_km * roots, rcond=None)[0]
    variance = np.average((log_gale_km - design @ weights) ** 2, weights=case_weights)
    by_basin = dict(zip(basins, weights, strict=False))
    return {"by_basin": by_basin, "weights": weights[len(basins) :], "deviation": np.sqrt(variance)}


def _anomalies(usual, basins, wind_ms, latitude, gale_km):
    terms = size.usual_terms(wind_ms.to_numpy(), latitude.to_numpy())
    return np.log(gale_km) - basins.map(usual["by_basin"]) - usual["weights"] @ terms


def _cases(leads, usual, with_forecast_radii):
    """The leads that had a gale at sea, each with its true anomaly and the last radii up to it.

    Without the forecast radii, they stand for the agencies that analyse radii and forecast none.
    """
    radii = leads[["lead_h", "wind_ms"]].add_prefix("radii_")
    radii["reported"] = _anomalies(usual, leads["basin"], leads["wind_ms"], leads["latitude"], leads["gale_km"])
    is_given = radii["reported"].notna() & (with_forecast_radii | (leads["lead_h"] == 0))
    cases = leads.join(radii.where(is_given).groupby(leads["forecast"]).ffill())
    cases["truth"] = _anomalies(
        usual, leads["basin"], leads["true_wind_ms"], leads["true_latitude"], leads["true_gale_km"]
    )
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
        shares, drifts, log_deviations = parameters[:-3].reshape(3, -1)
        log_lasts_h, log_unreported, narrowing = parameters[-3:]
        deviations = np.exp(log_deviations)
        return size.Persistence(shares, drifts, deviations, np.exp(log_lasts_h), np.exp(log_unreported), narrowing)

    def loss(parameters):
        total = 0
        for cases, case_weights in zip(case_sets, weights, strict=True):
            mean, deviation = _predicted(unpacked(parameters), cases)
            losses = np.log(deviation) + ((cases["truth"].to_numpy() - mean) / deviation) ** 2 / 2
            total += np.average(losses, weights=case_weights)
        return total

    first_guess = [*np.repeat([0.8, 0, np.log(0.3)], len(size.LEADS_H)), np.log(96), np.log(0.4), 0]
    return unpacked(minimize(loss, first_guess, method="L-BFGS-B", options={"ftol": 1e-6}).x)
