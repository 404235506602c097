"""The waypoints' latest live chances, the worst first, and how a page shows a chance."""

from bisect import bisect_right
from datetime import datetime
from typing import NamedTuple

from flows.dashboard.freshness import is_stale
from tasks.reports.bulletin import chance_text
from tasks.reports.risks import SAME_CHANCE
from warehouse.query import Connection, rows_of

# From this chance of a gale or of high seas a waypoint is at risk, and from the next a gale is likely there.
AT_RISK = 0.05
LIKELY = 0.5
# The chances at which a cell takes its next colour, as the maps do.
SHADES = (AT_RISK, 0.3, 0.6, 0.9)
# The worst first.
LEVELS = ["avoid", "caution", "unknown", "clear"]
LATEST_ISSUE = "SELECT max(issued_at) FROM wind_risk WHERE NOT is_hindcast"
WAYPOINTS = f"""
    WITH issue AS (
        SELECT waypoint_id,
            any_value(p34) FILTER (lead_h = 24) AS p34_24, any_value(status) FILTER (lead_h = 24) AS status_24,
            any_value(COLUMNS('^(p34|p50|p64|p_seas4|status)$')) FILTER (lead_h = 120),
            min(valid_at) FILTER (p34 >= {AT_RISK}) AS gale_from
        FROM wind_risk WHERE NOT is_hindcast AND issued_at = $issued_at GROUP BY waypoint_id
    )
    SELECT waypoint_id, name, issue.* EXCLUDE (waypoint_id), CASE
        WHEN p34 >= {LIKELY} THEN 'avoid' WHEN greatest(p34, p_seas4) >= {AT_RISK} THEN 'caution'
        WHEN status = 'assessed' AND NOT $is_stale THEN 'clear' ELSE 'unknown' END AS level
    FROM waypoints LEFT JOIN issue USING (waypoint_id)
    ORDER BY list_position({LEVELS}, level), round(p34 / {SAME_CHANCE}) DESC, round(p34_24 / {SAME_CHANCE}) DESC,
        p64 DESC, p50 DESC, p_seas4 DESC, waypoint_id
"""


class Cell(NamedTuple):
    text: str
    css_class: str


def latest_issue(connection: Connection) -> datetime | None:
    [(issued_at,)] = connection.execute(LATEST_ISSUE).fetchall()
    return issued_at


def waypoints_worst_first(connection: Connection, issued_at: datetime | None) -> list[dict]:
    """Every waypoint, with its chances by 120 h if that issue has any, and its level."""
    return rows_of(connection, WAYPOINTS, {"issued_at": issued_at, "is_stale": is_stale(issued_at)})


def chance_cell(chance: float | None, status: str | None, is_out_of_date: bool) -> Cell:
    """A small chance is shown only if it is assessed and current, since it reads as an all-clear."""
    if chance is None or status is None:
        return Cell("unknown", "unsure")
    if chance < AT_RISK and is_out_of_date:
        return Cell("stale", "unsure")
    if chance < AT_RISK and status != "assessed":
        return Cell("unknown", "unsure")
    return Cell(chance_text(chance, status), f"shade{bisect_right(SHADES, chance)}")
