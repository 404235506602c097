"""A thousand whole futures of one storm, hour by hour: its track, its strength and its size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from model.core.units import MS_PER_KNOT
from model.risk import errors, growth, land, size
from model.risk.errors import CorrelatedNoise
from model.risk.exposure import HORIZON_H, HOURS, SCENARIOS, Scenarios
from model.risk.fitted import fitted
from model.risk.motion import MOTION_STEP_H, Motion, Steps
from model.risk.plane import MAX_LATITUDE, moved, offsets_km, resampled
from model.risk.size import GALE_MS
from model.risk.vortex import QUADRANT_MEAN, SHAPE, Vortex

MAX_WIND_MS = 100.0
TROPICS_DEG = 30
KM_PER_H_PER_MS = 3.6

# Errors are drawn at these hours and interpolated, since a storm does not zigzag from hour to hour.
TWICE_DAILY_HOURS = HOURS[::12]
SIX_HOURLY_HOURS = HOURS[::6]
# Where nobody forecasts, track errors grow this many times as fast as official ones.
UNFORECAST_TRACK_ERROR_RATIO = 3.0
# Persistence misses the intensity by this many times as much as an official forecast.
PERSISTENCE_ERROR_RATIO = 1.5
# With no forecast even a depression may grow into anything, so it gets the errors of a storm of this strength.
UNFORECAST_ERROR_WIND_MS = 65 * MS_PER_KNOT
# How long each of SHAPE but the size lasts once it is no longer reported. Knaff et al. (2007) give asymmetries 32 h.
SHAPE_LASTS_H = np.array([48, 48, 32, 32])

IsLand = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Course:
    """A storm's track and wind, past or forecast.

    Hours count from the scenarios' start. Winds are 1-minute, and longitudes run on past the date line.
    """

    hours: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray
    wind_ms: np.ndarray

    def places(self, hours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its latitudes and longitudes at those hours. Past either end it keeps its motion."""
        latitude = resampled(self.latitude, self.hours, hours, extends=True)
        longitude = resampled(self.longitude, self.hours, hours, extends=True)
        return latitude.clip(-MAX_LATITUDE, MAX_LATITUDE), longitude

    def motion_ms(self, hours: np.ndarray) -> np.ndarray:
        """Hour by north and east: its velocity over the hour round each of those."""
        before = self.places(hours - 0.5)
        after = self.places(hours + 0.5)
        return np.column_stack(offsets_km(*before, *after)) / KM_PER_H_PER_MS


@dataclass(frozen=True)
class Intensities:
    """TCDM's forecast, from its issue time on."""

    hours: np.ndarray
    # Member by hour: the wind if the storm lasts.
    members_ms: np.ndarray
    # By hour: the chance that it has not lasted.
    dissipation: np.ndarray
    # By hour: the official forecast that it was given, NaN after that one's end. None if it was given none.
    official_ms: np.ndarray | None = None


@dataclass(frozen=True)
class Radii:
    """What the reported and forecast radii say, at each time that has some."""

    hours: np.ndarray
    wind_ms: np.ndarray
    # How much larger than usual it is, as model/risk/size.py measures that.
    anomalies: np.ndarray
    # SHAPE by hour.
    shapes: np.ndarray


@dataclass(frozen=True)
class Outlook:
    """All that is known of one storm."""

    # Its fixes, the latest last.
    past: Course
    day_of_year: float
    # It decides the usual size, and the track errors of NHC's forecasts.
    basin: str | None = None
    # The official forecast from the latest fix on, when it was issued, and whether it is NHC's.
    official: Course | None = None
    issued_h: float = 0.0
    is_by_nhc: bool = False
    # Used only where there is no official forecast.
    motion: Motion | None = None
    # Beside an official forecast, these are used only if they were given it.
    intensities: Intensities | None = None
    radii: Radii | None = None
    # True if its agency has finished with it, so that it fades once its forecast ends.
    is_closed: bool = False
    # For each past fix, or for all: whether its agency gave no wind.
    is_wind_estimated: np.ndarray | bool = False

    @property
    def trend(self) -> str:
        """By the winds that were reported. An estimate fades, and would pass for weakening."""
        is_reported = ~np.broadcast_to(self.is_wind_estimated, self.past.hours.shape)
        return growth.trend_of(self.past.hours[is_reported], self.past.wind_ms[is_reported])


