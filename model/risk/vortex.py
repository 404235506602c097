"""A storm's wind field: the profile of Willoughby et al. (2006), fitted to reported radii, and lopsided."""

from dataclasses import dataclass

import numpy as np

from model.core.wind_profile import radius_of_maximum_wind_km

INNER_DECAY_KM = 25.0
# The share of the storm's motion that shows in its winds (Lin and Chavas 2012).
MOTION_SHARE = 0.55
# A reported radius is its quadrant's greatest. NHC's wind probabilities take this share of it as the mean.
QUADRANT_MEAN = 0.85
# The middle of each quadrant, clockwise from north-east.
QUADRANT_NORTH, QUADRANT_EAST = np.array([1, -1, -1, 1]) / 2**0.5, np.array([1, 1, -1, -1]) / 2**0.5
MAX_CORE_SHARE = 0.7
SIZE_LIMITS = (0.25, 3.0)
MAX_STRETCH = 0.7


def outer_decay_km(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """X1 of Willoughby's Eq. 10a."""
    return 317.1 - 2.026 * maximum_ms + 1.915 * np.abs(latitude)


def eye_power(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """n of Eq. 10b."""
    return np.maximum(0.4067 + 0.0144 * maximum_ms - 0.0038 * np.abs(latitude), 0.2)


def core_share(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """A of Eq. 10c: the share of the wind that falls away just outside the eyewall."""
    return np.maximum(0.0696 + 0.0049 * maximum_ms - 0.0064 * np.abs(latitude), 0)


@dataclass(frozen=True)
class Vortex:
    """Every field is an array, and they broadcast together. The last five are 0 for an average storm."""

    latitude: np.ndarray
    maximum_ms: np.ndarray
    north_ms: np.ndarray
    east_ms: np.ndarray
    # The logarithms of its outer and its eyewall's size, over the average.
    log_size: np.ndarray
    log_eye: np.ndarray
    extra_core: np.ndarray
    # How much further its winds reach to the north, and to the east, than its motion explains.
    north_stretch: np.ndarray
    east_stretch: np.ndarray

    def wind_ms(self, north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray:
        """At that offset from the centre. The strongest is `maximum_ms`, on the poleward side of a westward track."""
        range_km = np.maximum(np.sqrt(north_km**2 + east_km**2), 1e-3)
        north, east = north_km / range_km, east_km / range_km
        eye_km = radius_of_maximum_wind_km(self.maximum_ms, self.latitude) * np.exp(self.log_eye)
        stretch = 1 + (self.north_stretch * north + self.east_stretch * east).clip(-MAX_STRETCH, MAX_STRETCH)
        decay_km = outer_decay_km(self.maximum_ms, self.latitude) * np.exp(self.log_size) * stretch
        core = (core_share(self.maximum_ms, self.latitude) + self.extra_core).clip(0, MAX_CORE_SHARE)
        beyond_km = np.maximum(range_km - eye_km, 0)
        # Eq. 4, without the ramp that smooths the eyewall.
        outside = (1 - core) * np.exp(-beyond_km / decay_km) + core * np.exp(-beyond_km / INNER_DECAY_KM)
        inside = np.minimum(range_km / eye_km, 1) ** eye_power(self.maximum_ms, self.latitude)
        return inside * outside * self._eyewall_ms(north, east)

    def reach_km(self, wind_ms: float) -> np.ndarray:
        """No wind that strong blows further than this from the centre."""
        eye_km = radius_of_maximum_wind_km(self.maximum_ms, self.latitude) * np.exp(self.log_eye)
        stretch = 1 + np.minimum(np.hypot(self.north_stretch, self.east_stretch), MAX_STRETCH)
        decay_km = outer_decay_km(self.maximum_ms, self.latitude) * np.exp(self.log_size) * stretch
        folds = np.log(np.maximum(self.maximum_ms / wind_ms, 1))
        return (eye_km + np.maximum(decay_km, INNER_DECAY_KM) * folds) * (self.maximum_ms >= wind_ms)

    def _eyewall_ms(self, north: np.ndarray, east: np.ndarray) -> np.ndarray:
        """The motion adds to the wind right of the track in the north, and left of it in the south."""
        speed_ms = np.maximum(np.sqrt(self.north_ms**2 + self.east_ms**2), 1e-6)
        rightness = (
            (east * self.north_ms - north * self.east_ms)
            / speed_ms
            * np.where(self.latitude < 0, -1, 1).astype(np.float32)
        )
        return self.maximum_ms - np.minimum(MOTION_SHARE * speed_ms, self.maximum_ms / 4) * (1 - rightness)


SHAPE = ("log_size", "log_eye", "extra_core", "north_stretch", "east_stretch")


def fit_shape(
    state: tuple[float, float, float, float], winds_ms: np.ndarray, radii_km: np.ndarray, eye_km: float
) -> np.ndarray:
    """The SHAPE that best gives the reported radii, by search. `state` is a Vortex's first four fields.

    `radii_km` is wind by quadrant, NaN where unreported, and `eye_km` is NaN if unreported.
    """
    latitude, maximum_ms = map(np.asarray, state[:2])
    log_eye = np.nan_to_num(np.log(eye_km / radius_of_maximum_wind_km(maximum_ms, latitude))).clip(-1, 1.5)
    sizes, cores = np.log(np.geomspace(*SIZE_LIMITS, 29)), np.linspace(-0.3, 0.4, 8)
    ranges_km = np.geomspace(8, 1500, 120)
    # Core by size by quadrant by range.
    vortex = Vortex(*map(np.asarray, (*state, sizes[:, None, None], log_eye, cores[:, None, None, None], 0.0, 0.0)))
    winds = vortex.wind_ms(QUADRANT_NORTH[:, None] * ranges_km, QUADRANT_EAST[:, None] * ranges_km)
    reaches_km = np.stack([((winds >= wind_ms) * ranges_km).max(axis=-1) for wind_ms in winds_ms], axis=-2)
    misses = np.nansum(((reaches_km - QUADRANT_MEAN * radii_km) / (radii_km + 60)) ** 2, axis=-2)
    # Where the radii do not decide, the average storm does.
    misses += 0.004 * sizes[:, None] ** 2 + 0.1 * cores[:, None, None] ** 2
    core = misses.min(axis=1).sum(axis=-1).argmin()
    by_quadrant = np.exp(sizes[misses[core].argmin(axis=0)])
    stretches = (2 * (by_quadrant / by_quadrant.mean() * axis).mean() for axis in (QUADRANT_NORTH, QUADRANT_EAST))
    return np.array([np.log(by_quadrant.mean()), log_eye, cores[core], *stretches])
