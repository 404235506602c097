"""Any ERA5 file as surface rows."""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from schemas.period import ERA5_SURELY_FINAL
from schemas.units import PA_PER_HPA, utc_now
from tasks.sources.base import Batch, Context
from tasks.sources.era5 import grib, netcdf, timeseries
from tasks.sources.era5.cells import COMPONENTS, Extract
from tasks.sources.formats.netcdf import ENGINES, magic_bytes

FINAL_VERSION = 1
MAX_UNZIPPED_BYTES = 20 * 2**30


def read(path: Path, context: Context) -> Batch:
    extracts = _extract_zip(path, context) if magic_bytes(path) == b"PK\x03\x04" else [_extract(path, context)]
    held = list(dict.fromkeys(name for extract in extracts for name in extract.held))
    listed = ", ".join(held[:20]) or "nothing"
    if any(_is_monthly(extract) for extract in extracts):
        raise RefusedError(f"It holds monthly means of {listed}, not hours; request the hourly reanalysis.")
    has_wind = "u10" in held and "v10" in held
    if not (has_wind or "t2m" in held or "msl" in held):
        raise RefusedError(
            f"It holds {listed}; request 10 m wind (both u10 and v10), 2 m temperature (t2m) "
            "or sea-level pressure (msl)."
        )
    frames = [frame for extract in extracts for frame in extract.frames if len(frame)]
    if not frames:
        raise RefusedError("No waypoint lies on its grid; add one with `cyclane ingest waypoints FILE`.")
    return Batch(_surface_rows(_best_values(pd.concat(frames))))


def _extract(path: Path, context: Context) -> Extract:
    """By content, because CDS's file names mislead."""
    magic = magic_bytes(path)
    layout = netcdf if magic in ENGINES else grib if magic == b"GRIB" else timeseries
    return layout.extract(path, context.waypoints)


def _extract_zip(path: Path, context: Context) -> list[Extract]:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(dir=context.home.folder("scratch")) as folder:
        members = [each for each in archive.infolist() if Path(each.filename).suffix in (".nc", ".grib", ".csv")]
        members = [each for each in members if not each.filename.startswith("__MACOSX")]
        if sum(member.file_size for member in members) > MAX_UNZIPPED_BYTES:
            raise RefusedError("It unzips to more than 20 GB; unzip it and load its files one by one.")
        return [_extract(Path(archive.extract(member, folder)), context) for member in members]


def _is_monthly(extract: Extract) -> bool:
    """Monthly means are stamped on the first of each month, and older files say nothing else about it."""
    if extract.is_monthly is not None:
        return extract.is_monthly
    return bool((extract.times.day == 1).all()) and extract.times.normalize().nunique() > 1


def _best_values(samples: pd.DataFrame) -> pd.DataFrame:
    """One row per waypoint and hour, with final values before preliminary ones."""
    names = [name for name in COMPONENTS if name in samples]
    is_recent = samples["time"] > utc_now() - ERA5_SURELY_FINAL
    is_final = np.where(samples["expver"].isna(), ~is_recent, samples["expver"] == FINAL_VERSION)
    hours = samples.set_index(["waypoint_id", "time"])[names]
    final = hours[is_final].groupby(level=[0, 1]).first()
    final, preliminary = final.align(hours[~is_final].groupby(level=[0, 1]).first())
    is_preliminary = (final.isna() & preliminary.notna()).any(axis="columns")
    return final.fillna(preliminary).assign(is_preliminary=is_preliminary).reset_index()


def _surface_rows(values: pd.DataFrame) -> pd.DataFrame:
    rows = values[["waypoint_id", "time", "is_preliminary"]].assign(source="era5")
    if "u10" in values and "v10" in values:
        rows["wind_ms"] = np.hypot(values["u10"], values["v10"])
    if "t2m" in values:
        rows["temperature_k"] = values["t2m"]
    if "msl" in values:
        rows["pressure_hpa"] = values["msl"] / PA_PER_HPA
    return rows
