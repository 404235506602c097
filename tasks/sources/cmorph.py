"""CMORPH's hourly rain round each storm, interpolated to TCIR's grid as TCIR's own rain is."""

from datetime import date, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator

from schemas import grid
from schemas.errors import RefusedError
from schemas.period import HOUR
from schemas.settings import Settings
from schemas.sources.cmorph import COVERAGE
from schemas.tables import FRAMES
from tasks.sources.base import Batch, Context, Download, DownloadableSource, Probe, RemoteFile, Request, Wanted
from tasks.sources.clients import http
from tasks.sources.formats.netcdf import open_netcdf
from tasks.sources.mirrors import Mirrors
from tasks.sources.storm_frames import FRAME_BYTES, cut_frames, missing_frames
from warehouse.frames import FRAME_PX
from warehouse.home import Home

# A file is stamped with the start of its hour, so a frame takes the file before its own time.
STAMP_TO_FRAME = HOUR
# Times, latitudes and longitudes.
SHAPE = (1, 480, 1440)
FILE_BYTES = 200_000


def read(path: Path, context: Context) -> Batch:
    with open_netcdf(path) as dataset:
        rain = dataset.get("cmorph")
        if rain is None or rain.shape != SHAPE or rain.attrs.get("units") not in ("mm/hr", "mm/h"):
            raise RefusedError(
                "It has no cmorph variable in mm/hr on the 0.25° grid; give one of CMORPH's hourly files."
            )
        time = pd.Timestamp(rain["time"].values[0]).to_pydatetime() + STAMP_TO_FRAME
        latitudes = rain["lat"].values
        longitudes = rain["lon"].values
        rain_mm_h = rain.values[0]
    if np.isnan(rain_mm_h).all():
        raise RefusedError("It has no valid pixel; fetch it again from another server.")
    # The first column again closes the globe.
    closed_longitudes = np.append(longitudes, longitudes[0] + 360).astype(float)
    closed_rain_mm_h = np.hstack([rain_mm_h, rain_mm_h[:, :1]]).astype(float)
    rain_at = RegularGridInterpolator(
        (latitudes.astype(float), closed_longitudes), closed_rain_mm_h, bounds_error=False
    )
    west_edge = closed_longitudes[0]

    def cut(latitude: float, longitude: float) -> dict[str, np.ndarray]:
        offsets_deg = (np.arange(FRAME_PX) - FRAME_PX // 2) * grid.STEP_DEG
        frame_latitudes = latitude + offsets_deg
        frame_longitudes = (longitude + offsets_deg - west_edge) % 360 + west_edge
        return {"pmw": rain_at((frame_latitudes[:, None], frame_longitudes))}

    return cut_frames(context, "cmorph", time, cut)


def _address(time: datetime) -> str:
    stamp = time - STAMP_TO_FRAME
    return f"hourly/0.25deg/{stamp:%Y/%m/%d}/CMORPH_V1.0_ADJ_0.25deg-HLY_{stamp:%Y%m%d%H}.nc"


MIRRORS = Mirrors("cmorph_url", _address, COVERAGE.due_after)


def _remote_file(time: datetime) -> RemoteFile:
    return MIRRORS.remote_file(time, FILE_BYTES, FRAME_BYTES)


def missing(home: Home, wanted: Wanted) -> list[Request]:
    return missing_frames(home, wanted, "cmorph", _remote_file)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    return MIRRORS.fetch(home, file, lambda url: http.download(home.settings, url, target))


def probes(settings: Settings) -> list[Probe]:
    first_url = MIRRORS.known_urls(settings)[0]
    return [Probe("CMORPH", partial(http.probe, settings, first_url))]


SOURCE = DownloadableSource(
    "cmorph",
    FRAMES,
    read,
    download=Download(
        title="CMORPH",
        first_day=date(1998, 1, 2),
        missing=missing,
        fetch=fetch,
        probes=probes,
        switch="tcdm_imagery",
        passed_over=MIRRORS.passed_over,
    ),
)
