"""MADiff's samples: a waypoint and a 6-hourly time with a storm active in its basin."""

import zlib
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from model.madiff.config import LEADS, LOOK_BACK_H, STEP_H
from model.madiff.samples import Samples, Stream
from schemas.period import Period
from tasks.features import Features
from tasks.madiff.storm_numbers import hours, storm_ahead, storm_numbers
from warehouse.query import Connection
from warehouse.scenes import read_tile

# Of the 25 hours up to the issue time, and of the 24 after it.
MIN_PAST_HOURS = 12
MIN_TARGET_HOURS = 18
MAX_TILE_MISSING = 0.5
# A storm this near counts even from across a basin's border.
NEAR_KM = 1500.0
ALL_TIME = Period(datetime(1800, 1, 1), datetime(2200, 1, 1))

ISSUES = f"""
    WITH wind AS (
        SELECT waypoint_id, time,
            count(*) OVER (series RANGE INTERVAL {LOOK_BACK_H} HOURS PRECEDING) AS past_hours,
            count(*) OVER (series RANGE BETWEEN CURRENT ROW AND INTERVAL {LEADS} HOURS FOLLOWING) - 1 AS target_hours
        FROM surface WHERE source = $source AND wind_ms IS NOT NULL
            AND time >= $start::TIMESTAMP - INTERVAL {LOOK_BACK_H} HOURS
            AND time <= $end::TIMESTAMP + INTERVAL {LEADS} HOURS
        WINDOW series AS (PARTITION BY waypoint_id ORDER BY time)
    )
    SELECT waypoint_id, time, storm_id, latitude, longitude, holdout, target_hours
    FROM texts JOIN wind USING (waypoint_id, time) JOIN waypoints USING (waypoint_id)
    WHERE time >= $start AND time < $end AND past_hours >= {MIN_PAST_HOURS} AND (
        distance_km <= {NEAR_KM} OR (time, basin_of(latitude, longitude)) IN (SELECT (time, basin) FROM fixes)
    )
    ORDER BY time, waypoint_id
"""
SURFACE = """
    SELECT waypoint_id, time, wind_ms, temperature_k, pressure_hpa FROM surface
    WHERE source = $source AND time BETWEEN $first AND $last
"""
TILES = f"""
    SELECT waypoint_id, time, scene, south_row, west_column FROM tiles
    WHERE missing_fraction <= {MAX_TILE_MISSING} AND time BETWEEN $first AND $last
"""
TEXTS = """
    SELECT t.waypoint_id, t.time, text, w.latitude, w.longitude, f.wind_ms, f.pressure_hpa,
        f.latitude AS storm_latitude, f.longitude AS storm_longitude,
        p.latitude AS previous_latitude, p.longitude AS previous_longitude
    FROM texts t JOIN waypoints w USING (waypoint_id) JOIN fixes f USING (storm_id, time)
    LEFT JOIN fixes p ON p.storm_id = t.storm_id AND p.time = t.time - INTERVAL 6 HOURS
    WHERE t.time BETWEEN $first AND $last
"""


def find_issues(connection: Connection, source: str, period: Period) -> pd.DataFrame:
    """Each waypoint and time in the period that can be forecast from, with its nearest storm."""
    return connection.execute(ISSUES, {"source": source, "start": period.start, "end": period.end}).df()


def trainable_issues(connection: Connection, source: str) -> pd.DataFrame:
    issues = find_issues(connection, source, ALL_TIME)
    return issues[~issues["holdout"] & (issues["target_hours"] >= MIN_TARGET_HOURS)]


def build_inputs(
    connection: Connection, source: str, issues: pd.DataFrame, features: Features, modalities: Collection[str]
) -> Samples:
    """Reads nothing stamped after the issue times. A modality with no record in any window is left out."""
    bounds = {"first": issues["time"].min() - timedelta(hours=LOOK_BACK_H), "last": issues["time"].max()}
    surface, windows = _windows(connection.execute(SURFACE, bounds | {"source": source}).df(), issues, "surface")
    streams = {"surface": Stream(surface.drop(columns=["waypoint_id", "time"]).to_numpy(np.float32), windows)}
    if "image" in modalities:
        tiles, windows = _windows(connection.execute(TILES, bounds).df(), issues, "image")
        if len(tiles):
            streams["image"] = Stream(_tile_features(tiles, features), windows)
    texts, windows = _windows(connection.execute(TEXTS, bounds).df(), issues, "text")
    if "text" in modalities:
        sentences = list(texts["text"])
        streams["text"] = Stream(features.encode("text", sentences, sentences.__getitem__), windows)
    if "storm" in modalities:
        streams["storm"] = Stream(storm_numbers(texts), windows)
    return Samples(issues["time"].to_numpy(), streams)


def with_empty_streams(samples: Samples, channels: dict[str, int]) -> Samples:
    """Adds, as wholly missing, each modality that a model takes and these samples lack."""
    empty = {
        name: Stream(np.empty((0, count), np.float32), np.full((len(samples), LOOK_BACK_H // STEP_H[name] + 1), -1))
        for name, count in channels.items()
    }
    return replace(samples, streams=empty | samples.streams)


def with_labels(samples: Samples, connection: Connection, source: str, issues: pd.DataFrame) -> Samples:
    bounds = {"source": source, "first": issues["time"].min(), "last": issues["time"].max() + timedelta(hours=LEADS)}
    surface = connection.execute(SURFACE, bounds).df()
    wind_ms = np.append(surface["wind_ms"].to_numpy(np.float32), np.float32("nan"))
    target_ms = wind_ms[_locate(surface, issues, np.arange(1, LEADS + 1))]
    return replace(samples, target_ms=target_ms, storm_ahead=storm_ahead(connection, issues))


def _locate(records: pd.DataFrame, issues: pd.DataFrame, offsets_h: np.ndarray) -> np.ndarray:
    """Issue by offset: the position of that waypoint's record at that hour, or -1."""
    waypoints = pd.Index(pd.concat([records["waypoint_id"], issues["waypoint_id"]]).unique())

    def keys(rows: pd.DataFrame) -> np.ndarray:
        return waypoints.get_indexer(rows["waypoint_id"]) * 2**32 + hours(rows["time"])

    wanted = keys(issues)[:, None] + offsets_h
    return pd.Index(keys(records)).get_indexer(wanted.ravel()).reshape(wanted.shape)


def _windows(records: pd.DataFrame, issues: pd.DataFrame, modality: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The records that some look-back holds, and each look-back as indices into them."""
    records = records.sort_values(["time", "waypoint_id"])
    found = _locate(records, issues, np.arange(-LOOK_BACK_H, 1, STEP_H[modality]))
    used = np.unique(found[found >= 0])
    return records.iloc[used], np.where(found >= 0, np.searchsorted(used, found), -1)


def _tile_features(tiles: pd.DataFrame, features: Features) -> np.ndarray:
    places = [(row.scene, (row.south_row, row.west_column)) for row in tiles.itertuples()]
    # A scene's name holds a checksum of its pixels.
    names = [f"{scene} {row} {column}" for scene, (row, column) in places]
    return features.encode("image", names, lambda index: read_tile(features.home, *places[index]))


def sample_seeds(issues: pd.DataFrame) -> list[int]:
    return [zlib.crc32(f"{row.waypoint_id} {row.time:%Y%m%d%H}".encode()) for row in issues.itertuples()]
