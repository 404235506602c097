"""TCIR: four-channel frames round the storms of 2003-2017, with the US agencies' best tracks."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from schemas.geo import distance_km
from schemas.period import CYCLE
from schemas.tables import FRAMES
from tasks.console import progress_bar
from tasks.sources.base import Batch, Context, Source
from tasks.sources.formats.pandas_hdf import read_fixed_table
from tasks.sources.us_tracks import us_track_rows
from warehouse.frames import FRAME_SHAPE, Frame, pack_frame

COLUMNS = {"ID": "track_id", "lat": "latitude", "lon": "longitude", "Vmax": "wind_kt", "MSLP": "pressure_hpa"}
ATCF_BASINS = {"W": "WP", "L": "AL", "E": "EP", "C": "CP", "I": "IO", "S": "SH"}
# Two ids this close at one time are one storm that changed basin.
SAME_PLACE_KM = 50
MAX_FRAMES = 1_000_000
# TCIR puts the channel last, and the warehouse puts it first.
FILE_FRAME_SHAPE = (*FRAME_SHAPE[1:], FRAME_SHAPE[0])
CACHE_BYTES = 256 * 2**20


def read(path: Path, context: Context) -> Batch:
    """A row for each frame, with the storms' 6-hourly tracks.

    The frames are read one at a time, and twice: to describe them now, and to store them once they have passed.
    """
    fixes = us_track_rows("tcir", _read_info(path))
    fixes, notes = _one_id_for_each_storm(fixes)
    rows = pd.DataFrame([frame.row for frame in _frames(path, fixes, "Checking")], index=fixes.index)
    lacks_infrared = rows["ir_missing_fraction"] == 1
    if lacks_infrared.all():
        raise RefusedError("No frame has an infrared pixel in kelvin; give a TCIR file as it was published.")
    if lacks_infrared.any():
        notes.append(f"{int(lacks_infrared.sum()):,} frames have no infrared")
    rows = rows.assign(source="tcir", track_id=fixes["track_id"], storm_id=fixes["track_id"])
    # The winds between the synoptic hours are interpolated from the next fix, which would leak the future.
    tracks = fixes[fixes["time"] == fixes["time"].dt.floor(CYCLE)]
    frames = _frames(path, fixes[rows["scene"].notna()], "Storing")
    return Batch(rows, scenes=frames, tracks=tracks if len(tracks) else None, notes=tuple(notes))


def _read_info(path: Path) -> pd.DataFrame:
    """The file's info table: the fix at which each frame was taken."""
    if not h5py.is_hdf5(path):
        raise RefusedError("It is not an HDF5 file; if it is a .tar.gz, unpack it and give the .h5 inside.")
    with h5py.File(path) as file:
        if "matrix" not in file or "info" not in file or file["matrix"].shape[1:] != FILE_FRAME_SHAPE:
            raise RefusedError("It has no info table beside a matrix of 201 x 201 x 4 frames; give a TCIR file.")
        if not 0 < len(file["matrix"]) <= MAX_FRAMES:
            raise RefusedError(f"It has {len(file['matrix']):,} frames; give a file of 1 to {MAX_FRAMES:,}.")
        info = read_fixed_table(file["info"], len(file["matrix"])).rename(columns=COLUMNS)
    # An id is the season, the storm's number and the basin's letter, such as 201616L.
    ids = info["track_id"].astype(str)
    season = ids.str[:4]
    storm_number = ids.str[4:6]
    basin = ids.str[-1].map(ATCF_BASINS)
    return info.assign(
        track_id=ids,
        time=pd.to_datetime(info["time"].astype(str), format="%Y%m%d%H"),
        season=season.astype(int),
        agency_number=basin + storm_number + season,
    )


def _one_id_for_each_storm(fixes: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The fixes with each storm under its first id, and a note on each id that was merged.

    A storm under two ids would otherwise count twice, and could stand on both sides of a split.
    """
    first_ids = _first_ids(fixes)
    ids = fixes["track_id"].replace(first_ids)
    merged = fixes.assign(track_id=ids, storm_id=ids)
    # Where both ids have a fix at one time, the first id's stands.
    original_keys = set(zip(fixes["track_id"], fixes["time"], strict=True))
    is_time_taken = np.array([key in original_keys for key in zip(ids, fixes["time"], strict=True)])
    is_copy = (ids != fixes["track_id"]) & is_time_taken
    notes = [f"{later} is {first} under another id" for later, first in first_ids.items()]
    return merged[~is_copy], notes


def _first_ids(fixes: pd.DataFrame) -> dict[str, str]:
    """For each id that is at some time in the same place as a lower one, that storm's lowest id."""
    places = fixes[["track_id", "time", "latitude", "longitude"]].drop_duplicates(["track_id", "time"])
    pairs = places.merge(places, on="time", suffixes=("_a", "_b"))
    pairs = pairs[pairs["track_id_a"] < pairs["track_id_b"]]
    apart_km = distance_km(pairs["latitude_a"], pairs["longitude_a"], pairs["latitude_b"], pairs["longitude_b"])
    together = pairs[apart_km <= SAME_PLACE_KM]
    id_pairs = set(zip(together["track_id_a"], together["track_id_b"], strict=True))
    first_ids: dict[str, str] = {}
    for lower, higher in sorted(id_pairs):
        first_ids[higher] = first_ids.get(lower, lower)
    return first_ids


def _frames(path: Path, fixes: pd.DataFrame, activity: str) -> Iterator[Frame]:
    with h5py.File(path, rdcc_nbytes=CACHE_BYTES) as file, progress_bar(f"{activity} frames", len(fixes)) as advance:
        matrix = file["matrix"]
        for fix in fixes.itertuples():
            channels = np.moveaxis(matrix[fix.Index], -1, 0)
            yield Frame(fix.time, fix.latitude, fix.longitude, pack_frame(channels))
            advance(1)


SOURCE = Source("tcir", FRAMES, read)
