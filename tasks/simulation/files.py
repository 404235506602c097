"""Files in the producers' own layouts."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

from schemas import grid
from schemas.units import KNOTS_PER_MS
from schemas.winds import GRADES_MS
from tasks.simulation.weather import CENTRES, STORM_LIFE_H, Fix, Season
from tasks.sources.formats.netcdf import NETCDF_LOCK

ERA5_UNITS = {"u10": "m s**-1", "v10": "m s**-1", "t2m": "K", "msl": "Pa"}
GRIDSAT_LATITUDES = (grid.SOUTH_DEG + grid.STEP_DEG * np.arange(grid.ROWS)).astype(np.float32)
GRIDSAT_LONGITUDES = (grid.WEST_DEG + grid.STEP_DEG * np.arange(grid.COLUMNS)).astype(np.float32)
CMORPH_LATITUDES = np.arange(-59.875, 60, 0.25, dtype=np.float32)
CMORPH_LONGITUDES = np.arange(0.125, 360, 0.25, dtype=np.float32)


def content(write: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder) / "file.nc")
        return (Path(folder) / "file.nc").read_bytes()


def cma_text(season: Season) -> str:
    lines = []
    for serial, storm in enumerate((storm for storm in season.storms if storm.basin == "WP"), start=1):
        times = [storm.born_at + timedelta(hours=age_h) for age_h in range(0, STORM_LIFE_H + 1, 6)]
        number = f"{storm.born_at:%y}{serial:02d}"
        lines.append(
            f"66666 {number} {len(times):4d} {serial:04d} {number} 0 6 {storm.name:<34} {season.start.year + 1}0401"
        )
        for time in times:
            fix = storm.fix(time)
            assert fix
            grade = sum(fix.wind_ms >= least for least in GRADES_MS)
            place = f"{fix.latitude * 10:3.0f} {fix.longitude * 10:4.0f}"
            lines.append(f"{time:%Y%m%d%H} {grade} {place} {fix.pressure_hpa:4.0f} {fix.wind_ms:7.0f}")
    return "\n".join(lines)


def ibtracs_text(season: Season, until: datetime) -> str:
    """With only the columns that Cyclane reads. The US agency finds each storm a little stronger and further north."""
    lines = [
        "SID,SEASON,BASIN,NAME,ISO_TIME,TRACK_TYPE,IFLAG,USA_LAT,USA_LON,USA_WIND,USA_PRES",
        " ,Year, , , , , , , ,kts,mb",
    ]
    for storm in season.storms:
        for age_h in range(0, STORM_LIFE_H + 1, 3):
            time = storm.born_at + timedelta(hours=age_h)
            fix = storm.fix(time)
            if fix and time <= until:
                sid = f"{storm.born_at:%Y%j}N2013{list(CENTRES).index(storm.basin)}"
                identity = f"{sid},{season.start.year},{storm.basin},{storm.name.upper()}"
                values = f"{fix.latitude + 0.2:.1f},{fix.longitude:.1f},{fix.wind_ms * 2.2:.0f},{fix.pressure_hpa:.0f}"
                lines.append(f"{identity},{time},PROVISIONAL,{'P' if age_h % 6 else 'O'}______________,{values}")
    return "\n".join(lines) + "\n"


def write_era5(
    path: Path,
    times: Sequence[datetime],
    latitudes: np.ndarray,
    longitudes: np.ndarray,
    fields: Mapping[str, np.ndarray],
    expver: Sequence[str],
) -> None:
    """CDS's current NetCDF-4 layout. Each field is time by latitude by longitude."""
    axes = ("valid_time", "latitude", "longitude")
    dataset = xr.Dataset(
        {
            name: (axes, values.astype(np.float32), {"units": ERA5_UNITS[name], "GRIB_stepType": "instant"})
            for name, values in fields.items()
        },
        coords={
            "number": 0,
            "valid_time": list(times),
            "latitude": latitudes,
            "longitude": longitudes,
            "expver": ("valid_time", list(expver)),
        },
        attrs={"comment": "Simulated by Cyclane", "history": 'GRIB to CDM+CF with {"stream": ["oper"]}'},
    )
    encoding: dict = {name: {"zlib": True, "complevel": 1} for name in fields}
    encoding["valid_time"] = {"units": "seconds since 1970-01-01"}
    with NETCDF_LOCK:
        dataset.to_netcdf(path, engine="netcdf4", encoding=encoding)


