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
    # Imported here because it loads a large library, which most commands never need.
    import eccodes

    with eccodes.FileReader(str(path)) as reader:
        yield from reader


def valid_time(message: Any) -> datetime:
    return datetime.strptime(f"{message.get('validityDate')}{message.get('validityTime'):04d}", "%Y%m%d%H%M")


def places_of(message: Any, waypoints: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The waypoints on this message's grid, and where their values are in it."""
    if message.get("gridType") != "regular_ll" or message.get("jPointsAreConsecutive"):
        raise RefusedError("It is not on a regular latitude-longitude grid; request it on one, with an area.")
    width = message.get("Ni")
    cells = nearest_cells(waypoints, message.get_array("latitudes")[::width], message.get_array("longitudes")[:width])
    return cells["waypoint_id"].to_numpy(), (cells["row"] * width + cells["column"]).to_numpy()
