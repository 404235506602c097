"""Stand-ins for the live weather and imagery: GFS and GMGSI."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from schemas.period import HOUR
from schemas.units import utc_now
from tasks.simulation import files
from tasks.simulation.feeds import FeedServices
from tasks.simulation.weather import CENTRES, REGION_DEG, Season
from tasks.sources.formats.netcdf import NETCDF_LOCK

# How long after its time each is published.
GFS_DELAY = 3.6 * HOUR
GMGSI_DELAY = 0.6 * HOUR

GFS_PATH = re.compile(
    r"gfs\.(?P<day>\d{8})/(?P<hour>00|06|12|18)/atmos/"
    r"gfs\.t(?P=hour)z\.pgrb2\.0p25\.f(?P<step>\d{3})(?P<index>\.idx)?"
)
GMGSI_FOLDER = re.compile(r"GMGSI_LW/(?P<time>\d{4}/\d\d/\d\d/\d\d)/")

GFS_LATITUDES = np.linspace(90, -90, 721)
GFS_LONGITUDES = np.arange(1440) / 4


class GfsField(NamedTuple):
    # Its name and level, as the index gives them.
    label: str
    eccodes_id: int
    # The variable of `Season.surface` that fills it.
    variable: str


# The first and last are decoys, which a reader must leave alone.
GFS_FIELDS = (
    GfsField("UGRD:10 mb", 131, "t2m"),
    GfsField("PRMSL:mean sea level", 260074, "msl"),
    GfsField("TMP:2 m above ground", 167, "t2m"),
    GfsField("UGRD:10 m above ground", 165, "u10"),
    GfsField("VGRD:10 m above ground", 166, "v10"),
    GfsField("TMP:surface", 130, "msl"),
)


def gfs_messages(season: Season, cycle: datetime, step_h: int) -> list[bytes]:
    """A GRIB 2 message for each of GFS_FIELDS. Outside the storms' region, each is uniform."""
    rows, columns = _storm_region(GFS_LATITUDES, GFS_LONGITUDES)
    surface = season.surface(cycle + step_h * HOUR, GFS_LATITUDES[rows, None], GFS_LONGITUDES[columns])
    messages = []
    for field in GFS_FIELDS:
        regional_values = surface[field.variable]
        values = np.full((len(GFS_LATITUDES), len(GFS_LONGITUDES)), regional_values.mean())
        values[np.ix_(rows, columns)] = regional_values
        messages.append(_gfs_message(field, cycle, step_h, values))
    return messages


def _gfs_message(field: GfsField, cycle: datetime, step_h: int, values: np.ndarray) -> bytes:
    """The values as GRIB 2 on GFS's own grid, north first and from 0 east."""
    # Imported here because it loads a large library, which only GFS needs.
    import eccodes

    keys = {
        # NCEP.
        "centre": 7,
        "Ni": len(GFS_LONGITUDES),
        "Nj": len(GFS_LATITUDES),
        "dataDate": int(f"{cycle:%Y%m%d}"),
        "dataTime": 100 * cycle.hour,
        "latitudeOfFirstGridPointInDegrees": 90,
        "longitudeOfFirstGridPointInDegrees": 0,
        "latitudeOfLastGridPointInDegrees": -90,
        "longitudeOfLastGridPointInDegrees": 359.75,
        "iDirectionIncrementInDegrees": 0.25,
        "jDirectionIncrementInDegrees": 0.25,
        "paramId": field.eccodes_id,
        "step": step_h,
        "bitsPerValue": 8,
    }
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, values.ravel())
    message = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message


def _gfs_index(messages: list[bytes], cycle: datetime, step_h: int) -> str:
    """The .idx file, which gives the byte at which each message starts."""
    step = f"{step_h} hour fcst" if step_h else "anl"
    lines = []
    offset = 0
    for number, (field, message) in enumerate(zip(GFS_FIELDS, messages, strict=True), start=1):
        lines.append(f"{number}:{offset}:d={cycle:%Y%m%d%H}:{field.label}:{step}:\n")
        offset += len(message)
    return "".join(lines)


