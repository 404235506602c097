"""The significant wave height round a storm: the sea that its winds raise, what was reported of it, and its error.

The numbers are fitted to NHC's radii of 12-ft seas and NDBC's buoys by `python -m tests.benchmarks.fit_seas`.
"""

import json
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path

import numpy as np

from model.risk import shelter
from model.risk.exposure import HOURS, MAX_REACH_KM, Scenarios
from model.risk.plane import moved, resampled
from model.risk.vortex import QUADRANT_EAST, QUADRANT_NORTH, Vortex

FIT_FILE = Path(__file__).with_name("seas.json")
# Seas change slowly, so they are worked out at these hours and interpolated.
STEP_H = 6
STEP_HOURS = HOURS[::STEP_H]
# The hours in which the sea forgets all but a third of the wind that raised it.
MEMORY_H = 9
# The storm's outer wind is taken this far from its centre.
OUTER_RANGE_KM = 200.0
# It counts as at least this share of the strongest, since even the smallest hurricane raises high seas.
LEAST_OUTER_SHARE = 0.2
# The predictors count from these.
USUAL_MAXIMUM_MS = 30.0
USUAL_OUTER_MS = 15.0
USUAL_SPEED_MS = 5.0
USUAL_LATITUDE = 25.0
CALM_MS = 0.1

# The sea that is there without a storm. Independent seas add as their squares.
BACKGROUND_M = 1.0
# Seas are level in a core whose radius is this share of their decay's distance.
CORE_SHARE = 0.15
DECAY_LIMITS_KM = (50.0, 1000.0)
MAX_STRETCH = 0.6
# The error's tail is cut here, above any sea in the buoys' records.
HIGHEST_M = 20.0
# Assumed: seas pass this much land unharmed, and each further km of it counts as so many of sea.
HARMLESS_LAND_KM = 50.0
SEA_KM_PER_LAND_KM = 3.0

# A radius that ends in surroundings with this share of land may have been cut short by the coast.
COASTAL_LAND_SHARE = 0.02
# The most that one quadrant's report may move the logarithm of the height.
MAX_SURPRISE = 1.0
# Older radii may be of a weaker storm than it now is, so they can only raise its seas.
FRESH_H = 9
# A report of the highest seas steepens the field, so that it is unchanged where it has fallen to this.
STEEPENING_PIVOT_M = 1.5


@dataclass(frozen=True)
class SeasFit:
    """The fitted numbers."""

    # The weights of a Forcing's predictors in the logarithms of the peak and the decay.
    peak: tuple[float, ...]
    decay: tuple[float, ...]
    # The weights of its leanings in the stretch.
    stretch: tuple[float, ...]
    # How far the logarithm of the height falls where all is land upwind.
    upwind_land_weight: float
    # A reported radius is its quadrant's greatest. The buoys find that height at this share of it.
    radius_share: float
    # How far a report's surprise raises the seas' scale, lowers it, and moves their stretch.
    widening_weight: float
    narrowing_weight: float
    stretch_weight: float
    # The hours in which its effect falls to a third.
    scale_lasts_h: float
    stretch_lasts_h: float
    # The error of the height's logarithm: its mean, its standard deviation without and with a fresh report of the
    # radii, and the hours in which its correlation falls to a third.
    bias: float
    deviation: float
    reported_deviation: float
    error_lasts_h: float
    # A real sea's highest hour is above that of a smooth field round a smooth forecast, by this factor.
    scenario_gain: float = 1.0


@cache
def shipped_fit() -> SeasFit:
    return SeasFit(**json.loads(FIT_FILE.read_text())["fit"])


@dataclass(frozen=True)
class ReportedSeas:
    """What a warning says of the seas."""

    # When it holds, in hours from the scenarios' start.
    hour: float
    # A wave height, and how far it reaches in each quadrant, clockwise from north-east. NaN where unreported.
    height_m: float
    radii_km: np.ndarray
    # The greatest height anywhere; NaN if unreported.
    highest_m: float = np.nan

    @property
    def has_radii(self) -> bool:
        return bool(self.height_m > BACKGROUND_M and (self.radii_km > 0).any())

    @property
    def has_fresh_radii(self) -> bool:
        return self.has_radii and self.hour >= -FRESH_H

    @property
    def ages_h(self) -> np.ndarray:
        """Its age at each of STEP_HOURS."""
        return np.maximum(STEP_HOURS - self.hour, 0)


