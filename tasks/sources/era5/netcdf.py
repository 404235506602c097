"""ERA5 as NetCDF: the classic layout, the current one, and the time-series dataset."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from schemas.errors import RefusedError
from tasks.sources.era5.cells import COMPONENTS, MONTHLY_STREAMS, Extract
from tasks.sources.formats.nearest import nearest_cells
from tasks.sources.formats.netcdf import open_netcdf

UNITS = {"u10": r"m ?s(\*\*|\^)?-1|m/s", "v10": r"m ?s(\*\*|\^)?-1|m/s", "t2m": "K|kelvin", "msl": "Pa"}
SLAB_VALUES = 16_000_000


def extract(path: Path, waypoints: pd.DataFrame) -> Extract:
    with open_netcdf(path) as dataset:
        found = Extract([str(name) for name in dataset.data_vars], _says_monthly(dataset))
        wanted = [name for name in COMPONENTS if name in dataset]
        if found.is_monthly or not wanted:
            return found
        _check_units(dataset, wanted)
        dataset = _on_standard_axes(dataset[[*wanted, *({"expver"} & set(dataset.data_vars))]])
        found.times = pd.DatetimeIndex(dataset["time"].values)
        cells = nearest_cells(waypoints, dataset["latitude"].values, dataset["longitude"].values)
        if len(cells):
            versions = range(dataset.sizes["expver"]) if "expver" in dataset.dims else [None]
            for version in versions:
                part = dataset if version is None else dataset.isel(expver=version)
                found.frames.append(_sample(part, wanted, cells))
    return found


def _says_monthly(dataset: xr.Dataset) -> bool | None:
    stream = re.search(r'"stream": \["(\w+)"', str(dataset.attrs.get("history", "")))
    steps = [dataset[name].attrs.get("GRIB_stepType", "") for name in COMPONENTS if name in dataset]
    if "date" in dataset.dims or any(step.startswith("avg") for step in steps):
        return True
    return stream[1] in MONTHLY_STREAMS if stream else None


def _check_units(dataset: xr.Dataset, names: list[str]) -> None:
    for name in names:
        units = dataset[name].attrs.get("units")
        if units and not re.fullmatch(UNITS[name], units, re.IGNORECASE):
            raise RefusedError(f"Its {name} is in {units}, which is not ERA5's unit; load the file as CDS gave it.")


def _on_standard_axes(dataset: xr.Dataset) -> xr.Dataset:
    """With dimensions time, latitude and longitude, and perhaps expver, whatever the layout."""
    if "valid_time" in dataset.coords:
        if dataset["valid_time"].dims == ("time",):
            dataset = dataset.swap_dims(time="valid_time")
        dataset = dataset.drop_vars("time", errors="ignore").rename(valid_time="time")
    dataset = dataset.rename({old: new for old, new in (("lat", "latitude"), ("lon", "longitude")) if old in dataset})
    axes = ("time", "latitude", "longitude")
    if any(axis not in dataset.coords for axis in axes) or dataset["time"].dtype.kind != "M":
        raise RefusedError("It lacks a time, latitude or longitude axis; load the file as CDS gave it.")
    extra = [name for name in dataset.dims if name not in (*axes, "expver")]
    if several := [name for name in extra if dataset.sizes[name] > 1]:
        raise RefusedError(f"It has several values of {several[0]} per hour; request the single-level reanalysis.")
    dataset = dataset.squeeze(extra)
    return dataset.expand_dims([axis for axis in axes if axis not in dataset.dims]).transpose(*axes, ...)


def _sample(dataset: xr.Dataset, names: list[str], cells: pd.DataFrame) -> pd.DataFrame:
    times = dataset["time"].values
    versions = dataset["expver"].values.astype(float) if "expver" in dataset else np.nan
    return pd.DataFrame(
        {
            "waypoint_id": np.tile(cells["waypoint_id"].to_numpy(), len(times)),
            "time": np.repeat(times, len(cells)),
            "expver": np.repeat(np.broadcast_to(np.squeeze(versions), times.shape), len(cells)),
            **{name: _at_cells(dataset[name], cells).ravel() for name in names},
        }
    )


def _at_cells(variable: xr.DataArray, cells: pd.DataFrame) -> np.ndarray:
    """Time by waypoint. Read in slabs of time, so that a large box needs little memory."""
    rows, columns = cells["row"].to_numpy(), cells["column"].to_numpy()
    box = variable[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    steps = max(1, SLAB_VALUES // (box.shape[1] * box.shape[2]))
    slabs = (box[start : start + steps].values for start in range(0, len(box), steps))
    return np.concatenate([slab[:, rows - rows.min(), columns - columns.min()] for slab in slabs]).astype(float)
