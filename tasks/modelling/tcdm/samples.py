"""TCDM's samples: a storm and a 6-hourly time, with one agency's winds."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from model.core.samples import Samples, Stream
from model.tcdm.config import CHANNELS, FIX_STEP_H, HEADLINE_H, INPUT_FRAME_PX, LEADS_H, LOOK_BACK_H
from model.tcdm.frames import reduce_frame
from schemas.errors import NotEnoughDataError
from schemas.period import Period
from schemas.tables.storms import PREDICTORS
from schemas.views import FRESHEST, IS_SYNOPTIC
from schemas.winds import share_of_one_minute
from tasks.console import progress_bar
from tasks.modelling.features import Features
from tasks.modelling.spec import locate, values_at, windows_over
from tasks.modelling.tcdm.history import course_deg, history_numbers, with_motion
from warehouse.frames import read_frame
from warehouse.home import Home
from warehouse.query import Connection

NOW = np.array([0])
# Each storm's track by the agency, or failing that by another. A storm under two ids has both as one track.
TRACKS = f"""
    WITH synoptic AS (FROM tracks WHERE {IS_SYNOPTIC}),
    chosen AS (
        SELECT storm_id, source, agency FROM synoptic GROUP BY storm_id, source, agency HAVING count(wind_ms) > 0
        QUALIFY row_number() OVER (
            PARTITION BY storm_id
            ORDER BY NOT bool_or(is_best_track), {FRESHEST}, agency != $agency, source != 'cma', agency != 'USA',
                count(wind_ms) DESC, source, agency
        ) = 1
    )
    FROM synoptic SEMI JOIN chosen USING (storm_id, source, agency)
    QUALIFY row_number() OVER (PARTITION BY storm_id, time ORDER BY track_id) = 1
"""
CASES = f"""
    WITH track AS (
        SELECT *, bool_and(is_best_track) OVER storm AND agency = $agency AS is_truth,
            max(time) OVER storm AS last_fix_at
        FROM ({TRACKS}) WINDOW storm AS (PARTITION BY storm_id)
    ), winds AS (SELECT storm_id, time FROM track WHERE wind_ms IS NOT NULL)
    SELECT storm_id, time, basin AS place, agency AS track_agency, wind_ms, last_fix_at,
        is_truth AND category IS DISTINCT FROM 9 AS is_trainable,
        is_truth AND coalesce(category BETWEEN 1 AND 6, true)
            AND (storm_id, time - INTERVAL {LOOK_BACK_H} HOURS) IN (SELECT (storm_id, time) FROM winds)
            AND (storm_id, time + INTERVAL {HEADLINE_H} HOURS) IN (SELECT (storm_id, time) FROM winds) AS is_scored
    FROM track WHERE wind_ms IS NOT NULL AND category IS DISTINCT FROM 9 AND time >= $start AND time < $end
    ORDER BY time, storm_id
"""
# TCIR's frame comes first, and GridSat's and CMORPH's channels fill what it lacks.
FRAMES = """
    SELECT storm_id, time, list(scene ORDER BY source != 'tcir', source, track_id) AS scenes
    FROM frames WHERE scene IS NOT NULL AND storm_id IN $storm_ids GROUP BY storm_id, time
"""
ENVIRONMENTS = """
    FROM environments WHERE storm_id IN $storm_ids
    QUALIFY row_number() OVER (PARTITION BY storm_id, time ORDER BY track_id) = 1
"""


def choose_target(connection: Connection, named: str | None) -> str:
    """By default, the agency with most best-track winds in the waypoints' basins."""
    agencies = connection.sql(
        "SELECT agency FROM tracks WHERE is_best_track AND wind_ms IS NOT NULL GROUP BY agency ORDER BY "
        "count(DISTINCT (storm_id, time)) "
        "FILTER (basin IN (SELECT basin_of(latitude, longitude) FROM waypoints)) DESC, "
        "count(*) DESC, agency"
    ).df()["agency"]
    if agencies.empty:
        raise NotEnoughDataError("No best track is stored; load some with `cyclane backfill` or `cyclane ingest`.")
    if named and named.upper() not in set(agencies):
        raise NotEnoughDataError(f"No best track by {named} is stored; choose from {', '.join(agencies)}.")
    return named.upper() if named else agencies[0]


def find_cases(connection: Connection, agency: str, period: Period) -> pd.DataFrame:
    """Only the agency's own best tracks are trained or scored on. Others can be forecast from."""
    cases = connection.execute(CASES, {"agency": agency, "start": period.start, "end": period.end}).df()
    return cases.assign(wind_averaging_min=averaging_min(connection, agency))


