"""Stand-ins for the live weather and imagery: GFS and GMGSI."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import xarray as xr

from schemas.period import HOUR
from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.feeds import FeedServices
from tasks.simulation.weather import CENTRES, REGION_DEG, Season
from tasks.sources.formats.netcdf import NETCDF_LOCK

GFS_DELAY = 3.6 * HOUR
GMGSI_DELAY = 0.6 * HOUR
# Each message's name and level in the index, its ecCodes id, and its variable. The first and last are decoys.
GFS_MESSAGES = (
    ("UGRD:10 mb", 131, "t2m"),
    ("PRMSL:mean sea level", 260074, "msl"),
    ("TMP:2 m above ground", 167, "t2m"),
    ("UGRD:10 m above ground", 165, "u10"),
    ("VGRD:10 m above ground", 166, "v10"),
    ("TMP:surface", 130, "msl"),
)


def gfs_messages(season: Season, cycle: datetime, step_h: int) -> list[bytes]:
    """GRIB 2 on GFS's own grid, north first and from 0 east."""
    import eccodes

    latitudes, longitudes, messages = np.linspace(90, -90, 721), np.arange(1440) / 4, []
    rows, columns = _region(latitudes, longitudes)
    fields = season.surface(cycle + step_h * HOUR, latitudes[rows, None], longitudes[columns])
    layout = {"centre": 7, "Ni": 1440, "Nj": 721, "dataDate": int(f"{cycle:%Y%m%d}"), "dataTime": 100 * cycle.hour}
    corners = {"latitudeOfFirst": 90, "longitudeOfFirst": 0, "latitudeOfLast": -90, "longitudeOfLast": 359.75}
    layout |= {f"{name}GridPointInDegrees": value for name, value in corners.items()}  # type: ignore[misc]
    for _, parameter, variable in GFS_MESSAGES:
        values, handle = (
            np.full((721, 1440), fields[variable].mean()),
            eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2"),
        )
        values[np.ix_(rows, columns)] = fields[variable]
        steps = {f"{axis}DirectionIncrementInDegrees": 0.25 for axis in "ij"}
        for key, value in (layout | steps | {"paramId": parameter, "step": step_h, "bitsPerValue": 8}).items():
            eccodes.codes_set(handle, key, value)
        eccodes.codes_set_values(handle, values.ravel())
        messages.append(eccodes.codes_get_message(handle))
        eccodes.codes_release(handle)
    return messages


def _region(latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    north, east = CENTRES["WP"]
    return np.flatnonzero(np.abs(latitudes - north) <= REGION_DEG), np.flatnonzero(
        np.abs(longitudes - east) <= REGION_DEG
    )


def gmgsi_axes() -> tuple[np.ndarray, np.ndarray]:
    """Mercator rows from the north, and a first column at +180."""
    latitudes = np.degrees(np.arctan(np.sinh((1499 - np.arange(3000)) * np.radians(0.072))))
    return latitudes, np.array([180, *(-179.9284 + np.arange(4998) * 0.07201)])


def write_gmgsi(path: Path, time: datetime, counts: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray) -> None:
    east, north = np.meshgrid(longitudes.astype(np.float32), latitudes.astype(np.float32))
    variables = {"data": (("time", "yc", "xc"), counts[None].astype(np.float32), {"units": "K"})}
    dataset = xr.Dataset(variables, {"time": [time], "lat": (("yc", "xc"), north), "lon": (("yc", "xc"), east)})
    encoding: dict = {name: {"zlib": True, "complevel": 1, "_FillValue": -9999} for name in ("data", "lat", "lon")}
    with NETCDF_LOCK:
        dataset.to_netcdf(path, encoding=encoding | {"time": {"units": "seconds since 1970-01-01", "dtype": "int32"}})


class LiveServices:
    def __init__(self, season: Callable[[], Season]) -> None:
        self.season = season
        self.feeds = FeedServices(season)
        self.gfs = lru_cache(maxsize=8)(lambda cycle, step_h: gfs_messages(self.season(), cycle, step_h))

    def answer(self, path: str, query: str) -> bytes | None:
        """None for what does not exist."""
        service, _, rest = path.removeprefix("/").partition("/")
        routes = self.feeds.routes | {"gfs": self._gfs, "gmgsi": self._gmgsi}
        reply = routes[service](rest or query) if service in routes else None
        return reply.encode() if isinstance(reply, str) else reply

    def _gfs(self, path: str) -> str | bytes | None:
        match = re.fullmatch(r"gfs\.(\d{8})/(00|06|12|18)/atmos/gfs\.t\2z\.pgrb2\.0p25\.f(\d{3})(\.idx)?", path)
        if not match or (cycle := datetime.strptime(match[1] + match[2], "%Y%m%d%H")) + GFS_DELAY > utc_now():
            return None
        messages, step = self.gfs(cycle, int(match[3])), f"{int(match[3])} hour fcst" if int(match[3]) else "anl"
        if not match[4]:
            return b"".join(messages)
        offsets = zip(accumulate(map(len, messages), initial=0), GFS_MESSAGES, strict=False)
        return "".join(
            f"{n}:{offset}:d={cycle:%Y%m%d%H}:{field[0]}:{step}:\n" for n, (offset, field) in enumerate(offsets, 1)
        )

    def _gmgsi(self, path: str) -> str | bytes | None:
        if not (match := re.search(r"GMGSI_LW/(\d{4}/\d\d/\d\d/\d\d)/", path)):
            return None
        time = datetime.strptime(match[1], "%Y/%m/%d/%H")
        key = f"{match[0]}GLOBCOMPLIR_v3r0_blend_s{time:%Y%m%d%H}00000_e{time:%Y%m%d%H}09599_c{time:%Y%m%d%H}33476.nc"
        if path != key:
            contents = f"<Contents><Key>{key}</Key></Contents>" * (time + GMGSI_DELAY <= utc_now())
            return f"<ListBucketResult>{contents}</ListBucketResult>"
        # Only the storms' region, since the whole mosaic takes seconds to write.
        latitudes, longitudes = (
            axis[places] for axis, places in zip(gmgsi_axes(), _region(*gmgsi_axes()), strict=True)
        )
        kelvin = self.season().infrared_k(time, latitudes[:, None], longitudes)
        counts = np.rint(np.where(kelvin >= 242, 2 * (330 - kelvin), 418 - kelvin))
        return files.content(lambda file: write_gmgsi(file, time, counts, latitudes, longitudes))
