"""A GridSat-B1 file as a tile round each waypoint, and the scene that holds their pixels."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from rasterio.transform import Affine
from rasterio.windows import Window

from schemas import grid
from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from tasks.sources.base import Batch, Context
from tasks.sources.formats.chunks import read_only_chunk
from tasks.sources.formats.netcdf import open_netcdf
from warehouse.scenes import Corner, cut_scene, cut_tile

VARIABLE = "irwin_cdr"
# float32 coordinates are good to about a thousandth of this.
ON_GRID_DEG = 0.015


def read(path: Path, context: Context) -> Batch:
    """A file as the producer published it takes a fast path. Any other, such as a regional cut-out, is cropped."""
    # xarray, unlike netCDF4's own masking, ignores valid_range. GridSat gives that in kelvin, not in
    # packed units, so applying it would hide all but 201-204 K.
    with open_netcdf(path) as dataset:
        infrared = infrared_of(dataset)
        grid_rows, grid_columns = grid_indices(infrared)
        corners = _corners(context.waypoints, grid_rows, grid_columns)
        times = image_times(infrared)
        stored_images = None
        if _is_as_published(dataset[VARIABLE], grid_rows, grid_columns):
            stored_images = read_only_chunk(path, VARIABLE)
        if stored_images is None:
            images = (_cropped_image(image, grid_rows, grid_columns, list(corners.values())) for image in infrared)
            return tile_batch("gridsat", zip(times, images, strict=True), corners)
    # Cutting the tiles needs no open file, so other threads may have the NetCDF lock meanwhile.
    return tile_batch("gridsat", zip(times, stored_images, strict=True), corners)


def _is_as_published(infrared: xr.DataArray, grid_rows: np.ndarray, grid_columns: np.ndarray) -> bool:
    """True for one whole image, laid out and packed as it is stored here, so that no pixel needs converting."""
    if infrared.shape != (1, grid.ROWS, grid.COLUMNS):
        return False
    if not np.array_equal(grid_rows, np.arange(grid.ROWS)) or not np.array_equal(grid_columns, np.arange(grid.COLUMNS)):
        return False
    packing = [infrared.encoding.get(name, np.nan) for name in ("scale_factor", "add_offset")]
    fills = [infrared.encoding.get(name, grid.FILL) for name in ("_FillValue", "missing_value")]
    has_same_packing = np.allclose(packing, [grid.SCALE_K, grid.OFFSET_K], rtol=1e-6)
    has_same_fill = all(np.all(fill == grid.FILL) for fill in fills)
    return has_same_packing and has_same_fill


def _cropped_image(
    infrared: xr.DataArray, grid_rows: np.ndarray, grid_columns: np.ndarray, corners: list[Corner]
) -> np.ndarray:
    """A packed image of the whole grid, filled in only across the box that holds the tiles.

    The file may be one chunk, so it is cropped once for all the tiles. The box is given in pixels and not in degrees,
    because longitudes may jump at the date line or at Greenwich.
    """
    # Imported here because it adds half a second to every command that lists the sources, and few files are cropped.
    import rioxarray  # noqa: F401  (adds .rio to xarray)

    image = np.full((grid.ROWS, grid.COLUMNS), grid.FILL, np.int16)
    tiles = [grid.tile_indices(*corner) for corner in corners]
    rows = _span_holding(grid_rows, [tile_rows for tile_rows, _ in tiles])
    columns = _span_holding(grid_columns, [tile_columns for _, tile_columns in tiles])
    if rows is None or columns is None:
        return image
    raster = infrared.rio.set_spatial_dims("lon", "lat")
    # rioxarray cannot work out the size of a pixel from a file that is one pixel wide.
    raster = raster.rio.write_transform(Affine.scale(grid.STEP_DEG))
    box_k = raster.rio.isel_window(Window.from_slices(rows, columns))
    image[np.ix_(grid_rows[rows], grid_columns[columns])] = grid.pack(box_k.values)
    return image


def _span_holding(file_indices: np.ndarray, tile_indices: list[np.ndarray]) -> slice | None:
    """The shortest run of the file's rows, or columns, that holds all that it has of the tiles. None if it has none."""
    places = np.flatnonzero(np.isin(file_indices, tile_indices))
    return slice(int(places[0]), int(places[-1]) + 1) if places.size else None


def tile_batch(source: str, images: Iterable[tuple[datetime, np.ndarray]], corners: dict[str, Corner]) -> Batch:
    """A row for each tile and a scene for each time, from packed images of the whole grid.

    Unphysical pixels count as missing.
    """
    rows = []
    scenes = []
    for time, image in images:
        scene = cut_scene(time, image, corners.values())
        tiles = [_tile_row(waypoint_id, corner, image) for waypoint_id, corner in corners.items()]
        if all(tile["missing_fraction"] == 1 for tile in tiles):
            raise RefusedError("It has no valid pixel round any waypoint; fetch it again from another server.")
        rows += [tile | {"time": time, "source": source, "scene": scene.name} for tile in tiles]
        scenes.append(scene)
    return Batch(pd.DataFrame(rows), scenes=tuple(scenes))


def infrared_of(dataset: xr.Dataset) -> xr.DataArray:
    """The infrared window's brightness temperature in kelvin, by time, latitude and longitude."""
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
    latitudes = infrared["lat"].values.astype(float)
    longitudes = infrared["lon"].values.astype(float)
    rows = grid.nearest_row(latitudes)
    columns = grid.nearest_column(longitudes)
    off_north_deg = latitudes - (grid.SOUTH_DEG + rows * grid.STEP_DEG)
    off_east_deg = wrap_longitude(longitudes - (grid.WEST_DEG + columns * grid.STEP_DEG))
    offsets_deg = np.concatenate([off_north_deg, off_east_deg])
    if not (np.abs(offsets_deg) < ON_GRID_DEG).all():
        raise RefusedError("Its pixels are not on GridSat-B1's 0.07° grid; give a file that was not resampled.")
    return rows, columns


def _corners(waypoints: pd.DataFrame, grid_rows: np.ndarray, grid_columns: np.ndarray) -> dict[str, Corner]:
    """The tiles that the file can speak for: all if it is whole, else those that it reaches."""
    is_whole = len(grid_rows) >= grid.ROWS and len(grid_columns) >= grid.COLUMNS
    corners = {}
    for waypoint in waypoints.itertuples():
        corner = grid.tile_corner(waypoint.latitude, waypoint.longitude)
        if is_whole or _reaches_tile(grid_rows, grid_columns, corner):
            corners[waypoint.waypoint_id] = corner
    return corners


def _reaches_tile(grid_rows: np.ndarray, grid_columns: np.ndarray, corner: Corner) -> bool:
    tile_rows, tile_columns = grid.tile_indices(*corner)
    return bool(np.isin(tile_rows, grid_rows).any() and np.isin(tile_columns, grid_columns).any())


def _tile_row(waypoint_id: str, corner: Corner, image: np.ndarray) -> dict:
    south_row, west_column = corner
    tile = cut_tile(image, corner)
    valid = tile[tile != grid.FILL]
    min_k = mean_k = np.nan
    if valid.size:
        min_k = grid.OFFSET_K + grid.SCALE_K * np.float64(valid.min())
        mean_k = grid.OFFSET_K + grid.SCALE_K * valid.mean()
    return {
        "waypoint_id": waypoint_id,
        "min_k": round(min_k, 2),
        "mean_k": round(mean_k, 4),
        "missing_fraction": 1 - valid.size / tile.size,
        "south_row": south_row,
        "west_column": west_column,
    }
