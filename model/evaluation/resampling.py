"""Confidence intervals and tests that treat a whole storm as one draw, since its samples are far from independent."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from model.evaluation.scores import Means

RESAMPLES = 1000
# With fewer storms, resampling them says nothing.
MIN_STORMS = 5


def storm_counts(storms: int) -> np.ndarray:
    """Resample by storm: how often each is drawn. The first row is the data as it is."""
    drawn = np.random.default_rng(0).multinomial(
        storms, np.full(storms, 1 / storms), RESAMPLES * (storms >= MIN_STORMS)
    )
    return np.vstack([np.ones(storms), drawn])


def estimate(values: np.ndarray) -> tuple[float, float, float]:
    """From a value for each row of `storm_counts`: the data's own, and its 95% percentile interval."""
    resampled = values[1:][np.isfinite(values[1:])]
    lower, upper = np.percentile(resampled, [2.5, 97.5]) if len(resampled) else (np.nan, np.nan)
    return float(values[0]), float(lower), float(upper)


def bootstrap(
    sums: pd.DataFrame, counts: np.ndarray, storm_ids: np.ndarray, metrics: Mapping[str, Callable[[Means], np.ndarray]]
) -> dict[str, tuple[float, float, float]]:
    """`sums` has each sample's statistics summed over `counts` leads. A metric that is undefined is left out."""
    by_storm = sums.assign(count=counts).groupby(storm_ids).sum()
    totals = storm_counts(len(by_storm)) @ by_storm.to_numpy(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = dict(zip(by_storm.columns, (totals / totals[:, -1:]).T, strict=True))
        values = {name: metric(means) for name, metric in metrics.items()}
    return {name: estimate(each) for name, each in values.items() if np.isfinite(each[0])}


def roc_area(chance: np.ndarray, outcome: np.ndarray, storm_ids: np.ndarray) -> tuple[float, float, float]:
    """The chance that an event was given more than a non-event, ties counting half, for every resample at once."""
    storms, levels = pd.factorize(storm_ids)[0], np.unique(chance, return_inverse=True)[1]
    tally = np.zeros((2, storms.max() + 1, levels.max() + 1))
    np.add.at(tally, (outcome.astype(int), storms, levels), 1)
    calm, events = storm_counts(tally.shape[1]) @ tally
    with np.errstate(invalid="ignore"):
        return estimate((events * (calm.cumsum(axis=1) - calm / 2)).sum(axis=1) / events.sum(axis=1) / calm.sum(axis=1))


def diebold_mariano_p(differences: np.ndarray, storm_ids: np.ndarray) -> float:
    """Two-sided, for equal mean loss (Diebold and Mariano 1995), with the variance clustered by storm."""
    by_storm = pd.Series(differences - differences.mean()).groupby(storm_ids).sum()
    storms = len(by_storm)
    if storms < MIN_STORMS or not by_storm.any():
        return np.nan
    error = np.sqrt((by_storm**2).sum() * storms / (storms - 1)) / len(differences)
    return float(2 * stats.t.sf(abs(differences.mean()) / error, storms - 1))
