"""GridSat-B1's infrared and water vapour round each storm, on TCIR's grid."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from schemas import grid
from schemas.errors import RefusedError
from schemas.tables import FRAMES
from tasks.sources.base import Batch, Context, Download, RemoteFile, Request, Source, Wanted
from tasks.sources.clients.ranges import fetch_variables
from tasks.sources.formats.netcdf import open_netcdf
from tasks.sources.gridsat.read import VARIABLE, grid_indices, image_times, infrared_of
from tasks.sources.gridsat.remote import MIRRORS, TRANSFER_BYTES
from tasks.sources.storm_frames import FRAME_BYTES, cut_frames, missing_frames
from warehouse.frames import FRAME_PX
from warehouse.home import Home

NAME = "gridsat-storms"
# Some years have no water vapour.
VARIABLES = {"ir": VARIABLE, "wv": "irwvp"}


def read(path: Path, context: Context) -> Batch:
    with open_netcdf(path) as dataset:
        infrared = infrared_of(dataset)
        (time, *later), (rows, columns) = image_times(infrared), map(pd.Index, grid_indices(infrared))
        if later:
            raise RefusedError("It holds several times; give GridSat-B1's own files, which hold one each.")
        images = {
            channel: dataset[name].transpose(*infrared.dims)[0].values
            for channel, name in VARIABLES.items()
            if name in dataset
        }
    if np.isnan(images["ir"]).all():
        raise RefusedError("It has no valid pixel; fetch it again from another server.")

    def cut(latitude: float, longitude: float) -> dict[str, np.ndarray]:
        steps = np.arange(FRAME_PX) - FRAME_PX // 2
        down = rows.get_indexer(grid.nearest_row(latitude) + steps)[:, None]
        across = columns.get_indexer((grid.nearest_column(longitude) + steps) % grid.COLUMNS)
        return {
            name: np.where((down < 0) | (across < 0), np.nan, image[down, across]) for name, image in images.items()
        }

    return cut_frames(context, NAME, time, cut)


def _remote_file(time: datetime) -> RemoteFile:
    return MIRRORS.remote_file(time, len(VARIABLES) * TRANSFER_BYTES, 2 * FRAME_BYTES)


def missing(home: Home, wanted: Wanted) -> list[Request]:
    return missing_frames(home, wanted, NAME, _remote_file)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    return MIRRORS.fetch(home, file, lambda url: fetch_variables(home.settings, url, list(VARIABLES.values()), target))


SOURCE = Source(
    NAME,
    FRAMES,
    read,
    Download(
        date(1980, 1, 1),
        missing,
        fetch,
        requests_at_once=2,
        fills_a_cluster=True,
        passed_over=MIRRORS.passed_over,
        switch="tcdm_imagery",
    ),
)
