"""How far doubt reaches: from a storm that is overdue, and from a sea that nothing vouches for."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from model.risk.exposure import HOURS
from schemas.geo import BASIN_NAMES, distance_km
from warehouse.query import basins_of

# How far a large storm's gales reach from its centre.
GALE_REACH_KM = 500.0
# How fast a storm may drift from the track that it is carried on. `make reach` measures how often that is enough.
GROWTH_KM_PER_H = 25.0
# How fast a storm may be moving if nothing says how it moves.
FASTEST_KM_PER_H = 60.0
# For each basin, the time within which its storms have brought gales to each cell outside it. `make reach` fits it.
REACH_FILE = Path(__file__).with_name("basin_reach.csv")
CELL_DEG = 2


class Doubt(Protocol):
    """Something that is not known, and that could bring a gale."""

    @property
    def reason(self) -> str:
        """One sentence that names what is in doubt."""

    def arrives_h(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """For each place, the first lead at which it is in doubt, or infinity."""


@dataclass(frozen=True)
class UncoveredBasin:
    """A basin that may hold a storm of which nothing is known."""

    basin: str
    cause: str

    @property
    def reason(self) -> str:
        return f"Storms in the {BASIN_NAMES[self.basin]} are not ruled out: {self.cause}."

    def arrives_h(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        reach_h = _basin_reach_h(self.basin)[cells_of(latitudes, longitudes)]
        # Nobody lists the South Atlantic's storms, so this is asked for every path, and basins_of takes a query.
        if self.basin == "SA" and np.all(np.asarray(latitudes) >= 0):
            return reach_h
        return np.where(basins_of(latitudes, longitudes) == self.basin, 0.0, reach_h)


@dataclass(frozen=True)
class GrowingCircle:
    """A system that may be anywhere within a growing circle round the track that it is carried on."""

    reason: str
    # Hour by hour.
    latitude: np.ndarray
    longitude: np.ndarray
    fix_age_h: float
    growth_km_per_h: float = GROWTH_KM_PER_H

    def arrives_h(self, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        ranges_km = distance_km(self.latitude[:, None], self.longitude[:, None], latitudes, longitudes)
        # No cyclone crosses the equator, though its gales may.
        is_same_hemisphere = (latitudes < 0) == (self.latitude[0] < 0)
        since_fix_h = self.fix_age_h + HOURS[:, None]
        growth_km = np.where(is_same_hemisphere, self.growth_km_per_h * since_fix_h, 0.0)
        is_within = ranges_km <= GALE_REACH_KM + growth_km
        first_h = HOURS[is_within.argmax(axis=0)]
        return np.where(is_within.any(axis=0), first_h, np.inf)


def cells_of(latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each place's cell, as its row from the south pole and its column east from the date line."""
    rows = np.minimum((np.asarray(latitudes) + 90) // CELL_DEG, 180 // CELL_DEG - 1)
    columns = (np.asarray(longitudes) + 180) % 360 // CELL_DEG
    return rows.astype(int), columns.astype(int) % (360 // CELL_DEG)


@cache
def _basin_reach_h(basin: str) -> np.ndarray:
    """For each cell, how soon the basin's storms have brought it a gale, or infinity."""
    reach_h = np.full((180 // CELL_DEG, 360 // CELL_DEG), np.inf)
    with REACH_FILE.open() as file:
        rows = [row for row in csv.DictReader(file) if row["basin"] == basin]
    latitudes = np.array([row["lat"] for row in rows], float)
    longitudes = np.array([row["lon"] for row in rows], float)
    reach_h[cells_of(latitudes, longitudes)] = np.array([row["hours"] for row in rows], float)
    return reach_h
