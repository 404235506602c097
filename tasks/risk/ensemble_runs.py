"""The runs of ECMWF's ensemble that the warehouse holds, and which of them an answer may use."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd

from model.risk.climate import STEP_H
from model.risk.exposure import HORIZON_H
from model.risk.members import LAST_LEAD_H, LEADS_H, LEAST_PEAK_MS, Members
from schemas.period import HOUR, Period
from schemas.tables.ensembles import RUN_EVERY, RUN_PUBLISHED_AFTER, WHOLE_RUNS
from warehouse.query import Connection, rows_of

# A run is current until the next has been out for 6 h, in which time a live run comes round to it.
CURRENT_FOR = RUN_EVERY + RUN_PUBLISHED_AFTER + timedelta(hours=6)
# After that it is carried for as long as it has a day left to speak of.
CARRIED_FOR = timedelta(hours=LAST_LEAD_H - 24)

TRACK_POINTS = f"""
    SELECT system_id, member, lead_h, latitude, longitude, wind_ms FROM ensemble_tracks
    WHERE run_at = ? AND lead_h <= {LAST_LEAD_H} AND lead_h % {STEP_H} = 0
    QUALIFY max(wind_ms) OVER (PARTITION BY system_id, member) >= {LEAST_PEAK_MS}
    ORDER BY system_id, member, lead_h
"""


@dataclass(frozen=True)
class EnsembleRun:
    run_at: datetime
    last_lead_h: int
    members: Members

    def age_h(self, at: datetime) -> float:
        return (at - self.run_at) / HOUR

    def is_current(self, at: datetime) -> bool:
        """True if no later run is owed, and this one reaches to the horizon."""
        return at - self.run_at <= CURRENT_FOR and self.age_h(at) + HORIZON_H <= self.last_lead_h


class EnsembleRuns:
    """The whole runs that may serve a time in the period. `connection` must stay open while this is used."""

    def __init__(self, connection: Connection, period: Period) -> None:
        self._connection = connection
        self._runs = rows_of(connection, WHOLE_RUNS, [period.start - CARRIED_FOR, period.end])
        # A hindcast asks for each run at a few cycles in a row.
        self._members = lru_cache(maxsize=2)(self._read_members)

    def newest(self, at: datetime, judged_at: datetime) -> EnsembleRun | None:
        """The last run that had been received by `judged_at` or, if it was loaded from a file, published."""
        for run in reversed(self._runs):
            known_at = run["received_at"] or run["run_at"] + RUN_PUBLISHED_AFTER
            if known_at <= judged_at and timedelta(0) <= at - run["run_at"] <= CARRIED_FOR:
                return EnsembleRun(run["run_at"], run["last_lead_h"], self._members(run["run_at"], run["member_count"]))
        return None

    def _read_members(self, run_at: datetime, member_count: int) -> Members:
        return members_of(self._connection.execute(TRACK_POINTS, [run_at]).df(), member_count)


def members_of(points: pd.DataFrame, member_count: int) -> Members:
    """The rows of TRACK_POINTS as arrays. A step that a track skips is interpolated."""
    starts = np.flatnonzero(~points.duplicated(["system_id", "member"]))
    leads_h, latitudes, longitudes, winds_ms = points[["lead_h", "latitude", "longitude", "wind_ms"]].to_numpy(float).T
    # Unwrapping the tracks as one only adds whole turns to each.
    longitudes = np.unwrap(longitudes, period=360)
    latitude, longitude, wind_ms = np.zeros((3, len(starts), len(LEADS_H)))
    for track, own in enumerate(map(slice, starts, [*starts[1:], None])):
        latitude[track] = np.interp(LEADS_H, leads_h[own], latitudes[own])
        longitude[track] = np.interp(LEADS_H, leads_h[own], longitudes[own])
        wind_ms[track] = np.interp(LEADS_H, leads_h[own], winds_ms[own], left=0, right=0)

    tracks = points.iloc[starts]
    support = tracks.groupby("system_id")["member"].transform("size").to_numpy() / member_count
    _, members = np.unique(tracks["member"], return_inverse=True)
    return Members(member_count, members, support, latitude, longitude, wind_ms)
