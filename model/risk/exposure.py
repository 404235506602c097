"""Scenarios, and the wind or the seas that each brings to places at times."""

from dataclasses import dataclass
from functools import cached_property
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
        return is_near_box(*self._corners, latitudes, longitudes, MAX_REACH_KM)

    @cached_property
    def _corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest of its latitudes, and of its longitudes."""
        latitudes = np.array([self.latitude.min(), self.latitude.max()])
        return latitudes, np.array([self.longitude.min(), self.longitude.max()])

    @cached_property
    def _hourly_moves_km(self) -> np.ndarray:
        starts = self.latitude[:, :-1], self.longitude[:, :-1]
        return _length_km(*offsets_km(*starts, self.latitude[:, 1:], self.longitude[:, 1:]))

    @cached_property
    def _centres(self) -> np.ndarray:
        """Hour by row by axis: the centres as unit vectors."""
        return _unit_vectors(self.latitude.T, self.longitude.T)

    @cached_property
    def _kept_reaches(self) -> dict[tuple[int, float], tuple[Field, np.ndarray]]:
        return {}

    def _reaches_km(self, field: Field, level: float) -> np.ndarray:
        """Row by hour. A fleet or a search for advice asks for the same ones hundreds of times, so they are kept."""
        key = id(field), level
        if key not in self._kept_reaches:
            reaches_km = field.reach_km(level)
            with_margin_km = np.where(reaches_km > 0, np.minimum(reaches_km, MAX_REACH_KM) + REACH_MARGIN_KM, 0)
            # Holding the field keeps its id from being given to another.
            self._kept_reaches[key] = field, with_margin_km.astype(np.float32)
        return self._kept_reaches[key][1]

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

        reaches_km = self._reaches_km(field, floor)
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
        storm_moves_km = self._hourly_moves_km[:, hours]
        hourly_reach_km = np.maximum(reaches_km[:, hours], reaches_km[:, hours + 1])

        # Each hour is judged at one of its steps, allowing for how far the others lie from that one.
        judged_step = np.zeros(len(hours), int)
        judged_step[hour_of_step] = np.arange(len(before))
        judged = latitudes[judged_step], longitudes[judged_step]
        judged_by_step = judged[0][hour_of_step], judged[1][hour_of_step]
        from_judged_km = _length_km(*offsets_km(*judged_by_step, latitudes, longitudes))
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
        reaches_rad = self._reaches_km(field, level).T / np.float32(KM_PER_RAD)
        is_candidate = _is_within_hourly_caps(places, self._centres, reaches_rad)
        # Place by row, so that each place's scenarios lie together in memory.
        first_hours = np.full((len(latitudes), len(self.longitude)), NEVER, np.uint8)
        for hour in np.flatnonzero(is_candidate.any(axis=1)):
            candidates = np.flatnonzero(is_candidate[hour])
            near, rows = _unmet_pairs_in_reach(places, candidates, self._centres[hour], reaches_rad[hour], first_hours)
            if not len(near):
                continue
            centres = self.latitude[:, hour].take(rows), self.longitude[:, hour].take(rows)
            north_km, east_km = offsets_km(*centres, latitudes.take(near), longitudes.take(near))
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


def _unit_vectors(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """The places with a last axis of three. The product of two is the cosine of the angle between them."""
    latitudes_rad = np.radians(latitudes)
    longitudes_rad = np.radians(longitudes)
    from_axis = np.cos(latitudes_rad)
    vectors = [from_axis * np.cos(longitudes_rad), from_axis * np.sin(longitudes_rad), np.sin(latitudes_rad)]
    return np.ascontiguousarray(np.stack(vectors, axis=-1), np.float32)


def _is_within_hourly_caps(places: np.ndarray, centres: np.ndarray, reaches_rad: np.ndarray) -> np.ndarray:
    """Hour by place: whether it is in one circle that holds the reach of all that hour's centres."""
    has_reach = reaches_rad > 0
    sums = (has_reach[:, None, :].astype(np.float32) @ centres)[:, 0]
    middles = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6)
    from_middle_rad = np.arccos((centres @ middles[..., None])[..., 0].clip(-1, 1))
    radii_rad = np.max(from_middle_rad + reaches_rad, axis=1, where=has_reach, initial=0)
    return middles @ places.T >= np.cos(np.minimum(radii_rad, np.pi))[:, None]


def _unmet_pairs_in_reach(
    places: np.ndarray, candidates: np.ndarray, centres: np.ndarray, reaches_rad: np.ndarray, first_hours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The candidate places and the rows that are within reach of each other, and have no first hour yet.

    This finds the few pairs whose field is worth computing. One matrix product gives every distance.
    """
    rows = np.flatnonzero(reaches_rad)
    is_in_reach = places[candidates] @ centres[rows].T > np.cos(reaches_rad[rows])
    candidate_numbers, row_numbers = np.divmod(np.flatnonzero(is_in_reach), len(rows))
    near = candidates.take(candidate_numbers)
    rows = rows.take(row_numbers)
    is_unmet = first_hours.take(near * len(centres) + rows) == NEVER
    return near[is_unmet], rows[is_unmet]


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
