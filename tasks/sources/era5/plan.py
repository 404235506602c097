"""What to ask CDS for: one request per month and box."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd

from schemas.coverage import ERA5_HOUR_IS_WHOLE
from schemas.period import ERA5_DELAY, ERA5_FINAL_DELAY, Period
from schemas.units import utc_now
from tasks.sources.base import RemoteFile, Request
from tasks.sources.era5.cells import CELL_DEG
from warehouse.home import Home
from warehouse.query import connect

VARIABLES = ("10m_u_component_of_wind", "10m_v_component_of_wind", "2m_temperature", "mean_sea_level_pressure")
# Another job costs a wait in the queue, so a box spans empty sea until it gets this wide or this large.
MAX_GAP_DEG = 25.0
MAX_SPAN_DEG = 70.0
# CDS is sometimes a little behind its usual delay.
GRACE = timedelta(days=2)

INCOMPLETE_DAYS = f"""
    WITH expected AS (
        SELECT time::DATE AS day, count(*) AS hours
        FROM range($start::TIMESTAMP, $end::TIMESTAMP, INTERVAL 1 HOUR) AS hours (time) GROUP BY day
    ), stored AS (
        SELECT waypoint_id, time::DATE AS day, count(*) AS hours FROM surface
        WHERE source = 'era5' AND time >= $start AND time < $end AND {ERA5_HOUR_IS_WHOLE}
            AND NOT (is_preliminary AND time < $final_before)
        GROUP BY ALL
    )
    SELECT waypoint_id, latitude, longitude, day
    FROM waypoints CROSS JOIN expected LEFT JOIN stored USING (waypoint_id, day)
    WHERE coalesce(stored.hours, 0) < expected.hours
"""


def missing(home: Home, period: Period) -> list[Request]:
    now = utc_now()
    edge = now - ERA5_DELAY
    bounds = {"start": period.start, "end": min(period.end, edge), "final_before": now - ERA5_FINAL_DELAY}
    with connect(home) as connection:
        wanted = connection.execute(INCOMPLETE_DAYS, bounds).df()
    requests = []
    # CDS multiplies out its lists of years, months and days, so a request stays within one month.
    for month, rows in wanted.groupby(wanted["day"].dt.to_period("M")):
        groups = group_nearby(rows.drop_duplicates("waypoint_id"))
        for number, group in enumerate(groups, start=1):
            days = sorted(set(rows["day"][rows["waypoint_id"].isin(group["waypoint_id"])].dt.date))
            label = f"{month} box {number}" if len(groups) > 1 else str(month)
            request = json.dumps(_cds_request(days, enclosing_area(group)))
            file = RemoteFile(f"era5 {label}.nc", request, is_due=days[0] < (edge - GRACE).date())
            requests.append(Request(label, (file,)))
    return requests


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
