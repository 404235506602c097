"""Files in the producers' own layouts."""

import tempfile
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

from schemas import grid
from schemas.period import HOUR
from schemas.units import KNOTS_PER_MS
from schemas.winds import GRADES_MS
from tasks.simulation.weather import CENTRES, US_KT_PER_MS, Season, SimulatedFix
from tasks.sources.formats.netcdf import NETCDF_LOCK

ERA5_UNITS = {"u10": "m s**-1", "v10": "m s**-1", "t2m": "K", "msl": "Pa"}
GRIDSAT_LATITUDES = (grid.SOUTH_DEG + grid.STEP_DEG * np.arange(grid.ROWS)).astype(np.float32)
GRIDSAT_LONGITUDES = (grid.WEST_DEG + grid.STEP_DEG * np.arange(grid.COLUMNS)).astype(np.float32)
CMORPH_LATITUDES = np.arange(-59.875, 60, 0.25, dtype=np.float32)
CMORPH_LONGITUDES = np.arange(0.125, 360, 0.25, dtype=np.float32)


def written_bytes(write: Callable[[Path], None]) -> bytes:
    """The bytes of the file that `write` makes, as netCDF can only write to a path."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "file.nc"
        write(path)
        return path.read_bytes()


def cma_text(season: Season) -> str:
    """CMA's best-track file for the season's West Pacific storms."""
    storms = [storm for storm in season.storms if storm.basin == "WP"]
    published_on = f"{season.start.year + 1}0401"
    lines = []
    for serial, storm in enumerate(storms, start=1):
        track = storm.track()
        number = f"{storm.born_at:%y}{serial:02d}"
        lines.append(f"66666 {number} {len(track):4d} {serial:04d} {number} 0 6 {storm.name:<34} {published_on}")
        for time, fix in track.items():
            grade = bisect_right(GRADES_MS, fix.wind_ms)
            position = f"{fix.latitude * 10:3.0f} {fix.longitude * 10:4.0f}"
            lines.append(f"{time:%Y%m%d%H} {grade} {position} {fix.pressure_hpa:4.0f} {fix.wind_ms:7.0f}")
    return "\n".join(lines)


def ibtracs_text(season: Season, until: datetime) -> str:
    """An IBTrACS list with only the columns that Cyclane reads. Its US tracks are a little north of CMA's."""
    lines = [
        "SID,SEASON,BASIN,NAME,ISO_TIME,TRACK_TYPE,IFLAG,USA_LAT,USA_LON,USA_WIND,USA_PRES",
        " ,Year, , , , , , , ,kts,mb",
    ]
    for storm in season.storms:
        original_times = storm.track().keys()
        for time, fix in storm.track(step=3 * HOUR).items():
            if time > until:
                break
            basin_digit = list(CENTRES).index(storm.basin)
            serial_id = f"{storm.born_at:%Y%j}N2013{basin_digit}"
            identity = f"{serial_id},{season.start.year},{storm.basin},{storm.name.upper()}"
            # O marks an agency's original fix, and P one that IBTrACS has interpolated.
            flag = "O" if time in original_times else "P"
            position = f"{fix.latitude + 0.2:.1f},{fix.longitude:.1f}"
            strength = f"{fix.wind_ms * US_KT_PER_MS:.0f},{fix.pressure_hpa:.0f}"
            lines.append(f"{identity},{time},PROVISIONAL,{flag}______________,{position},{strength}")
    return "\n".join(lines) + "\n"


