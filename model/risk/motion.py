"""A statistical track: each 6 hours' motion from the last two, place, season and wind, with its own past errors."""

from dataclasses import dataclass

import numpy as np

from model.risk.plane import moved

MOTION_STEP_H = 6
MIN_STEPS = 300
RIDGE = 3.0
MIN_SPREAD_KM = 5.0


@dataclass(frozen=True)
class Steps:
    """Arrays of one length. A motion is north and east on its last axis, in km a step."""

    latitude: np.ndarray
    longitude: np.ndarray
    day_of_year: np.ndarray
    wind_ms: np.ndarray
    last_km: np.ndarray
    before_km: np.ndarray

    def predictors(self) -> np.ndarray:
        season_rad, latitude = 2 * np.pi * self.day_of_year / 365.25, np.abs(self.latitude)[:, None]
        waves = np.column_stack(
            [wave(angle) for angle in (season_rad, np.radians(self.longitude)) for wave in (np.sin, np.cos)]
        )
        motions = np.column_stack([self.last_km, self.before_km, np.hypot(*self.last_km.T)])
        return np.column_stack(
            [motions, motions * latitude, waves, waves * latitude, latitude, latitude**2, self.wind_ms]
        )


class Motion:
    """Fitted to one basin's best tracks. Its errors add up from step to step, so they are correlated in time."""

    def __init__(self, steps: Steps, next_km: np.ndarray) -> None:
        table = steps.predictors()
        self.limits, self.centre, self.spread = (
            (table.min(axis=0), table.max(axis=0)),
            table.mean(0),
            table.std(0) + 1e-9,
        )
        design = self._design(steps)
        solve = np.linalg.solve(design.T @ design + RIDGE * np.eye(design.shape[1]), design.T)
        # It learns the change of motion, so that few tracks leave it near to persistence.
        self.weights = solve @ (next_km - steps.last_km)
        errors_km = next_km - steps.last_km - design @ self.weights
        self.spread_weights = solve @ np.hypot(*errors_km.T)
        self.errors = errors_km / self._spread_km(design)

    def _design(self, steps: Steps) -> np.ndarray:
        scaled = (steps.predictors().clip(*self.limits) - self.centre) / self.spread
        return np.column_stack([np.ones(len(scaled)), scaled])

    def _spread_km(self, design: np.ndarray) -> np.ndarray:
        return np.maximum(design @ self.spread_weights, MIN_SPREAD_KM)[:, None]

    def tracks(self, now: Steps, count: int, random: np.random.Generator | None) -> tuple[np.ndarray, np.ndarray]:
        """Latitudes and longitudes, start by step, from now to `count` steps on. Without `random`, with no error."""
        places = [(now.latitude, now.longitude)]
        for _ in range(count):
            design = self._design(now)
            step_km = now.last_km + design @ self.weights
            if random:
                step_km += self._spread_km(design) * self.errors[random.integers(len(self.errors), size=len(design))]
            places.append(moved(now.latitude, now.longitude, *step_km.T))
            now = Steps(*places[-1], now.day_of_year + MOTION_STEP_H / 24, now.wind_ms, step_km, now.last_km)
        latitudes, longitudes = np.moveaxis(np.array(places), 0, -1)
        return latitudes, longitudes
