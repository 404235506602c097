"""Scenarios, and the wind that each brings to places at times."""

from dataclasses import dataclass, fields

import numpy as np

from model.risk.plane import KM_PER_DEG, offsets_km, resampled
from model.risk.vortex import Vortex

HORIZON_H = 120
HOURS = np.arange(HORIZON_H + 1.0)
# The profile is not trusted further than this from the centre.
MAX_REACH_KM = 1200.0


@dataclass(frozen=True)
class Scenarios:
    """Every array is scenario by time. A wind under `floor_ms` may be given as 0, which saves most of the work."""

    longitude: np.ndarray
    vortex: Vortex

    @classmethod
    def mixed(cls, sets: list["Scenarios"]) -> "Scenarios":
        """As many as each set has, taken from the sets in turn, so that any first few are a fair sample too."""
        if len(sets) == 1:
            return sets[0]
        numbers = np.arange(len(sets[0].longitude))

        def in_turn(arrays: list[np.ndarray]) -> np.ndarray:
            return np.stack(arrays)[numbers % len(sets), numbers]

        vortex = Vortex(*(in_turn([getattr(each.vortex, field.name) for each in sets]) for field in fields(Vortex)))
        return cls(in_turn([each.longitude for each in sets]), vortex)

    @property
    def latitude(self) -> np.ndarray:
        return self.vortex.latitude

    def _pick(self, index: object) -> Vortex:
        return Vortex(*(getattr(self.vortex, field.name)[index] for field in fields(Vortex)))

    def first(self, count: int) -> "Scenarios":
        return Scenarios(self.longitude[:count], self._pick(slice(count)))

    def at(self, hours: np.ndarray) -> "Scenarios":
        """Hourly scenarios at other times."""
        arrays = (resampled(getattr(self.vortex, field.name), HOURS, hours) for field in fields(Vortex))
        return Scenarios(resampled(self.longitude, HOURS, hours), Vortex(*arrays))

    def may_reach(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        return _near_box(self.latitude, self.longitude, latitudes, longitudes, MAX_REACH_KM)

    def along(self, latitudes: np.ndarray, longitudes: np.ndarray, floor_ms: float) -> np.ndarray:
        """Scenario by time: the wind at one place for each time."""
        winds_ms = np.zeros(self.longitude.shape, np.float32)
        north_km, east_km = offsets_km(self.latitude, self.longitude, *_single(latitudes, longitudes))
        is_near = north_km**2 + east_km**2 < self.vortex.reach_km(floor_ms).clip(max=MAX_REACH_KM) ** 2
        winds_ms[is_near] = self._pick(is_near).wind_ms(north_km[is_near], east_km[is_near])
        return winds_ms

    def peaks_ms(self, latitudes: np.ndarray, longitudes: np.ndarray, floor_ms: float, times: list[int]) -> np.ndarray:
        """Time by scenario by place: the strongest wind so far, at each of those times' indices."""
        reaches_km, found = self.vortex.reach_km(floor_ms).clip(max=MAX_REACH_KM), []
        peaks_ms, (latitudes, longitudes) = (
            np.zeros((len(reaches_km), len(latitudes)), np.float32),
            _single(latitudes, longitudes),
        )
        for time in range(max(times) + 1):
            centres, reach_km = (self.latitude[:, time, None], self.longitude[:, time, None]), reaches_km[:, time, None]
            places = np.flatnonzero(_near_box(*centres, latitudes, longitudes, reach_km.max()))
            if len(places) and reach_km.any():
                north_km, east_km = offsets_km(*centres, latitudes[places], longitudes[places])
                rows, columns = np.nonzero(north_km**2 + east_km**2 < reach_km**2)
                winds_ms = self._pick((rows, time)).wind_ms(north_km[rows, columns], east_km[rows, columns])
                peaks_ms[rows, places[columns]] = np.maximum(peaks_ms[rows, places[columns]], winds_ms)
            if time in times:
                found.append(peaks_ms.copy())
        return np.array(found)


def _single(latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(latitudes, np.float32), np.asarray(longitudes, np.float32)


def _near_box(
    north: np.ndarray, east: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray, reach_km: float
) -> np.ndarray:
    """Whether each place is within reach of the box round all these centres."""
    reach_deg = reach_km / KM_PER_DEG
    across_deg = np.abs((longitudes - (east.min() + east.max()) / 2 + 180) % 360 - 180) - np.ptp(east) / 2
    narrowing = np.cos(np.radians(np.minimum(np.abs(latitudes) + reach_deg / 2, 89)))
    return (
        (north.min() - reach_deg < latitudes)
        & (latitudes < north.max() + reach_deg)
        & (across_deg * narrowing < reach_deg)
    )
