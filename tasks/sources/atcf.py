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
DECK_LINE = re.compile(r"\W*(AL|EP|CP|WP|IO|SH|SL)\W*?([,;\t|])")
# An a-deck also holds dozens of models' tracks, which are not official.
TECHNIQUES = ("BEST", "OFCL", "JTWC")
NOT_TROPICAL = ("EX", "LO", "DB", "WV", "DS", "ET", "PT", "IN")
FIELDS = 28


def read(path: Path, context: Context) -> Batch:
    rows = read_deck(path, context.options.encoding)
    if rows.empty:
        raise RefusedError(f"It has no {', '.join(TECHNIQUES)} line of an ATCF deck; give an a-deck or a b-deck.")
    starts = rows["lead_h"].eq(0).groupby(rows["track_id"]).any()
    if not starts.all():
        raise RefusedError(f"It has no line at lead 0 for {starts.idxmin()}, to say where it is; give the whole deck.")
    return advisory_batch("atcf", rows)


def read_deck(path: Path, encoding: str | None = None) -> pd.DataFrame:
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
            points.setdefault(key, dict.fromkeys(RADII, np.nan) | point).update(radii_km)
    return list(points.values())


def _official_lines(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(map(str.upper, lines), start=1):
        if not (start := DECK_LINE.match(line)):
            continue
        cells = [cell.strip().strip('"').strip() for cell in line.split(start[2])]
        if len(cells) < 11 and (len(cells) < 6 or cells[4] in TECHNIQUES):
            raise RefusedError(f"Line {number} is cut short; fetch the whole deck again, or delete that line.")
        if cells[4] in TECHNIQUES and not cells[5].startswith("-"):
            yield number, [start[1], *cells[1:]] + [""] * (FIELDS - len(cells))


def _point(cells: list[str]) -> dict:
    basin, is_forecast = cells[0], cells[4] != "BEST"
    if not re.fullmatch(r"\d{10}", cells[2]):
        raise ValueError(f"its time is {cells[2][:20]!r}")
    # A forecast's fourth field sorts techniques, and an analysis's is the minutes past the hour.
    minutes, agency = 0 if is_forecast else int(cells[3] or 0), "NHC" if basin in NHC_BASINS else "JTWC"
    return {
        "number": f"{basin}{int(cells[1]):02d}",
        "agency": agency,
        # A forecast's start is kept apart from the best track, so that neither overwrites the other.
        "track_agency": agency if is_forecast else "USA",
        "is_forecast": is_forecast,
        "issued_at": datetime.strptime(cells[2], "%Y%m%d%H") + timedelta(minutes=minutes),
        "lead_h": int(cells[5]),
        "latitude": _tenths(cells[6], "NS"),
        "longitude": wrap_longitude(_tenths(cells[7], "EW")),
        "wind_ms": round(_positive(cells[8]) / KNOTS_PER_MS, 2),
        "pressure_hpa": _positive(cells[9]),
        "is_tropical": cells[10] not in NOT_TROPICAL,
        "eyewall_km": np.nan if int(cells[5]) else round(_positive(cells[19]) * KM_PER_NMI, 1),
        "name": storm_name(cells[27]),
    }


def _tenths(cell: str, letters: str) -> float:
    if not (match := re.fullmatch(rf"(\d+)([{letters}])", cell)):
        raise ValueError(f"{cell[:20]!r} is not tenths of a degree and {' or '.join(letters)}")
    return int(match[1]) / (10 if match[2] == letters[0] else -10)


def _positive(cell: str) -> float:
    return float(int(cell)) if cell and int(cell) > 0 else np.nan


def _radii_km(cells: list[str]) -> dict[str, float]:
    """Four zeros say only that no radius was given. Old decks have 35 and 65 kt for 34 and 64."""
    threshold_kt = {35: 34, 65: 64}.get(given := int(cells[11] or 0), given)
    radii_nmi = [int(cell or 0) for cell in (cells[13:14] * 4 if cells[12] == "AAA" else cells[13:17])]
    if threshold_kt not in THRESHOLDS_KT or cells[12] not in ("NEQ", "AAA") or not any(radii_nmi):
        return {}
    return {
        f"r{threshold_kt}_{name}_km": round(nmi * KM_PER_NMI, 1) for name, nmi in zip(QUADRANTS, radii_nmi, strict=True)
    }


def _with_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Numbers start again each season."""
    rows = rows.sort_values(["number", "issued_at"], kind="stable")
    is_new = (rows["number"] != rows["number"].shift()) | (rows["issued_at"].diff() > pd.Timedelta(days=60))
    times = rows["issued_at"].groupby(is_new.cumsum())
    # A season's first storm may have been a disturbance in the last days of the season before.
    is_numbered_early = rows["number"].str[2:].astype(int) <= EARLY_NUMBERS
    numbered_at = times.transform("max").where(is_numbered_early, times.transform("min"))
    season = pd.Series(map(season_of, rows["number"].str[:2], numbered_at), rows.index)
    ids = rows["number"] + season.astype(str)
    names = rows["name"].groupby(ids).transform("last")
    return rows.assign(track_id=ids, agency_number=ids, season=season, name=names, wind_averaging_min=1, gale_kt=34)


SOURCE = Source("atcf", ADVISORIES, read, options=("encoding",), takes_bundles=True)
