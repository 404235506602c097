"""ATCF decks: a b-deck's working best track, and the official forecasts of an a-deck."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from schemas.tables import ADVISORIES
from schemas.tables.live import QUADRANTS, RADII, THRESHOLDS_KT
from schemas.units import KM_PER_NMI, KNOTS_PER_MS
from tasks.sources.advisories import EARLY_NUMBERS, advisory_batch, season_of, storm_name
from tasks.sources.base import Batch, Context, Source
from tasks.sources.formats.text import read_lines

NHC_BASINS = ("AL", "EP", "CP")
DECK_LINE = re.compile(r"\W*(?P<basin>AL|EP|CP|WP|IO|SH|SL)\W*?(?P<separator>[,;\t|])")
# An a-deck also holds dozens of models' tracks, which are not official.
TECHNIQUES = ("BEST", "OFCL", "JTWC")
NOT_TROPICAL = ("EX", "LO", "DB", "WV", "DS", "ET", "PT", "IN")
# Old decks have 35 and 65 kt for 34 and 64.
OLD_THRESHOLDS_KT = {35: 34, 65: 64}
# A number that returns after this long is another season's storm.
NEW_STORM_AFTER = pd.Timedelta(days=60)

# The places of the fields within a line.
BASIN = 0
NUMBER = 1
TIME = 2
MINUTES = 3
TECHNIQUE = 4
LEAD_H = 5
LATITUDE = 6
LONGITUDE = 7
WIND_KT = 8
PRESSURE_HPA = 9
STORM_TYPE = 10
THRESHOLD_KT = 11
RADII_CODE = 12
RADII_NMI = slice(13, 17)
MAX_WIND_RADIUS_NMI = 19
NAME = 27
FIELDS = 28


def read(path: Path, context: Context) -> Batch:
    """The advisories of an a-deck or a b-deck."""
    rows = _read_deck(path, context.options.encoding)
    if rows.empty:
        raise RefusedError(f"It has no {', '.join(TECHNIQUES)} line of an ATCF deck; give an a-deck or a b-deck.")
    has_lead_0 = rows["lead_h"].eq(0).groupby(rows["track_id"]).any()
    if not has_lead_0.all():
        track_id = has_lead_0.idxmin()
        raise RefusedError(f"It has no line at lead 0 for {track_id}, to say where it is; give the whole deck.")
    return advisory_batch("atcf", rows)


def _read_deck(path: Path, encoding: str | None) -> pd.DataFrame:
    rows = pd.DataFrame(deck_points(read_lines(path, encoding)))
    return _with_ids(rows) if len(rows) else rows


def deck_points(lines: Iterable[str]) -> list[dict]:
    """One point for each time and lead, where the deck has a line for each wind threshold."""
    points: dict[tuple, dict] = {}
    for number, cells in _official_lines(lines):
        try:
            point = _point(cells)
            radii_km = _radii_km(cells)
        except ValueError as error:
            raise RefusedError(f"Line {number} is not as ATCF writes it ({error}); correct it.") from None
        # A forecast has 0N, 0W for a lead by which the storm has dissipated.
        if point["latitude"] or point["longitude"]:
            key = tuple(point[name] for name in ("number", "is_forecast", "issued_at", "lead_h"))
            if key not in points:
                points[key] = dict.fromkeys(RADII, np.nan) | point
            points[key].update(radii_km)
    return list(points.values())


def _official_lines(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """The number and fields of each best-track or official line. Lines at negative leads are left out."""
    for number, line in enumerate(map(str.upper, lines), start=1):
        start = DECK_LINE.match(line)
        if not start:
            continue
        cells = [cell.strip().strip('"').strip() for cell in line.split(start["separator"])]
        if _is_cut_short(cells):
            raise RefusedError(f"Line {number} is cut short; fetch the whole deck again, or delete that line.")
        if cells[TECHNIQUE] in TECHNIQUES and not cells[LEAD_H].startswith("-"):
            # The first cell may have stray marks round the basin.
            cells[BASIN] = start["basin"]
            yield number, cells + [""] * (FIELDS - len(cells))


def _is_cut_short(cells: list[str]) -> bool:
    """Every line must reach its lead, and an official one the storm's type."""
    if len(cells) <= LEAD_H:
        return True
    return cells[TECHNIQUE] in TECHNIQUES and len(cells) <= STORM_TYPE


