"""What to ask CDS for: one request per month and box."""

import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from schemas.coverage import ERA5_HOUR_IS_WHOLE
from schemas.period import DUE_AFTER, ERA5_DELAY, ERA5_FINAL_DELAY, Period
from schemas.units import utc_now
from tasks.sources.base import WANTED_WAYPOINTS, RemoteFile, Request, Wanted
from tasks.sources.clients import cds_jobs
from tasks.sources.formats.nearest import CELL_DEG
from warehouse.home import Home
from warehouse.query import connect

VARIABLES = ("10m_u_component_of_wind", "10m_v_component_of_wind", "2m_temperature", "mean_sea_level_pressure")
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
        WHERE source = 'era5' AND time >= $start AND time < $end AND {ERA5_HOUR_IS_WHOLE} AND NOT $reload
        GROUP BY ALL
    )
    SELECT waypoint_id, latitude, longitude, day, coalesce(stored.hours, 0) < expected.hours AS has_gap
    FROM {WANTED_WAYPOINTS} CROSS JOIN expected LEFT JOIN stored USING (waypoint_id, day)
    WHERE has_gap OR (is_preliminary AND day < $final_before)
"""


def missing(home: Home, wanted: Wanted) -> list[Request]:
    now = utc_now()
    parameters = wanted.sql_parameters | {
        "end": min(wanted.period.end, now - ERA5_DELAY),
        "final_before": (now - ERA5_FINAL_DELAY).date().replace(day=1),
        "reload": wanted.reload,
    }
    with connect(home) as connection:
        incomplete = connection.execute(INCOMPLETE_DAYS, parameters).df()
    incomplete["is_due"] = incomplete["has_gap"] & (incomplete["day"] + timedelta(days=1) + DUE_AFTER["era5"] < now)
    unfinished = [json.loads(address) for address in cds_jobs.unfinished(home)]
    files = []
    # CDS multiplies out its lists of years, months and days, so a request stays within one month.
    for _, month in incomplete.groupby(incomplete["day"].dt.to_period("M")):
        for group in group_nearby(month.drop_duplicates("waypoint_id")):
            rows, area = month[month["waypoint_id"].isin(group["waypoint_id"])], enclosing_area(group)
            due = set(rows["day"][rows["is_due"]].dt.date)
            for days in _keeping_jobs(sorted(set(rows["day"].dt.date)), area, unfinished):
                files.append(_remote_file(days, area, not due.isdisjoint(days), len(days) * len(group) * 24))
    return [Request(file.name.removesuffix(".nc"), (file,)) for file in files]


def _keeping_jobs(days: list[date], area: list[float], unfinished: list[dict]) -> list[list[date]]:
    """The days as requests, those of a job that an earlier run left at CDS staying exactly as it asked."""
    parts = []
    for request in unfinished:
        if request["area"] == area and set(_days(request)) <= set(days):
            parts.append(_days(request))
            days = [day for day in days if day not in parts[-1]]
    return [*parts, days] if days else parts


def split(file: RemoteFile) -> list[RemoteFile]:
    """In two by days. CDS's limit counts hours and variables, whatever the area."""
    request = json.loads(file.address)
    days = _days(request)
    halves = [days[: len(days) // 2], days[len(days) // 2 :]] if len(days) > 1 else []
    return [replace(_remote_file(half, request["area"], file.is_due, 0), planned_at=file.planned_at) for half in halves]


def _days(request: dict) -> list[date]:
    return [date(int(request["year"][0]), int(request["month"][0]), int(day)) for day in request["day"]]


def _remote_file(days: list[date], area: list[float], is_due: bool, rows: int) -> RemoteFile:
    north, west, south, east = area
    values = ((north - south) / CELL_DEG + 1) * ((east - west) / CELL_DEG + 1) * 24 * len(days) * len(VARIABLES)
    return RemoteFile(
        f"{days[0]} to {days[-1]:%d} at {south:g}N {west:g}E.nc",
        json.dumps(_cds_request(days, area)),
        Period.of_days(days[0], days[-1]),
        is_due,
        int(values * BYTES_PER_VALUE),
        rows * BYTES_PER_ROW,
    )


def group_nearby(waypoints: pd.DataFrame) -> list[pd.DataFrame]:
    """Groups that each fit a modest box. None crosses the date line, where the gap in longitude is nearly 360°."""
    for axis in ("longitude", "latitude"):
        degrees = np.sort(waypoints[axis].to_numpy())
        gaps = np.diff(degrees, append=degrees[-1])
        if gaps.max() > MAX_GAP_DEG:
            cut = degrees[gaps.argmax()]
        elif degrees[-1] - degrees[0] > MAX_SPAN_DEG:
            cut = (degrees[0] + degrees[-1]) / 2
        else:
            continue
        is_below = waypoints[axis] <= cut
        return group_nearby(waypoints[is_below]) + group_nearby(waypoints[~is_below])
    return [waypoints]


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
