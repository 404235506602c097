"""The first days of storms that have not formed: their tracks, winds and sizes, drawn from the climatology."""

from dataclasses import dataclass

import numpy as np

from model.core.units import MS_PER_KNOT
from model.risk.climate import BASINS, STEP_H, Climate, in_season, values_at
from model.risk.exposure import HOURS, MAX_REACH_KM, Scenarios
from model.risk.exposure import is_near_box as is_near_box
from model.risk.plane import moved, offsets_km
from model.risk.scenarios import GALE_MS, KM_PER_H_PER_MS, MAX_WIND_MS, IsLand
from model.risk.vortex import SHAPE, Vortex

KM_PER_STEP_PER_MS = KM_PER_H_PER_MS * STEP_H
HURRICANE_MS = 64 * MS_PER_KNOT
# A storm is drawn from this many steps before its first gale, as a depression.
STEPS_BEFORE_ONSET = 2
# The regressions are not trusted further from the equator than this.
MAX_FITTED_LATITUDE = 50


@dataclass(frozen=True)
class Onsets:
    """The first gales of storms, one storm a row."""

    # The scenario that has the storm.
    owners: np.ndarray
    hours: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray


@dataclass(frozen=True)
class Lives:
    """Storms at steps of STEP_H, storm by step. A storm's wind is 0 before its first step and after its last."""

    owners: np.ndarray
    # The hour of each storm's first step.
    start_h: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray
    wind_ms: np.ndarray

    def select(self, storms: np.ndarray) -> "Lives":
        arrays = self.owners, self.start_h, self.latitude, self.longitude, self.wind_ms
        return Lives(*(array[storms] for array in arrays))


def gain_predictors(wind_ms: np.ndarray, last_gain_ms: np.ndarray, age_h: np.ndarray | float) -> np.ndarray:
    """Storm by predictor, for the wind that a step at sea adds. `age_h` counts from the first gale."""
    strength = wind_ms / GALE_MS
    return _columns(1, strength, strength**2, last_gain_ms, np.exp(-np.asarray(age_h) / 48))


def strength_predictors(wind_ms: np.ndarray) -> np.ndarray:
    """Storm by predictor, for the deviation of that gain, and for the gain of a step that ends over land."""
    strength = wind_ms / GALE_MS
    return _columns(1, strength, strength**2)


def ending_predictors(wind_ms: np.ndarray, latitude: np.ndarray, is_over_land: np.ndarray) -> np.ndarray:
    """Storm by predictor, for the log odds that its track ends."""
    return _columns(1, wind_ms / GALE_MS, _poleward(latitude), is_over_land)


