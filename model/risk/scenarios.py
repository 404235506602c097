"""A thousand whole futures of one storm, hour by hour: its track, its strength and its size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from model.risk import errors, land
from model.risk.exposure import HORIZON_H, HOURS, Scenarios
from model.risk.motion import MOTION_STEP_H, Motion, Steps
from model.risk.plane import moved, offsets_km, resampled
from model.risk.vortex import SHAPE, Vortex

SCENARIOS = 1000
MAX_WIND_MS = 100.0
# Where nobody forecasts, errors grow this many times as fast as official ones.
UNGUIDED_ERRORS = 3.0
# The deviation of the logarithm of a storm's size: when just reported, and when not known. And how long each of
# SHAPE lasts once it is no longer reported (Knaff et al. 2007 let asymmetries fade in 32 h).
SIZE_DEVIATIONS = (0.15, 0.4)
SHAPE_LASTS_H = np.array([96, 48, 48, 32, 32])[:, None]
TROPICS_DEG = 30
GALE_MS = 34 * errors.MS_PER_KNOT
NEAR_GALE_MS = 28 * errors.MS_PER_KNOT

# Scenario by lead: standard normal noise that is correlated in time.
Wander = Callable[[np.ndarray], np.ndarray]
IsLand = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Course:
    """Hours count from the scenarios' start. Winds are 1-minute, and longitudes run on past the date line."""

    hours: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray
    wind_ms: np.ndarray

    def places(self, hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latitude, longitude = (
            resampled(each, self.hours, hours, extends=True) for each in (self.latitude, self.longitude)
        )
        return latitude.clip(-80, 80), longitude

    def motion_ms(self, hours: np.ndarray) -> np.ndarray:
        """Hour by north and east."""
        return np.column_stack(offsets_km(*self.places(hours - 0.5), *self.places(hours + 0.5))) / 3.6


@dataclass(frozen=True)
class Intensities:
    """TCDM's forecast, from its issue time on."""

    hours: np.ndarray
    # Member by hour, if the storm lasts, and the chance that it has not.
    members_ms: np.ndarray
    dissipation: np.ndarray


@dataclass(frozen=True)
class Radii:
    """The shapes that fit the reported and forecast radii."""

    hours: np.ndarray
    wind_ms: np.ndarray
    # SHAPE by hour.
    shapes: np.ndarray


@dataclass(frozen=True)
class Outlook:
    """All that is known of one storm."""

    # Its fixes, the latest last.
    past: Course
    day_of_year: float
    # Its basin's storms' usual size, over that of the profile's.
    usual_size: float = 1.0
    # The official forecast from the latest fix on, when it was issued, and its errors as a multiple of NHC's.
    official: Course | None = None
    issued_h: float = 0.0
    error_scale: float = 1.0
    motion: Motion | None = None
    # Used only where there is no official forecast.
    intensities: Intensities | None = None
    radii: Radii | None = None
    # True if its agency has finished with it, so that it fades once its forecast ends.
    is_closed: bool = False


def sample(outlook: Outlook, is_land: IsLand, random: np.random.Generator | None) -> Scenarios:
    """Without `random`, the one scenario that has no error."""
    count = SCENARIOS if random else 1

    def wander(leads_h: np.ndarray) -> np.ndarray:
        return errors.wander(random, count, leads_h) if random else np.zeros((1, len(leads_h)))

    if outlook.motion and not outlook.official:
        latitude, longitude = _statistical_tracks(outlook, count, random, wander)
    else:
        latitude, longitude = _guided_tracks(outlook, wander)
    wind_ms = _winds_ms(outlook, is_land(latitude, longitude), random, wander)
    north_km, east_km = offsets_km(latitude[:, :-1], longitude[:, :-1], latitude[:, 1:], longitude[:, 1:])
    motion_ms = (np.pad(each / 3.6, ((0, 0), (0, 1)), mode="edge") for each in (north_km, east_km))
    arrays = np.broadcast_arrays(longitude, latitude, wind_ms, *motion_ms, *_shapes(outlook, wind_ms, wander))
    longitude, *others = (each.astype(np.float32) for each in arrays)
    return Scenarios(longitude, Vortex(*others))


def _guided_tracks(outlook: Outlook, wander: Wander) -> tuple[np.ndarray, np.ndarray]:
    """Round the official track. Where that ends, or if there is none, the storm keeps its last motion."""
    guide, fix_h = outlook.official or _last_half_day(outlook.past), outlook.past.hours[-1]
    issued_h = outlook.issued_h if outlook.official else fix_h
    # Errors are drawn twice a day, since a storm does not zigzag from hour to hour.
    knots_h = HOURS[::12]
    guided_km, all_km = (
        errors.track_deviation_km(each - issued_h) for each in (np.minimum(knots_h, guide.hours[-1]), knots_h)
    )
    deviation_km = outlook.error_scale * (guided_km + UNGUIDED_ERRORS * (all_km - guided_km))
    north_km, east_km = (resampled(deviation_km * wander(knots_h - issued_h), knots_h, HOURS) for _ in range(2))
    return moved(*guide.places(HOURS), north_km, east_km)


def _last_half_day(past: Course) -> Course:
    hours = past.hours[-1] + np.array([-12.0, 0])
    return Course(hours, *past.places(hours), resampled(past.wind_ms, past.hours, hours))


def _statistical_tracks(
    outlook: Outlook, count: int, random: np.random.Generator | None, wander: Wander
) -> tuple[np.ndarray, np.ndarray]:
    assert outlook.motion
    fix_h = outlook.past.hours[-1]
    latitude, longitude = outlook.past.places(fix_h + MOTION_STEP_H * np.arange(-2.0, 1))
    before_km, last_km = np.column_stack(offsets_km(latitude[:-1], longitude[:-1], latitude[1:], longitude[1:]))
    start = moved(
        latitude[-1], longitude[-1], *(errors.track_deviation_km(HOURS[:1]) * wander(HOURS[:1])[:, 0] for _ in range(2))
    )
    now = Steps(
        *start,
        np.full(count, outlook.day_of_year),
        np.full(count, outlook.past.wind_ms[-1]),
        np.tile(last_km, (count, 1)),
        np.tile(before_km, (count, 1)),
    )
    steps_h = np.arange(fix_h, HORIZON_H + MOTION_STEP_H, MOTION_STEP_H)
    north, east = outlook.motion.tracks(now, len(steps_h) - 1, random)
    return resampled(north, steps_h, HOURS), resampled(east, steps_h, HOURS)


def _winds_ms(
    outlook: Outlook, is_over_land: np.ndarray, random: np.random.Generator | None, wander: Wander
) -> np.ndarray:
    """Round the official forecast. Without one, TCDM's members, or else round the present strength."""
    if outlook.official:
        return _official_winds_ms(outlook, outlook.official, is_over_land, wander)
    if outlook.intensities:
        wind_ms = _modelled_winds_ms(outlook.intensities, len(is_over_land), random)
    else:
        wind_ms = _persisting_winds_ms(outlook, wander)
    return land.weakened_by_land(wind_ms.clip(0, MAX_WIND_MS), is_over_land)


def _official_winds_ms(outlook: Outlook, official: Course, is_over_land: np.ndarray, wander: Wander) -> np.ndarray:
    """The forecast already holds its own land, so land acts only after its end. Acting sooner scores worse.

    The wind then holds, or fades if the storm is closed, is weak by then or has left the tropics.
    """
    wind_ms = resampled(official.wind_ms, official.hours, HOURS)
    if outlook.is_closed or abs(official.latitude[-1]) > TROPICS_DEG or official.wind_ms[-1] < GALE_MS:
        wind_ms = land.faded_ms(wind_ms, HOURS - official.hours[-1])
    leads_h = HOURS - outlook.issued_h
    wind_ms = wind_ms + errors.intensity_deviation_ms(leads_h, wind_ms) * wander(leads_h)
    return land.weakened_by_land(wind_ms.clip(0, MAX_WIND_MS), is_over_land & (official.hours[-1] < HOURS))


def _persisting_winds_ms(outlook: Outlook, wander: Wander) -> np.ndarray:
    """The last wind holds, or fades if the storm is closed or has left the tropics."""
    past = outlook.past
    leads_h = HOURS - past.hours[-1]
    wind_ms = np.full(len(HOURS), past.wind_ms[-1])
    if outlook.is_closed or abs(past.latitude[-1]) > TROPICS_DEG:
        wind_ms = land.faded_ms(wind_ms, leads_h)
    # Even a depression may grow into anything, unless it is closed. Persistence errs half as much again as a forecast.
    scale_ms = wind_ms if outlook.is_closed else np.array(errors.FULL_ERROR_ABOVE_MS)
    return wind_ms + 1.5 * errors.intensity_deviation_ms(leads_h, scale_ms) * wander(leads_h)


def _modelled_winds_ms(intensities: Intensities, count: int, random: np.random.Generator | None) -> np.ndarray:
    """The members that have been weakest are the ones that dissipate."""
    members_ms = intensities.members_ms if random else np.median(intensities.members_ms, axis=0, keepdims=True)
    frailty = (members_ms.mean(axis=1).argsort().argsort() + 0.5) / len(members_ms)
    lasting_ms = members_ms * (frailty[:, None] >= intensities.dissipation)
    return resampled(lasting_ms, intensities.hours, HOURS)[np.arange(count) % len(members_ms)]


def _shapes(outlook: Outlook, wind_ms: np.ndarray, wander: Wander) -> list[np.ndarray]:
    """Reported shapes fade to the average one, and the size grows less certain as they do."""
    (known, unknown), radii, usual = SIZE_DEVIATIONS, outlook.radii, np.log(outlook.usual_size)
    # A storm's size changes slowly, so its error is well on its way from the start.
    noise = wander(HOURS + 48)
    if not radii:
        return [usual + unknown * noise, *np.zeros((len(SHAPE) - 1, 1))]
    fading = np.exp(-np.maximum(HOURS - radii.hours[-1], 0) / SHAPE_LASTS_H)
    log_size, *others = resampled(radii.shapes, radii.hours, HOURS) * fading
    log_size = log_size + usual * (1 - fading[0])
    # Wide gales round a weak storm need a very flat profile, which would be far too wide for a stronger one.
    margins_ms = (
        np.maximum(each - NEAR_GALE_MS, 1) for each in (resampled(radii.wind_ms, radii.hours, HOURS), wind_ms)
    )
    log_size = np.minimum(log_size, np.maximum(log_size + np.log(next(margins_ms) / next(margins_ms)), usual))
    deviation = unknown - (unknown - known) * np.exp(-np.maximum(HOURS - radii.hours[0], 0) / SHAPE_LASTS_H[0])
    return [log_size + deviation * noise, *others]
