"""How far a storm's gales reach: what is usual, and how long a storm stays larger or smaller than that.

A gale radius here is the mean of the four quadrants' radii, as the agencies report them. A storm's anomaly is the
logarithm of its gale radius over the usual one.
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
    """What the logarithm of the usual gale radius is regressed on, beside the basin."""
    strength = np.log(wind_ms.clip(*WIND_LIMITS_MS) / GALE_MS)
    poleward = (np.abs(latitude).clip(*LATITUDE_LIMITS_DEG) - 20) / 10
    return [strength, np.sqrt(strength), poleward, poleward**2]


def usual_log_gale_km(basin: str | None, wind_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The logarithm of the usual gale radius. A basin that was not fitted gets that of the largest storms."""
    usual = fitted("usual_size")
    constant = usual["by_basin"].get(basin, max(usual["by_basin"].values()))
    terms = usual_terms(wind_ms, latitude)
    return constant + sum(weight * term for weight, term in zip(usual["weights"].tolist(), terms, strict=True))


def anomaly_of(basin: str | None, wind_ms: float, latitude: float, gale_ms: float, radius_km: float) -> float:
    """The anomaly of a storm whose agency gives that radius for `gale_ms`, which for some is not 34 kt.

    A storm that much stronger or weaker throughout would have the same radius of 34 kt.
    """
    alike_ms = np.asarray(wind_ms * GALE_MS / gale_ms)
    return float(np.log(radius_km) - usual_log_gale_km(basin, alike_ms, np.asarray(latitude)))


@dataclass(frozen=True)
class Persistence:
    """How much a reported or forecast anomaly says of the true one."""

    # At each of LEADS_H: the share of it that holds, what is added as the storm ages, and the deviation round those.
    shares: np.ndarray
    drifts: np.ndarray
    deviations: np.ndarray
    # After the last radii, the hours in which what they say falls by a factor of e.
    lasts_h: float
    # The deviation once they say nothing.
    unreported_deviation: float
    # A storm that is stronger than reported is smaller for its strength, by this power of the winds' ratio.
    narrowing: float

    def anomaly(
        self, reported: np.ndarray, leads_h: np.ndarray, since_radii_h: np.ndarray, log_wind_ratio: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of the true anomaly."""
        share_left = np.exp(-since_radii_h / self.lasts_h)
        held = np.interp(leads_h, LEADS_H, self.shares) * reported - self.narrowing * log_wind_ratio
        mean = share_left * held + np.interp(leads_h, LEADS_H, self.drifts)
        reported_variance = np.interp(leads_h, LEADS_H, self.deviations) ** 2
        variance = share_left**2 * reported_variance + (1 - share_left**2) * self.unreported_deviation**2
        return mean, np.sqrt(variance)
