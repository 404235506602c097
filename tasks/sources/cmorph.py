"""CMORPH's hourly rain round each storm, interpolated to TCIR's grid as TCIR's own rain is."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator

from schemas import grid
from schemas.errors import RefusedError
from schemas.period import DUE_AFTER
from schemas.tables import FRAMES
from tasks.sources.base import Batch, Context, Download, RemoteFile, Request, Source, Wanted
from tasks.sources.clients import http
from tasks.sources.formats.netcdf import open_netcdf
from tasks.sources.mirrors import Mirrors
from tasks.sources.storm_frames import FRAME_BYTES, cut_frames, missing_frames
from warehouse.frames import FRAME_PX
from warehouse.home import Home

# A file is stamped with the start of its hour, so a frame takes the file before its own time.
HOUR = timedelta(hours=1)
SHAPE = 1, 480, 1440
FILE_BYTES = 200_000


def read(path: Path, context: Context) -> Batch:
    with open_netcdf(path) as dataset:
        rain = dataset.get("cmorph")
        if rain is None or rain.shape != SHAPE or rain.attrs.get("units") not in ("mm/hr", "mm/h"):
            raise RefusedError(
                "It has no cmorph variable in mm/hr on the 0.25° grid; give one of CMORPH's hourly files."
            )
        time = pd.Timestamp(rain["time"].values[0]).to_pydatetime() + HOUR
        latitudes, longitudes, rain_mm_h = rain["lat"].values, rain["lon"].values, rain.values[0]
    if np.isnan(rain_mm_h).all():
        raise RefusedError("It has no valid pixel; fetch it again from another server.")
    # The first column again closes the globe.
    axes = latitudes.astype(float), np.append(longitudes, longitudes[0] + 360).astype(float)
    rain_at = RegularGridInterpolator(axes, np.hstack([rain_mm_h, rain_mm_h[:, :1]]).astype(float), bounds_error=False)

    def cut(latitude: float, longitude: float) -> dict[str, np.ndarray]:
        steps_deg = (np.arange(FRAME_PX) - FRAME_PX // 2) * grid.STEP_DEG
        east = (longitude + steps_deg - axes[1][0]) % 360 + axes[1][0]
        return {"pmw": rain_at(((latitude + steps_deg)[:, None], east))}

    return cut_frames(context, "cmorph", time, cut)


def _address(time: datetime) -> str:
    return f"hourly/0.25deg/{time - HOUR:%Y/%m/%d/CMORPH_V1.0_ADJ_0.25deg-HLY_%Y%m%d%H}.nc"


MIRRORS = Mirrors("cmorph_url", _address, DUE_AFTER["cmorph"])


def missing(home: Home, wanted: Wanted) -> list[Request]:
    return missing_frames(home, wanted, "cmorph", lambda time: MIRRORS.remote_file(time, FILE_BYTES, FRAME_BYTES))


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    return MIRRORS.fetch(home, file, lambda url: http.download(home.settings, url, target))


SOURCE = Source(
    "cmorph",
    FRAMES,
    read,
    Download(date(1998, 1, 2), missing, fetch, passed_over=MIRRORS.passed_over, switch="tcdm_imagery"),
)