def size_predictors(wind_ms: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Along a last axis, for the log of the size. A depression is as large as it will be at its first gale."""
    log_strength = np.log(np.maximum(wind_ms / GALE_MS, 1))
    return _columns(np.exp(-4 * log_strength), log_strength, _poleward(latitude))


def chance_of(log_odds: np.ndarray) -> np.ndarray:
    """The logistic function. SciPy has it, but importing that would slow every voyage."""
    return (1 + np.tanh(log_odds / 2)) / 2


def _poleward(latitude: np.ndarray) -> np.ndarray:
    """From 0 in the deep tropics, growing ever faster to 1."""
    return np.minimum(np.abs(latitude) / MAX_FITTED_LATITUDE, 1) ** 2


def _columns(*predictors: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*predictors), axis=-1, dtype=np.float32)


@dataclass(frozen=True)
class Nursery:
    """Draws the lives of one basin's storms in one season."""

    climate: Climate
    basin: str
    day_of_year: float
    is_land: IsLand

    def may_reach(self, latitudes: np.ndarray, longitudes: np.ndarray) -> bool:
        """False if no storm of the basin can ever bring any of the places wind or seas."""
        south, north, west, east = self.climate.domains[BASINS.index(self.basin)]
        corners = np.array([south, north]), np.array([west, east])
        return bool(is_near_box(*corners, latitudes, longitudes, MAX_REACH_KM).any())

    def lives(self, onsets: Onsets, random: np.random.Generator) -> Lives:
        """Each storm from just before its first gale to the scenarios' end."""
        step_count = max(int((HOURS[-1] - onsets.hours.min()) // STEP_H), 0) + 1
        latitude, longitude = self.tracks(onsets.latitude, onsets.longitude, step_count, random)
        wind_ms = self._winds_ms(latitude, longitude, random)

        steps_before = np.arange(-STEPS_BEFORE_ONSET, 0, dtype=np.float32)
        earlier_wind_ms = wind_ms[:, :1] + steps_before * self.climate.onset_gain_ms
        return Lives(
            onsets.owners,
            onsets.hours - STEPS_BEFORE_ONSET * STEP_H,
            np.hstack([_extended_back(latitude, steps_before), latitude]),
            np.hstack([_extended_back(longitude, steps_before), longitude]),
            np.hstack([earlier_wind_ms, wind_ms]),
        )

    def tracks(
        self, latitude: np.ndarray, longitude: np.ndarray, step_count: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Storm by step, from those places: the mean motion where each is, plus a departure that fades and renews."""
        mean_maps_ms = in_season(self.climate.motion_ms, self.day_of_year)
        deviation_maps_ms = in_season(self.climate.motion_deviation_ms, self.day_of_year)
        memory = self.climate.motion_memory[:, None]
        departures, *renewals = random.standard_normal((step_count + 1, 2, len(latitude)), np.float32)
        latitudes = [latitude]
        longitudes = [longitude]
        for renewal in renewals:
            place = latitudes[-1], longitudes[-1]
            motion_ms = values_at(mean_maps_ms, *place) + values_at(deviation_maps_ms, *place) * departures
            next_latitude, next_longitude = moved(*place, *(motion_ms * KM_PER_STEP_PER_MS))
            latitudes.append(next_latitude)
            longitudes.append(next_longitude)
            departures = memory * departures + np.sqrt(1 - memory**2) * renewal
        return np.column_stack(latitudes), np.column_stack(longitudes)

    def _winds_ms(self, latitude: np.ndarray, longitude: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Storm by step, from the first gale on."""
        climate = self.climate
        is_over_land = self.is_land(latitude, longitude)
        local_gain_ms = values_at(in_season(climate.local_gain_ms, self.day_of_year), latitude, longitude)
        deviates = random.standard_normal(latitude.shape, np.float32)
        lots = random.random(latitude.shape, np.float32)

        winds_ms = np.zeros(latitude.shape, np.float32)
        winds_ms[:, 0] = climate.onset_wind_ms
        gain_ms = np.full(len(latitude), climate.onset_gain_ms)
        for step in range(latitude.shape[1] - 1):
            wind_ms = winds_ms[:, step]
            strengths = strength_predictors(wind_ms)
            mean_gain_ms = gain_predictors(wind_ms, gain_ms, step * STEP_H) @ climate.gain_weights
            surprise_ms = (strengths @ climate.gain_deviation_weights) * deviates[:, step]
            at_sea_ms = mean_gain_ms + local_gain_ms[:, step] + surprise_ms
            gain_ms = np.where(is_over_land[:, step + 1], strengths @ climate.inland_weights, at_sea_ms)

            endings = ending_predictors(wind_ms, latitude[:, step], is_over_land[:, step])
            goes_on = (wind_ms > 0) & (lots[:, step] >= chance_of(endings @ climate.ending_weights))
            winds_ms[:, step + 1] = np.where(goes_on, (wind_ms + gain_ms).clip(0, MAX_WIND_MS), 0)
        return winds_ms

    def scenarios(self, lives: Lives, size_deviates: np.ndarray) -> Scenarios:
        """Those storms hour by hour, each with a size by its standard normal deviate."""
        south, north, west, east = self.climate.domains[BASINS.index(self.basin)]
        longitude = lives.longitude - 360 * np.floor((lives.longitude[:, :1] - west) / 360)
        # Holding every storm within its basin's box is what lets the other basins go undrawn.
        is_inside = (south < lives.latitude) & (lives.latitude < north) & (west < longitude) & (longitude < east)
        wind_ms = np.where(is_inside, lives.wind_ms, 0)
        latitude = lives.latitude.clip(south, north)
        longitude = longitude.clip(west, east)

        north_ms, east_ms = _motion_ms(latitude, longitude)
        log_size = self._log_sizes(wind_ms, latitude, size_deviates)
        by_step = np.stack([longitude, latitude, wind_ms, north_ms, east_ms, log_size], dtype=np.float32)
        longitude, latitude, wind_ms, north_ms, east_ms, log_size = _hourly(by_step, lives.start_h)
        last_h = lives.start_h + STEP_H * (by_step.shape[-1] - 1)
        is_alive = (lives.start_h[:, None] <= HOURS) & (last_h[:, None] >= HOURS)
        vortex = young_vortex(latitude, wind_ms * is_alive, north_ms, east_ms, log_size)
        return Scenarios(longitude, vortex, lives.owners)

    def _log_sizes(self, wind_ms: np.ndarray, latitude: np.ndarray, deviates: np.ndarray) -> np.ndarray:
        climate = self.climate
        log_mean = size_predictors(wind_ms, latitude) @ climate.size_weights
        log_mean += climate.basin_log_sizes[BASINS.index(self.basin)]
        # The mean of a log-normal size lies above its median.
        log_median = log_mean - climate.size_deviation**2 / 2
        return log_median + climate.size_deviation * deviates[:, None]


def young_vortex(
    latitude: np.ndarray, wind_ms: np.ndarray, north_ms: np.ndarray, east_ms: np.ndarray, log_size: np.ndarray
) -> Vortex:
    """The average vortex, scaled as a whole. Its motion counts in full only from hurricane force.

    With all of its motion, a weak storm would blow a gale in a thin crescent only, and sweep far less sea than
    analysed radii do. Which side is the stronger means nothing for a storm whose place is unknown.
    """
    motion_share = ((wind_ms - GALE_MS) / (HURRICANE_MS - GALE_MS)).clip(0, 1)
    shape = dict.fromkeys(SHAPE, np.zeros_like(log_size)) | {"log_size": log_size, "log_eye": log_size}
    return Vortex(latitude, wind_ms, motion_share * north_ms, motion_share * east_ms, **shape)


def _extended_back(values: np.ndarray, steps_before: np.ndarray) -> np.ndarray:
    """Storm by step: what came before the first step, had it changed as it did in that one."""
    return values[:, :1] + steps_before * (values[:, 1:2] - values[:, :1])


def _motion_ms(latitude: np.ndarray, longitude: np.ndarray) -> list[np.ndarray]:
    """Storm by step, northward and eastward: the speed over the next step. The last repeats the one before."""
    steps_km = offsets_km(latitude[:, :-1], longitude[:, :-1], latitude[:, 1:], longitude[:, 1:])
    return [np.hstack([km, km[:, -1:]]) / KM_PER_STEP_PER_MS for km in steps_km]


def _hourly(by_step: np.ndarray, start_h: np.ndarray) -> np.ndarray:
    """Field by storm by hour, from field by storm by step. Outside a storm's steps its values hold."""
    field_count, storm_count, step_count = by_step.shape
    steps = ((HOURS - start_h[:, None]) / STEP_H).clip(0, step_count - 1).astype(np.float32)
    before = np.minimum(steps.astype(int), step_count - 2)
    share = steps - before.astype(np.float32)
    flat = by_step.reshape(field_count, -1)
    index = before + step_count * np.arange(storm_count)[:, None]
    earlier = flat.take(index, axis=1)
    return earlier + share * (flat.take(index + 1, axis=1) - earlier)
