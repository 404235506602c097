"""Waypoints files."""

from pathlib import Path

import pandas as pd

from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from schemas.tables import WAYPOINTS
from tasks.sources.base import Batch, Context, Source
from tasks.sources.formats.cells import parse_degrees, refuse_first
from tasks.sources.formats.text import read_columns, read_text
from warehouse.query import connect

HEADERS = {
    "waypoint_id": ("waypoint_id", "waypoint", "id"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "kind": ("kind",),
    "holdout": ("holdout",),
}
REQUIRED = ("waypoint_id", "latitude", "longitude")
KINDS = {"coastal": "coastal", "open": "open"}
TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")
BOOLEANS = dict.fromkeys(TRUE_WORDS, True) | dict.fromkeys(FALSE_WORDS, False)
MAX_ID_LENGTH = 64
# About a metre: a spreadsheet's rounding is not a move.
SAME_PLACE_DEG = 1e-5
WAYPOINTS_IN_USE = """
    SELECT waypoint_id FROM surface UNION SELECT waypoint_id FROM tiles UNION SELECT waypoint_id FROM wind_forecasts
"""


def read(path: Path, context: Context) -> Batch:
    """A row for each waypoint of a CSV file."""
    text = read_text(path, context.options.encoding)
    cells = read_columns(text, HEADERS, REQUIRED, "start it with waypoint_id,latitude,longitude")
    rows = pd.DataFrame({"waypoint_id": _ids(cells["waypoint_id"]), **positions(cells)})
    if "kind" in cells:
        rows["kind"] = _parse_words(cells["kind"], KINDS, "write coastal or open")
    if "holdout" in cells:
        rows["holdout"] = _parse_words(cells["holdout"], BOOLEANS, "write true or false")
    is_id_reused = rows.drop_duplicates()["waypoint_id"].duplicated()
    refuse_first(cells["waypoint_id"], is_id_reused, "which an earlier line has too; give each waypoint its own id")
    _refuse_moves(rows, context)
    return Batch(rows)


def _ids(cells: pd.Series) -> pd.Series:
    is_id = cells.map(_is_id).astype(bool)
    refuse_first(cells, ~is_id, f"which is not an id; use 1 to {MAX_ID_LENGTH} printable characters")
    return cells


def _is_id(cell: str) -> bool:
    return 0 < len(cell) <= MAX_ID_LENGTH and cell.isprintable()


def positions(cells: pd.DataFrame) -> dict[str, pd.Series]:
    """The latitude and longitude columns in signed degrees, with longitudes from -180 to 180."""
    latitude = parse_degrees(cells["latitude"], "N", "S")
    longitude = parse_degrees(cells["longitude"], "E", "W")
    refuse_first(cells["latitude"], latitude.abs() > 90, "which is past the pole; check the columns' order")
    refuse_first(cells["longitude"], ~longitude.between(-180, 360), "which is not from -180 to 360; correct it")
    return {"latitude": latitude, "longitude": wrap_longitude(longitude)}


def _parse_words(cells: pd.Series, meanings: dict, cure: str) -> pd.Series:
    words = cells.str.lower()
    refuse_first(cells, ~words.isin([*meanings, ""]), f"which is not known; {cure}")
    return words.map(meanings)


def _refuse_moves(rows: pd.DataFrame, context: Context) -> None:
    """Refuses to move a waypoint that has data. Its rows describe the old place, and would pass for the new one."""
    both = rows.merge(context.waypoints, on="waypoint_id", suffixes=("", "_stored"))
    north_deg = (both["latitude"] - both["latitude_stored"]).abs()
    east_deg = wrap_longitude(both["longitude"] - both["longitude_stored"]).abs()
    moved = both["waypoint_id"][(north_deg > SAME_PLACE_DEG) | (east_deg > SAME_PLACE_DEG)]
    if moved.empty:
        return
    with connect(context.home) as connection:
        in_use = connection.sql(WAYPOINTS_IN_USE).df()["waypoint_id"]
    blocked = sorted(set(moved) & set(in_use))
    if blocked:
        raise RefusedError(f"It moves {', '.join(blocked[:5])}, for which data is stored; give the new place a new id.")


SOURCE = Source("waypoints", WAYPOINTS, read, options=("encoding",))