def sample(outlook: Outlook, is_land: IsLand, random: np.random.Generator | None) -> Scenarios:
    """Draws the storm's hourly scenarios. Without `random`, gives the one scenario that has no error."""
    noise = CorrelatedNoise(random, SCENARIOS if random else 1)
    latitude, longitude = _tracks(outlook, noise)
    wind_ms = _winds_ms(outlook, latitude, is_land(latitude, longitude), noise)
    return with_wind_fields(latitude, longitude, wind_ms, outlook.basin, noise, outlook.radii)


def with_wind_fields(
    latitude: np.ndarray,
    longitude: np.ndarray,
    wind_ms: np.ndarray,
    basin: str | None,
    noise: CorrelatedNoise,
    radii: Radii | None = None,
) -> Scenarios:
    """Gives hourly tracks and winds their motion, size and shape. `noise` has a scenario for each row."""
    latitude, longitude, wind_ms = (array.astype(np.float32) for array in (latitude, longitude, wind_ms))
    north_ms, east_ms = _hourly_motion_ms(latitude, longitude)
    unsized = Vortex(latitude, wind_ms, north_ms, east_ms, *_shapes(radii).astype(np.float32))
    gale_km = size.gale_radius_km(basin, wind_ms, latitude, _size_anomalies(radii, wind_ms, noise))
    vortex = unsized.sized(GALE_MS, QUADRANT_MEAN * gale_km)
    whole_arrays = [np.ascontiguousarray(array, np.float32) for array in np.broadcast_arrays(*vortex.arrays())]
    return Scenarios(longitude, Vortex(*whole_arrays))


def _hourly(values: np.ndarray, given_h: np.ndarray) -> np.ndarray:
    """Scenario by hour, interpolated. One product of matrices is many times as fast as `resampled` itself."""
    shares = resampled(np.eye(len(given_h), dtype=np.float32), given_h, HOURS)
    return values.astype(np.float32) @ shares


