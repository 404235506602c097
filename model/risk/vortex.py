"""A storm's wind field: the profile of Willoughby et al. (2006), fitted to reported radii, and made asymmetric."""

from dataclasses import dataclass, fields, replace

import numpy as np

from model.core.wind_profile import radius_of_maximum_wind_km

# X2 of Willoughby's Eq. 4.
INNER_DECAY_KM = 25.0
# The share of the storm's motion that shows in its winds. Lin and Chavas (2012) give 0.55, which leaves a calm on the
# weak side of many a storm whose agency reports gales there. This was chosen on held-out advisories.
MOTION_SHARE = 0.2
# A reported radius is its quadrant's greatest. NHC's wind probabilities take this share of it as the mean.
QUADRANT_MEAN = 0.85
# The unit vector through the middle of each quadrant, clockwise from north-east.
QUADRANT_NORTH = np.array([1, -1, -1, 1]) / 2**0.5
QUADRANT_EAST = np.array([1, 1, -1, -1]) / 2**0.5
MAX_CORE_SHARE = 0.7
MAX_STRETCH = 0.8
NEWTON_STEPS = 2

# The fields of a Vortex that are fitted to reported radii.
SHAPE = ("log_size", "log_eye", "extra_core", "north_stretch", "east_stretch")
# The outer wind can be only so steep or so flat. Gales that are narrower or wider still move the eyewall.
SIZE_LIMITS = (0.15, 2.0)
MIN_EYEWALL_KM = 8.0
# A wind that would reach less than this beyond the eyewall says little of the outer wind, which then stays average.
TELLING_REACH_KM = 25.0
# A storm that barely has a wind, or lacks it, is sized as if it had this many times as much.
MIN_WIND_RATIO = 1.05
# A wind that blows in a smaller share of the directions is not made to reach any further for that.
MIN_SHARE_OF_DIRECTIONS = 0.5
# What the fit searches through.
CANDIDATE_LOG_EYES = np.linspace(-0.75, 1.25, 9)
CANDIDATE_EXTRA_CORES = np.linspace(-0.3, 0.4, 8)
LOG_EYE_LIMITS = (-1, 1.5)
# A miss counts as a share of its wind's greatest radius plus this, so that the smallest radii do not rule the fit.
MISS_SCALE_KM = 60
# Where the radii do not decide, these penalties choose the average storm.
LOG_EYE_PENALTY = 0.02
EXTRA_CORE_PENALTY = 0.1
STRETCH_PENALTY = 0.2


