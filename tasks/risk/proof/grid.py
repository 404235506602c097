"""Our chances over a whole basin's sea, from every storm, formed or not."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from schemas.tables.tracks import THRESHOLDS_KT
from tasks.risk.proof.tallies import GRID, LEADS_H, Series, Tallies
from tasks.risk.proof.truth import TRUTHS, BestTrack
from tasks.risk.weather import Weather
from tasks.sources.geography import is_land
from warehouse.query import basins_of

# Few best tracks go further from the equator.
MAX_LATITUDE = 60


@dataclass(frozen=True)
class BasinGrid:
    """The points at sea in one basin, and the storms that it had."""

    basin: str
    latitudes: np.ndarray
    longitudes: np.ndarray
    tracks: list[BestTrack]

    @classmethod
    def of(cls, basin: str, step_deg: float, tracks: list[BestTrack]) -> "BasinGrid":
        """The points are the middles of cells of that size."""
        rows = np.arange(-MAX_LATITUDE + step_deg / 2, MAX_LATITUDE, step_deg)
        columns = np.arange(-180 + step_deg / 2, 180, step_deg)
        latitudes, longitudes = (axis.ravel() for axis in np.meshgrid(rows, columns, indexing="ij"))
        is_kept = ~is_land(latitudes, longitudes) & (basins_of(latitudes, longitudes) == basin)
        own_tracks = [track for track in tracks if (track.fixes["basin"] == basin).any()]
        return cls(basin, latitudes[is_kept], longitudes[is_kept], own_tracks)

    def nearest_storm_id(self, at: datetime) -> str:
        """The storm that a time's cases are resampled with: the one whose middle is nearest in time."""

        def apart(track: BestTrack) -> timedelta:
            return abs(track.times[len(track.times) // 2] - at)

        return min(self.tracks, key=apart).storm_id if self.tracks else self.basin


def tally_grid(
    tallies: Tallies, grid: BasinGrid, weather: Weather, tracks: list[BestTrack], warned_ids: set[str]
) -> None:
    """Adds the cases of one basin at one time. The storms that have been warned on by then count as formed."""
    known = weather.known
    chances = weather.chances(grid.latitudes, grid.longitudes, LEADS_H)
    chances["p34_formed"] = (chances["p34"] - chances["p34_unformed"]).round(9)

    met = [track for track in tracks if track.meets_forecast(known.at)]
    formed = [track for track in met if track.storm_id in warned_ids]
    formed_hours = _first_hours(grid, formed, known.at)
    unformed_hours = _first_hours(grid, [track for track in met if track not in formed], known.at)

    storm_id = grid.nearest_storm_id(known.at)
    for truth, *hours in zip(TRUTHS, formed_hours, unformed_hours, strict=True):
        for event, is_seen in _events_seen(*hours).items():
            tallies.add(Series(GRID, truth, event), storm_id, grid.basin, chances[event], is_seen)


def _first_hours(grid: BasinGrid, tracks: list[BestTrack], at: datetime) -> np.ndarray:
    """Truth by wind by place: the first hour at which any of those storms covers it, or infinity."""
    first_hours = np.full((len(TRUTHS), len(THRESHOLDS_KT), len(grid.latitudes)), np.inf)
    for track in tracks:
        first_hours = np.minimum(first_hours, track.first_hours(at, grid.latitudes, grid.longitudes))
    return first_hours


def _events_seen(formed_hours: np.ndarray, unformed_hours: np.ndarray) -> dict[str, np.ndarray]:
    """Whether each event came, lead by place, from first hours that are wind by place.

    As in the chances, a gale from both a formed and an unformed storm counts as the formed one's.
    """
    first_hours = np.minimum(formed_hours, unformed_hours)
    seen = {f"p{wind_kt}": hours <= LEADS_H[:, None] for wind_kt, hours in zip(THRESHOLDS_KT, first_hours, strict=True)}
    is_from_formed = formed_hours[0] <= LEADS_H[:, None]
    return {**seen, "p34_formed": is_from_formed, "p34_unformed": seen["p34"] & ~is_from_formed}