def _hourly_motion_ms(latitude: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scenario by hour: the northward and eastward speed over the next hour. The last hour repeats the one before."""
    north_km, east_km = offsets_km(latitude[:, :-1], longitude[:, :-1], latitude[:, 1:], longitude[:, 1:])
    one_more_hour = ((0, 0), (0, 1))
    north_ms = np.pad(north_km / KM_PER_H_PER_MS, one_more_hour, mode="edge")
    east_ms = np.pad(east_km / KM_PER_H_PER_MS, one_more_hour, mode="edge")
    return north_ms, east_ms


def _tracks(outlook: Outlook, noise: CorrelatedNoise) -> tuple[np.ndarray, np.ndarray]:
    """Latitudes and longitudes, scenario by hour: round the official track, or statistical, or by persistence."""
    if outlook.official:
        fitted_basin = outlook.basin if outlook.is_by_nhc else None
        return _tracks_round(outlook.official, outlook.issued_h, fitted_basin, noise)
    if outlook.motion:
        return _statistical_tracks(outlook, outlook.motion, noise)
    if len(outlook.past.hours) > 1:
        return _persisting_tracks(_last_half_day(outlook.past), noise)
    return _tracks_round(_last_half_day(outlook.past), outlook.past.hours[-1], None, noise)


def _tracks_round(
    course: Course, issued_h: float, fitted_basin: str | None, noise: CorrelatedNoise
) -> tuple[np.ndarray, np.ndarray]:
    """The course with track errors. Where it ends, the storm keeps its last motion and the errors grow faster."""
    hours_within = np.minimum(TWICE_DAILY_HOURS, course.hours[-1])
    leads_within_h = hours_within - issued_h
    predictors, heading_rad = _predictors_and_heading(course, hours_within, leads_within_h)
    leads_h = TWICE_DAILY_HOURS - issued_h
    within_course_km = errors.track_scales_km(fitted_basin, leads_within_h, predictors)
    growth_after_course_km = errors.track_scales_km(fitted_basin, leads_h, predictors) - within_course_km
    scales_km = within_course_km + UNFORECAST_TRACK_ERROR_RATIO * growth_after_course_km
    return _with_errors(course, errors.track_errors_km(leads_h, scales_km, heading_rad, noise))


def _persisting_tracks(last_half_day: Course, noise: CorrelatedNoise) -> tuple[np.ndarray, np.ndarray]:
    """The last motion, with the errors that that has had."""
    leads_h = TWICE_DAILY_HOURS - last_half_day.hours[-1]
    predictors, heading_rad = _predictors_and_heading(last_half_day, TWICE_DAILY_HOURS, leads_h)
    scales_km = errors.persistence_scales_km(leads_h, predictors)
    return _with_errors(last_half_day, errors.track_errors_km(leads_h, scales_km, heading_rad, noise, "persistence"))


def _predictors_and_heading(course: Course, hours: np.ndarray, leads_h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The predictors of the course's track errors at those hours, and its heading then in radians."""
    north_ms, east_ms = course.motion_ms(hours).T
    predictors = errors.track_predictors(
        leads_h,
        start_ms=course.wind_ms[0],
        wind_ms=resampled(course.wind_ms, course.hours, hours),
        latitude=course.places(hours)[0],
        speed_km_per_h=KM_PER_H_PER_MS * np.hypot(north_ms, east_ms),
    )
    return predictors, np.arctan2(east_ms, north_ms)


def _with_errors(course: Course, errors_km: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The course hour by hour, moved by northward and eastward errors that are given twice a day."""
    north_error_km, east_error_km = (_hourly(error_km, TWICE_DAILY_HOURS) for error_km in errors_km)
    latitude, longitude = (degrees.astype(np.float32) for degrees in course.places(HOURS))
    return moved(latitude, longitude, north_error_km, east_error_km)


def _last_half_day(past: Course) -> Course:
    hours = past.hours[-1] + np.array([-12.0, 0])
    latitude, longitude = past.places(hours)
    return Course(hours, latitude, longitude, resampled(past.wind_ms, past.hours, hours))


def _statistical_tracks(outlook: Outlook, motion: Motion, noise: CorrelatedNoise) -> tuple[np.ndarray, np.ndarray]:
    step_hours = np.arange(outlook.past.hours[-1], HORIZON_H + MOTION_STEP_H, MOTION_STEP_H)
    start = _starting_steps(outlook, noise)
    latitude, longitude = motion.tracks(start, len(step_hours) - 1, noise.random)
    return _hourly(latitude, step_hours), _hourly(longitude, step_hours)


def _starting_steps(outlook: Outlook, noise: CorrelatedNoise) -> Steps:
    """Each scenario at the last fix, give or take an analysis's error, with the two steps that led there."""
    past = outlook.past
    latitudes, longitudes = past.places(past.hours[-1] + MOTION_STEP_H * np.array([-2.0, -1.0, 0.0]))
    north_km, east_km = offsets_km(latitudes[:-1], longitudes[:-1], latitudes[1:], longitudes[1:])
    before_km, last_km = np.column_stack([north_km, east_km])

    lead_zero_h = np.zeros(1)
    scales_km = np.tile(errors.cone_scale_km(lead_zero_h), (2, 1))
    north_error_km, east_error_km = errors.track_errors_km(lead_zero_h, scales_km, np.zeros(1), noise)
    latitude, longitude = moved(latitudes[-1], longitudes[-1], north_error_km[:, 0], east_error_km[:, 0])

    count = noise.scenario_count
    return Steps(
        latitude,
        longitude,
        day_of_year=np.full(count, outlook.day_of_year),
        wind_ms=np.full(count, past.wind_ms[-1]),
        last_km=np.tile(last_km, (count, 1)),
        before_km=np.tile(before_km, (count, 1)),
    )


def _winds_ms(outlook: Outlook, latitude: np.ndarray, is_over_land: np.ndarray, noise: CorrelatedNoise) -> np.ndarray:
    """The maximum wind, scenario by hour: round the official forecast, or TCDM's members, or from its present wind."""
    if outlook.official:
        return _official_winds_ms(outlook, outlook.official, is_over_land, noise)
    if outlook.intensities:
        wind_ms = _modelled_winds_ms(outlook.intensities, latitude, noise)
    elif may_grow(outlook):
        wind_ms = _growing_winds_ms(outlook.past, outlook.trend, noise)
    else:
        wind_ms = _persisting_winds_ms(outlook, noise)
    return land.weakened_by_land(wind_ms.clip(0, MAX_WIND_MS), is_over_land)


def _official_winds_ms(
    outlook: Outlook, official: Course, is_over_land: np.ndarray, noise: CorrelatedNoise
) -> np.ndarray:
    """The official wind with intensity errors.

    After the forecast's end it holds, or fades if the storm is closed, is weak by then or has left the tropics.
    """
    end_h = official.hours[-1]
    wind_ms = resampled(official.wind_ms, official.hours, HOURS)
    ends_outside_tropics = abs(official.latitude[-1]) > TROPICS_DEG
    ends_below_gale = official.wind_ms[-1] < GALE_MS
    if outlook.is_closed or ends_outside_tropics or ends_below_gale:
        wind_ms = land.faded_ms(wind_ms, HOURS - end_h)

    if noise.random and outlook.intensities and outlook.intensities.official_ms is not None:
        deviates = _modelled_deviates(outlook.intensities, outlook.intensities.official_ms, noise.scenario_count)
        error_ms = errors.intensity_deviation_ms(HOURS - outlook.issued_h, wind_ms) * deviates
    else:
        error_ms = _plain_errors_ms(wind_ms, outlook.issued_h, noise)
    wind_ms = (wind_ms.astype(np.float32) + error_ms).clip(0, MAX_WIND_MS)

    # The forecast already allows for its own land, so land acts only after its end. Acting sooner scores worse.
    is_after_forecast = end_h < HOURS
    return land.weakened_by_land(wind_ms, is_over_land & is_after_forecast)


def _plain_errors_ms(wind_ms: np.ndarray, issued_h: float, noise: CorrelatedNoise) -> np.ndarray:
    """Scenario by hour: the errors that official forecasts of those hourly winds have had."""
    six_hourly_ms = resampled(wind_ms, HOURS, SIX_HOURLY_HOURS)
    return _hourly(errors.intensity_errors_ms(SIX_HOURLY_HOURS - issued_h, six_hourly_ms, noise), SIX_HOURLY_HOURS)


def _modelled_deviates(intensities: Intensities, official_ms: np.ndarray, scenario_count: int) -> np.ndarray:
    """Scenario by hour: how far each of TCDM's members is from the official wind, in plain errors' deviations.

    In that unit a member's departure can be held before its first lead, and after the official forecast's end.
    """
    leads_h = intensities.hours - intensities.hours[0]
    is_forecast = (leads_h > 0) & ~np.isnan(official_ms)
    deviates = (intensities.members_ms - official_ms) / errors.intensity_deviation_ms(leads_h, official_ms)
    hourly = resampled(deviates[:, is_forecast], intensities.hours[is_forecast], HOURS)
    return hourly[np.arange(scenario_count) % len(hourly)]


def may_grow(outlook: Outlook) -> bool:
    """Whether it is a weak storm in the tropics that is not closed, and has not begun to weaken."""
    past = outlook.past
    is_in_table = bool(growth.is_in_table(past.wind_ms[-1], past.latitude[-1]))
    return is_in_table and not outlook.is_closed and outlook.trend in growth.TRENDS


def _growing_winds_ms(past: Course, trend: str, noise: CorrelatedNoise) -> np.ndarray:
    """The last wind, with what storms like it went on to gain."""
    leads_h = SIX_HOURLY_HOURS - past.hours[-1]
    gains_ms = growth.gains_ms(trend, past.wind_ms[-1], past.latitude[-1], leads_h, noise.draw(leads_h))
    return _hourly(past.wind_ms[-1] + gains_ms, SIX_HOURLY_HOURS)


def _persisting_winds_ms(outlook: Outlook, noise: CorrelatedNoise) -> np.ndarray:
    """The last wind with wide errors. It fades if the storm is closed or has left the tropics."""
    past = outlook.past
    leads_h = HOURS - past.hours[-1]
    wind_ms = np.full(len(HOURS), past.wind_ms[-1])
    if outlook.is_closed or abs(past.latitude[-1]) > TROPICS_DEG:
        wind_ms = land.faded_ms(wind_ms, leads_h)

    erring_as_ms = wind_ms if outlook.is_closed else np.maximum(wind_ms, UNFORECAST_ERROR_WIND_MS)
    deviation_ms = PERSISTENCE_ERROR_RATIO * errors.intensity_deviation_ms(leads_h, erring_as_ms)
    return wind_ms + deviation_ms * _hourly(noise.draw(SIX_HOURLY_HOURS - past.hours[-1]), SIX_HOURLY_HOURS)


def _modelled_winds_ms(intensities: Intensities, latitude: np.ndarray, noise: CorrelatedNoise) -> np.ndarray:
    """TCDM's members, given to the scenarios in turn, or without noise their median.

    As the chance of dissipation rises, that share of the members ends, the weakest first. In the tropics they fall
    to 0. Elsewhere they fade as a closed storm does, since half of the tracks that end there still blow a gale.
    """
    members_ms = intensities.members_ms
    if noise.random is None:
        members_ms = np.median(members_ms, axis=0, keepdims=True)
    member_count = len(members_ms)

    weakest_first = members_ms.mean(axis=1).argsort()
    rank_from_weakest = weakest_first.argsort()
    strength_quantile = (rank_from_weakest + 0.5) / member_count
    is_lasting = strength_quantile[:, None] >= intensities.dissipation
    lasting_ms = np.where(is_lasting, members_ms, 0)

    last_lead = is_lasting.sum(axis=1, keepdims=True) - 1
    last_h = intensities.hours[last_lead]
    remnant_ms = land.faded_ms(np.take_along_axis(members_ms, last_lead, axis=1), intensities.hours - last_h)
    fading_ms = np.where(is_lasting, members_ms, np.minimum(members_ms, remnant_ms))

    member_of_scenario = np.arange(noise.scenario_count) % member_count
    last_hour = np.searchsorted(HOURS, last_h[member_of_scenario]).clip(max=len(HOURS) - 1)
    ends_outside_tropics = np.abs(np.take_along_axis(latitude, last_hour, axis=1)) > TROPICS_DEG
    wind_ms = np.where(ends_outside_tropics, fading_ms[member_of_scenario], lasting_ms[member_of_scenario])
    return _hourly(wind_ms, intensities.hours)


def _shapes(radii: Radii | None) -> np.ndarray:
    """SHAPE by hour: the reported shapes, fading to the average one. The size is left for `Vortex.sized` to set."""
    shapes = np.zeros((len(SHAPE), len(HOURS)))
    if radii:
        since_radii_h = np.maximum(HOURS - radii.hours[-1], 0)
        shares_left = np.exp(-since_radii_h / SHAPE_LASTS_H[:, None])
        shapes[1:] = resampled(radii.shapes[1:], radii.hours, HOURS) * shares_left
    return shapes


def _size_anomalies(radii: Radii | None, wind_ms: np.ndarray, noise: CorrelatedNoise) -> np.ndarray:
    """Scenario by hour: how much larger than usual the storm is."""
    persistence = size.Persistence(**fitted("size_persistence"))
    deviates = _hourly(noise.draw(TWICE_DAILY_HOURS, persistence.forgetting), TWICE_DAILY_HOURS)
    if not radii:
        return deviates
    reported_ms = resampled(radii.wind_ms, radii.hours, HOURS)
    mean, deviation = persistence.anomaly(
        resampled(radii.anomalies, radii.hours, HOURS),
        leads_h=HOURS - min(radii.hours[0], 0),
        since_radii_h=np.maximum(HOURS - radii.hours[-1], 0),
        log_wind_ratio=np.log(np.maximum(wind_ms, GALE_MS) / np.maximum(reported_ms, GALE_MS)),
    )
    return (mean + deviation * deviates).astype(np.float32)
