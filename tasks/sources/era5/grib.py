"""ERA5 as GRIB, message by message: one file may mix streams and versions that no single dataset holds."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from schemas.errors import CyclaneError, RefusedError
from tasks.sources.era5.cells import COMPONENTS, MONTHLY_STREAMS, Extract, nearest_cells


def extract(path: Path, waypoints: pd.DataFrame) -> Extract:
    names: dict[int, str] = {}
    grids: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    samples: dict[str, list[tuple]] = {}
    is_monthly = False
    for message in _messages(path):
        parameter = message.get("paramId")
        name = names.get(parameter) or names.setdefault(parameter, message.get("cfVarName"))
        stream = message.get("stream")
        is_monthly = is_monthly or stream in MONTHLY_STREAMS
        if is_monthly or name not in COMPONENTS:
            continue
        if stream != "oper":
            raise RefusedError(f"It holds the stream {stream}; request the single-level reanalysis.")
        grid = message.get("md5GridSection")
        ids, places = grids.get(grid) or grids.setdefault(grid, _places(message, waypoints))
        values = message.get_array("values")[places]
        values[values == message.get("missingValue")] = np.nan
        time = datetime.strptime(f"{message.get('validityDate')}{message.get('validityTime'):04d}", "%Y%m%d%H%M")
        samples.setdefault(name, []).append((ids, time, float(message.get("expver")), values))
    frames = [_frame(name, records) for name, records in samples.items()]
    return Extract(list(names.values()), is_monthly, frames=frames)


def _messages(path: Path) -> Iterator[Any]:
    try:
        import eccodes
    except ImportError:
        raise CyclaneError('GRIB needs the grib extra; run `pip install ".[grib]"` in the Cyclane checkout.') from None
    with eccodes.FileReader(str(path)) as reader:
        yield from reader


def _places(message: Any, waypoints: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The waypoints on this message's grid, and where their values are in it."""
    if message.get("gridType") != "regular_ll" or message.get("jPointsAreConsecutive"):
        raise RefusedError("It is not on a regular latitude-longitude grid; request it from CDS with an area.")
    width = message.get("Ni")
    cells = nearest_cells(waypoints, message.get_array("latitudes")[::width], message.get_array("longitudes")[:width])
    return cells["waypoint_id"].to_numpy(), (cells["row"] * width + cells["column"]).to_numpy()


def _frame(name: str, records: list[tuple]) -> pd.DataFrame:
    ids, times, versions, values = zip(*records, strict=True)
    counts = [len(each) for each in ids]
    return pd.DataFrame(
        {
            "waypoint_id": np.concatenate(ids),
            "time": pd.DatetimeIndex(times).repeat(counts),
            "expver": np.repeat(versions, counts),
            name: np.concatenate(values),
        }
    )