def _point(cells: list[str]) -> dict:
    basin = cells[BASIN]
    agency = "NHC" if basin in NHC_BASINS else "JTWC"
    is_forecast = cells[TECHNIQUE] != "BEST"
    issued_at = _issued_at(cells, is_forecast)
    lead_h = int(cells[LEAD_H])
    return {
        "number": f"{basin}{int(cells[NUMBER]):02d}",
        "agency": agency,
        # A forecast's start is kept apart from the best track, so that neither overwrites the other.
        "track_agency": agency if is_forecast else "USA",
        "is_forecast": is_forecast,
        "issued_at": issued_at,
        "lead_h": lead_h,
        "latitude": _signed_degrees(cells[LATITUDE], "N", "S"),
        "longitude": wrap_longitude(_signed_degrees(cells[LONGITUDE], "E", "W")),
        "wind_ms": round(_positive_or_nan(cells[WIND_KT]) / KNOTS_PER_MS, 2),
        "pressure_hpa": _positive_or_nan(cells[PRESSURE_HPA]),
        "is_tropical": cells[STORM_TYPE] not in NOT_TROPICAL,
        "eyewall_km": _km(_positive_or_nan(cells[MAX_WIND_RADIUS_NMI])) if lead_h == 0 else np.nan,
        "name": storm_name(cells[NAME]),
    }


def _issued_at(cells: list[str], is_forecast: bool) -> datetime:
    if not re.fullmatch(r"\d{10}", cells[TIME]):
        raise ValueError(f"its time is {cells[TIME][:20]!r}")
    # In a forecast, the field for minutes sorts the techniques instead.
    minutes = 0 if is_forecast else int(cells[MINUTES] or 0)
    return datetime.strptime(cells[TIME], "%Y%m%d%H") + timedelta(minutes=minutes)


def _signed_degrees(cell: str, positive: str, negative: str) -> float:
    """From tenths of a degree and a hemisphere's letter, such as 150S."""
    match = re.fullmatch(rf"(?P<tenths>\d+)(?P<hemisphere>[{positive}{negative}])", cell)
    if not match:
        raise ValueError(f"{cell[:20]!r} is not tenths of a degree and {positive} or {negative}")
    degrees = int(match["tenths"]) / 10
    return degrees if match["hemisphere"] == positive else -degrees


def _positive_or_nan(cell: str) -> float:
    return float(int(cell)) if cell and int(cell) > 0 else np.nan


def _km(nmi: float) -> float:
    return round(nmi * KM_PER_NMI, 1)


def _radii_km(cells: list[str]) -> dict[str, float]:
    """The line's radii of one wind threshold, by column. Four zeros say only that no radius was given."""
    written_kt = int(cells[THRESHOLD_KT] or 0)
    threshold_kt = OLD_THRESHOLDS_KT.get(written_kt, written_kt)
    # NEQ gives the quadrants clockwise from the north-east, and AAA one radius for the whole circle.
    code = cells[RADII_CODE]
    written_nmi = cells[RADII_NMI]
    if code == "AAA":
        written_nmi = [written_nmi[0]] * len(QUADRANTS)
    radii_nmi = [int(cell or 0) for cell in written_nmi]
    if threshold_kt not in THRESHOLDS_KT or code not in ("NEQ", "AAA") or not any(radii_nmi):
        return {}
    return {f"r{threshold_kt}_{quadrant}_km": _km(nmi) for quadrant, nmi in zip(QUADRANTS, radii_nmi, strict=True)}


def _with_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds each storm's season, ATCF id and latest name. A line gives only a number, and those recur each season."""
    rows = rows.sort_values(["number", "issued_at"], kind="stable")
    is_new_number = rows["number"] != rows["number"].shift()
    is_new_storm = is_new_number | (rows["issued_at"].diff() > NEW_STORM_AFTER)
    times_by_storm = rows["issued_at"].groupby(is_new_storm.cumsum())
    first_at = times_by_storm.transform("min")
    last_at = times_by_storm.transform("max")
    # A season's first storm may have been a disturbance in the last days of the season before.
    is_numbered_early = rows["number"].str[2:].astype(int) <= EARLY_NUMBERS
    numbered_at = last_at.where(is_numbered_early, first_at)
    basins = rows["number"].str[:2]
    season = pd.Series(map(season_of, basins, numbered_at), rows.index)
    ids = rows["number"] + season.astype(str)
    names = rows["name"].groupby(ids).transform("last")
    return rows.assign(track_id=ids, agency_number=ids, season=season, name=names, wind_averaging_min=1, gale_kt=34)


SOURCE = Source("atcf", ADVISORIES, read, options=("encoding",), takes_bundles=True)
