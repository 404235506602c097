"""GRIB, message by message."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from tasks.sources.formats.nearest import nearest_cells


def messages(path: Path) -> Iterator[Any]:
    """The file's ecCodes messages, one at a time."""
    # Imported here because it loads a large library, which most commands never need.
    import eccodes

    with eccodes.FileReader(str(path)) as reader:
        yield from reader


def valid_time(message: Any) -> datetime:
    day = message.get("validityDate")
    hour_and_minute = message.get("validityTime")
    return datetime.strptime(f"{day}{hour_and_minute:04d}", "%Y%m%d%H%M")


def waypoint_indices(message: Any, waypoints: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the waypoints on this message's grid, and the index of each in its flat array of values."""
    if message.get("gridType") != "regular_ll" or message.get("jPointsAreConsecutive"):
        raise RefusedError("It is not on a regular latitude-longitude grid; request it on one, with an area.")
    width = message.get("Ni")
    latitudes = message.get_array("latitudes")[::width]
    longitudes = message.get_array("longitudes")[:width]
    cells = nearest_cells(waypoints, latitudes, longitudes)
    flat_indices = cells["row"] * width + cells["column"]
    return cells["waypoint_id"].to_numpy(), flat_indices.to_numpy()
