"""Where each scenario's wind blows at a whole hour, within the forecast and past its end."""

from dataclasses import replace

import numpy as np

from model.risk.exposure import HORIZON_H, HOURS, KM_PER_RAD, MAX_REACH_KM, Scenarios
from model.risk.plane import moved, offsets_km

# Past the forecast, a storm keeps its motion of the first of these spans. Each scenario departs from that as it did
# over the second, since over a short one its errors wander, and would scatter it far faster than they have grown.
LATEST_MOTION_H = 12
OWN_MOTION_H = 48


class Footprints:
    """The areas in which one storm's scenarios blow at least a given wind."""

    def __init__(self, scenarios: Scenarios, wind_ms: float) -> None:
        self.scenarios = scenarios
        self.wind_ms = wind_ms
        self.owners = np.arange(len(scenarios.longitude)) if scenarios.owners is None else scenarios.owners
        reaches_rad = np.minimum(scenarios.vortex.reach_km(wind_ms), MAX_REACH_KM) / KM_PER_RAD
        self.least_cosines = np.where(reaches_rad > 0, np.cos(reaches_rad), np.inf).astype(np.float32)
        self.centres = _unit_vectors(scenarios.latitude, scenarios.longitude)

    def meetings(self, hour: int, latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a place and a scenario in which the wind blows there at that hour."""
        latitudes = latitudes.astype(np.float32)
        longitudes = longitudes.astype(np.float32)
        cosines = _unit_vectors(latitudes, longitudes) @ self.centres[:, hour].T
        places, rows = np.divmod(np.flatnonzero(cosines > self.least_cosines[:, hour]), max(len(self.owners), 1))
        if not len(places):
            return places, rows

        vortex = self.scenarios.vortex.select((slice(None), hour)).select(rows)
        centre_longitudes = self.scenarios.longitude[:, hour][rows]
        north_km, east_km = offsets_km(vortex.latitude, centre_longitudes, latitudes[places], longitudes[places])
        is_met = vortex.value_at(north_km, east_km) >= self.wind_ms
        return places[is_met], self.owners[rows[is_met]]


def carried_on(scenarios: Scenarios) -> Scenarios:
    """The scenarios by dead reckoning from the forecast's end, which becomes their hour 0. Nothing weakens them."""
    motion_km_per_h = _last_motion_km_per_h(scenarios, LATEST_MOTION_H)
    if scenarios.owners is None:
        own_km_per_h = _last_motion_km_per_h(scenarios, OWN_MOTION_H)
        motion_km_per_h = own_km_per_h + (motion_km_per_h - own_km_per_h).mean(axis=1, keepdims=True)
    north_km, east_km = motion_km_per_h * HOURS.astype(np.float32)
    latitude, longitude = moved(*_centres(scenarios, HORIZON_H), north_km, east_km)

    last_arrays = [array[:, [HORIZON_H]].repeat(len(HOURS), axis=1) for array in scenarios.vortex.arrays()]
    vortex = replace(type(scenarios.vortex)(*last_arrays), latitude=latitude)
    return replace(scenarios, longitude=longitude, vortex=vortex)


def _last_motion_km_per_h(scenarios: Scenarios, span_h: int) -> np.ndarray:
    """North and east, by row: the mean motion over the forecast's last so many hours."""
    return np.array(offsets_km(*_centres(scenarios, HORIZON_H - span_h), *_centres(scenarios, HORIZON_H))) / span_h


def _centres(scenarios: Scenarios, hour: int) -> tuple[np.ndarray, np.ndarray]:
    return scenarios.latitude[:, [hour]], scenarios.longitude[:, [hour]]


def _unit_vectors(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """The same shape with one more axis. The product of two is the cosine of the angle between them."""
    latitudes_rad = np.radians(latitudes)
    longitudes_rad = np.radians(longitudes)
    from_axis = np.cos(latitudes_rad)
    vectors = [from_axis * np.cos(longitudes_rad), from_axis * np.sin(longitudes_rad), np.sin(latitudes_rad)]
    return np.stack(vectors, axis=-1)
