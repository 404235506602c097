"""What land does to a storm's strength."""

import math

import numpy as np

from model.risk.fitted import fitted

# Inland, the wind decays towards this, at this rate.
INLAND_MS: float = fitted("land")["inland_ms"]
DECAY_PER_H: float = fitted("land")["decay_per_h"]
# Back at sea, a storm that land has weakened may regain this much.
RECOVERY_MS_PER_H: float = fitted("land")["recovery_ms_per_h"]
# The hours in which a wind that nothing forecasts falls to a third.
FADE_H = 96


def faded_ms(wind_ms: np.ndarray | float, hours: np.ndarray | float) -> np.ndarray:
    """What is left of a wind after so many hours in which nothing forecasts it."""
    return wind_ms * np.exp(-np.maximum(hours, 0) / FADE_H)


def after_an_hour_inland_ms(wind_ms: np.ndarray) -> np.ndarray:
    """What an hour over land leaves of a wind (Kaplan and DeMaria 1995, Eq. 4). It never raises a weak one."""
    decayed_ms = INLAND_MS + (wind_ms - INLAND_MS) * math.exp(-DECAY_PER_H)
    return np.minimum(wind_ms, decayed_ms)


def weakened_by_land(wind_ms: np.ndarray, is_over_land: np.ndarray) -> np.ndarray:
    """Hourly winds, scenario by hour, held down once a scenario's own track has met land."""
    scenario_count, hour_count = wind_ms.shape
    weakened_ms = wind_ms.copy()
    ceiling_ms = np.full(scenario_count, np.inf, wind_ms.dtype)
    first_landfall = min(np.flatnonzero(is_over_land.any(axis=0)), default=hour_count)
    for hour in range(max(first_landfall, 1), hour_count):
        decayed_ms = after_an_hour_inland_ms(weakened_ms[:, hour - 1])
        recovered_ms = ceiling_ms + RECOVERY_MS_PER_H
        ceiling_ms = np.where(is_over_land[:, hour], decayed_ms, recovered_ms)
        weakened_ms[:, hour] = np.minimum(wind_ms[:, hour], ceiling_ms)
    return weakened_ms
