"""A storm's wind field: the profile of Willoughby et al. (2006), fitted to reported radii, and made asymmetric."""

from dataclasses import dataclass, fields

import numpy as np

from model.core.wind_profile import radius_of_maximum_wind_km

# X2 of Willoughby's Eq. 4.
INNER_DECAY_KM = 25.0
# The share of the storm's motion that shows in its winds (Lin and Chavas 2012).
MOTION_SHARE = 0.55
# A reported radius is its quadrant's greatest. NHC's wind probabilities take this share of it as the mean.
QUADRANT_MEAN = 0.85
# The unit vector through the middle of each quadrant, clockwise from north-east.
QUADRANT_NORTH = np.array([1, -1, -1, 1]) / 2**0.5
QUADRANT_EAST = np.array([1, 1, -1, -1]) / 2**0.5
MAX_CORE_SHARE = 0.7
MAX_STRETCH = 0.7

# The fields of a Vortex that are fitted to reported radii.
SHAPE = ("log_size", "log_eye", "extra_core", "north_stretch", "east_stretch")
# What the fit searches through, and the distances at which it looks at each candidate's wind.
CANDIDATE_LOG_SIZES = np.log(np.geomspace(0.25, 3.0, 29))
CANDIDATE_EXTRA_CORES = np.linspace(-0.3, 0.4, 8)
PROBED_RANGES_KM = np.geomspace(8, 1500, 120)
LOG_EYE_LIMITS = (-1, 1.5)
# A miss counts as a share of its radius plus this, so that the smallest radii do not rule the fit.
MISS_SCALE_KM = 60
# Where the radii do not decide, these penalties choose the average storm.
LOG_SIZE_PENALTY = 0.004
EXTRA_CORE_PENALTY = 0.1