def outer_decay_km(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The distance over which the outer wind falls by a factor of e: X1 of Willoughby's Eq. 10a."""
    return 317.1 - 2.026 * maximum_ms + 1.915 * np.abs(latitude)


def eye_power(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The power of the distance by which the wind rises within the eye: n of Eq. 10b."""
    return np.maximum(0.4067 + 0.0144 * maximum_ms - 0.0038 * np.abs(latitude), 0.2)


def core_share(maximum_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The share of the wind that falls away just outside the eyewall: A of Eq. 10c."""
    return np.maximum(0.0696 + 0.0049 * maximum_ms - 0.0064 * np.abs(latitude), 0)


def outer_profile(beyond_km: np.ndarray, decay_km: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The share of the eyewall's wind that blows so far outside it: Eq. 4, without the ramp at the eyewall."""
    return (1 - core) * np.exp(-beyond_km / decay_km) + core * np.exp(-beyond_km / INNER_DECAY_KM)


def beyond_eyewall_km(share: np.ndarray, decay_km: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The inverse of `outer_profile`.

    The profile's logarithm is convex, so Newton's method closes in from where its outer term alone has that share.
    """
    beyond_km = decay_km * np.log(np.maximum((1 - core) / share, 1))
    for _ in range(NEWTON_STEPS):
        outer = (1 - core) * np.exp(-beyond_km / decay_km)
        inner = core * np.exp(-beyond_km / INNER_DECAY_KM)
        fall_per_km = (outer / decay_km + inner / INNER_DECAY_KM) / (outer + inner)
        beyond_km = np.maximum(beyond_km + np.log((outer + inner) / share) / fall_per_km, 0)
    return beyond_km


def _outer_e_foldings(share: np.ndarray, core: np.ndarray, beyond_km: np.ndarray) -> np.ndarray:
    """How many times Eq. 4's outer term must fall by a factor of e, for that share of the wind to blow there."""
    outer_share = share - core * np.exp(-beyond_km / INNER_DECAY_KM)
    return np.log(np.maximum((1 - core) / np.maximum(outer_share, 1e-3), 1))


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
        stretch = self.north_stretch * unit_north + self.east_stretch * unit_east
        unstretched_km = range_km / (1 + stretch.clip(-MAX_STRETCH, MAX_STRETCH))
        eyewall_km = self._eyewall_km()

        # Each of the two shares is 1 on the other's side of the eyewall.
        outer_share = outer_profile(np.maximum(unstretched_km - eyewall_km, 0), self._decay_km(), self._core())
        inner_share = np.minimum(unstretched_km / eyewall_km, 1) ** eye_power(self.maximum_ms, self.latitude)
        return inner_share * outer_share * self._eyewall_wind_ms(unit_north, unit_east)

    def value_at(self, north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray:
        """Its wind, by the name that any field has."""
        return self.wind_ms(north_km, east_km)

    def reach_km(self, wind_ms: float) -> np.ndarray:
        """A distance from the centre beyond which no wind is that strong.

        Eq. 4's outer term alone gives a distance that is too short. The core's wind there is then the most that it
        can add further out.
        """
        wanted_share = wind_ms / np.maximum(self.maximum_ms, wind_ms)
        decay_km = np.maximum(self._decay_km(), INNER_DECAY_KM)
        core = self._core()
        at_least_km = decay_km * np.log(np.maximum((1 - core) / wanted_share, 1))
        e_foldings = np.minimum(_outer_e_foldings(wanted_share, core, at_least_km), -np.log(wanted_share))
        greatest_stretch = np.minimum(np.sqrt(self.north_stretch**2 + self.east_stretch**2), MAX_STRETCH)
        reach_km = (self._eyewall_km() + decay_km * e_foldings) * (1 + greatest_stretch)
        return reach_km * (self.maximum_ms >= wind_ms)

    def sized(self, wind_ms: float, radius_km: np.ndarray) -> "Vortex":
        """The same storm, with that wind reaching so far on average over all directions.

        It gets a new `log_size`, and its eyewall moves by whatever that cannot give.
        """
        storm = replace(self, maximum_ms=np.maximum(self.maximum_ms, MIN_WIND_RATIO * wind_ms))
        # A weak storm that moves fast has that wind only on its strong side, where it must reach further.
        asymmetry_ms = storm._asymmetry_ms()
        spread_ms = np.minimum(2 * asymmetry_ms, storm.maximum_ms - wind_ms)
        share_of_directions = np.arccos(1 - spread_ms / asymmetry_ms) / np.pi
        radius_km = radius_km / np.maximum(share_of_directions, MIN_SHARE_OF_DIRECTIONS)

        beyond_km = np.maximum(radius_km - storm._eyewall_km(), 0)
        wanted_share = wind_ms / (storm.maximum_ms - spread_ms / 2)
        core = storm._core()
        average_decay_km = outer_decay_km(storm.maximum_ms, storm.latitude)
        average_km = average_decay_km * _outer_e_foldings(wanted_share, core, beyond_km)
        # The ratio of the two distances, drawn towards 1 where they are short.
        size = (beyond_km * average_km + TELLING_REACH_KM**2) / (average_km**2 + TELLING_REACH_KM**2)
        size = size.clip(*SIZE_LIMITS)

        reached_km = beyond_eyewall_km(wanted_share, size * average_decay_km, core)
        eyewall_km = np.maximum(radius_km - reached_km, MIN_EYEWALL_KM)
        log_eye = np.log(eyewall_km / radius_of_maximum_wind_km(storm.maximum_ms, storm.latitude))
        return replace(self, log_size=np.log(size), log_eye=log_eye)

    def quadrant_radii_km(self, winds_ms: np.ndarray) -> np.ndarray:
        """How far those winds reach through the middle of each quadrant, on the last axis, before any stretch."""
        wanted_share = winds_ms / self._eyewall_wind_ms(QUADRANT_NORTH, QUADRANT_EAST)
        beyond_km = beyond_eyewall_km(wanted_share, self._decay_km(), self._core())
        return np.where(wanted_share <= 1, self._eyewall_km() + beyond_km, 0)

    def _eyewall_km(self) -> np.ndarray:
        return radius_of_maximum_wind_km(self.maximum_ms, self.latitude) * np.exp(self.log_eye)

    def _decay_km(self) -> np.ndarray:
        return outer_decay_km(self.maximum_ms, self.latitude) * np.exp(self.log_size)

    def _core(self) -> np.ndarray:
        return (core_share(self.maximum_ms, self.latitude) + self.extra_core).clip(0, MAX_CORE_SHARE)

    def _speed_ms(self) -> np.ndarray:
        return np.maximum(np.sqrt(self.north_ms**2 + self.east_ms**2), 1e-6)

    def _asymmetry_ms(self) -> np.ndarray:
        """Half the difference between the eyewall's strong side and its weak side."""
        return np.minimum(MOTION_SHARE * self._speed_ms(), self.maximum_ms / 4)

    def _eyewall_wind_ms(self, unit_north: np.ndarray, unit_east: np.ndarray) -> np.ndarray:
        """The eyewall's wind in that direction from the centre.

        The motion adds to the wind right of the track in the north, and left of it in the south.
        """
        # From 1, square to the right of the track, to -1, square to the left.
        rightward = (unit_east * self.north_ms - unit_north * self.east_ms) / self._speed_ms()
        towards_strong_side = np.where(self.latitude < 0, -rightward, rightward)
        return self.maximum_ms - self._asymmetry_ms() * (1 - towards_strong_side)


def fit_shape(
    state: tuple[float, float, float, float], winds_ms: np.ndarray, radii_km: np.ndarray, eye_km: float
) -> np.ndarray:
    """The SHAPE that best gives the reported radii. `state` is a Vortex's first four fields.

    `radii_km` is wind by quadrant, NaN where unreported, and `eye_km` is NaN if unreported. The size gives the mean
    radius of the weakest wind that has one. The eye and the core are searched for, and the stretch takes the rest.
    """
    latitude, maximum_ms, north_ms, east_ms = map(np.asarray, state)
    if not (radii_km > 0).any():
        return np.zeros(len(SHAPE))
    reported_log_eye = np.log(eye_km / radius_of_maximum_wind_km(maximum_ms, latitude)).clip(*LOG_EYE_LIMITS)
    log_eyes = CANDIDATE_LOG_EYES if np.isnan(eye_km) else [reported_log_eye]
    # Each candidate has two more axes, for the wind and the quadrant.
    log_eye, extra_core = (grid.reshape(-1, 1, 1) for grid in np.meshgrid(log_eyes, CANDIDATE_EXTRA_CORES))
    zero = np.zeros(1)
    unsized = Vortex(latitude, maximum_ms, north_ms, east_ms, zero, log_eye, extra_core, zero, zero)
    weakest = (radii_km > 0).any(axis=1).argmax()
    candidates = unsized.sized(winds_ms[weakest], QUADRANT_MEAN * np.nanmean(radii_km[weakest]))

    known_km = np.nan_to_num(radii_km)
    weights = ~np.isnan(radii_km) / (known_km.max(axis=1, keepdims=True) + MISS_SCALE_KM)
    wanted = weights * QUADRANT_MEAN * known_km
    unstretched = weights * candidates.quadrant_radii_km(winds_ms[:, None])
    north_stretch = _best_stretch(unstretched, wanted, QUADRANT_NORTH)
    east_stretch = _best_stretch(unstretched, wanted, QUADRANT_EAST)
    misses = unstretched * (1 + north_stretch * QUADRANT_NORTH + east_stretch * QUADRANT_EAST) - wanted

    penalties = LOG_EYE_PENALTY * log_eye**2 + EXTRA_CORE_PENALTY * extra_core**2
    best = ((misses**2).sum(axis=(1, 2)) + penalties.ravel()).argmin()
    shapes = candidates.log_size, candidates.log_eye, extra_core, north_stretch, east_stretch
    return np.array([each[best].item() for each in shapes])


def _best_stretch(unstretched: np.ndarray, wanted: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """For each candidate, the stretch in one direction that brings its radii nearest, by ridge regression."""
    gains = unstretched * direction
    covariance = (gains * (wanted - unstretched)).sum(axis=(1, 2), keepdims=True)
    variance = (gains**2).sum(axis=(1, 2), keepdims=True)
    return covariance / (variance + STRETCH_PENALTY)
