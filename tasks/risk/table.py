"""Fills wind_risk: each waypoint's chance of reaching 34, 50 and 64 kt by each lead."""

import json
from collections.abc import Collection
from dataclasses import asdict
from datetime import datetime

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H
from model.risk.scenarios import SCENARIOS
from schemas.period import FIX_LASTS, HOUR, Period
from schemas.tables import WIND_RISK
from schemas.tables.live import THRESHOLDS_KT
from schemas.units import KNOTS_PER_MS, utc_now
from tasks.console import progress_bar
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.known import KnownStorms
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect

# Hourly as far as MADiff goes, so that each of its leads has one.
LEADS_H = np.array([*range(1, 25), *range(30, HORIZON_H + 1, 6)])
CHANCES = [f"p{kt}" for kt in THRESHOLDS_KT]
TIMES_PER_COMMIT = 200
ROWS_PER_COMMIT = 400_000
WAYPOINTS = "SELECT waypoint_id, latitude, longitude, basin_of(latitude, longitude) AS basin FROM waypoints ORDER BY 1"
MEMBERS = """
    SELECT model_id, waypoint_id, issued_at, valid_at, members_kt FROM wind_forecasts
    WHERE is_hindcast = ? AND issued_at BETWEEN ? AND ?
        AND (model_id IN (SELECT model_id FROM models WHERE is_current) OR model_id IN ?)
    ORDER BY valid_at
"""
NO_MEMBERS = pd.DataFrame(columns=["model_id", "waypoint_id", "issued_at", "valid_at", "members_kt"])
# An unknown row is no forecast, and is simply replaced.
STORED_LIVE = "FROM wind_risk WHERE issued_at = ? AND NOT is_hindcast AND status != 'unknown'"