def outer_decay_km(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The distance over which the outer wind falls by a factor of e: X1 of Willoughby's Eq. 10a."""
    return 317.1 - 2.026 * maximum_ms + 1.915 * np.abs(latitude)


def eye_power(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The power of the distance by which the wind rises within the eye: n of Eq. 10b."""
    return np.maximum(0.4067 + 0.0144 * maximum_ms - 0.0038 * np.abs(latitude), 0.2)


def core_share(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The share of the wind that falls away just outside the eyewall: A of Eq. 10c."""
    return np.maximum(0.0696 + 0.0049 * maximum_ms - 0.0064 * np.abs(latitude), 0)


def outer_profile(beyond_eyewall_km: np.ndarray, decay_km: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The share of the eyewall's wind that blows so far outside it: Eq. 4, without the ramp at the eyewall."""
    return (1 - core) * np.exp(-beyond_eyewall_km / decay_km) + core * np.exp(-beyond_eyewall_km / INNER_DECAY_KM)


@dataclass(frozen=True)
class Vortex:
    """The wind field round a storm's centre.

    Every field is an array, and they broadcast together. The last five are its SHAPE, and are 0 for an average storm.
    """

    latitude: np.ndarray
    maximum_ms: np.ndarray
    # The storm's motion.
    north_ms: np.ndarray
    east_ms: np.ndarray
    # The logarithms of its outer and its eyewall's size, over the average.
    log_size: np.ndarray
    log_eye: np.ndarray
    # What is added to the average storm's `core_share`.
    extra_core: np.ndarray
    # How much further its winds reach to the north, and to the east, than its motion explains.
    north_stretch: np.ndarray
    east_stretch: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        """Its fields, in order."""
        return [getattr(self, field.name) for field in fields(self)]

    def select(self, index: slice | tuple | np.ndarray) -> "Vortex":
        """The vortices at that NumPy index of every field."""
        return Vortex(*[array[index] for array in self.arrays()])

    def wind_ms(self, north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray:
        """The wind at that offset from the centre.

        The strongest is `maximum_ms`, on the poleward side of a westward track.
        """
        range_km = np.maximum(np.sqrt(north_km**2 + east_km**2), 1e-3)
        unit_north = north_km / range_km
        unit_east = east_km / range_km
        eyewall_km = self._eyewall_km()

        stretch = self.north_stretch * unit_north + self.east_stretch * unit_east
        decay_km = self._decay_km(stretch.clip(-MAX_STRETCH, MAX_STRETCH))
        core = (core_share(self.maximum_ms, self.latitude) + self.extra_core).clip(0, MAX_CORE_SHARE)

        # Each of the two shares is 1 on the other's side of the eyewall.
        outer_share = outer_profile(np.maximum(range_km - eyewall_km, 0), decay_km, core)
        inner_share = np.minimum(range_km / eyewall_km, 1) ** eye_power(self.maximum_ms, self.latitude)
        return inner_share * outer_share * self._eyewall_wind_ms(unit_north, unit_east)

    def value_at(self, north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray:
        """Its wind, by the name that any field has."""
        return self.wind_ms(north_km, east_km)

    def reach_km(self, wind_ms: float) -> np.ndarray:
        """A distance from the centre beyond which no wind is that strong."""
        greatest_stretch = np.minimum(np.hypot(self.north_stretch, self.east_stretch), MAX_STRETCH)
        slowest_decay_km = np.maximum(self._decay_km(greatest_stretch), INNER_DECAY_KM)
        e_foldings = np.log(np.maximum(self.maximum_ms / wind_ms, 1))
        reach_km = self._eyewall_km() + slowest_decay_km * e_foldings
        return np.where(self.maximum_ms < wind_ms, 0, reach_km)

    def _eyewall_km(self) -> np.ndarray:
        return radius_of_maximum_wind_km(self.maximum_ms, self.latitude) * np.exp(self.log_eye)

    def _decay_km(self, stretch: np.ndarray) -> np.ndarray:
        return outer_decay_km(self.maximum_ms, self.latitude) * np.exp(self.log_size) * (1 + stretch)

    def _eyewall_wind_ms(self, unit_north: np.ndarray, unit_east: np.ndarray) -> np.ndarray:
        """The eyewall's wind in that direction from the centre.

        The motion adds to the wind right of the track in the north, and left of it in the south.
        """
        speed_ms = np.maximum(np.sqrt(self.north_ms**2 + self.east_ms**2), 1e-6)
        # From 1, square to the right of the track, to -1, square to the left.
        rightward = (unit_east * self.north_ms - unit_north * self.east_ms) / speed_ms
        towards_strong_side = np.where(self.latitude < 0, -rightward, rightward)
        asymmetry_ms = np.minimum(MOTION_SHARE * speed_ms, self.maximum_ms / 4)
        return self.maximum_ms - asymmetry_ms * (1 - towards_strong_side)


def fit_shape(
    state: tuple[float, float, float, float], winds_ms: np.ndarray, radii_km: np.ndarray, eye_km: float
) -> np.ndarray:
    """The SHAPE that best gives the reported radii, by search. `state` is a Vortex's first four fields.

    `radii_km` is wind by quadrant, NaN where unreported, and `eye_km` is NaN if unreported.
    """
    latitude, maximum_ms, north_ms, east_ms = map(np.asarray, state)
    average_eye_km = radius_of_maximum_wind_km(maximum_ms, latitude)
    log_eye = np.nan_to_num(np.log(eye_km / average_eye_km)).clip(*LOG_EYE_LIMITS)
    # Core by size, with two more axes for the quadrant and the range.
    candidates = Vortex(
        latitude,
        maximum_ms,
        north_ms,
        east_ms,
        log_size=CANDIDATE_LOG_SIZES[:, None, None],
        log_eye=np.asarray(log_eye),
        extra_core=CANDIDATE_EXTRA_CORES[:, None, None, None],
        north_stretch=np.asarray(0.0),
        east_stretch=np.asarray(0.0),
    )
    costs = _fit_costs(candidates, winds_ms, radii_km)

    # The quadrants share one core, and each takes its own best size.
    cost_by_core = costs.min(axis=1).sum(axis=-1)
    best_core = cost_by_core.argmin()
    size_by_quadrant = np.exp(CANDIDATE_LOG_SIZES[costs[best_core].argmin(axis=0)])

    # The four sizes are kept as their mean and their first harmonic.
    mean_size = size_by_quadrant.mean()
    relative_sizes = size_by_quadrant / mean_size
    north_stretch = 2 * (relative_sizes * QUADRANT_NORTH).mean()
    east_stretch = 2 * (relative_sizes * QUADRANT_EAST).mean()
    return np.array([np.log(mean_size), log_eye, CANDIDATE_EXTRA_CORES[best_core], north_stretch, east_stretch])


def _fit_costs(candidates: Vortex, winds_ms: np.ndarray, radii_km: np.ndarray) -> np.ndarray:
    """Core by size by quadrant: how badly each candidate misses the reported radii, with its penalties."""
    north_km = QUADRANT_NORTH[:, None] * PROBED_RANGES_KM
    east_km = QUADRANT_EAST[:, None] * PROBED_RANGES_KM
    profiles_ms = candidates.wind_ms(north_km, east_km)
    radii_by_wind = [np.where(profiles_ms >= wind_ms, PROBED_RANGES_KM, 0).max(axis=-1) for wind_ms in winds_ms]
    candidate_radii_km = np.stack(radii_by_wind, axis=-2)

    misses = (candidate_radii_km - QUADRANT_MEAN * radii_km) / (radii_km + MISS_SCALE_KM)
    size_penalties = LOG_SIZE_PENALTY * CANDIDATE_LOG_SIZES[:, None] ** 2
    core_penalties = EXTRA_CORE_PENALTY * CANDIDATE_EXTRA_CORES[:, None, None] ** 2
    penalties = size_penalties + core_penalties
    return np.nansum(misses**2, axis=-2) + penalties
