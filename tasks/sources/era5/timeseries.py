"""ERA5's time-series dataset as CSV."""

import re
from pathlib import Path

import pandas as pd

from tasks.sources.era5.cells import COMPONENTS, Extract
from tasks.sources.formats.cells import parse_degrees, parse_numbers, parse_times
from tasks.sources.formats.nearest import nearest_cells
from tasks.sources.formats.text import SEPARATORS, read_columns, read_text, refuse_if_cut_short

AXES = ("valid_time", "latitude", "longitude")


def extract(path: Path, waypoints: pd.DataFrame) -> Extract:
    text = read_text(path)
    refuse_if_cut_short(text)
    headers = {name: [name] for name in (*AXES, *COMPONENTS, "expver")}
    cells = read_columns(text, headers, AXES, "give ERA5 as NetCDF, GRIB, zip or the time-series CSV")
    rows = pd.DataFrame({name: parse_numbers(cells[name]) for name in cells if name not in AXES}, index=cells.index)
    rows = rows.assign(time=parse_times(cells["valid_time"]), expver=rows.get("expver", float("nan")))
    found = Extract(_variables(text), times=pd.DatetimeIndex(rows["time"]))
    place = [parse_degrees(cells["latitude"], "N", "S"), parse_degrees(cells["longitude"], "E", "W")]
    for (latitude, longitude), series in rows.groupby(place):
        near = nearest_cells(waypoints, latitude, longitude)["waypoint_id"]
        found.frames += [series.assign(waypoint_id=waypoint_id) for waypoint_id in near]
    return found


def _variables(text: str) -> list[str]:
    header = re.search(r"(?im)^.*longitude.*$", text)
    names = [name.strip(' "').lower() for name in re.split(f"[{SEPARATORS}]", header[0] if header else "")]
    return [name for name in names if name and name not in AXES]
