"""Stand-ins for the live services: CMA's feed, the ATCF decks, GFS and GMGSI."""

import json
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import xarray as xr

from schemas.units import KNOTS_PER_MS, utc_now
from tasks.formats.netcdf import NETCDF_LOCK
from tasks.simulation import files
from tasks.simulation.weather import CENTRES, REGION_DEG, STORM_LIFE_H, Fix, Season, Storm

HOUR = timedelta(hours=1)
ADVISORY_DELAY, GFS_DELAY, GMGSI_DELAY = 3 * HOUR, 3.6 * HOUR, 0.6 * HOUR
LEADS_H = (12, 24, 36, 48, 72, 96, 120)
DECK_CODES = {"WP": "WP", "NI": "IO", "NA": "AL"}
# The US agencies find each storm this much stronger than CMA does.
US_KT_PER_MS = 2.2
# Each message's name and level in the index, its ecCodes id, and its variable. The first and last are decoys.
GFS_MESSAGES = (
    ("UGRD:10 mb", 131, "t2m"),
    ("PRMSL:mean sea level", 260074, "msl"),
    ("TMP:2 m above ground", 167, "t2m"),
    ("UGRD:10 m above ground", 165, "u10"),
    ("VGRD:10 m above ground", 166, "v10"),
    ("TMP:surface", 130, "msl"),
)


def _times(storm: Storm, until: datetime) -> list[datetime]:
    return [time for age_h in range(0, STORM_LIFE_H + 1, 6) if (time := storm.born_at + age_h * HOUR) <= until]


def _forecast(storm: Storm, issued_at: datetime) -> dict[int, Fix]:
    """By lead. It drifts north of the truth, by 30 km a day."""
    truths = {lead_h: storm.fix(issued_at + lead_h * HOUR) for lead_h in (0, *LEADS_H)}
    return {
        lead_h: Fix(fix.latitude + lead_h / 90, fix.longitude, fix.wind_ms) for lead_h, fix in truths.items() if fix
    }


def _radius_km(wind_kt: float, threshold_kt: int) -> float:
    return 30 + 200 * np.log(wind_kt / threshold_kt)


def deck_text(season: Season, index: int, technique: str, until: datetime) -> str:
    storm, lines = season.storms[index], []
    for time in _times(storm, until):
        for lead_h, fix in list(_forecast(storm, time).items())[: 1 if technique == "BEST" else None]:
            wind_kt, start = (
                round(fix.wind_ms * US_KT_PER_MS),
                f"{DECK_CODES[storm.basin]}, {season.storms.index(storm) + 1:02d}, {time:%Y%m%d%H}",
            )
            place = f"{abs(fix.latitude) * 10:3.0f}N, {abs(fix.longitude) * 10:4.0f}{'W' if fix.longitude < 0 else 'E'}"
            for threshold_kt in [kt for kt in (34, 50, 64) if wind_kt >= kt] or [0]:
                radii = f"{_radius_km(wind_kt, threshold_kt) / 1.852 if threshold_kt else 0:4.0f}, " * 4
                values = f"{wind_kt:3d}, {fix.pressure_hpa:4.0f}, TS, {threshold_kt:3d}, NEQ, {radii}"
                lines.append(
                    f"{start},   , {technique}, {lead_h:3d}, {place}, {values}{'0, ' * 10}{storm.name.upper()}, \n"
                )
    return "".join(lines)


def _cma_point(storm: Storm, time: datetime) -> list:
    def values(fix: Fix) -> list:
        return [round(fix.longitude, 1), round(fix.latitude, 1), round(fix.pressure_hpa), round(fix.wind_ms)]

    (_, fix), *ahead = _forecast(storm, time).items()
    wind_kt, stamp = fix.wind_ms * KNOTS_PER_MS, f"{time:%Y%m%d%H%M}"
    radii = [[f"{kt}KTS", *[round(_radius_km(wind_kt, kt))] * 4, 1] for kt in (30, 50, 64) if wind_kt >= kt]
    forecast = {"BABJ": [[lead_h, stamp, *values(each), "BABJ", "TS"] for lead_h, each in ahead]} if ahead else None
    return [1, stamp, 0, "TS", *values(fix), "WNW", 15, radii, forecast, None]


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
        # The last fix that the feeds have, if they have frozen.
        self.frozen_at: datetime | None = None
        self.gfs = lru_cache(maxsize=8)(lambda cycle, step_h: gfs_messages(self.season(), cycle, step_h))

    def answer(self, path: str, query: str) -> bytes | None:
        """None for what does not exist."""
        service, _, rest = path.removeprefix("/").partition("/")
        routes = {"nmc": self._cma, "jtwc": self._decks, "nhc": self._decks, "gfs": self._gfs, "gmgsi": self._gmgsi}
        reply = routes[service](rest or query) if service in routes else None
        return reply.encode() if isinstance(reply, str) else reply

    def _formed(self) -> tuple[datetime, dict[int, Storm]]:
        until = self.frozen_at or utc_now() - ADVISORY_DELAY
        return until, {index: storm for index, storm in enumerate(self.season().storms) if storm.born_at <= until}

    def _cma(self, name: str) -> str | None:
        until, storms = self._formed()
        heads = {
            index: [
                3000 + index,
                f"{storm.name.upper()}\n",
                None,
                f"21{index + 1:02d}",
                "",
                None,
                None,
                "start" if storm.fix(until) else "stop",
            ]
            for index, storm in storms.items()
            if storm.basin == "WP"
        }
        if name == "list_default":
            return f"typhoon_jsons_list_default(({json.dumps({'typhoonList': list(heads.values())})}))"
        for index, head in heads.items():
            if name == f"view_{head[0]}":
                points = [_cma_point(storms[index], time) for time in _times(storms[index], until)]
                return f"typhoon_jsons_{name}({json.dumps({'typhoon': [*head, points, None]})})"
        return None

    def _decks(self, path: str) -> str | None:
        (folder, _, name), (until, storms) = path.partition("/"), self._formed()
        year = self.season().start.year
        names = {
            f"{DECK_CODES[storm.basin].lower()}{index + 1:02d}{year}.dat": index
            for index, storm in storms.items()
            if (storm.basin == "NA") == (folder in ("btk", "aid_public")) and folder in (str(year), "btk", "aid_public")
        }
        if not name:
            links = "".join(f'<a href="b{each}">b{each}</a>\n' for each in names)
            return f"<h1>Index of /{folder}</h1>\n{links}" if not folder.isdigit() or int(folder) <= year else None
        if name[1:] not in names:
            return None
        technique = "BEST" if name[0] == "b" else "OFCL" if folder == "aid_public" else "JTWC"
        return deck_text(self.season(), names[name[1:]], technique, until)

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
