"""Persistence, climatology, ridge regression, gradient boosting and ARIMA.

Each imports its library when it runs: that takes seconds, and a forecast needs none of them.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from model.core.samples import Ensemble, Samples
from model.evaluation.baselines.common import dressed, predictors, standardiser
from model.tcdm.config import HEADLINE_INDEX, RAPID_MS

# Fewer cases than this are not enough to fit anything on.
MIN_CASES = 5
MIN_CLIMATE_CASES = 20
ARIMA_WINDOWS = 500
BOOSTING = {"max_iter": 400, "learning_rate": 0.06, "min_samples_leaf": 40, "max_bins": 127, "random_state": 0}


def persistence(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    leads = validation.target_ms.shape[1]
    return dressed(lambda samples: np.repeat(samples.current_ms[:, None], leads, axis=1), validation, test, members)


def climatology(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """The training median for the place and month, or for all of them where those have too few samples."""

    def keys(samples: Samples) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([samples.facts["place"], pd.DatetimeIndex(samples.issued_at).month])

    winds = pd.DataFrame(train.target_ms, keys(train))
    groups = winds.groupby(level=[0, 1])
    medians = groups.median()[groups.size() >= MIN_CLIMATE_CASES]
    return dressed(lambda it: medians.reindex(keys(it)).fillna(winds.median()).to_numpy(), validation, test, members)


def _by_lead(
    fit: Callable[[int, np.ndarray], Any], inputs: Callable[[Samples], np.ndarray], train: Samples
) -> Callable[[Samples], np.ndarray]:
    """One regression of the change for each lead. `fit` is given the lead and the samples that have it."""
    known = ~np.isnan(train.target_ms.T)
    models = [fit(lead, rows) if rows.sum() >= MIN_CASES else None for lead, rows in enumerate(known)]

    def forecast(samples: Samples) -> np.ndarray:
        table = inputs(samples)
        changes = [model.predict(table) if model else np.zeros(len(samples)) for model in models]
        return samples.current_ms[:, None] + np.column_stack(changes)

    return forecast


def ridge(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    from sklearn.linear_model import RidgeCV

    inputs = standardiser(train)
    table, change_ms = inputs(train).astype(float), train.change_ms

    def fit(lead: int, rows: np.ndarray) -> RidgeCV:
        return RidgeCV(np.logspace(0, 4, 9)).fit(table[rows], change_ms[rows, lead])

    return dressed(_by_lead(fit, inputs, train), validation, test, members)


def _boost(model: Any, train: tuple[np.ndarray, np.ndarray], validation: tuple[np.ndarray, np.ndarray]) -> Any:
    """Stops early on the validation samples. scikit-learn's own split would put one storm on both sides."""
    (table, truth), (watched, expected) = train, validation
    is_known = ~np.isnan(expected)
    stopping = {"X_val": watched[is_known], "y_val": expected[is_known]} if is_known.any() else {}
    # A predictor that training never saw cannot be binned.
    table = np.where(np.isnan(table).all(axis=0), 0, table)
    return model.set_params(early_stopping=bool(stopping), **BOOSTING).fit(table, truth, **stopping)


def boosting(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    from sklearn.ensemble import HistGradientBoostingRegressor

    table, watched, change_ms = predictors(train), predictors(validation), train.change_ms

    def fit(lead: int, rows: np.ndarray) -> HistGradientBoostingRegressor:
        model = HistGradientBoostingRegressor(loss="absolute_error")
        return _boost(model, (table[rows], change_ms[rows, lead]), (watched, validation.change_ms[:, lead]))

    return dressed(_by_lead(fit, predictors, train), validation, test, members)


def boosting_with_classifier(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """Rapid intensification gets a classifier of its own, as errors drawn at random would sell boosting short."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    ensemble, cases = boosting(train, validation, test, members), []
    for samples in (train, validation):
        gain_ms = samples.change_ms[:, HEADLINE_INDEX]
        cases.append((predictors(samples)[~np.isnan(gain_ms)], (gain_ms[~np.isnan(gain_ms)] >= RAPID_MS) * 1.0))
    if len(np.unique(cases[0][1])) < 2:
        return ensemble
    classifier = _boost(HistGradientBoostingClassifier(), *cases)
    return replace(ensemble, intensification=classifier.predict_proba(predictors(test))[:, 1])


def arima(train: Samples, validation: Samples, test: Samples, members: int) -> Ensemble:
    """ARIMA(2, 1, 1) on the look-back's wind, with one set of coefficients for all waypoints."""
    from statsmodels.tsa.arima.model import ARIMA

    leads, steps = train.target_ms.shape[1], _hourly_steps_ms(train)
    chosen = steps[:: max(1, len(steps) // ARIMA_WINDOWS)]
    # A gap after each window keeps it from being read as the start of the next.
    series = np.pad(chosen, ((0, 0), (0, 12)), constant_values=np.nan).ravel()
    with warnings.catch_warnings(action="ignore"):
        fitted = ARIMA(series, order=(2, 0, 1), trend="n").fit(cov_type="none")
        # The forecast is linear in the look-back, so the response to each hour serves every sample.
        response = np.array([fitted.apply(unit).forecast(leads) for unit in np.eye(steps.shape[1])]).cumsum(axis=1)
    return dressed(lambda it: it.current_ms[:, None] + _hourly_steps_ms(it) @ response, validation, test, members)


def _hourly_steps_ms(samples: Samples) -> np.ndarray:
    wind_ms = pd.DataFrame(samples.streams["surface"].values()[..., 0])
    return np.diff(wind_ms.interpolate(axis=1, limit_direction="both").to_numpy(float))
