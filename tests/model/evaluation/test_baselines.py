from dataclasses import replace

import numpy as np
import pytest

from model.core.samples import Samples, Stream
from model.evaluation.baselines import neural, statistical

LEADS = 4


def autoregressive_samples(count, seed):
    """Each hourly step is 0.7 of the last plus noise, so the best forecast is known."""
    random, steps = np.random.default_rng(seed), np.zeros((count, 25 + LEADS))
    for hour in range(1, steps.shape[1]):
        steps[:, hour] = 0.7 * steps[:, hour - 1] + random.normal(0, 0.3, count)
    wind_ms = (30 + steps.cumsum(axis=1)).astype(np.float32)
    surface = Stream(wind_ms[:, :25].reshape(-1, 1), np.arange(count * 25).reshape(count, 25))
    issued_at = np.datetime64("2020-01-01T00", "us") + np.arange(count) % 40 * np.timedelta64(6, "h")
    samples = Samples(issued_at, wind_ms[:, 24], {"surface": surface}, {"place": np.full(count, "A")}, wind_ms[:, 25:])
    return samples, wind_ms[:, 24:25] + steps[:, 24:25] * (0.7 ** np.arange(1, LEADS + 1)).cumsum()


@pytest.mark.parametrize(
    ("baseline", "allowance"),
    [
        (statistical.arima, 0.1),
        (statistical.ridge, 0.3),
        (statistical.boosting, 0.5),
        (neural.gru, 0.8),
        (neural.mc_dropout, 0.8),
        (neural.deep_ensemble, 0.8),
    ],
)
def test_each_baseline_nears_the_best_forecast_with_a_fair_interval(baseline, allowance):
    train, _ = autoregressive_samples(2000, 0)
    validation, _ = autoregressive_samples(1500, 1)
    test, best_ms = autoregressive_samples(500, 2)
    ensemble = baseline(train, validation, replace(test, target_ms=np.empty((0, 0))), 200)
    assert np.abs(ensemble.point_ms - best_ms).mean() < allowance * np.abs(test.current_ms[:, None] - best_ms).mean()
    lower, upper = np.percentile(ensemble.members_ms, [2.5, 97.5], axis=-1)
    assert ((lower < test.target_ms) & (test.target_ms < upper)).mean() == pytest.approx(0.95, abs=0.035)


def test_climatology_is_the_places_own_or_else_everyones():
    train = replace(autoregressive_samples(90, 0)[0], facts={"place": np.repeat(["A", "B", "B"], 30)})
    train = replace(train, target_ms=np.repeat([[4.0] * LEADS, [9.0] * LEADS], [30, 60], axis=0))
    test = replace(train[np.arange(3)], facts={"place": np.array(["A", "B", "new"])})
    assert statistical.climatology(train, train, test, 2).point_ms[:, 0].tolist() == [4, 9, 9]
