"""Scenarios, and the wind that each brings to places at times."""

from dataclasses import dataclass

import numpy as np

from model.risk.plane import KM_PER_DEG, offsets_km, resampled
from model.risk.vortex import Vortex

HORIZON_H = 120
HOURS = np.arange(HORIZON_H + 1.0)
# The profile is not trusted further than this from the centre.
MAX_REACH_KM = 1200.0


@dataclass(frozen=True)
class Scenarios:
    """Possible futures of one storm. Every array is scenario by time.

    Where a method takes `floor_ms`, a wind under that may be given as 0, which saves most of the work.
    """

    longitude: np.ndarray
    vortex: Vortex

    @classmethod
    def mixed(cls, sets: list["Scenarios"]) -> "Scenarios":
        """As many as each set has, taken from the sets in turn, so that any first few are a fair sample too."""
        if len(sets) == 1:
            return sets[0]
        longitude = _rows_in_turn([each.longitude for each in sets])
        arrays_by_set = [each.vortex.arrays() for each in sets]
        mixed_arrays = [_rows_in_turn(list(same_field)) for same_field in zip(*arrays_by_set, strict=True)]
        return cls(longitude, Vortex(*mixed_arrays))

    @property
    def latitude(self) -> np.ndarray:
        return self.vortex.latitude

    def first(self, count: int) -> "Scenarios":
        return Scenarios(self.longitude[:count], self.vortex.select(slice(count)))

    def at(self, hours: np.ndarray) -> "Scenarios":
        """Hourly scenarios, interpolated to other times."""
        arrays = [resampled(array, HOURS, hours) for array in self.vortex.arrays()]
        return Scenarios(resampled(self.longitude, HOURS, hours), Vortex(*arrays))

    def may_reach(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """For each place, False if no scenario can ever bring it any wind."""
        return _is_near_box(self.latitude, self.longitude, latitudes, longitudes, MAX_REACH_KM)

    def along(self, latitudes: np.ndarray, longitudes: np.ndarray, floor_ms: float) -> np.ndarray:
        """Scenario by time: the wind in m/s along a path that has one place for each time."""
        latitudes = np.asarray(latitudes, np.float32)
        longitudes = np.asarray(longitudes, np.float32)
        north_km, east_km = offsets_km(self.latitude, self.longitude, latitudes, longitudes)
        is_near = north_km**2 + east_km**2 < self._reach_km(floor_ms) ** 2
        winds_ms = np.zeros(self.longitude.shape, np.float32)
        winds_ms[is_near] = self.vortex.select(is_near).wind_ms(north_km[is_near], east_km[is_near])
        return winds_ms

    def peaks_ms(self, latitudes: np.ndarray, longitudes: np.ndarray, floor_ms: float, times: list[int]) -> np.ndarray:
        """Time by scenario by place: the strongest wind so far, at each of those times' indices."""
        latitudes = np.asarray(latitudes, np.float32)
        longitudes = np.asarray(longitudes, np.float32)
        reaches_km = self._reach_km(floor_ms)
        peaks_ms = np.zeros((len(reaches_km), len(latitudes)), np.float32)
        peaks_by_time = []
        for time in range(max(times) + 1):
            self._raise_peaks(peaks_ms, time, latitudes, longitudes, reaches_km[:, time, None])
            if time in times:
                peaks_by_time.append(peaks_ms.copy())
        return np.array(peaks_by_time)

    def _raise_peaks(
        self, peaks_ms: np.ndarray, time: int, latitudes: np.ndarray, longitudes: np.ndarray, reach_km: np.ndarray
    ) -> None:
        """Raises `peaks_ms`, scenario by place, to the winds of one time, wherever those are stronger."""
        centres = self.latitude[:, time, None], self.longitude[:, time, None]
        candidates = np.flatnonzero(_is_near_box(*centres, latitudes, longitudes, reach_km.max()))
        if not len(candidates) or not reach_km.any():
            return
        north_km, east_km = offsets_km(*centres, latitudes[candidates], longitudes[candidates])
        scenarios, columns = np.nonzero(north_km**2 + east_km**2 < reach_km**2)
        vortex = self.vortex.select((scenarios, time))
        winds_ms = vortex.wind_ms(north_km[scenarios, columns], east_km[scenarios, columns])
        places = candidates[columns]
        peaks_ms[scenarios, places] = np.maximum(peaks_ms[scenarios, places], winds_ms)

    def _reach_km(self, wind_ms: float) -> np.ndarray:
        return self.vortex.reach_km(wind_ms).clip(max=MAX_REACH_KM)


def _rows_in_turn(arrays: list[np.ndarray]) -> np.ndarray:
    """Row 0 of the first array, row 1 of the second, and so on round and round."""
    rows = np.arange(len(arrays[0]))
    return np.stack(arrays)[rows % len(arrays), rows]


def _is_near_box(
    centre_latitudes: np.ndarray,
    centre_longitudes: np.ndarray,
    latitudes: np.ndarray,
    longitudes: np.ndarray,
    reach_km: float,
) -> np.ndarray:
    """Whether each place is within reach of the box round all these centres."""
    reach_deg = reach_km / KM_PER_DEG
    south = centre_latitudes.min() - reach_deg
    north = centre_latitudes.max() + reach_deg

    middle_longitude = (centre_longitudes.min() + centre_longitudes.max()) / 2
    from_middle_deg = np.abs((longitudes - middle_longitude + 180) % 360 - 180)
    from_side_deg = from_middle_deg - np.ptp(centre_longitudes) / 2
    # The way to a centre may run poleward of the place, where degrees of longitude are shorter.
    poleward_latitudes = np.minimum(np.abs(latitudes) + reach_deg / 2, 89)
    is_near_in_longitude = from_side_deg * np.cos(np.radians(poleward_latitudes)) < reach_deg
    return (south < latitudes) & (latitudes < north) & is_near_in_longitude