def _storm_region(latitudes: np.ndarray, longitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of a grid that lie round the West Pacific's storms."""
    centre_latitude, centre_longitude = CENTRES["WP"]
    rows = np.flatnonzero(np.abs(latitudes - centre_latitude) <= REGION_DEG)
    columns = np.flatnonzero(np.abs(longitudes - centre_longitude) <= REGION_DEG)
    return rows, columns


def gmgsi_axes() -> tuple[np.ndarray, np.ndarray]:
    """GMGSI's latitudes and longitudes: Mercator rows from the north, and a first column at +180."""
    mercator_y = (1499 - np.arange(3000)) * np.radians(0.072)
    latitudes = np.degrees(np.arctan(np.sinh(mercator_y)))
    later_longitudes = -179.9284 + np.arange(4998) * 0.07201
    return latitudes, np.array([180, *later_longitudes])


def _gmgsi_counts(kelvin: np.ndarray) -> np.ndarray:
    """Brightness temperature as GMGSI's counts, which are half a kelvin apart down to 242 K, and then a whole one."""
    return np.rint(np.where(kelvin >= 242, 2 * (330 - kelvin), 418 - kelvin))


def write_gmgsi(path: Path, time: datetime, counts: np.ndarray, latitudes: np.ndarray, longitudes: np.ndarray) -> None:
    """Writes a GMGSI mosaic. As in the real files, its counts are labelled as kelvin."""
    longitude_grid, latitude_grid = np.meshgrid(longitudes.astype(np.float32), latitudes.astype(np.float32))
    variables = {"data": (("time", "yc", "xc"), counts[None].astype(np.float32), {"units": "K"})}
    coordinates = {"time": [time], "lat": (("yc", "xc"), latitude_grid), "lon": (("yc", "xc"), longitude_grid)}
    dataset = xr.Dataset(variables, coordinates)
    encoding: dict = {name: {"zlib": True, "complevel": 1, "_FillValue": -9999} for name in ("data", "lat", "lon")}
    encoding["time"] = {"units": "seconds since 1970-01-01", "dtype": "int32"}
    with NETCDF_LOCK:
        dataset.to_netcdf(path, encoding=encoding)


def _gmgsi_file(season: Season, time: datetime) -> bytes:
    """The mosaic of the storms' region only, since the whole one takes seconds to write."""
    all_latitudes, all_longitudes = gmgsi_axes()
    rows, columns = _storm_region(all_latitudes, all_longitudes)
    latitudes = all_latitudes[rows]
    longitudes = all_longitudes[columns]
    counts = _gmgsi_counts(season.infrared_k(time, latitudes[:, None], longitudes))
    return files.written_bytes(lambda path: write_gmgsi(path, time, counts, latitudes, longitudes))


class LiveServices:
    """The routes of every live service: the feeds of storms, GFS and GMGSI."""

    def __init__(self, season: Callable[[], Season]) -> None:
        self.season = season
        self.feeds = FeedServices(season)
        # Made once for the index and the several range requests of one download.
        self._cached_gfs_messages = lru_cache(maxsize=8)(self._gfs_messages)

    def answer(self, path: str, query: str) -> bytes | None:
        """The body of the reply, or None for what does not exist."""
        service, _, path_within = path.removeprefix("/").partition("/")
        routes = self.feeds.routes | {"gfs": self._gfs, "gmgsi": self._gmgsi}
        if service not in routes:
            return None
        # A bucket is listed by a query on its root.
        reply = routes[service](path_within or query)
        return reply.encode() if isinstance(reply, str) else reply

    def _gfs_messages(self, cycle: datetime, step_h: int) -> list[bytes]:
        return gfs_messages(self.season(), cycle, step_h)

    def _gfs(self, path: str) -> str | bytes | None:
        """A GFS file or its index, once it is published."""
        match = GFS_PATH.fullmatch(path)
        if not match:
            return None
        cycle = datetime.strptime(match["day"] + match["hour"], "%Y%m%d%H")
        if cycle + GFS_DELAY > utc_now():
            return None
        step_h = int(match["step"])
        messages = self._cached_gfs_messages(cycle, step_h)
        if match["index"]:
            return _gfs_index(messages, cycle, step_h)
        return b"".join(messages)

    def _gmgsi(self, path: str) -> str | bytes | None:
        """An hour's mosaic if the path is its key, and otherwise the listing of that hour's folder."""
        folder = GMGSI_FOLDER.search(path)
        if not folder:
            return None
        time = datetime.strptime(folder["time"], "%Y/%m/%d/%H")
        hour = f"{time:%Y%m%d%H}"
        key = f"{folder[0]}GLOBCOMPLIR_v3r0_blend_s{hour}00000_e{hour}09599_c{hour}33476.nc"
        if path == key:
            return _gmgsi_file(self.season(), time)
        is_published = time + GMGSI_DELAY <= utc_now()
        contents = f"<Contents><Key>{key}</Key></Contents>" if is_published else ""
        return f"<ListBucketResult>{contents}</ListBucketResult>"
