"""GridSat-B1's infrared and water vapour round each storm, on TCIR's grid."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from schemas import grid
from schemas.errors import RefusedError
from schemas.tables import FRAMES
from tasks.sources.base import Batch, Context, Download, DownloadableSource, RemoteFile, Request, Wanted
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
        time, *later_times = image_times(infrared)
        grid_rows, grid_columns = grid_indices(infrared)
        if later_times:
            raise RefusedError("It holds several times; give GridSat-B1's own files, which hold one each.")
        images = {
            channel: dataset[name].transpose(*infrared.dims)[0].values
            for channel, name in VARIABLES.items()
            if name in dataset
        }
    if np.isnan(images["ir"]).all():
        raise RefusedError("It has no valid pixel; fetch it again from another server.")

    def cut(latitude: float, longitude: float) -> dict[str, np.ndarray]:
        offsets_px = np.arange(FRAME_PX) - FRAME_PX // 2
        frame_rows = grid.nearest_row(latitude) + offsets_px
        frame_columns = (grid.nearest_column(longitude) + offsets_px) % grid.COLUMNS
        # Where those are in the file, or -1 beyond its edges.
        rows = pd.Index(grid_rows).get_indexer(frame_rows)[:, None]
        columns = pd.Index(grid_columns).get_indexer(frame_columns)
        is_outside = (rows < 0) | (columns < 0)
        return {channel: np.where(is_outside, np.nan, image[rows, columns]) for channel, image in images.items()}

    return cut_frames(context, NAME, time, cut)


def _remote_file(time: datetime) -> RemoteFile:
    return MIRRORS.remote_file(time, len(VARIABLES) * TRANSFER_BYTES, len(VARIABLES) * FRAME_BYTES)


def missing(home: Home, wanted: Wanted) -> list[Request]:
    return missing_frames(home, wanted, NAME, _remote_file)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    variables = list(VARIABLES.values())
    return MIRRORS.fetch(home, file, lambda url: fetch_variables(home.settings, url, variables, target))


SOURCE = DownloadableSource(
    NAME,
    FRAMES,
    read,
    download=Download(
        title="storm-centred GridSat-B1",
        first_day=date(1980, 1, 1),
        missing=missing,
        fetch=fetch,
        # The gridsat source asks the same servers.
        probes=lambda settings: [],
        switch="tcdm_imagery",
        requests_at_once=2,
        fills_a_cluster=True,
        passed_over=MIRRORS.passed_over,
    ),
)
