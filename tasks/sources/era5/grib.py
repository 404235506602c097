"""ERA5 as GRIB, message by message: one file may mix streams and versions that no single dataset holds."""

from pathlib import Path

import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from tasks.sources.era5.cells import COMPONENTS, MONTHLY_STREAMS, Extract
from tasks.sources.formats.grib import messages, places_of, valid_time


def extract(path: Path, waypoints: pd.DataFrame) -> Extract:
    names: dict[int, str] = {}
    grids: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    samples: dict[str, list[tuple]] = {}
    is_monthly = False
    for message in messages(path):
        parameter = message.get("paramId")
        name = names.get(parameter) or names.setdefault(parameter, message.get("cfVarName"))
        stream = message.get("stream")
        is_monthly = is_monthly or stream in MONTHLY_STREAMS
        if is_monthly or name not in COMPONENTS:
            continue
        if stream != "oper":
            raise RefusedError(f"It holds the stream {stream}; request the single-level reanalysis.")
        grid = message.get("md5GridSection")
        ids, places = grids.get(grid) or grids.setdefault(grid, places_of(message, waypoints))
        values = message.get_array("values")[places]
        values[values == message.get("missingValue")] = np.nan
        samples.setdefault(name, []).append((ids, valid_time(message), float(message.get("expver")), values))
    frames = [_frame(name, records) for name, records in samples.items()]
    return Extract(list(names.values()), is_monthly, frames=frames)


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