def averaging_min(connection: Connection, agency: str) -> int:
    return connection.execute("SELECT min(wind_averaging_min) FROM tracks WHERE agency = ?", [agency]).fetchall()[0][0]


def why_no_forecast(connection: Connection, agency: str, period: Period) -> str:
    return (
        f"The intensity is unknown: no tropical storm has a stored fix then in a basin that the {agency} model learnt; "
        "check the tracks with `cyclane status`, or choose another time."
    )


def read_tracks(connection: Connection, agency: str, storm_ids: Collection[str]) -> pd.DataFrame:
    """In time order, with every wind as the agency would give it."""
    query = f"FROM ({TRACKS}) WHERE storm_id IN $storm_ids ORDER BY time, storm_id"
    fixes = connection.execute(query, {"agency": agency, "storm_ids": list(storm_ids)}).df()
    shares = np.array(list(map(share_of_one_minute, fixes["agency"], fixes["wind_averaging_min"])))
    return fixes.assign(
        wind_ms=fixes["wind_ms"] * (share_of_one_minute(agency, averaging_min(connection, agency)) / shares)
    )


def build_inputs(
    connection: Connection, agency: str, cases: pd.DataFrame, features: Features, modalities: Collection[str]
) -> Samples:
    storms = {"storm_ids": list(cases["storm_id"].unique())}
    fixes = with_motion(read_tracks(connection, agency, storms["storm_ids"]))
    fixes, windows = windows_over(fixes, cases, "storm_id", np.arange(-LOOK_BACK_H, 1, FIX_STEP_H))
    streams, now = {"history": Stream(history_numbers(fixes), windows)}, fixes.iloc[windows[:, -1]]
    facts = {"place": cases["place"].to_numpy(str), "course_deg": course_deg(now)}
    if "ships" in modalities:
        rows, windows = windows_over(connection.execute(ENVIRONMENTS, storms).df(), cases, "storm_id", NOW)
        streams["ships"] = Stream(_predictor_numbers(rows), windows)
        facts["shear_rad"] = np.radians(values_at(rows, "shear_heading_deg", windows[:, 0]))
    if "image" in modalities:
        rows, windows = windows_over(connection.execute(FRAMES, storms).df(), cases, "storm_id", NOW)
        streams["image"] = Stream(_frames(features.home, rows["scenes"]), windows)
    return Samples(cases["time"].to_numpy(), now["wind_ms"].to_numpy(np.float32), streams, facts)


def _predictor_numbers(rows: pd.DataFrame) -> np.ndarray:
    heading_rad = np.radians(rows["shear_heading_deg"])
    names = [column.name for column in PREDICTORS if column.name != "shear_heading_deg"]
    return np.column_stack([rows[names], np.sin(heading_rad), np.cos(heading_rad)]).astype(np.float32)


def _frames(home: Home, scenes: pd.Series) -> np.ndarray:
    frames = np.full((len(scenes), len(CHANNELS), INPUT_FRAME_PX, INPUT_FRAME_PX), np.nan, np.float16)
    with progress_bar("Reading frames", len(scenes)) as advance:
        for frame, names in zip(frames, scenes, strict=True):
            for name in names:
                is_lacking = np.isnan(frame).all(axis=(1, 2))
                frame[is_lacking] = reduce_frame(read_frame(home, name))[is_lacking]
            advance(1)
    return frames


def input_records(connection: Connection, agency: str, cases: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A frame or SHIPS counts only at the issue time itself."""
    fixes = read_tracks(connection, agency, cases["storm_id"].unique())
    frames = (
        "SELECT storm_id, time, string_agg(source, '+' ORDER BY source) AS source FROM frames "
        "WHERE scene IS NOT NULL GROUP BY ALL"
    )
    ships = "SELECT DISTINCT storm_id, time, 'ships' AS source FROM environments"
    found = {name: connection.sql(query).df() for name, query in (("image", frames), ("ships", ships))}
    return found | {"track": fixes.assign(source=fixes["agency"] + " " + fixes["source"])}


def with_labels(samples: Samples, connection: Connection, agency: str, cases: pd.DataFrame) -> Samples:
    fixes = read_tracks(connection, agency, cases["storm_id"].unique())
    target_ms = values_at(fixes, "wind_ms", locate(fixes, cases, "storm_id", np.array(LEADS_H)))
    lifetime = ((cases["last_fix_at"] - cases["time"]) // pd.Timedelta(hours=FIX_STEP_H)).clip(upper=len(LEADS_H))
    return replace(samples, target_ms=target_ms, hindsight={"lifetime": lifetime.to_numpy(np.int64)})