def write_gridsat(
    path: Path, time: datetime, packed: np.ndarray, vapour: np.ndarray | None = None, level: int = 1
) -> None:
    """The whole grid as one deflated chunk, with the producer's valid_range in kelvin beside packed values."""
    with NETCDF_LOCK, netCDF4.Dataset(path, "w") as file:
        file.setncatts({"Conventions": "CF-1.6", "Projection": "Mercator", "comment": "Simulated by Cyclane"})
        file.createDimension("time", None)
        for name, values, units in (
            ("lat", GRIDSAT_LATITUDES, "degrees_north"),
            ("lon", GRIDSAT_LONGITUDES, "degrees_east"),
        ):
            file.createDimension(name, len(values))
            file.createVariable(name, "f4", (name,))[:] = values
            file[name].units = units
        file.createVariable("time", "i4", ("time",))[:] = [(time - datetime(1970, 1, 1)) // timedelta(hours=1)]
        file["time"].setncatts({"units": "hours since 1970-01-01 00:00:00", "calendar": "standard"})
        _add_channel(file, "irwin_cdr", packed, level)
        if vapour is not None:
            _add_channel(file, "irwvp", vapour, level)


def _add_channel(file: netCDF4.Dataset, name: str, packed: np.ndarray, level: int) -> None:
    layout: dict = {
        "compression": "zlib",
        "complevel": level,
        "shuffle": False,
        "chunksizes": (1, grid.ROWS, grid.COLUMNS),
    }
    channel = file.createVariable(name, "i2", ("time", "lat", "lon"), fill_value=grid.FILL, **layout)
    channel.set_auto_maskandscale(False)
    channel.setncatts(
        {
            "scale_factor": np.float32(grid.SCALE_K),
            "add_offset": np.float32(grid.OFFSET_K),
            "missing_value": np.int16(grid.FILL),
            "valid_range": np.array(grid.VALID_RANGE_K, np.float32),
            "units": "Kelvin",
        }
    )
    channel[0] = packed


def write_cmorph(path: Path, hour_start: datetime, rain_mm_h: np.ndarray) -> None:
    """The hourly 0.25-degree layout: longitudes from 0, and no _FillValue."""
    axes = {"time": [hour_start], "lat": CMORPH_LATITUDES, "lon": CMORPH_LONGITUDES}
    dataset = xr.Dataset({"cmorph": (tuple(axes), rain_mm_h[None], {"units": "mm/hr"})}, axes)
    packing = {"dtype": "int16", "scale_factor": 0.01, "missing_value": -999, "_FillValue": None, "zlib": True}
    with NETCDF_LOCK:
        dataset.to_netcdf(path, encoding={"cmorph": packing, "time": {"units": "seconds since 1970-01-01"}})


def lsdiag_case(atcf_id: str, time: datetime, fix: Fix, rows: Mapping[str, Sequence[int]]) -> str:
    """One case of a 5-day file. Each row's values start at hour 0, and its two cells before that are blank."""
    wind_kt = fix.wind_ms * KNOTS_PER_MS
    place = f"{fix.latitude:6.1f} {abs(fix.longitude):6.1f}"
    lines = [(f" {atcf_id[:4]} {time:%y%m%d %H} {wind_kt:4.0f} {place} {fix.pressure_hpa:4.0f} {atcf_id}", "HEAD")]
    lines.append(("".join(f"{hour:5d}" for hour in range(-12, 121, 6)), "TIME"))
    lines += [(" " * 10 + "".join(f"{value:5d}" for value in values), label) for label, values in rows.items()]
    return "".join(f"{cells:<115} {label}\n" for cells, label in [*lines, ("", "LAST")])


def ships_text(season: Season) -> str:
    """The shear grows as each storm ages."""
    cases = []
    for number, storm in enumerate(season.storms, start=1):
        for age_h in range(0, STORM_LIFE_H + 1, 6):
            time = storm.born_at + timedelta(hours=age_h)
            rows = {"SHRD": range(50 + 2 * age_h, 300 + 2 * age_h, 12), "SHTD": [90] * 21, "RSST": [291] * 21}
            if fix := storm.fix(time):
                cases.append(lsdiag_case(f"WP{number:02d}{season.start.year}", time, fix, rows))
    return "".join(cases)
