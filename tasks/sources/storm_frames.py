"""What the sources of storm-centred frames share: which fixes lack a frame, and a batch of frames for one time."""

from collections.abc import Callable
from datetime import datetime

import numpy as np
import pandas as pd

from schemas.coverage import FRAMED_FIXES
from schemas.errors import RefusedError
from schemas.tables.storms import FRAME_CHANNELS
from tasks.sources.base import Batch, Context, RemoteFile, Request, Wanted
from tasks.sources.missing import requests_by_day
from warehouse.frames import FRAME_SHAPE, Frame, pack_frame
from warehouse.home import Home
from warehouse.query import connect

MISSING_TIMES = f"""
    SELECT DISTINCT time FROM ({FRAMED_FIXES}) f WHERE time >= $start AND time < $end AND ($reload OR NOT EXISTS (
        FROM frames WHERE frames.source = $source AND frames.storm_id = f.storm_id AND frames.time = f.time
    )) ORDER BY time
"""
FRAME_BYTES = 100_000

# From a frame's centre, the named channels' pixels in physical units, south row first.
Cutter = Callable[[float, float], dict[str, np.ndarray]]


def missing_frames(
    home: Home, wanted: Wanted, source: str, remote_file: Callable[[datetime], RemoteFile]
) -> list[Request]:
    """A request for each day on which a storm's fix has no frame from this source."""
    parameters = {"start": wanted.period.start, "end": wanted.period.end, "reload": wanted.reload, "source": source}
    with connect(home) as connection:
        times = connection.execute(MISSING_TIMES, parameters).fetchall()
    return requests_by_day(remote_file(time) for (time,) in times)


def cut_frames(context: Context, source: str, time: datetime, cut: Cutter) -> Batch:
    """A frame round each storm that has a fix at that time. Channels that `cut` does not give are missing."""
    fixes = context.framed_fixes[context.framed_fixes["time"] == time]
    if fixes.empty:
        raise RefusedError(f"No storm in a waypoint's basin has a 6-hourly fix at {time}; load its track first.")
    frames = []
    for fix in fixes.itertuples():
        values = np.full(FRAME_SHAPE, np.nan, np.float32)
        for name, pixels in cut(fix.latitude, fix.longitude).items():
            values[FRAME_CHANNELS.index(name)] = pixels
        frames.append(Frame(time, fix.latitude, fix.longitude, pack_frame(values)))
    storm_ids = fixes["storm_id"].to_numpy()
    rows = pd.DataFrame(frame.row for frame in frames).assign(source=source, storm_id=storm_ids, track_id=storm_ids)
    return Batch(rows, scenes=[frame for frame in frames if not frame.is_empty])
