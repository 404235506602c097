"""Gives each incoming track the id of the stored storm that it is, judged by position and time."""

import pandas as pd

from schemas.tables import TRACKS
from warehouse.commit import Changes, Scope, upsert
from warehouse.home import Home
from warehouse.query import connect

# Agencies place a weak depression up to about 200 km apart; two storms are not that close for long.
SAME_STORM_KM = 250
MIN_SHARED_FIXES = 3

# Both name a storm by its ATCF id, so their tracks are one storm even if they share no time.
ATCF_SOURCES = ("atcf", "advisory")

STORED = "SELECT DISTINCT storm_id, source, track_id, season, is_best_track FROM tracks"
# Best first: a track's own earlier version, then the longest agreement.
MATCHES = f"""
    WITH new AS (SELECT *, count(DISTINCT time) OVER (PARTITION BY track_id) AS fixes FROM incoming),
    old AS (SELECT *, count(DISTINCT time) OVER (PARTITION BY source, track_id) AS fixes FROM tracks)
    SELECT new.track_id, old.storm_id, old.source = new.source AND old.track_id = new.track_id AS is_itself,
        count(DISTINCT time) AS shared,
        median(great_circle_km(new.latitude, new.longitude, old.latitude, old.longitude)) AS apart_km
    FROM new JOIN old USING (time)
    GROUP BY new.track_id, old.storm_id, is_itself
    HAVING apart_km <= {SAME_STORM_KM} AND shared >= least({MIN_SHARED_FIXES}, min(new.fixes), min(old.fixes))
    ORDER BY is_itself DESC, shared DESC, apart_km, new.track_id, old.storm_id
"""


def store_tracks(home: Home, rows: pd.DataFrame, replacing: Scope | None) -> tuple[Changes, dict[str, str]]:
    """Also gives the storm of each track."""
    # Two sources loading at once must not each miss the other's storm.
    with home.lock("linking"):
        with connect(home) as connection:
            connection.register("incoming", rows[["source", "track_id", "time", "latitude", "longitude"]])
            stored = connection.sql(STORED).df()
            matches = connection.sql(MATCHES).df()
        ids = _storm_ids(rows, stored, matches, replacing)
        rows = rows.assign(storm_id=rows["track_id"].map(ids))
        changes = upsert(home, TRACKS, _without_superseded(rows, stored), replacing or _provisional_rows(rows))
        return changes, ids


def _provisional_rows(rows: pd.DataFrame) -> Scope | None:
    """The source's provisional fixes of the storms for which these rows are its best track, which may be shorter."""
    storm_ids = sorted(set(rows["storm_id"][rows["is_best_track"]]))
    if not storm_ids:
        return None
    return {"source": [rows["source"].iloc[0]], "storm_id": storm_ids, "is_best_track": [False]}


def _without_superseded(rows: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Drops a provisional track that comes after the same source's best track of its storm."""
    is_stored_best = stored["is_best_track"] & (stored["source"] == rows["source"].iloc[0])
    has_stored_best = rows["storm_id"].isin(stored["storm_id"][is_stored_best])
    has_new_best = rows.groupby("storm_id")["is_best_track"].transform("any")
    return rows[has_new_best | ~has_stored_best]


def _storm_ids(
    rows: pd.DataFrame, stored: pd.DataFrame, matches: pd.DataFrame, replacing: Scope | None
) -> dict[str, str]:
    if replacing:
        stored = stored[~stored[list(replacing)].isin(replacing).all(axis="columns")]
    source = rows["source"].iloc[0]
    siblings = stored[stored["source"].isin(ATCF_SOURCES if source in ATCF_SOURCES else [source])]
    # A track whose stored rows stay keeps its storm. A replaced season's may have been renumbered.
    kept = siblings[siblings["track_id"].isin(rows["track_id"])]
    ids = dict(zip(kept["track_id"], kept["storm_id"], strict=True))
    # A source that replaces whole seasons lists each storm once, so its tracks are never merged.
    used = set(siblings["storm_id"] if replacing else ids.values())
    for match in matches.itertuples():
        if match.track_id not in ids and match.storm_id not in used:
            ids[match.track_id] = match.storm_id
            used.add(match.storm_id)
    used |= set(stored["storm_id"])
    for track_id in sorted(set(rows["track_id"]) - set(ids)):
        storm_id = track_id
        while storm_id in used:
            storm_id += "b"
        ids[track_id] = storm_id
        used.add(storm_id)
    return ids
