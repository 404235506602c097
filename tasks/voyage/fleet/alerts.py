"""Telling people once when a ship's verdict changes, or a waypoint's chance of a gale crosses a threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from model.risk.exposure import HORIZON_H
from schemas.tables import ALERTS
from schemas.units import utc_now
from tasks.reports.bulletin import chance_text
from tasks.voyage.fleet.assess import ShipRisk
from tasks.voyage.fleet.standing import WORST_FIRST
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import connect, read_table, rows_of

# Takes a subject and a text, and returns True if they were sent.
Send = Callable[[str, str], bool]

LINES_PER_MESSAGE = 20
# A chance is back under a threshold only at this share of it, so that the scenarios' noise tells nobody anything.
FALLS_BACK_SHARE = 0.8
CALM = "under"
WAYPOINT_CHANCES = f"""
    SELECT waypoint_id, p34, status FROM wind_risk WHERE issued_at = ? AND NOT is_hindcast AND lead_h = {HORIZON_H}
    ORDER BY p34 DESC NULLS LAST, waypoint_id
"""


@dataclass(frozen=True)
class _News:
    name: str
    state: str
    line: str


def tell_of_ships(home: Home, risks: list[ShipRisk], send: Send) -> None:
    """Sends the first line of each changed ship's briefing, the worst first. What is not sent waits for the next run.

    A ship that nobody has been told of counts as clear.
    """
    with home.lock("telling"):
        told = _last_told(home, "ship")
        worst_first = sorted(risks, key=lambda risk: WORST_FIRST.index(risk.row["verdict"]))
        every_ship = [_ship_news(risk) for risk in worst_first]
        changed = [news for news in every_ship if news.state != told.get(news.name, "clear")]
        for start in range(0, len(changed), LINES_PER_MESSAGE):
            batch = changed[start : start + LINES_PER_MESSAGE]
            others = f", and {len(batch) - 1} more" if len(batch) > 1 else ""
            subject = f"{batch[0].name}: {batch[0].state}{others}"
            if send(_labelled(home, subject), "\n".join(news.line for news in batch)):
                _record(home, "ship", batch)


def _ship_news(risk: ShipRisk) -> _News:
    name = risk.row["ship"]
    return _News(name, risk.state, f"{name}: {risk.row['headline']}")


def tell_of_waypoints(home: Home, issued_at: datetime, send: Send) -> None:
    """Sends one message for the waypoints whose chance by the horizon has crossed one of watch_percents."""
    with connect(home) as connection:
        rows = rows_of(connection, WAYPOINT_CHANCES, [issued_at])
    with home.lock("telling"):
        told = _last_told(home, "waypoint")
        percents = home.settings.watched_percents
        found = [_waypoint_news(row, told.get(row["waypoint_id"], CALM), percents) for row in rows]
        changed = [news for news in found if news]
        if not changed:
            return
        lines = [news.line for news in changed[:LINES_PER_MESSAGE]]
        if len(changed) > LINES_PER_MESSAGE:
            lines.append(f"{len(changed) - LINES_PER_MESSAGE:,} more waypoints have changed; wind_risk has them all.")
        places = changed[0].name if len(changed) == 1 else f"{len(changed):,} waypoints"
        if send(_labelled(home, f"The chance of a gale has changed at {places}"), "\n".join(lines)):
            _record(home, "waypoint", changed)


def _waypoint_news(row: dict, told_state: str, percents: list[float]) -> _News | None:
    """None if the waypoint is as people were last told."""
    if not percents:
        return None
    state = _waypoint_state(row, told_state, percents)
    if state == told_state:
        return None
    subject = f"{row['waypoint_id']}: the chance of a gale within {HORIZON_H} h"
    if state == "unknown":
        return _News(row["waypoint_id"], state, f"{subject} is no longer known.")
    side = f"not over {percents[0]:g}%" if state == CALM else state
    before = f"not over {percents[0]:g}%" if told_state == CALM else told_state
    chance = chance_text(row["p34"], row["status"])
    return _News(row["waypoint_id"], state, f"{subject} is {chance}, which is {side}. It was {before}.")


def _waypoint_state(row: dict, told_state: str, percents: list[float]) -> str:
    """The highest threshold that the chance is over. A lower bound may raise that, but can show no fall."""
    states = [CALM, *(f"over {percent:g}%" for percent in percents)]
    told_level = states.index(told_state) if told_state in states else 0
    percent_now = 100 * (row["p34"] or 0)
    level = sum(round(percent_now, 6) > percent for percent in percents)
    if level < told_level and percent_now > FALLS_BACK_SHARE * percents[told_level - 1]:
        level = told_level
    if row["status"] == "assessed":
        return states[level]
    return states[max(level, told_level)] if level else "unknown"


def _labelled(home: Home, subject: str) -> str:
    return f"Simulated: {subject}" if home.is_simulated else subject


def _last_told(home: Home, kind: str) -> dict[str, str]:
    rows = read_table(home, ALERTS)
    return rows[rows["kind"] == kind].set_index("name")["state"].to_dict()


def _record(home: Home, kind: str, told: list[_News]) -> None:
    rows = pd.DataFrame({"name": [news.name for news in told], "state": [news.state for news in told]})
    upsert(home, ALERTS, rows.assign(kind=kind, told_at=utc_now()))
