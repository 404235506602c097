"""An ensemble's tracks as storms that may form: how far each is believed, and the scenarios that get it.

Raw members blow several times too many gales, mostly from lows that never become storms. So each track is drawn only
with a fitted chance. `python -m tests.benchmarks.fit_ensemble` fits it to ECMWF's runs of 2023 (CC BY 4.0).
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from model.risk.climate import STEP_H, Climate, in_season, values_at
from model.risk.exposure import HORIZON_H, SCENARIOS
from model.risk.plane import moved, offsets_km
from model.risk.scenarios import GALE_MS, MAX_WIND_MS, TROPICS_DEG, Course
from model.risk.young_storms import Lives, chance_of

CALIBRATION_FILE = Path(__file__).with_name("members.json")
# The leads that the calibration has seen.
LAST_LEAD_H = 240
LEADS_H = np.arange(0, LAST_LEAD_H + 1, STEP_H)
# A track that never has this wind is left out.
LEAST_PEAK_MS = 14.0
# Stands for a cell's onsets a day where the climatology has none, so that a track there is unlikely, not impossible.
RAREST_ONSETS_PER_DAY = 1e-6
# The runs that were fitted to had no storm out of season, which the weights would all but rule out. So a track that
# blows this hard in the tropics is believed at least this share as much as the members agree on it. It is assumed.
STRONG_MS = 25.0
LEAST_SHARE_OF_SUPPORT = 0.5
# A track is a known storm's if it starts this near to it, plus what a forecast's error grows by from the run's start.
SAME_SYSTEM_KM = 350.0
SAME_SYSTEM_KM_PER_H = 3.0
# A member may form a storm this long after it has really formed.
MAX_DELAY_H = 72


@dataclass(frozen=True)
class Calibration:
    # The weights of `Members.predictors`, for the log odds that a scenario gets its member's track.
    weights: tuple[float, ...]
    # The share of the climatology's storms that is drawn beside a current run, for those that no member foresees.
    climate_share: float
    # A storm's 1-minute wind over the member's at the run's start and from 120 h on, and the deviation of its log.
    wind_ratios: tuple[float, float]
    wind_deviation: float
    # The standard deviation, on each axis, of the shift that spreads a member over its scenarios.
    shift_km: float


@cache
def fitted_calibration() -> Calibration:
    return Calibration(**json.loads(CALIBRATION_FILE.read_text()))


@dataclass(frozen=True)
class Members:
    """A run's tracks. The places and winds are track by LEADS_H; before and after a track its wind is 0."""

    member_count: int
    # By track: its member, counted from 0, and the share of the members that have its system.
    members: np.ndarray
    support: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray
    wind_ms: np.ndarray

    def select(self, tracks: np.ndarray) -> "Members":
        arrays = self.members, self.support, self.latitude, self.longitude, self.wind_ms
        return Members(self.member_count, *(array[tracks] for array in arrays))

    @property
    def onset_steps(self) -> np.ndarray:
        """Each track's first step with a gale, or if it has none, its strongest."""
        return np.minimum(self.wind_ms, GALE_MS).argmax(axis=1)

    def places_at(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latitude and longitude of each track at its own step."""
        tracks = np.arange(len(steps))
        return self.latitude[tracks, steps], self.longitude[tracks, steps]

    def predictors(self, climate: Climate, day_of_year: float) -> np.ndarray:
        """Track by predictor. None depends on the present time, so a track is believed no less as its run ages."""
        steps = self.onset_steps
        onsets_per_day = values_at(in_season(climate.onsets_per_day, day_of_year), *self.places_at(steps))
        columns = [
            np.ones(len(steps)),
            np.log10(onsets_per_day + RAREST_ONSETS_PER_DAY),
            np.log(self.wind_ms.max(axis=1) / GALE_MS),
            # A gale that blows from the run's start, where no agency has a storm, is seldom a storm's.
            np.exp(-LEADS_H[steps] / 48),
            LEADS_H[steps] / HORIZON_H,
            self.support,
        ]
        return np.column_stack(columns)

    @property
    def least_beliefs(self) -> np.ndarray:
        is_strong_in_tropics = ((self.wind_ms >= STRONG_MS) & (np.abs(self.latitude) < TROPICS_DEG)).any(axis=1)
        return LEAST_SHARE_OF_SUPPORT * self.support * is_strong_in_tropics

    def are_of(self, course: Course, run_age_h: float) -> np.ndarray:
        """For each track, whether it is that known system's. The course's hours count from the present.

        They are compared at the system's last fix or, for a track that starts later, at that start.
        """
        fix_lead_h = max(course.hours[course.hours <= 0].max(initial=course.hours[0]) + run_age_h, 0)
        is_comparable = (self.wind_ms > 0) & (fix_lead_h - STEP_H < LEADS_H) & (fix_lead_h + MAX_DELAY_H >= LEADS_H)
        steps = is_comparable.argmax(axis=1)
        apart_km = np.hypot(*offsets_km(*self.places_at(steps), *course.places(LEADS_H[steps] - run_age_h)))
        return is_comparable.any(axis=1) & (apart_km < SAME_SYSTEM_KM + SAME_SYSTEM_KM_PER_H * LEADS_H[steps])

    def blow_within_horizon(self, run_age_h: float) -> np.ndarray:
        return self.wind_ms[:, _steps_within_horizon(run_age_h)].max(axis=1, initial=0) > 0


def _steps_within_horizon(run_age_h: float) -> np.ndarray:
    hours = LEADS_H - run_age_h
    return np.flatnonzero((hours > -STEP_H) & (hours < HORIZON_H + STEP_H))


def beliefs(predictors: np.ndarray, weights: tuple[float, ...], least: np.ndarray) -> np.ndarray:
    """For each track, the chance that a scenario of its member has it."""
    return np.maximum(chance_of(predictors @ np.asarray(weights)), least)


def share_out(members: Members, chances: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The tracks that are drawn, and the scenario of each. The members take the scenarios in turn."""
    tracks, owners = np.nonzero(members.members[:, None] == np.arange(SCENARIOS) % members.member_count)
    is_drawn = random.random(len(tracks)) < chances[tracks]
    return tracks[is_drawn], owners[is_drawn]


def perturbed_lives(
    members: Members, owners: np.ndarray, run_age_h: float, calibration: Calibration, random: np.random.Generator
) -> Lives:
    """Each track as its owner has it: shifted, and with its wind scaled."""
    steps = _steps_within_horizon(run_age_h)
    north, east, strength = random.standard_normal((3, len(owners), 1))
    shifts_km = calibration.shift_km * north, calibration.shift_km * east
    latitude, longitude = moved(members.latitude[:, steps], members.longitude[:, steps], *shifts_km)
    mean_ratios = np.interp(LEADS_H[steps], (0, HORIZON_H), calibration.wind_ratios)
    wind_ratios = mean_ratios * np.exp(calibration.wind_deviation * strength)
    wind_ms = np.minimum(members.wind_ms[:, steps] * wind_ratios, MAX_WIND_MS)
    return Lives(owners, np.full(len(owners), LEADS_H[steps[0]] - run_age_h), latitude, longitude, wind_ms)
