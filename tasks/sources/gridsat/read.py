"""A GridSat-B1 file as a tile round each waypoint, and the scene that holds their pixels."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from schemas import grid
from schemas.errors import RefusedError
from tasks.sources.base import Batch, Context
from tasks.sources.formats.chunks import read_only_chunk
from tasks.sources.formats.netcdf import open_netcdf
from warehouse.scenes import Corner, cut_scene, cut_tile

VARIABLE = "irwin_cdr"
# float32 coordinates are good to about a thousandth of this.
ON_GRID_DEG = 0.015


def read(path: Path, context: Context) -> Batch:
    # xarray, unlike netCDF4's own masking, ignores valid_range. GridSat gives that in kelvin, not in
    # packed units, so applying it would hide all but 201-204 K.
    with open_netcdf(path) as dataset:
        infrared = infrared_of(dataset)
        grid_rows, grid_columns = grid_indices(infrared)
        corners, times = _corners(context.waypoints, grid_rows, grid_columns), image_times(infrared)
        if not _is_as_published(dataset[VARIABLE], grid_rows, grid_columns) or (image := _inflate(path)) is None:
            images = (_packed_image(step, grid_rows, grid_columns, list(corners.values())) for step in infrared)
            return tile_batch("gridsat", zip(times, images, strict=True), corners)
    return tile_batch("gridsat", [(times[0], image)], corners)


def _is_as_published(infrared: xr.DataArray, grid_rows: np.ndarray, grid_columns: np.ndarray) -> bool:
    """One whole image, laid out and packed as it is stored here, so that no pixel needs converting."""
    packing = [infrared.encoding.get(name, np.nan) for name in ("scale_factor", "add_offset")]
    fills = [infrared.encoding.get(name, grid.FILL) for name in ("_FillValue", "missing_value")]
    return (
        infrared.shape == (1, grid.ROWS, grid.COLUMNS)
        and all((indices == np.arange(len(indices))).all() for indices in (grid_rows, grid_columns))
        and np.allclose(packing, [grid.SCALE_K, grid.OFFSET_K], rtol=1e-6)
        and all(np.all(fill == grid.FILL) for fill in fills)
    )


def _inflate(path: Path) -> np.ndarray | None:
    images = read_only_chunk(path, VARIABLE)
    return None if images is None else images[0]


def tile_batch(source: str, images: Iterable[tuple[datetime, np.ndarray]], corners: dict[str, Corner]) -> Batch:
    """From packed images of the whole grid. Unphysical pixels count as missing."""
    rows, scenes = [], []
    for time, image in images:
        scene = cut_scene(time, image, corners.values())
        tiles = [_tile_row(waypoint_id, corner, image) for waypoint_id, corner in corners.items()]
        if all(tile["missing_fraction"] == 1 for tile in tiles):
            raise RefusedError("It has no valid pixel round any waypoint; fetch it again from another server.")
        rows += [tile | {"time": time, "source": source, "scene": scene.name} for tile in tiles]
        scenes.append(scene)
    return Batch(pd.DataFrame(rows), scenes=tuple(scenes))


def infrared_of(dataset: xr.Dataset) -> xr.DataArray:
    if VARIABLE not in dataset or set(dataset[VARIABLE].dims) != {"time", "lat", "lon"}:
        held = ", ".join(map(str, list(dataset.data_vars)[:12]))
        raise RefusedError(f"It has no {VARIABLE}(time, lat, lon), only {held}; give a GridSat-B1 file.")
    return dataset[VARIABLE].transpose("time", "lat", "lon")


def image_times(infrared: xr.DataArray) -> list[datetime]:
    if infrared["time"].dtype.kind != "M":
        raise RefusedError("Its time axis has no units; give a GridSat-B1 file.")
    # Times stored as fractions of a day are a hair off the hour.
    return list(pd.DatetimeIndex(infrared["time"].values).round("min").to_pydatetime())


def grid_indices(infrared: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of the file's rows and columns lies on the whole grid. A regional cut-out has only some."""
    latitude, longitude = infrared["lat"].values.astype(float), infrared["lon"].values.astype(float)
    rows, columns = grid.nearest_row(latitude), grid.nearest_column(longitude)
    off_north = latitude - (grid.SOUTH_DEG + rows * grid.STEP_DEG)
    off_east = (longitude - (grid.WEST_DEG + columns * grid.STEP_DEG) + 180) % 360 - 180
    if not (np.abs(np.concatenate([off_north, off_east])) < ON_GRID_DEG).all():
        raise RefusedError("Its pixels are not on GridSat-B1's 0.07° grid; give a file that was not resampled.")
    return rows, columns


def _corners(waypoints: pd.DataFrame, grid_rows: np.ndarray, grid_columns: np.ndarray) -> dict[str, Corner]:
    """The tiles that the file can speak for: all if it is whole, else those that it reaches."""
    is_whole = len(grid_rows) >= grid.ROWS and len(grid_columns) >= grid.COLUMNS
    corners = {}
    for waypoint in waypoints.itertuples():
        corner = grid.tile_corner(waypoint.latitude, waypoint.longitude)
        if is_whole or all(map(np.any, map(np.isin, grid.tile_indices(*corner), (grid_rows, grid_columns)))):
            corners[waypoint.waypoint_id] = corner
    return corners


def _packed_image(
    infrared: xr.DataArray, grid_rows: np.ndarray, grid_columns: np.ndarray, corners: list[Corner]
) -> np.ndarray:
    """The whole grid, filled in only across the box that holds the tiles. The file is one chunk, so read it once."""
    image = np.full((grid.ROWS, grid.COLUMNS), grid.FILL, np.int16)
    tiles = [grid.tile_indices(*corner) for corner in corners]
    rows = np.flatnonzero(np.isin(grid_rows, [tile[0] for tile in tiles]))
    columns = np.flatnonzero(np.isin(grid_columns, [tile[1] for tile in tiles]))
    if rows.size and columns.size:
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        image[np.ix_(grid_rows[box[0]], grid_columns[box[1]])] = grid.pack(infrared[box].values)
    return image


def _tile_row(waypoint_id: str, corner: Corner, image: np.ndarray) -> dict:
    tile = cut_tile(image, corner)
    valid = tile[tile != grid.FILL]
    min_k, mean_k = grid.OFFSET_K + grid.SCALE_K * np.array([valid.min(), valid.mean()] if valid.size else [np.nan] * 2)
    return {
        "waypoint_id": waypoint_id,
        "min_k": round(min_k, 2),
        "mean_k": round(mean_k, 4),
        "missing_fraction": 1 - valid.size / tile.size,
        "south_row": corner[0],
        "west_column": corner[1],
    }
