"""One stored tile as a file for other programs."""

from datetime import datetime
from pathlib import Path

import numpy as np
import rioxarray  # noqa: F401  (adds .rio to xarray)
import xarray as xr
from PIL import Image

from schemas import grid
from schemas.errors import CyclaneError
from tasks.sources.formats.netcdf import NETCDF_LOCK
from warehouse.home import Home
from warehouse.query import connect
from warehouse.scenes import read_tile

PNG_WHITE_K = 180.0
PNG_BLACK_K = 310.0
NEAREST_TILE = """
    SELECT time, scene, south_row, west_column, longitude FROM tiles JOIN waypoints USING (waypoint_id)
    WHERE waypoint_id = ? ORDER BY abs(epoch(time - ?::TIMESTAMP)) LIMIT 1
"""


def load_tile(home: Home, waypoint_id: str, time: datetime) -> xr.DataArray:
    """The waypoint's stored tile at that time, in kelvin, south row first."""
    with connect(home) as connection:
        nearest = connection.execute(NEAREST_TILE, [waypoint_id, time]).fetchone()
    if not nearest:
        raise CyclaneError(f"No tile is stored for {waypoint_id!r}; check the id, or run `cyclane backfill`.")
    stored_time, scene, south_row, west_column, waypoint_longitude = nearest
    if stored_time != time:
        raise CyclaneError(
            f"{waypoint_id} has no tile at {time:%Y-%m-%d %H:%M} UTC; the nearest is {stored_time:%Y-%m-%dT%H:%M}."
        )
    tile = xr.DataArray(
        read_tile(home, scene, (south_row, west_column)),
        coords={"lat": _latitudes(south_row), "lon": _longitudes(west_column, waypoint_longitude), "time": time},
        dims=("lat", "lon"),
        name="brightness_temperature",
        attrs={"units": "K", "waypoint_id": waypoint_id, "source": "simulated" if home.is_simulated else "GridSat-B1"},
    )
    return tile.rio.set_spatial_dims("lon", "lat").rio.write_crs("EPSG:4326").rio.write_coordinate_system()


def _latitudes(south_row: int) -> np.ndarray:
    rows = south_row + np.arange(grid.TILE_PX)
    return (grid.SOUTH_DEG + rows * grid.STEP_DEG).round(2)


def _longitudes(west_column: int, waypoint_longitude: float) -> np.ndarray:
    """On the waypoint's side of the date line, running on past 180 rather than jumping there."""
    half_px = grid.TILE_PX // 2
    centre_column = (west_column + half_px) % grid.COLUMNS
    centre_deg = grid.WEST_DEG + centre_column * grid.STEP_DEG
    turns_to_waypoint = round((waypoint_longitude - centre_deg) / 360)
    centre_deg += 360 * turns_to_waypoint
    from_centre_px = np.arange(grid.TILE_PX) - half_px
    return (centre_deg + from_centre_px * grid.STEP_DEG).round(2)


def write_tile(tile: xr.DataArray, path: Path) -> None:
    """Saves the tile as NetCDF, GeoTIFF or PNG, by the path's suffix."""
    north_up = tile[::-1]
    match path.suffix.lower():
        case ".nc":
            with NETCDF_LOCK:
                tile.to_netcdf(path, engine="netcdf4")
        case ".tif" | ".tiff":
            north_up.rio.set_spatial_dims("lon", "lat").rio.write_nodata(np.nan).rio.to_raster(path, driver="GTiff")
        case ".png":
            _write_png(north_up.values, path)
        case _:
            raise CyclaneError(f"{path.name} names no known format; end it in .tif, .nc or .png.")


def _write_png(kelvin: np.ndarray, path: Path) -> None:
    """Cold cloud tops are white, and missing pixels are transparent."""
    brightness = ((PNG_BLACK_K - kelvin) / (PNG_BLACK_K - PNG_WHITE_K)).clip(0, 1)
    grey = np.nan_to_num(brightness)
    alpha = np.where(np.isnan(brightness), 0, 1).astype(grey.dtype)
    pixels = np.rint(255 * np.stack([grey, alpha], axis=-1)).astype(np.uint8)
    Image.fromarray(pixels).save(path, format="PNG")
