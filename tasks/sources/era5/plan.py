"""What to ask CDS for: one request per month and box."""

import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from schemas.period import DAY, Period
from schemas.sources.era5 import COVERAGE, DELAY, HOUR_IS_WHOLE
from schemas.units import utc_now
from tasks.sources.base import WANTED_WAYPOINTS, RemoteFile, Request, Wanted
from tasks.sources.clients import cds_jobs
from tasks.sources.formats.nearest import CELL_DEG
from warehouse.home import Home
from warehouse.query import connect

VARIABLES = ("10m_u_component_of_wind", "10m_v_component_of_wind", "2m_temperature", "mean_sea_level_pressure")
# Final ERA5 replaces ERA5T a month at a time, about two months after that month ends.
FINAL_DELAY = timedelta(days=66)
# Another job costs a wait in the queue, so a box spans empty sea until it gets this wide or this large.
MAX_GAP_DEG = 25.0
MAX_SPAN_DEG = 70.0
# A float32 that deflates to about half, and a stored row.
BYTES_PER_VALUE = 2
BYTES_PER_ROW = 25

INCOMPLETE_DAYS = f"""
    WITH expected AS (
        SELECT time::DATE AS day, count(*) AS hours
        FROM range($start::TIMESTAMP, $end::TIMESTAMP, INTERVAL 1 HOUR) AS hours (time) GROUP BY day
    ), stored AS (
        SELECT waypoint_id, time::DATE AS day, count(*) AS hours, bool_or(is_preliminary) AS is_preliminary
        FROM surface
        WHERE source = 'era5' AND time >= $start AND time < $end AND {HOUR_IS_WHOLE} AND NOT $reload
        GROUP BY ALL
    )
    SELECT waypoint_id, latitude, longitude, day, coalesce(stored.hours, 0) < expected.hours AS has_gap
    FROM {WANTED_WAYPOINTS} CROSS JOIN expected LEFT JOIN stored USING (waypoint_id, day)
    WHERE has_gap OR (is_preliminary AND day < $final_before)
"""


def missing(home: Home, wanted: Wanted) -> list[Request]:
    """The days that lack an hour, or whose ERA5T can now be replaced by final ERA5."""
    # The jobs are read first, since one that ended between the two reads would otherwise be in neither.
    unfinished_jobs = [json.loads(address) for address in cds_jobs.unfinished(home)]
    incomplete = _incomplete_days(home, wanted)
    files = []
    # CDS multiplies out its lists of years, months and days, so a request stays within one month.
    for _, month in incomplete.groupby(incomplete["day"].dt.to_period("M")):
        for waypoints in group_nearby(month.drop_duplicates("waypoint_id")):
            files += _files_for_box(month, waypoints, unfinished_jobs)
    return [Request(file.name.removesuffix(".nc"), (file,)) for file in files]


def _incomplete_days(home: Home, wanted: Wanted) -> pd.DataFrame:
    """One row for each waypoint and day to ask for, with whether it is due."""
    now = utc_now()
    parameters = wanted.sql_parameters | {
        "end": min(wanted.period.end, now - DELAY),
        "final_before": (now - FINAL_DELAY).date().replace(day=1),
        "reload": wanted.reload,
    }
    with connect(home) as connection:
        days = connection.execute(INCOMPLETE_DAYS, parameters).df()
    due_at = days["day"] + DAY + COVERAGE.due_after
    return days.assign(is_due=days["has_gap"] & (due_at < now))


def _files_for_box(month: pd.DataFrame, waypoints: pd.DataFrame, unfinished_jobs: list[dict]) -> list[RemoteFile]:
    """What to ask for one group of waypoints, given a month's incomplete days."""
    area = enclosing_area(waypoints)
    incomplete = month[month["waypoint_id"].isin(waypoints["waypoint_id"])]
    all_days = sorted(set(incomplete["day"].dt.date))
    due_days = set(incomplete.loc[incomplete["is_due"], "day"].dt.date)
    files = []
    for days in _days_by_job(all_days, area, unfinished_jobs):
        is_due = any(day in due_days for day in days)
        row_count = len(days) * len(waypoints) * 24
        files.append(_remote_file(days, area, is_due, row_count))
    return files


