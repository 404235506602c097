"""ERA5's time-series dataset as CSV."""

import re
from pathlib import Path

import pandas as pd

from tasks.sources.era5.cells import WANTED_VARIABLES, Extract
from tasks.sources.formats.cells import parse_degrees, parse_numbers, parse_times
from tasks.sources.formats.nearest import nearest_cells
from tasks.sources.formats.text import SEPARATORS, read_columns, read_text, refuse_if_cut_short

AXES = ("valid_time", "latitude", "longitude")


def extract(path: Path, waypoints: pd.DataFrame) -> Extract:
    """The series at each of the file's points, for the waypoints whose nearest cell that is."""
    text = read_text(path)
    refuse_if_cut_short(text)
    headers = {name: [name] for name in (*AXES, *WANTED_VARIABLES, "expver")}
    cells = read_columns(text, headers, AXES, "give ERA5 as NetCDF, GRIB, zip or the time-series CSV")
    numbers = {name: parse_numbers(cells[name]) for name in cells if name not in AXES}
    rows = pd.DataFrame(numbers, index=cells.index)
    rows = rows.assign(time=parse_times(cells["valid_time"]), expver=rows.get("expver", float("nan")))
    latitudes = parse_degrees(cells["latitude"], "N", "S")
    longitudes = parse_degrees(cells["longitude"], "E", "W")
    samples = []
    for (latitude, longitude), series in rows.groupby([latitudes, longitudes]):
        waypoint_ids = nearest_cells(waypoints, latitude, longitude)["waypoint_id"]
        samples += [series.assign(waypoint_id=waypoint_id) for waypoint_id in waypoint_ids]
    return Extract(_variables(text), times=pd.DatetimeIndex(rows["time"]), samples=samples)


def _variables(text: str) -> list[str]:
    """Every column of the header but the axes, wanted or not."""
    header = re.search(r"(?im)^.*longitude.*$", text)
    if not header:
        return []
    names = [name.strip(' "').lower() for name in re.split(f"[{SEPARATORS}]", header[0])]
    return [name for name in names if name and name not in AXES]
