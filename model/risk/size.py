"""How far a storm's gales reach: what is usual, and how long a storm stays larger or smaller than that.

A gale radius here is the mean of the four quadrants' radii, as the agencies report them. A storm's anomaly is how many
standard deviations the logarithm of its gale radius lies above that of storms like it.
"""

from dataclasses import dataclass

import numpy as np

from model.core.units import MS_PER_KNOT
from model.risk.fitted import fitted

GALE_MS = 34 * MS_PER_KNOT
# The usual radius is not taken to go on changing beyond these.
WIND_LIMITS_MS = (35 * MS_PER_KNOT, 140 * MS_PER_KNOT)
LATITUDE_LIMITS_DEG = (10, 50)
# The leads of the fitted table of persistence.
LEADS_H = np.array([0.0, 12, 24, 72, 120])


def usual_terms(wind_ms: np.ndarray, latitude: np.ndarray) -> list[np.ndarray]:
    """What the logarithm of the gale radius is regressed on, beside the basin. Its deviation takes the first two."""
    strength = np.log(wind_ms.clip(*WIND_LIMITS_MS) / GALE_MS)
    poleward = (np.abs(latitude).clip(*LATITUDE_LIMITS_DEG) - 20) / 10
    return [strength, np.sqrt(strength), poleward, poleward**2]


@dataclass(frozen=True)
class UsualSize:
    """The log-normal distribution of the gale radius, by basin, strength and latitude."""

    by_basin: dict[str, float]
    weights: np.ndarray
    # A constant, then the weights that give the logarithm of the deviation.
    deviation_weights: np.ndarray

    def log_gale_km(
        self, basin: str | None, wind_ms: np.ndarray, latitude: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation. A basin that was not fitted is taken to have the largest storms."""
        constant = self.by_basin.get(basin or "", max(self.by_basin.values()))
        terms = usual_terms(wind_ms, latitude)
        mean = constant + _weighted_sum(self.weights, terms)
        return mean, np.exp(_weighted_sum(self.deviation_weights, [1, *terms[:2]]))

    def anomaly(self, basin: str | None, wind_ms: np.ndarray, latitude: np.ndarray, gale_km: np.ndarray) -> np.ndarray:
        mean, deviation = self.log_gale_km(basin, wind_ms, latitude)
        return (np.log(gale_km) - mean) / deviation


def _weighted_sum(weights: np.ndarray, terms: list) -> np.ndarray:
    # Plain floats, unlike NumPy's, leave float32 terms as they are.
    return np.asarray(sum(weight * term for weight, term in zip(weights.tolist(), terms, strict=True)))


def gale_radius_km(basin: str | None, wind_ms: np.ndarray, latitude: np.ndarray, anomaly: np.ndarray) -> np.ndarray:
    """The gale radius of a storm with that anomaly."""
    mean, deviation = UsualSize(**fitted("usual_size")).log_gale_km(basin, wind_ms, latitude)
    return np.exp(mean + deviation * anomaly)


def anomaly_of(basin: str | None, wind_ms: float, latitude: float, gale_ms: float, radius_km: float) -> float:
    """The anomaly of a storm whose agency gives that radius for `gale_ms`, which for some is not 34 kt.

    A storm that much stronger or weaker throughout would have the same radius of 34 kt.
    """
    alike = map(np.asarray, (wind_ms * GALE_MS / gale_ms, latitude, radius_km))
    return float(UsualSize(**fitted("usual_size")).anomaly(basin, *alike))


@dataclass(frozen=True)
class Persistence:
    """How much a reported or forecast anomaly says of the true one."""

    # At each of LEADS_H: the share of it that holds, what is added as the storm ages, and the deviation round those.
    shares: np.ndarray
    drifts: np.ndarray
    deviations: np.ndarray
    # After the last radii, the hours in which what they say falls by a factor of e.
    lasts_h: float
    # A storm that is stronger than reported is smaller for its strength, by this much for each factor of e.
    narrowing: float
    # How the errors correlate in time, as in `errors.correlation`.
    forgetting: float

    def anomaly(
        self, reported: np.ndarray, leads_h: np.ndarray, since_radii_h: np.ndarray, log_wind_ratio: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of the true anomaly."""
        share_left = np.exp(-since_radii_h / self.lasts_h)
        held = np.interp(leads_h, LEADS_H, self.shares) * reported - self.narrowing * log_wind_ratio
        mean = share_left * held + np.interp(leads_h, LEADS_H, self.drifts)
        reported_variance = np.interp(leads_h, LEADS_H, self.deviations) ** 2
        variance = share_left**2 * reported_variance + (1 - share_left**2)
        return mean, np.sqrt(variance)