def _days_by_job(days: list[date], area: list[float], unfinished_jobs: list[dict]) -> list[list[date]]:
    """The days divided into jobs. One that an earlier run left at CDS stays exactly as it was, to be picked up."""
    jobs = []
    remaining = days
    for request in unfinished_jobs:
        asked_days = _days(request)
        if request["area"] == area and set(asked_days) <= set(remaining):
            jobs.append(asked_days)
            remaining = [day for day in remaining if day not in asked_days]
    if remaining:
        jobs.append(remaining)
    return jobs


def split(file: RemoteFile) -> list[RemoteFile]:
    """The request's two halves by days, or nothing for one day. CDS's limit counts hours, whatever the area."""
    request = json.loads(file.address)
    days = _days(request)
    if len(days) <= 1:
        return []
    middle = len(days) // 2
    halves = [_remote_file(half, request["area"], file.is_due, row_count=0) for half in (days[:middle], days[middle:])]
    return [replace(half, planned_at=file.planned_at) for half in halves]


def _days(request: dict) -> list[date]:
    year = int(request["year"][0])
    month = int(request["month"][0])
    return [date(year, month, int(day)) for day in request["day"]]


def _remote_file(days: list[date], area: list[float], is_due: bool, row_count: int) -> RemoteFile:
    north, west, south, east = area
    cell_count = ((north - south) / CELL_DEG + 1) * ((east - west) / CELL_DEG + 1)
    value_count = cell_count * 24 * len(days) * len(VARIABLES)
    return RemoteFile(
        name=f"{days[0]} to {days[-1]:%d} at {south:g}N {west:g}E.nc",
        address=json.dumps(_cds_request(days, area)),
        period=Period.of_days(days[0], days[-1]),
        is_due=is_due,
        transfer_bytes=int(value_count * BYTES_PER_VALUE),
        stored_bytes=row_count * BYTES_PER_ROW,
    )


def group_nearby(waypoints: pd.DataFrame) -> list[pd.DataFrame]:
    """Groups that each fit a modest box. None crosses the date line, where the gap in longitude is nearly 360°."""
    for axis in ("longitude", "latitude"):
        cut_deg = _where_to_cut(waypoints[axis].to_numpy())
        if cut_deg is not None:
            is_below = waypoints[axis] <= cut_deg
            return group_nearby(waypoints[is_below]) + group_nearby(waypoints[~is_below])
    return [waypoints]


def _where_to_cut(positions_deg: np.ndarray) -> float | None:
    """At a gap that is too wide, else in the middle of a span that is too long, else nowhere."""
    sorted_deg = np.sort(positions_deg)
    gaps_deg = np.diff(sorted_deg, append=sorted_deg[-1])
    if gaps_deg.max() > MAX_GAP_DEG:
        return sorted_deg[gaps_deg.argmax()]
    if sorted_deg[-1] - sorted_deg[0] > MAX_SPAN_DEG:
        return (sorted_deg[0] + sorted_deg[-1]) / 2
    return None


def enclosing_area(waypoints: pd.DataFrame) -> list[float]:
    """North, west, south, east. Snapped outward, because CDS snaps inward and would lose the nearest cell."""
    cells = waypoints[["latitude", "longitude"]] / CELL_DEG
    south, west = np.floor(cells.min()) * CELL_DEG
    north, east = np.ceil(cells.max()) * CELL_DEG
    return [north, west, south, east]


def _cds_request(days: list[date], area: list[float]) -> dict:
    return {
        "product_type": ["reanalysis"],
        "variable": list(VARIABLES),
        "year": [f"{days[0]:%Y}"],
        "month": [f"{days[0]:%m}"],
        "day": [f"{day:%d}" for day in days],
        "time": [f"{hour:02d}:00" for hour in range(24)],
        "area": area,
        "data_format": "netcdf",
        "download_format": "unarchived",
    }
