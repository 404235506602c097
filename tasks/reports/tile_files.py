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


def load_tile(home: Home, waypoint_id: str, time: datetime) -> xr.DataArray:
    """In kelvin, south row first. Longitudes run on past 180 rather than jump there."""
    with connect(home) as connection:
        nearest = connection.execute(
            "SELECT time, scene, south_row, west_column, longitude FROM tiles JOIN waypoints USING (waypoint_id) "
            "WHERE waypoint_id = ? ORDER BY abs(epoch(time - ?::TIMESTAMP)) LIMIT 1",
            [waypoint_id, time],
        ).fetchall()
    if not nearest:
        raise CyclaneError(f"No tile is stored for {waypoint_id!r}; check the id, or run `cyclane backfill`.")
    stored_time, scene, south_row, west_column, longitude = nearest[0]
    if stored_time != time:
        raise CyclaneError(
            f"{waypoint_id} has no tile at {time:%Y-%m-%d %H:%M} UTC; the nearest is {stored_time:%Y-%m-%dT%H:%M}."
        )
    steps = np.arange(grid.TILE_PX) - grid.TILE_PX // 2
    centre_deg = grid.WEST_DEG + (west_column + grid.TILE_PX // 2) % grid.COLUMNS * grid.STEP_DEG
    centre_deg += 360 * round((longitude - centre_deg) / 360)
    latitudes = grid.SOUTH_DEG + (south_row + np.arange(grid.TILE_PX)) * grid.STEP_DEG
    tile = xr.DataArray(
        read_tile(home, scene, (south_row, west_column)),
        coords={"lat": latitudes.round(2), "lon": (centre_deg + steps * grid.STEP_DEG).round(2), "time": time},
        dims=("lat", "lon"),
        name="brightness_temperature",
        attrs={"units": "K", "waypoint_id": waypoint_id, "source": "simulated" if home.is_simulated else "GridSat-B1"},
    )
    return tile.rio.set_spatial_dims("lon", "lat").rio.write_crs("EPSG:4326").rio.write_coordinate_system()


def write_tile(tile: xr.DataArray, path: Path) -> None:
    north_up = tile[::-1]
    match path.suffix.lower():
        case ".nc":
            with NETCDF_LOCK:
                tile.to_netcdf(path, engine="netcdf4")
        case ".tif" | ".tiff":
            north_up.rio.set_spatial_dims("lon", "lat").rio.write_nodata(np.nan).rio.to_raster(path, driver="GTiff")
        case ".png":
            brightness = ((PNG_BLACK_K - north_up.values) / (PNG_BLACK_K - PNG_WHITE_K)).clip(0, 1)
            grey_and_alpha = np.stack([np.nan_to_num(brightness), ~np.isnan(brightness)], axis=-1)
            Image.fromarray(np.rint(255 * grey_and_alpha).astype(np.uint8)).save(path, format="PNG")
        case _:
            raise CyclaneError(f"{path.name} names no known format; end it in .tif, .nc or .png.")
