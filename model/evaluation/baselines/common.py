"""What the baselines share: their inputs as one table, and members for those that give one number."""

from collections.abc import Callable

import numpy as np

from model.core.samples import Ensemble, Samples, Scale

# From training and validation samples, a forecast for the test samples, with so many members.
Baseline = Callable[[Samples, Samples, Samples, int], Ensemble]
# Sample by lead, m/s.
PointForecast = Callable[[Samples], np.ndarray]

NUMERIC_STREAMS = ("surface", "storm", "history", "ships")
LAGS = (1, 2, 4, 12, 24)


def predictors(samples: Samples) -> np.ndarray:
    """Sample by predictor, NaN where missing: the latest values, their changes, the season and the hour."""
    days = (samples.issued_at - samples.issued_at.astype("datetime64[Y]")) / np.timedelta64(1, "D")
    phases = 2 * np.pi * np.column_stack([days / 365.25, days % 1])
    columns = [np.sin(phases), np.cos(phases)]
    for name in (
        name for name in NUMERIC_STREAMS if name in samples.streams and samples.streams[name].records.shape[1]
    ):
        values = samples.streams[name].values()
        changes = values[:, -1:] - values[:, ::-1]
        # The first channel is the one that is forecast, so all of its past counts.
        columns += [values[:, -1], changes[:, 1:, 0], *(changes[:, lag, 1:] for lag in LAGS if lag < values.shape[1])]
    return np.column_stack(columns).astype(np.float32)


def standardiser(train: Samples) -> Callable[[Samples], np.ndarray]:
    """Gives predictors on the training samples' scale, a missing one at their mean."""
    scale = Scale.fit(predictors(train))
    return lambda samples: np.nan_to_num(scale.apply(predictors(samples)))


def dressed(forecast: PointForecast, validation: Samples, test: Samples, members: int) -> Ensemble:
    """A point forecast plus its own validation errors, drawn at random, so that it has every score."""
    errors_ms, point_ms = validation.target_ms - forecast(validation).clip(min=0), forecast(test).clip(min=0)
    random, members_ms = np.random.default_rng(0), np.repeat(point_ms[..., None], members, -1).astype(np.float32)
    for lead, errors in enumerate(errors_ms.T):
        if len(known := errors[~np.isnan(errors)]):
            members_ms[:, lead] += random.choice(known, (len(test), members))
    return Ensemble(members_ms.clip(min=0), point_ms)