def write_era5(
    path: Path,
    times: Sequence[datetime],
    latitudes: np.ndarray,
    longitudes: np.ndarray,
    fields: Mapping[str, np.ndarray],
    expver: Sequence[str],
) -> None:
    """Writes ERA5 in CDS's current NetCDF-4 layout. Each field is time by latitude by longitude."""
    axes = ("valid_time", "latitude", "longitude")
    variables = {}
    for name, values in fields.items():
        attributes = {"units": ERA5_UNITS[name], "GRIB_stepType": "instant"}
        variables[name] = (axes, values.astype(np.float32), attributes)
    dataset = xr.Dataset(
        variables,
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
    """Writes a GridSat-B1 image from packed infrared and water vapour. `level` is how hard it is deflated."""
    with NETCDF_LOCK, netCDF4.Dataset(path, "w") as file:
        file.setncatts({"Conventions": "CF-1.6", "Projection": "Mercator", "comment": "Simulated by Cyclane"})
        file.createDimension("time", None)
        _add_axis(file, "lat", GRIDSAT_LATITUDES, "degrees_north")
        _add_axis(file, "lon", GRIDSAT_LONGITUDES, "degrees_east")
        time_axis = file.createVariable("time", "i4", ("time",))
        time_axis[:] = [(time - datetime(1970, 1, 1)) // HOUR]
        time_axis.setncatts({"units": "hours since 1970-01-01 00:00:00", "calendar": "standard"})
        _add_channel(file, "irwin_cdr", packed, level)
        if vapour is not None:
            _add_channel(file, "irwvp", vapour, level)


def _add_axis(file: netCDF4.Dataset, name: str, values: np.ndarray, units: str) -> None:
    file.createDimension(name, len(values))
    axis = file.createVariable(name, "f4", (name,))
    axis[:] = values
    axis.units = units


def _add_channel(file: netCDF4.Dataset, name: str, packed: np.ndarray, level: int) -> None:
    """As the producer does: the whole grid in one deflated chunk, with valid_range in kelvin beside packed values."""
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
    """Writes CMORPH's hourly 0.25-degree layout: longitudes from 0, and no _FillValue."""
    axes = {"time": [hour_start], "lat": CMORPH_LATITUDES, "lon": CMORPH_LONGITUDES}
    dataset = xr.Dataset({"cmorph": (tuple(axes), rain_mm_h[None], {"units": "mm/hr"})}, axes)
    packing = {"dtype": "int16", "scale_factor": 0.01, "missing_value": -999, "_FillValue": None, "zlib": True}
    with NETCDF_LOCK:
        dataset.to_netcdf(path, encoding={"cmorph": packing, "time": {"units": "seconds since 1970-01-01"}})


def lsdiag_case(atcf_id: str, time: datetime, fix: SimulatedFix, rows: Mapping[str, Sequence[int]]) -> str:
    """One case of SHIPS's 5-day file. `rows` has each predictor's values from hour 0, by its label."""
    wind_kt = fix.wind_ms * KNOTS_PER_MS
    position = f"{fix.latitude:6.1f} {abs(fix.longitude):6.1f}"
    head = f" {atcf_id[:4]} {time:%y%m%d %H} {wind_kt:4.0f} {position} {fix.pressure_hpa:4.0f} {atcf_id}"
    lines = [_lsdiag_line(head, "HEAD"), _lsdiag_line(_lsdiag_cells(range(-12, 121, 6)), "TIME")]
    # The cells for hours -12 and -6.
    blank_cells = " " * 10
    for label, values in rows.items():
        lines.append(_lsdiag_line(blank_cells + _lsdiag_cells(values), label))
    lines.append(_lsdiag_line("", "LAST"))
    return "".join(lines)


def _lsdiag_cells(values: Sequence[int]) -> str:
    return "".join(f"{value:5d}" for value in values)


def _lsdiag_line(cells: str, label: str) -> str:
    return f"{cells:<115} {label}\n"


def ships_text(season: Season) -> str:
    """SHIPS's file for the season, in which the shear grows as each storm ages."""
    cases = []
    for number, storm in enumerate(season.storms, start=1):
        atcf_id = f"WP{number:02d}{season.start.year}"
        for time, fix in storm.track().items():
            age_h = (time - storm.born_at) // HOUR
            # Each has 21 values, for hours 0 to 120. Shear is in tenths of a knot, and the sea in tenths of a degree.
            rows: dict[str, Sequence[int]] = {
                "SHRD": range(50 + 2 * age_h, 300 + 2 * age_h, 12),
                "SHTD": [90] * 21,
                "RSST": [291] * 21,
            }
            cases.append(lsdiag_case(atcf_id, time, fix, rows))
    return "".join(cases)
