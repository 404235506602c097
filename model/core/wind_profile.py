"""A storm's wind as a function of the distance from its centre."""

import numpy as np


def radius_of_maximum_wind_km(maximum_wind_ms: np.ndarray, latitude_deg: np.ndarray) -> np.ndarray:
    """Estimates the radius by Willoughby et al. (2006), since CMA's best tracks give none."""
    return 46.4 * np.exp(-0.0155 * maximum_wind_ms + 0.0169 * np.abs(latitude_deg))


def madiff_profile_ms(
    distance_km: np.ndarray, maximum_wind_ms: np.ndarray, radius_km: np.ndarray, decay: float
) -> np.ndarray:
    """The wind at a distance, by Eq. 7 of the MADiff paper. Far too weak outside the core to drive a warning."""
    return maximum_wind_ms * (radius_km / np.maximum(distance_km, radius_km)) ** decay


def wind_from_pressure_ms(pressure_hpa: float) -> float:
    """The 1-minute wind that goes with a central pressure, by Atkinson and Holliday (1977)."""
    deficit_hpa = max(1010 - pressure_hpa, 1)
    return 3.44 * deficit_hpa**0.644
