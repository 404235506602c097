"""Fills wind_risk: each waypoint's chance of strong wind and high seas by each lead."""

from collections.abc import Collection
from datetime import datetime

import pandas as pd

from schemas.period import FIX_LASTS, Period
from schemas.tables import WIND_RISK
from schemas.tables.forecasts import CHANCE_NAMES
from schemas.units import utc_now
from tasks.console import progress_bar
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.known import KnownStorms
from tasks.risk.rows import LEADS_H, risk_rows
from tasks.risk.weather import Weather
from warehouse.catalog import one_catalog_refresh
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect

CYCLES_PER_COMMIT = 200
# Each row carries its inputs as text, so this bounds the memory that a commit takes.
ROWS_PER_COMMIT = 50_000
WAYPOINTS = "SELECT waypoint_id, latitude, longitude, basin_of(latitude, longitude) AS basin FROM waypoints ORDER BY 1"
MEMBERS = """
    SELECT model_id, waypoint_id, issued_at, valid_at, members_kt FROM wind_forecasts
    WHERE is_hindcast = ? AND issued_at BETWEEN ? AND ?
        AND (model_id IN (SELECT model_id FROM models WHERE is_current) OR model_id IN ?)
    ORDER BY valid_at
"""
# An unknown row is no forecast, and is simply replaced.
STORED_LIVE = "SELECT * EXCLUDE (inputs) FROM wind_risk WHERE issued_at = ? AND NOT is_hindcast AND status != 'unknown'"


def fill_hindcast_risk(home: Home, cycles: Collection[datetime], model_ids: Collection[str] = ()) -> None:
    """Writes the chances as they would have been at each cycle.

    They take in any stored members of the current MADiffs, and of those in `model_ids`, but need none.
    """
    cycles = sorted(set(cycles))
    with connect(home) as connection, progress_bar("Drawing storm scenarios", len(cycles)) as advance:
        waypoints = connection.sql(WAYPOINTS).df()
        if waypoints.empty:
            return
        rows_per_cycle = len(waypoints) * len(LEADS_H)
        cycles_per_commit = min(CYCLES_PER_COMMIT, max(ROWS_PER_COMMIT // rows_per_cycle, 1))
        for start in range(0, len(cycles), cycles_per_commit):
            part = cycles[start : start + cycles_per_commit]
            history = StormHistory(home, connection, Period(part[0], part[-1]))
            members = _read_members(connection, part[0], part[-1], is_hindcast=True, other_model_ids=model_ids)
            tables = []
            for cycle in part:
                known = history.known(Viewpoint.cycle(cycle))
                tables.append(risk_rows(Weather(known), waypoints, members[members["issued_at"] == cycle]))
                advance(1)
            _store(home, pd.concat(tables), is_hindcast=True)


def issue_live_risk(home: Home) -> KnownStorms:
    """Writes the present chances from the storms alone, with no model, and returns what they rest on.

    They are issued at the hour. If an earlier run has issued other chances at that hour, which are never rewritten,
    these are issued at the present second.
    """
    now = utc_now().replace(microsecond=0)
    hour = now.replace(minute=0, second=0)
    with connect(home) as connection:
        waypoints = connection.sql(WAYPOINTS).df()
        history = StormHistory(home, connection, Period(hour, now), uses_tcdm=False)
        known = history.known(Viewpoint.live(hour))
        rows = risk_rows(Weather(known), waypoints)
        stored = connection.execute(STORED_LIVE, [hour]).df()
        if _needs_new_issue(rows, stored):
            known = history.known(Viewpoint.live(now))
            rows = risk_rows(Weather(known), waypoints)
    _store(home, rows, is_hindcast=False)
    return known


def _needs_new_issue(rows: pd.DataFrame, stored: pd.DataFrame) -> bool:
    """True if any row has a higher chance than the stored one, or is assessed where that is not, or the reverse."""
    pairs = rows.merge(stored, on=["waypoint_id", "lead_h"], suffixes=("", "_stored"))
    is_higher = any((pairs[name] > pairs[f"{name}_stored"]).any() for name in CHANCE_NAMES)
    is_assessed = pairs["status"] == "assessed"
    was_assessed = pairs["status_stored"] == "assessed"
    return is_higher or bool((is_assessed != was_assessed).any())


def add_models_to_live_risk(home: Home, at: datetime) -> None:
    """Raises the chances issued at that time wherever MADiff's latest members, or TCDM's, give more."""
    with connect(home) as connection:
        history = StormHistory(home, connection, Period(at, utc_now()))
        known = history.known(Viewpoint.live(at))
        waypoints = connection.sql(WAYPOINTS).df()
        rows = risk_rows(Weather(known), waypoints, _live_members(connection, at))
    _store(home, rows, is_hindcast=False)


def _store(home: Home, rows: pd.DataFrame, is_hindcast: bool) -> None:
    """A commit holds whole waypoints, so one that is cut off leaves each with all its leads or none."""
    rows_per_commit = ROWS_PER_COMMIT // len(LEADS_H) * len(LEADS_H)
    with one_catalog_refresh(home):
        for start in range(0, len(rows), rows_per_commit):
            part = rows[start : start + rows_per_commit]
            # Most rows share their inputs, which are then encoded only once.
            codes, texts = pd.factorize(part["inputs"].to_numpy())
            inputs = pd.Categorical.from_codes(codes, texts)
            upsert(home, WIND_RISK, part.assign(inputs=inputs, is_hindcast=is_hindcast))


def _read_members(
    connection: Connection,
    first_at: datetime,
    last_at: datetime,
    is_hindcast: bool,
    other_model_ids: Collection[str] = (),
) -> pd.DataFrame:
    """The forecasts that the current MADiffs, and those others, issued from the first time to the last."""
    # The empty id matches nothing, and tells DuckDB that even an empty list is one of strings.
    model_ids = [*other_model_ids, ""]
    return connection.execute(MEMBERS, [is_hindcast, first_at, last_at, model_ids]).df()


def _live_members(connection: Connection, at: datetime) -> pd.DataFrame:
    """What is still to come of each MADiff's latest forecast for each waypoint."""
    members = _read_members(connection, at - FIX_LASTS, at, is_hindcast=False)
    latest_at = members.groupby(["model_id", "waypoint_id"])["issued_at"].transform("max")
    return members[(members["issued_at"] == latest_at) & (members["valid_at"] > at)]
