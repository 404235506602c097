"""A forecast's track errors as an elliptical t distribution, by maximum likelihood."""

import numpy as np
from scipy.optimize import minimize

from model.risk import errors
from model.risk.plane import offsets_km
from tests.benchmarks.fit_scenarios.records import fit_forgetting, recency

BASINS = ["NA", "EP"]
# A weaker storm brings no gale, so its track should not decide the errors.
MIN_WIND_MS = 15


def fit(leads, basins=BASINS):
    """The scales are those of the last year, by a trend that is not carried beyond it."""
    is_windy = leads[["wind_ms", "true_wind_ms"]].max(axis=1) >= MIN_WIND_MS
    leads = leads[leads["true_latitude"].notna() & leads["lead_h"].isin(errors.LEADS_H) & is_windy]
    errors_km = along_and_across_km(leads)
    predictors = _predictors(leads)
    basin = leads["basin"].map(basins.index).to_numpy()
    lead = np.searchsorted(errors.LEADS_H, leads["lead_h"])
    cell_count = len(basins) * len(errors.LEADS_H)
    cells = np.eye(cell_count)[basin * len(errors.LEADS_H) + lead]
    years_on = (leads["year"] - leads["year"].max()).to_numpy()
    trends = np.eye(len(basins))[basin] * (years_on * (lead > 0))[:, None] / 10
    design = np.column_stack([cells, predictors.T, trends])

    weights, freedom = _most_likely(design, errors_km, recency(leads["year"]))
    scales_km = np.exp(weights[:, :cell_count]).reshape(2, len(basins), -1).swapaxes(0, 1)
    scaled = errors_km / np.exp(weights @ design.T)
    return {
        "basins": basins,
        "scales_km": scales_km,
        "weights": weights[:, cell_count : cell_count + len(predictors)],
        "degrees_of_freedom": freedom,
        "forgetting": np.mean([fit_forgetting(leads, each) for each in scaled]),
    }


def along_and_across_km(leads):
    """How far the truth lay ahead of the forecast, and to its right."""
    north_km, east_km = offsets_km(
        leads["latitude"], leads["longitude"], leads["true_latitude"], leads["true_longitude"]
    )
    heading_rad = np.arctan2(leads["east_km_per_h"], leads["north_km_per_h"])
    along_km = north_km * np.cos(heading_rad) + east_km * np.sin(heading_rad)
    across_km = east_km * np.cos(heading_rad) - north_km * np.sin(heading_rad)
    return np.array([along_km, across_km])


def _predictors(leads):
    speed_km_per_h = np.hypot(leads["north_km_per_h"], leads["east_km_per_h"])
    columns = [leads["lead_h"], leads["start_ms"], leads["wind_ms"], leads["latitude"], speed_km_per_h]
    return errors.track_predictors(*(column.to_numpy(float) for column in columns))


def _most_likely(design, errors_km, case_weights):
    """The weights that give the logarithm of each direction's scale, and the degrees of freedom."""
    case_weights = case_weights / case_weights.sum()

    def loss_and_gradient(parameters):
        freedom = np.exp(parameters[-1])
        log_scales = parameters[:-1].reshape(2, -1) @ design.T
        squares = (errors_km * np.exp(-log_scales)) ** 2
        spread = 1 + squares.sum(axis=0) / freedom
        losses = log_scales.sum(axis=0) + (freedom / 2 + 1) * np.log(spread)
        by_log_scale = 1 - (1 + 2 / freedom) * squares / spread
        by_log_freedom = freedom / 2 * np.log(spread) - (freedom / 2 + 1) * (1 - 1 / spread)
        gradient = np.append((case_weights * by_log_scale) @ design, case_weights @ by_log_freedom)
        return case_weights @ losses, gradient

    first_guess = np.linalg.lstsq(design, np.log(np.abs(errors_km.T) + 5), rcond=None)[0].T
    best = minimize(loss_and_gradient, np.append(first_guess, np.log(6)), jac=True, method="BFGS").x
    return best[:-1].reshape(2, -1), np.exp(best[-1])
