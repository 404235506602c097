"""One waypoint's forecast: its chances by lead, MADiff's wind, and what they rest on."""

import json
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Annotated, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Response

from flows.dashboard.chances import chance_cell, latest_issue
from flows.dashboard.freshness import is_stale
from flows.dashboard.site import ThisSite
from schemas.period import FIX_LASTS
from warehouse.query import connect, rows_of

TABLE_LEADS_H = (12, 24, 48, 72, 96, 120)
WIND_EVERY_H = 3
CURVES = {"p34": "34 kt", "p50": "50 kt", "p64": "64 kt", "p_seas4": "Seas of 4 m"}
# What `inputs` has sentences on, in the order in which they are shown.
REMARKS = ("doubts", "storms", "disturbances", "notes")
CHANCES = "FROM wind_risk WHERE NOT is_hindcast AND issued_at = ? AND waypoint_id = ? ORDER BY lead_h"
WINDS = f"""
    SELECT model_id, target_source, issued_at, valid_at, median_kt, lower95_kt, upper95_kt
    FROM wind_forecasts JOIN models USING (model_id)
    WHERE is_current AND NOT is_hindcast AND issued_at >= ? AND waypoint_id = ? AND lead_h % {WIND_EVERY_H} = 0
    QUALIFY issued_at = max(issued_at) OVER (PARTITION BY model_id) ORDER BY model_id, valid_at
"""


class Plot(NamedTuple):
    """The chances by lead, in drawing units of one hour across and one percent down."""

    # By each chance's column, the points of an SVG polyline.
    curves: dict[str, str]
    # Each midnight, and its lead.
    days: list[tuple[datetime, float]]
    # The lead from which the chances are not fully assessed, if there is one.
    doubt_from_h: int | None


router = APIRouter()


@router.get("/waypoint")
def show_waypoint(site: ThisSite, waypoint_id: Annotated[str, Query(alias="id")]) -> Response:
    with connect(site.home) as connection:
        found = rows_of(connection, "FROM waypoints WHERE waypoint_id = ?", [waypoint_id])
        if not found:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        issued_at = latest_issue(connection)
        rows = rows_of(connection, CHANCES, [issued_at, waypoint_id])
        winds = rows_of(connection, WINDS, [issued_at - FIX_LASTS, waypoint_id]) if issued_at else []
    inputs = json.loads(rows[-1]["inputs"]) if rows else {}
    return site.page(
        "waypoint.html",
        waypoint=found[0],
        issued_at=issued_at,
        is_stale=is_stale(issued_at),
        rows=[row for row in rows if row["lead_h"] in TABLE_LEADS_H],
        plot=_plot(rows) if rows else None,
        curves=CURVES,
        winds=winds,
        remarks=[sentence for subject in REMARKS for sentence in inputs.get(subject, [])],
        cell=chance_cell,
    )


def _plot(rows: list[dict]) -> Plot:
    curves = {
        name: " ".join(f"{row['lead_h']},{100 * (1 - row[name]):.1f}" for row in rows if row[name] is not None)
        for name in CURVES
    }
    issued_at = rows[0]["issued_at"]
    first_midnight = issued_at.replace(hour=0, minute=0, second=0) + timedelta(days=1)
    midnights = [first_midnight + timedelta(days=day) for day in range(rows[-1]["lead_h"] // 24)]
    days = [(midnight, (midnight - issued_at) / timedelta(hours=1)) for midnight in midnights]
    if rows[-1]["status"] == "assessed":
        return Plot(curves, days, doubt_from_h=None)
    assessed_leads_h = [row["lead_h"] for row in rows if row["status"] == "assessed"]
    return Plot(curves, days, doubt_from_h=max(assessed_leads_h, default=0))