@dataclass(frozen=True)
class Seas:
    """The significant wave height round a storm's centre, in metres. Its arrays broadcast together."""

    latitude: np.ndarray
    longitude: np.ndarray
    # The storm's own sea in its core, and the distance over which that falls by a factor of e outside it.
    peak_m: np.ndarray
    decay_km: np.ndarray
    # Each height's contour is an ellipse with the centre at a focus. This is its eccentricity, towards its far end.
    north_stretch: np.ndarray
    east_stretch: np.ndarray

    def arrays(self) -> list[np.ndarray]:
        """Its fields, in order."""
        return [getattr(self, field.name) for field in fields(self)]

    def select(self, index: slice | tuple | np.ndarray) -> "Seas":
        """The seas at that NumPy index of every field."""
        return Seas(*[array[index] for array in self.arrays()])

    def value_at(self, north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray:
        """The height at that offset from the centre. It is 0 where there is no storm."""
        return self.with_background_m(self.own_height_m(north_km, east_km, shipped_fit()))

    def with_background_m(self, own_m: np.ndarray) -> np.ndarray:
        background_m = np.minimum(self.peak_m, BACKGROUND_M)
        return np.minimum(np.sqrt(own_m**2 + background_m**2), HIGHEST_M)

    def own_height_m(self, north_km: np.ndarray, east_km: np.ndarray, fit: SeasFit) -> np.ndarray:
        """The storm's own part of the height. Land lowers it by lying in the way, and by shortening the fetch."""
        line = shelter.Line.of(self.latitude, self.longitude, north_km, east_km)
        shelter_km = SEA_KM_PER_LAND_KM * np.maximum(line.barrier_km() - HARMLESS_LAND_KM, 0)
        share_left = np.exp(-fit.upwind_land_weight * line.land_share_upwind())
        return share_left * self.open_water_m(north_km, east_km, shelter_km)

    def open_water_m(self, north_km: np.ndarray, east_km: np.ndarray, further_km: np.ndarray | float = 0) -> np.ndarray:
        """The storm's own sea with no land about, at that offset or so much further."""
        range_km = np.sqrt(north_km**2 + east_km**2)
        stretched_km = range_km - self.north_stretch * north_km - self.east_stretch * east_km
        e_foldings = np.maximum((stretched_km + further_km) / self.decay_km - CORE_SHARE, 0)
        return self.peak_m * np.exp(-e_foldings)

    def reach_km(self, height_m: float) -> np.ndarray:
        """A distance from the centre beyond which no sea is that high. In open water, such seas run that far."""
        if height_m <= BACKGROUND_M:
            return np.where(self.peak_m > 0, np.float32(MAX_REACH_KM), 0)
        e_foldings = np.log(np.maximum(self.peak_m / own_part_m(height_m), 1))
        stretch = np.sqrt(self.north_stretch**2 + self.east_stretch**2)
        return np.where(e_foldings > 0, self.decay_km * (CORE_SHARE + e_foldings) / (1 - stretch), 0)


def own_part_m(height_m: float) -> float:
    """The storm's own sea that makes that height, together with the background."""
    return (height_m**2 - BACKGROUND_M**2) ** 0.5


@dataclass(frozen=True)
class Forcing:
    """What raises a storm's seas. The last axis of every array is the time."""

    latitude: np.ndarray
    longitude: np.ndarray
    # By predictor: a constant, its strength, its outer wind, its latitude and the land round it.
    predictors: np.ndarray
    # By leaning, the two parts of a vector: its motion, its windier side, and each of those turned to the right.
    north_leanings: np.ndarray
    east_leanings: np.ndarray


def forcing_of(longitude: np.ndarray, vortex: Vortex) -> Forcing:
    """From a storm that is given every STEP_H hours."""
    quadrants = list(zip(QUADRANT_NORTH.tolist(), QUADRANT_EAST.tolist(), strict=True))
    range_km = np.float32(OUTER_RANGE_KM)
    outer_winds_ms = np.array([vortex.wind_ms(north * range_km, east * range_km) for north, east in quadrants])
    land_share = shelter.land_share_round(vortex.latitude, longitude)
    present = [vortex.maximum_ms, vortex.north_ms, vortex.east_ms, land_share, *outer_winds_ms]
    maximum_ms, north_ms, east_ms, land_share, *by_quadrant_ms = _remembered(np.array(present))

    maximum_ms = np.maximum(maximum_ms, CALM_MS)
    outer_ms = np.maximum(np.mean(by_quadrant_ms, axis=0), LEAST_OUTER_SHARE * maximum_ms)
    strength = np.log(maximum_ms / USUAL_MAXIMUM_MS)
    poleward = np.abs(vortex.latitude) / USUAL_LATITUDE - 1
    predictors = [np.ones_like(strength), strength, np.log(outer_ms / USUAL_OUTER_MS), poleward, land_share]

    # Each vector's length levels off at about 1.
    motion = np.array([north_ms, east_ms]) / (np.hypot(north_ms, east_ms) + USUAL_SPEED_MS)
    windier_side = np.array(_first_harmonic(np.array(by_quadrant_ms))) / (outer_ms + 1)
    leanings = [motion, windier_side, *(_turned_right(each, vortex.latitude) for each in (motion, windier_side))]
    north_leanings, east_leanings = np.stack(leanings, axis=1)
    return Forcing(vortex.latitude, longitude, np.array(predictors), north_leanings, east_leanings)


def _remembered(values: np.ndarray) -> np.ndarray:
    """The running mean along the last axis that forgets in MEMORY_H. It starts as if the first value had long held."""
    kept = float(np.exp(-STEP_H / MEMORY_H))
    remembered = values.copy()
    for step in range(1, values.shape[-1]):
        remembered[..., step] = kept * remembered[..., step - 1] + (1 - kept) * values[..., step]
    return remembered


def _first_harmonic(by_quadrant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much greater the values are to the north, and to the east, than their mean. The first axis is by quadrant."""
    return np.tensordot(QUADRANT_NORTH / 2, by_quadrant, 1), np.tensordot(QUADRANT_EAST / 2, by_quadrant, 1)


def _turned_right(vector: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """The vector of north and east, turned square to the right, or to the left in the southern hemisphere."""
    north, east = vector
    return np.where(latitude < 0, -1, 1) * np.array([-east, north])


def typical_seas(forcing: Forcing, fit: SeasFit) -> Seas:
    """The seas that such a storm has as a rule."""
    peak_m = np.exp(np.tensordot(fit.peak, forcing.predictors, 1))
    decay_km = np.exp(np.tensordot(fit.decay, forcing.predictors, 1)).clip(*DECAY_LIMITS_KM)
    north_stretch = np.tensordot(fit.stretch, forcing.north_leanings, 1)
    east_stretch = np.tensordot(fit.stretch, forcing.east_leanings, 1)
    return Seas(forcing.latitude, forcing.longitude, peak_m, decay_km, *_limited(north_stretch, east_stretch))


def _limited(north_stretch: np.ndarray, east_stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    share = MAX_STRETCH / np.maximum(np.hypot(north_stretch, east_stretch), MAX_STRETCH)
    return share * north_stretch, share * east_stretch


def surprises(seas: Seas, height_m: float, radii_km: np.ndarray, fit: SeasFit) -> np.ndarray:
    """Quadrant by storm: the logarithm of the reported height over that of these seas, where each radius ends.

    `seas` has one axis, and `radii_km` is quadrant by storm.
    """
    ranges_km = fit.radius_share * np.nan_to_num(radii_km)
    north_km = QUADRANT_NORTH[:, None] * ranges_km
    east_km = QUADRANT_EAST[:, None] * ranges_km
    expected_m = seas.open_water_m(north_km, east_km)
    surprise = np.log(own_part_m(height_m) / expected_m).clip(-MAX_SURPRISE, MAX_SURPRISE)

    # No radius says only that the seas are lower, and one that the coast cuts short only that they are higher.
    ends = moved(seas.latitude, seas.longitude, north_km, east_km)
    may_lower = (radii_km >= 0) & (shelter.land_share_round(*ends) < COASTAL_LAND_SHARE)
    may_raise = radii_km > 0
    return np.where(np.where(surprise > 0, may_raise, may_lower), surprise, 0)


def corrected(seas: Seas, surprise: np.ndarray, ages_h: np.ndarray, fit: SeasFit) -> Seas:
    """The seas, moved towards radii that were reported so long before. The first axis of `surprise` is by quadrant.

    Wider radii mean both higher seas and a slower decay.
    """
    mean_surprise = surprise.mean(axis=0)
    scale_weight = np.where(mean_surprise > 0, fit.widening_weight, fit.narrowing_weight)
    scale = np.exp(scale_weight * np.exp(-ages_h / fit.scale_lasts_h) * mean_surprise)
    stretch_weight = fit.stretch_weight * np.exp(-ages_h / fit.stretch_lasts_h)
    north_surprise, east_surprise = _first_harmonic(surprise)
    north_stretch, east_stretch = _limited(
        seas.north_stretch + stretch_weight * north_surprise, seas.east_stretch + stretch_weight * east_surprise
    )
    return Seas(seas.latitude, seas.longitude, scale * seas.peak_m, scale * seas.decay_km, north_stretch, east_stretch)


def _raised_to(seas: Seas, highest_m: float, ages_h: np.ndarray, fit: SeasFit) -> Seas:
    """The seas with their core as high as was reported. That says little of their extent, so it never lowers them."""
    shortfall = np.log(highest_m / seas.peak_m[:, :1]).clip(0, MAX_SURPRISE)
    log_gain = shortfall * np.exp(-ages_h / fit.scale_lasts_h)
    e_foldings = CORE_SHARE + np.maximum(np.log(seas.peak_m / STEEPENING_PIVOT_M), 1)
    decay_km = seas.decay_km * e_foldings / (e_foldings + log_gain)
    return replace(seas, peak_m=seas.peak_m * np.exp(log_gain), decay_km=decay_km)


def _as_reported(seas: Seas, reported: ReportedSeas, fit: SeasFit) -> Seas:
    """Each row is held against the report by its own first hour, so that the report also narrows their spread."""
    if reported.has_radii:
        surprise = surprises(seas.select(np.s_[:, 0]), reported.height_m, reported.radii_km[:, None], fit)
        if not reported.has_fresh_radii:
            surprise = np.maximum(surprise, 0)
        seas = corrected(seas, surprise[..., None], reported.ages_h, fit)
    if reported.highest_m > 0:
        seas = _raised_to(seas, reported.highest_m, reported.ages_h, fit)
    return seas


def _error_gains(
    row_count: int, random: np.random.Generator, reported: ReportedSeas | None, fit: SeasFit
) -> np.ndarray:
    """Row by step: the factor by which the true seas differ from the fitted. It is log-normal, and autoregressive."""
    correlation = np.exp(-STEP_H / fit.error_lasts_h)
    deviates = random.standard_normal((row_count, len(STEP_HOURS)))
    for step in range(1, len(STEP_HOURS)):
        deviates[:, step] = correlation * deviates[:, step - 1] + np.sqrt(1 - correlation**2) * deviates[:, step]

    share_left = np.exp(-reported.ages_h / fit.scale_lasts_h) if reported and reported.has_fresh_radii else 0
    variance = fit.deviation**2 - (fit.deviation**2 - fit.reported_deviation**2) * share_left**2
    return fit.scenario_gain * np.exp(fit.bias + np.sqrt(variance) * deviates)


def draw_seas(scenarios: Scenarios, random: np.random.Generator | None, reported: ReportedSeas | None = None) -> Seas:
    """The seas of each row of the scenarios, hour by hour. Without `random` they have no error of their own."""
    fit = shipped_fit()
    steps = np.s_[:, ::STEP_H]
    seas = typical_seas(forcing_of(scenarios.longitude[steps], scenarios.vortex.select(steps)), fit)
    if reported:
        # A report of the highest seas needs no gain, so it is lowered by the one that the error brings.
        gain = fit.scenario_gain if random else 1.0
        seas = _as_reported(seas, replace(reported, highest_m=reported.highest_m / gain), fit)
    if random:
        seas = replace(seas, peak_m=seas.peak_m * _error_gains(len(seas.peak_m), random, reported, fit))

    by_step = seas.peak_m, seas.decay_km, seas.north_stretch, seas.east_stretch
    peak_m, decay_km, north_stretch, east_stretch = map(_hourly, by_step)
    has_formed = np.logical_or.accumulate(scenarios.vortex.maximum_ms > 0, axis=1)
    return Seas(scenarios.latitude, scenarios.longitude, peak_m * has_formed, decay_km, north_stretch, east_stretch)


def _hourly(by_step: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(resampled(by_step.astype(np.float32), STEP_HOURS, HOURS))