def fill_hindcast_risk(home: Home, cycles: Collection[datetime], model_ids: Collection[str] = ()) -> None:
    """With the current MADiffs' members, and those of any other that is named. It needs none."""
    cycles = sorted(set(cycles))
    with connect(home) as connection, progress_bar("Drawing storm scenarios", len(cycles)) as advance:
        waypoints = connection.sql(WAYPOINTS).df()
        if waypoints.empty:
            return
        per_commit = min(TIMES_PER_COMMIT, ROWS_PER_COMMIT // (len(waypoints) * len(LEADS_H)) + 1)
        for start in range(0, len(cycles), per_commit):
            part = cycles[start : start + per_commit]
            history = StormHistory(home, connection, Period(part[0], part[-1]))
            members = connection.execute(MEMBERS, [True, part[0], part[-1], [*model_ids, ""]]).df()
            tables = []
            for at in part:
                tables.append(
                    risk_rows(history.known(Viewpoint.cycle(at)), waypoints, members[members["issued_at"] == at])
                )
                advance(1)
            upsert(home, WIND_RISK, pd.concat(tables).assign(is_hindcast=True))
    refresh_catalog(home)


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
        rows = risk_rows(known, waypoints, NO_MEMBERS)
        if _says_more(rows, connection.execute(STORED_LIVE, [hour]).df()):
            known = history.known(Viewpoint.live(now))
            rows = risk_rows(known, waypoints, NO_MEMBERS)
    upsert(home, WIND_RISK, rows.assign(is_hindcast=False))
    refresh_catalog(home)
    return known


def _says_more(rows: pd.DataFrame, stored: pd.DataFrame) -> bool:
    """True if any row has a higher chance than the stored one, or is assessed where that is not, or the reverse."""
    pairs = rows.merge(stored, on=["waypoint_id", "lead_h"], suffixes=("", "_stored"))
    is_higher = any((pairs[name] > pairs[f"{name}_stored"]).any() for name in CHANCES)
    return is_higher or bool(((pairs["status"] == "assessed") != (pairs["status_stored"] == "assessed")).any())


def add_models_to_live_risk(home: Home, at: datetime) -> None:
    """Raises the chances issued at that time wherever MADiff's latest members, or TCDM's, give more."""
    with connect(home) as connection:
        known = StormHistory(home, connection, Period(at, utc_now())).known(Viewpoint.live(at))
        rows = risk_rows(known, connection.sql(WAYPOINTS).df(), _live_members(connection, at))
    upsert(home, WIND_RISK, rows.assign(is_hindcast=False))
    refresh_catalog(home)


def _live_members(connection: Connection, at: datetime) -> pd.DataFrame:
    rows = connection.execute(MEMBERS, [False, at - FIX_LASTS, at, [""]]).df()
    latest_at = rows.groupby(["model_id", "waypoint_id"])["issued_at"].transform("max")
    return rows[(rows["issued_at"] == latest_at) & (rows["valid_at"] > at)]


def storm_peaks_kt(
    storms: list[KnownStorm], latitudes: np.ndarray, longitudes: np.ndarray, leads_h: np.ndarray
) -> np.ndarray:
    """Lead by scenario by place: the strongest wind that any storm has brought. Under a gale it may be 0."""
    peaks_ms = np.zeros((len(leads_h), SCENARIOS, len(latitudes)), np.float32)
    for storm in storms:
        if (is_near := storm.scenarios.may_reach(latitudes, longitudes)).any():
            own_ms = storm.scenarios.peaks_ms(
                latitudes[is_near], longitudes[is_near], THRESHOLDS_KT[0] / KNOTS_PER_MS, list(leads_h)
            )
            peaks_ms[..., is_near] = np.maximum(peaks_ms[..., is_near], own_ms)
    return peaks_ms * KNOTS_PER_MS


def risk_rows(known: KnownStorms, waypoints: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    """A row for each waypoint and lead. `members` has MADiff's forecasts, if there are any."""
    places = waypoints["latitude"].to_numpy(), waypoints["longitude"].to_numpy()
    peaks_kt = storm_peaks_kt(known.storms, *places, LEADS_H)
    reaches = {storm: storm.scenarios.may_reach(*places) for storm in known.storms}
    doubts_h = known.doubts_at(*places)
    disturbances_h = known.disturbances_at(*places)
    members_of = dict(iter(members.groupby("waypoint_id")))
    rows = []
    for number, waypoint in enumerate(waypoints.itertuples()):
        paths = (
            dict(iter(members_of[waypoint.waypoint_id].groupby("model_id")))
            if waypoint.waypoint_id in members_of
            else {}
        )
        chances = _chances(peaks_kt[..., number], [_path_peaks_kt(path, known.at) for path in paths.values()])
        storms = [storm for storm, is_near in reaches.items() if is_near[number]]
        doubts = {reason: hours[number] for reason, hours in doubts_h.items() if hours[number] <= HORIZON_H}
        disturbances = [each.sentence for each, hours in disturbances_h.items() if hours[number] <= HORIZON_H]
        model_ids = ",".join(sorted({*paths, *(storm.modelled.model_id for storm in storms if storm.modelled)}))
        inputs = _inputs(known, waypoint.basin, storms, list(doubts), disturbances)
        doubt_from_h = min(doubts.values(), default=np.inf)
        status_in_doubt = known.status({waypoint.basin}, is_in_doubt=True, is_reached=bool(chances.any()))
        for lead_h, lead_chances in zip(LEADS_H, chances, strict=True):
            status = "assessed" if lead_h < doubt_from_h else status_in_doubt
            shown = [np.nan] * len(CHANCES) if status == "unknown" else lead_chances
            rows.append((waypoint.waypoint_id, status, model_ids, inputs, lead_h, *shown))
    table = pd.DataFrame(rows, columns=["waypoint_id", "status", "model_ids", "inputs", "lead_h", *CHANCES])
    return table.assign(issued_at=known.at, valid_at=known.at + pd.to_timedelta(table["lead_h"], "h"))


def _path_peaks_kt(path: pd.DataFrame, at: datetime) -> np.ndarray:
    """Lead by member. After a path ends, its peak stands."""
    peaks_kt = np.maximum.accumulate(np.stack(list(path["members_kt"])))
    return peaks_kt[np.searchsorted((path["valid_at"] - at) / HOUR, LEADS_H, side="right") - 1]


def _chances(storms_kt: np.ndarray, models_kt: list[np.ndarray]) -> np.ndarray:
    """Lead by threshold. Each scenario takes one member of each MADiff, and reaches a wind if either does."""
    for members_kt in models_kt:
        storms_kt = np.maximum(storms_kt, members_kt[:, np.arange(SCENARIOS) % members_kt.shape[1]])
    # Members that do not divide the scenarios evenly must not let the result fall below their own.
    return np.max([[(each >= kt).mean(axis=1) for kt in THRESHOLDS_KT] for each in (storms_kt, *models_kt)], axis=0).T


def _inputs(
    known: KnownStorms, basin: str, storms: list[KnownStorm], doubts: list[str], disturbances: list[str]
) -> str:
    """As JSON: what vouches for the basin, each storm's inputs, and a sentence on each thing within reach."""
    voucher = known.vouchers.get(basin)
    described: dict = {
        "basin": {"source": voucher.source, "age_h": voucher.age_h} if voucher else {"problem": known.gaps[basin]}
    }
    for storm in storms:
        described[storm.storm_id] = {name: asdict(each) for name, each in storm.inputs.items()}
    # An overdue storm is described among the doubts.
    sightings = [storm.sentence for storm in storms if storm.state is not State.OVERDUE]
    remarks = {"storms": sightings, "doubts": doubts, "disturbances": disturbances}
    return json.dumps(described | {name: sentences for name, sentences in remarks.items() if sentences})
