"""A statistical track: each 6 hours' motion from the last two, place, season and wind, with its own past errors."""

from dataclasses import dataclass

import numpy as np

from model.risk.plane import moved

MOTION_STEP_H = 6
MIN_STEPS = 300
RIDGE_PENALTY = 3.0
MIN_EXPECTED_ERROR_KM = 5.0


@dataclass(frozen=True)
class Steps:
    """Storms as they are about to take a 6-hour step, in arrays of one length."""

    latitude: np.ndarray
    longitude: np.ndarray
    day_of_year: np.ndarray
    wind_ms: np.ndarray
    # The last step, and the one before it, with north and east on the last axis.
    last_km: np.ndarray
    before_km: np.ndarray

    def predictors(self) -> np.ndarray:
        """Storm by predictor: what the next step is regressed on."""
        season_rad = 2 * np.pi * self.day_of_year / 365.25
        longitude_rad = np.radians(self.longitude)
        harmonics = np.column_stack(
            [np.sin(season_rad), np.cos(season_rad), np.sin(longitude_rad), np.cos(longitude_rad)]
        )
        motions_km = np.column_stack([self.last_km, self.before_km, _lengths_km(self.last_km)])
        latitude = np.abs(self.latitude)[:, None]
        return np.column_stack(
            [motions_km, motions_km * latitude, harmonics, harmonics * latitude, latitude, latitude**2, self.wind_ms]
        )


class Motion:
    """A ridge regression of a storm's next step, fitted to one basin's best tracks.

    A second regression gives the size of error to expect. A drawn track adds the first's own residuals, scaled to that
    size. They add up from step to step, so its errors are correlated in time.
    """

    def __init__(self, steps: Steps, next_km: np.ndarray) -> None:
        predictors = steps.predictors()
        self.predictor_minima = predictors.min(axis=0)
        self.predictor_maxima = predictors.max(axis=0)
        self.predictor_means = predictors.mean(axis=0)
        self.predictor_deviations = predictors.std(axis=0) + 1e-9

        design = self._design_matrix(steps)
        penalty = RIDGE_PENALTY * np.eye(design.shape[1])
        ridge_inverse = np.linalg.solve(design.T @ design + penalty, design.T)
        # It learns the change of motion, so that few tracks leave it near to persistence.
        change_km = next_km - steps.last_km
        self.change_weights = ridge_inverse @ change_km

        residuals_km = change_km - design @ self.change_weights
        self.error_weights = ridge_inverse @ _lengths_km(residuals_km)
        self.scaled_residuals = residuals_km / self._expected_error_km(design)

    def tracks(self, now: Steps, step_count: int, random: np.random.Generator | None) -> tuple[np.ndarray, np.ndarray]:
        """Latitudes and longitudes, storm by step, from now to `step_count` steps on. Without `random`, no error."""
        latitudes = [now.latitude]
        longitudes = [now.longitude]
        for _ in range(step_count):
            now = self._after_one_step(now, random)
            latitudes.append(now.latitude)
            longitudes.append(now.longitude)
        return np.transpose(latitudes), np.transpose(longitudes)

    def _after_one_step(self, now: Steps, random: np.random.Generator | None) -> Steps:
        design = self._design_matrix(now)
        step_km = now.last_km + design @ self.change_weights
        if random:
            drawn = random.integers(len(self.scaled_residuals), size=len(design))
            step_km += self._expected_error_km(design) * self.scaled_residuals[drawn]
        north_km, east_km = step_km.T
        latitude, longitude = moved(now.latitude, now.longitude, north_km, east_km)
        day_of_year = now.day_of_year + MOTION_STEP_H / 24
        return Steps(latitude, longitude, day_of_year, now.wind_ms, last_km=step_km, before_km=now.last_km)

    def _design_matrix(self, steps: Steps) -> np.ndarray:
        """A constant and the standardised predictors, which are held within their fitted range."""
        predictors = steps.predictors().clip(self.predictor_minima, self.predictor_maxima)
        standardised = (predictors - self.predictor_means) / self.predictor_deviations
        return np.column_stack([np.ones(len(standardised)), standardised])

    def _expected_error_km(self, design: np.ndarray) -> np.ndarray:
        return np.maximum(design @ self.error_weights, MIN_EXPECTED_ERROR_KM)[:, None]


def _lengths_km(steps_km: np.ndarray) -> np.ndarray:
    north_km, east_km = steps_km.T
    return np.hypot(north_km, east_km)
