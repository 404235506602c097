"""Scenarios, and the wind or the seas that each brings to places at times."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from model.risk.plane import KM_PER_DEG, bracket, offsets_km, resampled
from model.risk.vortex import Vortex

SCENARIOS = 1000
HORIZON_H = 120
HOURS = np.arange(HORIZON_H + 1.0)
# The first hour of what does not happen within the horizon.
NEVER = 255
# No field is trusted further than this from the centre.
MAX_REACH_KM = 1200.0
# Covers the plane's departure from the sphere, float32's rounding, and a reach that peaks between two hours.
REACH_MARGIN_KM = 15.0
KM_PER_RAD = KM_PER_DEG * 180 / np.pi


class Field(Protocol):
    """Something round a storm's centre, such as its wind. It is built from its arrays, in their order."""

    def arrays(self) -> list[np.ndarray]: ...

    def select(self, index: slice | tuple | np.ndarray) -> Self:
        """The fields at that NumPy index of every array."""

    def reach_km(self, level: float, /) -> np.ndarray:
        """A distance from the centre beyond which it is under that level, or 0 if it is so everywhere."""

    def value_at(self, north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Possible futures of one storm, or of the storms that may yet form in one basin. Every array is row by hour.

    Where a method takes a `field`, that has the same rows. It is the wind, in m/s, unless another is given.
    """

    longitude: np.ndarray
    vortex: Vortex
    # The scenario that each row belongs to, out of `owner_count`. None if each row is a scenario of its own.
    owners: np.ndarray | None = None
    owner_count: int = SCENARIOS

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

    def rows_of(self, chosen: slice) -> slice | np.ndarray:
        """An index of the rows that belong to those scenarios."""
        if self.owners is None:
            return chosen
        return np.isin(self.owners, np.arange(self.owner_count)[chosen])

    def part(self, chosen: slice) -> "Scenarios":
        """Those scenarios alone, numbered from 0."""
        rows = self.rows_of(chosen)
        if self.owners is None:
            return Scenarios(self.longitude[rows], self.vortex.select(rows))
        numbers = np.arange(self.owner_count)[chosen]
        owners = np.searchsorted(numbers, self.owners[rows])
        return Scenarios(self.longitude[rows], self.vortex.select(rows), owners, len(numbers))

    def at(self, hours: np.ndarray) -> "Scenarios":
        """The centres and vortices at other times. The result is not hourly, so it is only for reading."""
        arrays = [resampled(array, HOURS, hours) for array in self.vortex.arrays()]
        return Scenarios(resampled(self.longitude, HOURS, hours), Vortex(*arrays), self.owners, self.owner_count)

    def may_reach(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """For each place, False if no scenario can ever bring it any wind or seas."""
        if not self.longitude.size:
            return np.zeros(len(latitudes), bool)
        return is_near_box(self.latitude, self.longitude, latitudes, longitudes, MAX_REACH_KM)

    def along(
        self,
        leads_h: np.ndarray,
        latitudes: np.ndarray,
        longitudes: np.ndarray,
        floor: float,
        field: Field | None = None,
    ) -> np.ndarray:
        """Scenario by step: the field along a path that has one place for each lead. Under `floor` it may be 0."""
        field = self.vortex if field is None else field
        latitudes = np.asarray(latitudes, np.float32)
        longitudes = np.asarray(longitudes, np.float32)
        before, share = bracket(HOURS, leads_h)
        share = share.clip(0, 1).astype(np.float32)

        reaches_km = _reach_km(field, floor)
        rows, steps = self._pairs_that_may_meet(reaches_km, before, latitudes, longitudes)
        # One index into the flattened arrays is several times as fast as a row and an hour.
        cells = rows * len(HOURS) + before[steps]
        between = _Between(cells, share[steps])
        centres = between.of(self.latitude), between.of(self.longitude)
        north_km, east_km = offsets_km(*centres, latitudes[steps], longitudes[steps])
        fields_then = type(field)(*[between.of(array) for array in field.arrays()])

        values = np.zeros((len(self.longitude), len(leads_h)), np.float32)
        is_trusted = north_km**2 + east_km**2 < MAX_REACH_KM**2
        values[rows, steps] = fields_then.value_at(north_km, east_km) * is_trusted
        return self._by_scenario(values, np.maximum, 0)

    def _pairs_that_may_meet(
        self, reaches_km: np.ndarray, before: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows and steps at which the path may be within reach. `before` is the whole hour before each step."""
        hours, hour_of_step = np.unique(before, return_inverse=True)
        starts = self.latitude[:, hours], self.longitude[:, hours]
        ends = self.latitude[:, hours + 1], self.longitude[:, hours + 1]
        storm_moves_km = _length_km(*offsets_km(*starts, *ends))
        hourly_reach_km = np.maximum(reaches_km[:, hours], reaches_km[:, hours + 1])

        # Each hour is judged at one of its steps, allowing for how far the others lie from that one.
        judged_step = np.zeros(len(hours), int)
        judged_step[hour_of_step] = np.arange(len(before))
        judged = latitudes[judged_step], longitudes[judged_step]
        from_judged_km = _length_km(*offsets_km(*(axis[hour_of_step] for axis in judged), latitudes, longitudes))
        path_spread_km = np.zeros(len(hours), np.float32)
        np.maximum.at(path_spread_km, hour_of_step, from_judged_km)

        ranges_km = _length_km(*offsets_km(*starts, *judged))
        may_meet = (hourly_reach_km > 0) & (ranges_km < hourly_reach_km + storm_moves_km + path_spread_km)
        return np.divmod(np.flatnonzero(may_meet[:, hour_of_step]), max(len(before), 1))

    def first_hours(
        self, latitudes: np.ndarray, longitudes: np.ndarray, level: float, field: Field | None = None
    ) -> np.ndarray:
        """Scenario by place: the first whole hour at which the field is at that level, or NEVER."""
        field = self.vortex if field is None else field
        latitudes = np.asarray(latitudes, np.float32)
        longitudes = np.asarray(longitudes, np.float32)
        places = _unit_vectors(latitudes, longitudes)
        reaches_km = _reach_km(field, level)
        # Place by row, so that a few places' rows lie together in memory.
        first_hours = np.full((len(latitudes), len(self.longitude)), NEVER, np.uint8)
        for hour in np.flatnonzero(reaches_km.any(axis=0)):
            centres = self.latitude[:, hour], self.longitude[:, hour]
            near, rows = _unmet_pairs_in_reach(places, _unit_vectors(*centres), reaches_km[:, hour], first_hours)
            if not len(near):
                continue
            north_km, east_km = offsets_km(centres[0][rows], centres[1][rows], latitudes[near], longitudes[near])
            fields_then = type(field)(*[array[:, hour].take(rows) for array in field.arrays()])
            is_met = fields_then.value_at(north_km, east_km) >= level
            first_hours[near[is_met], rows[is_met]] = hour
        return self._by_scenario(first_hours.T, np.minimum, NEVER)

    def _by_scenario(self, by_row: np.ndarray, worse: np.ufunc, nothing: float) -> np.ndarray:
        """Each scenario's worst over its rows, or `nothing` if it has none."""
        if self.owners is None:
            return by_row
        by_scenario = np.full((self.owner_count, by_row.shape[1]), nothing, by_row.dtype)
        for row in np.flatnonzero((by_row != nothing).any(axis=1)):
            owner = self.owners[row]
            by_scenario[owner] = worse(by_scenario[owner], by_row[row])
        return by_scenario


@dataclass(frozen=True)
class _Between:
    """Moments that each lie a share of the way from one cell of a row-by-hour array to the next."""

    cells: np.ndarray
    shares: np.ndarray

    def of(self, array: np.ndarray) -> np.ndarray:
        flat = array.ravel()
        before = flat.take(self.cells)
        after = flat[1:].take(self.cells)
        return before + self.shares * (after - before)


def _length_km(north_km: np.ndarray, east_km: np.ndarray) -> np.ndarray:
    # np.hypot guards against an overflow that cannot happen here, and takes five times as long.
    return np.sqrt(north_km**2 + east_km**2)


def _reach_km(field: Field, level: float) -> np.ndarray:
    reach_km = field.reach_km(level)
    return np.where(reach_km > 0, np.minimum(reach_km, MAX_REACH_KM) + REACH_MARGIN_KM, 0).astype(np.float32)


def _unit_vectors(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """Place by axis. The product of two is the cosine of the angle between them, at the Earth's centre."""
    latitudes_rad = np.radians(latitudes)
    longitudes_rad = np.radians(longitudes)
    from_axis = np.cos(latitudes_rad)
    vectors = [from_axis * np.cos(longitudes_rad), from_axis * np.sin(longitudes_rad), np.sin(latitudes_rad)]
    return np.column_stack(vectors).astype(np.float32)


def _unmet_pairs_in_reach(
    places: np.ndarray, centres: np.ndarray, reaches_km: np.ndarray, first_hours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The places and rows that are within reach of each other, and have no first hour yet.

    This finds the few pairs whose field is worth computing. One matrix product gives every distance.
    """
    has_reach = reaches_km > 0
    reaches_rad = reaches_km / np.float32(KM_PER_RAD)
    candidates = _within_cap_round(places, centres[has_reach], reaches_rad[has_reach])
    least_cosines = np.where(has_reach, np.cos(reaches_rad), np.float32(np.inf))
    is_pending = places[candidates] @ centres.T > least_cosines
    is_pending &= first_hours[candidates] == NEVER
    candidate_numbers, rows = np.divmod(np.flatnonzero(is_pending), len(centres))
    return candidates[candidate_numbers], rows


def _within_cap_round(places: np.ndarray, centres: np.ndarray, reaches_rad: np.ndarray) -> np.ndarray:
    """The indices of the places in one circle that holds every centre's reach."""
    middle = centres.mean(axis=0)
    middle /= np.linalg.norm(middle)
    from_middle_rad = np.arccos((centres @ middle).clip(-1, 1))
    radius_rad = min((from_middle_rad + reaches_rad).max(), np.pi)
    return np.flatnonzero(places @ middle >= np.cos(radius_rad))


def _rows_in_turn(arrays: list[np.ndarray]) -> np.ndarray:
    """Row 0 of the first array, row 1 of the second, and so on round and round."""
    rows = np.arange(len(arrays[0]))
    return np.stack(arrays)[rows % len(arrays), rows]


def is_near_box(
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
