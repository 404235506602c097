"""The chance of a gale, and the doubt, on the grids that maps are shaded from. A fleet's maps share the work."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import contourpy
import numpy as np

from model.risk.exposure import NEVER
from schemas.geo import wrap_longitude
from tasks.risk.weather import GALE_KT, Weather
from tasks.voyage.base_map import Box

CONTOUR_CHANCES = (0.05, 0.3, 0.6, 0.9)
# The contours are a picture, so they make do with fewer scenarios than the chances do.
CONTOUR_SCENARIOS = slice(200)
# A map takes the finest of these steps that gives it no more than so many columns. Each divides 90.
STEPS_DEG = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 6.0)
MAX_COLUMNS = 48

# One lead for every place, or a function that gives each its own from its longitude and latitude.
Leads = float | np.ndarray | Callable[[np.ndarray, np.ndarray], np.ndarray]


class SeaGrid:
    """Grids over the whole globe, each point of which is worked out when a map first shows it."""

    def __init__(self, weather: Weather) -> None:
        self._weather = weather.part(CONTOUR_SCENARIOS)
        # By step: the chances of a gale and the first leads of doubt, by row and column. NaN is still to do.
        self._grids: dict[float, np.ndarray] = {}

    def gale_contours(self, box: Box) -> contourpy.ContourGenerator:
        """Of the chance of 34 kt at fixed places within the forecast."""
        longitudes, latitudes, (chances, _) = self._within(box)
        return _contours(longitudes, latitudes, chances)

    def doubt_contours(self, box: Box, by_h: Leads) -> contourpy.ContourGenerator:
        """Of a field that is 1 where a place is in doubt by that lead, and 0 elsewhere."""
        longitudes, latitudes, (_, doubt_from_h) = self._within(box)
        if callable(by_h):
            by_h = by_h(longitudes, latitudes) if np.isfinite(doubt_from_h).any() else 0.0
        return _contours(longitudes, latitudes, (doubt_from_h <= by_h).astype(float))

    def _within(self, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The longitudes and latitudes of a grid that covers the box, and both its fields."""
        roomy_steps_deg = [step for step in STEPS_DEG if (box.east - box.west) / step <= MAX_COLUMNS]
        step_deg = min(roomy_steps_deg, default=max(STEPS_DEG))
        column_count = round(360 / step_deg)
        if step_deg not in self._grids:
            self._grids[step_deg] = np.full((2, column_count // 2 + 1, column_count), np.nan, np.float32)
        grid = self._grids[step_deg]

        steps_east, steps_north = np.meshgrid(
            _steps_round(box.west, box.east, step_deg), _steps_round(box.south, box.north, step_deg)
        )
        longitudes = steps_east * step_deg
        latitudes = steps_north * step_deg
        rows = steps_north + column_count // 4
        columns = steps_east % column_count
        is_new = np.isnan(grid[0, rows, columns])
        if is_new.any():
            grid[:, rows[is_new], columns[is_new]] = self._fields(latitudes[is_new], wrap_longitude(longitudes[is_new]))
        return longitudes, latitudes, grid[:, rows, columns]

    def _fields(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        chances = (self._weather.first_hours(latitudes, longitudes, GALE_KT) < NEVER).mean(axis=0)
        doubt_from_h = np.full(len(latitudes), np.inf)
        for arrives_h in self._weather.known.doubts_at(latitudes, longitudes).values():
            doubt_from_h = np.minimum(doubt_from_h, arrives_h)
        return np.array([chances, doubt_from_h])


_GRIDS: WeakKeyDictionary[Weather, SeaGrid] = WeakKeyDictionary()


def sea_grid_of(weather: Weather) -> SeaGrid:
    """The same one for as long as that weather is in use."""
    if weather not in _GRIDS:
        _GRIDS[weather] = SeaGrid(weather)
    return _GRIDS[weather]


def _steps_round(low_deg: float, high_deg: float, step_deg: float) -> np.ndarray:
    return np.arange(np.floor(low_deg / step_deg), np.ceil(high_deg / step_deg) + 1).astype(int)


def _contours(longitudes: np.ndarray, latitudes: np.ndarray, values: np.ndarray) -> contourpy.ContourGenerator:
    return contourpy.contour_generator(longitudes, latitudes, values, line_type="Separate", fill_type="OuterOffset")
