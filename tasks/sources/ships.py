"""SHIPS developmental data: the fixed-width lsdiag files, of which only hour 0 is read."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from pathlib import Path

import pandas as pd

from schemas.errors import RefusedError
from schemas.period import Period
from schemas.tables import ENVIRONMENTS
from schemas.tables.storms import SHIPS_LABELS
from tasks.sources.base import WANTED_WAYPOINTS, Batch, Context, Download, RemoteFile, Request, Source, Wanted
from tasks.sources.clients import http
from tasks.sources.formats.text import read_lines
from tasks.sources.us_tracks import us_track_rows
from warehouse.home import Home
from warehouse.query import connect

CELL = 5
MISSING = ("", "9999", "****", "*****")
LABEL = re.compile(rf" (HEAD|TIME|LAST|{'|'.join(SHIPS_LABELS)})\b")
HEAD = re.compile(
    r"(?P<day>\d{6}) +(?P<hour>\d\d?) +(?P<wind>\d+) +(?P<latitude>-?[\d.]+) *(?P<longitude>-?[\d.]+) +"
    r"(?P<pressure>\d+) +(?P<id>(?P<basin>[A-Z]{2})\d\d(?P<season>\d{4})) "
)
# These basins count longitude westward.
WESTWARD = ("AL", "EP", "CP")
FILES = {
    "WP": "WP/lsdiagw_1990_2021_5day.txt",
    "NI": "IO/lsdiagi_1990_2021_5day.txt",
    "SI": "SH/lsdiags_1998_2021_5day.txt",
    "SP": "SH/lsdiags_1998_2021_5day.txt",
    "NA": "AL/lsdiaga_1982_2023_sat_ts_7day.txt",
    "EP": "EP/lsdiage_1982_2023_sat_ts_7day.txt",
}
FILE_BYTES = 400_000_000


def read(path: Path, context: Context) -> Batch:
    cases = pd.DataFrame(_cases(read_lines(path, context.options.encoding)))
    if cases.empty:
        raise RefusedError("It has no case from a HEAD line to a LAST line; give a SHIPS lsdiag file.")
    rows = cases.filter(ENVIRONMENTS.column_names).assign(storm_id=cases["track_id"])
    return Batch(rows, tracks=us_track_rows("ships", cases))


def _cases(lines: Iterable[str]) -> Iterator[dict]:
    case: dict | None = None
    for number, line in enumerate(map(str.upper, lines), start=1):
        if not (label := LABEL.search(f" {line}")):
            continue
        # Words above the first case, such as a title, are no part of one.
        if case is None and not (label[1] == "HEAD" or line[: label.start()].strip(" -0123456789") == ""):
            continue
        if (case is None) != (label[1] == "HEAD"):
            raise RefusedError(f"Line {number} is outside a case, or the case before it has no LAST; fetch it again.")
        if case is None:
            case, columns = _head(line, number), None
        elif label[1] == "TIME":
            columns = _hour_zero(line, label.start(), number), label.start()
        elif label[1] == "LAST":
            yield case
            case = None
        elif not columns or label.start() != columns[1]:
            raise RefusedError(f"Line {number} is not in line with its case's TIME row; give the file with its spaces.")
        else:
            divisor, column = SHIPS_LABELS[label[1]]
            case[column.name] = _number(line[columns[0]], number) / divisor
    if case:
        raise RefusedError("Its last case is cut short; fetch the whole file again.")


def _head(line: str, number: int) -> dict:
    if not (head := HEAD.search(line)):
        raise RefusedError(
            f"Line {number} is not a HEAD line of date, hour, wind, position, pressure and ATCF id; correct it."
        )
    season, day, latitude = int(head["season"]), head["day"], float(head["latitude"])
    # The year has two digits, and a storm may outlive its season or begin before it.
    year = season + (int(day[:2]) - season + 50) % 100 - 50
    return {
        "track_id": head["id"],
        "agency_number": head["id"],
        "season": season,
        "time": datetime(year, int(day[2:4]), int(day[4:]), int(head["hour"])),
        "latitude": -abs(latitude) if head["basin"] == "SH" else latitude,
        "longitude": float(head["longitude"]) * (-1 if head["basin"] in WESTWARD else 1),
        "wind_kt": _number(head["wind"], number),
        "pressure_hpa": _number(head["pressure"], number),
    }


def _hour_zero(line: str, label_at: int, number: int) -> slice:
    """By position: many rows are blank before hour 0, so counting their numbers would give a later hour."""
    cells = [line[start : start + CELL] for start in range(0, label_at - CELL + 1, CELL)]
    if "    0" not in cells:
        raise RefusedError(
            f"Line {number} has no hour 0 in a cell of {CELL} characters; give the file with its spaces."
        )
    start = cells.index("    0") * CELL
    return slice(start, start + CELL)


def _number(cell: str, line_number: int) -> float:
    try:
        return float("nan") if cell.strip() in MISSING else int(cell)
    except ValueError:
        raise RefusedError(
            f"Line {line_number} has {cell.strip()!r} where a whole number belongs; correct it."
        ) from None


def missing(home: Home, wanted: Wanted) -> list[Request]:
    """The file of each waypoint's basin, once, if its years reach the period."""
    with connect(home) as connection:
        query = f"SELECT DISTINCT basin_of(latitude, longitude) AS basin FROM {WANTED_WAYPOINTS}"
        basins = connection.execute(query, {"waypoint_ids": list(wanted.waypoint_ids)}).df()["basin"]
        loaded = connection.sql("SELECT name FROM fetches WHERE source = 'ships' AND loaded_at IS NOT NULL").df()[
            "name"
        ]
    requests = []
    for address in sorted({FILES[basin] for basin in basins if basin in FILES}):
        name, period = Path(address).name, Period.of_years(":".join(address.split("_")[1:3]))
        if period.overlaps(wanted.period) and (wanted.reload or name not in set(loaded)):
            url = f"{home.settings.ships_url.rstrip('/')}/{address}"
            requests.append(Request(name, (RemoteFile(name, url, period, True, FILE_BYTES, FILE_BYTES // 200),)))
    return requests


SOURCE = Source(
    "ships",
    ENVIRONMENTS,
    read,
    Download(date(1982, 1, 1), missing, http.fetch, switch="tcdm_ships"),
    options=("encoding",),
    inbox_pattern="*lsdiag*",
)
