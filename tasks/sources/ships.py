"""SHIPS developmental data: the fixed-width lsdiag files, of which only hour 0 is read."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from pathlib import Path

import pandas as pd

from schemas.errors import RefusedError
from schemas.period import Period
from schemas.settings import Settings
from schemas.tables import ENVIRONMENTS
from schemas.tables.storms import SHIPS_LABELS
from tasks.sources.base import (
    WANTED_WAYPOINTS,
    Batch,
    Context,
    Download,
    DownloadableSource,
    Probe,
    RemoteFile,
    Request,
    Wanted,
)
from tasks.sources.clients import http
from tasks.sources.formats.text import read_lines
from tasks.sources.us_tracks import us_track_rows
from warehouse.home import Home
from warehouse.query import connect

CELL_WIDTH = 5
MISSING = ("", "9999", "****", "*****")
LABEL = re.compile(rf" (HEAD|TIME|LAST|{'|'.join(SHIPS_LABELS)})\b")
HEAD = re.compile(
    r"(?P<day>\d{6}) +(?P<hour>\d\d?) +(?P<wind>\d+) +(?P<latitude>-?[\d.]+) *(?P<longitude>-?[\d.]+) +"
    r"(?P<pressure>\d+) +(?P<id>(?P<basin>[A-Z]{2})\d\d(?P<season>\d{4})) "
)
# These basins count longitude westward.
WESTWARD = ("AL", "EP", "CP")
# Each name holds the file's first and last year.
FILES = {
    "WP": "WP/lsdiagw_1990_2021_5day.txt",
    "NI": "IO/lsdiagi_1990_2021_5day.txt",
    "SI": "SH/lsdiags_1998_2021_5day.txt",
    "SP": "SH/lsdiags_1998_2021_5day.txt",
    "NA": "AL/lsdiaga_1982_2023_sat_ts_7day.txt",
    "EP": "EP/lsdiage_1982_2023_sat_ts_7day.txt",
}
FILE_BYTES = 400_000_000
STORED_BYTES = 2_000_000
WANTED_BASINS = f"SELECT DISTINCT basin_of(latitude, longitude) FROM {WANTED_WAYPOINTS}"
LOADED_FILES = "SELECT name FROM fetches WHERE source = 'ships' AND loaded_at IS NOT NULL"


@dataclass(frozen=True)
class _Layout:
    """Where things stand in each line of a case, as its TIME line shows."""

    hour_zero: slice
    label_at: int


def read(path: Path, context: Context) -> Batch:
    cases = pd.DataFrame(_cases(read_lines(path, context.options.encoding)))
    if cases.empty:
        raise RefusedError("It has no case from a HEAD line to a LAST line; give a SHIPS lsdiag file.")
    rows = cases.filter(ENVIRONMENTS.column_names).assign(storm_id=cases["track_id"])
    return Batch(rows, tracks=us_track_rows("ships", cases))


def _cases(lines: Iterable[str]) -> Iterator[dict]:
    """One row for each case. A case is a HEAD line, a TIME line, a line for each predictor, and a LAST line."""
    case: dict | None = None
    layout: _Layout | None = None
    for number, line, label, label_at in _labelled_lines(lines):
        if case is None:
            if label == "HEAD":
                case = _head(line, number)
                layout = None
            # Words outside a case, such as a title, are skipped. A line of numbers is not.
            elif line[:label_at].strip(" -0123456789") == "":
                raise _misplaced(number)
        elif label == "HEAD":
            raise _misplaced(number)
        elif label == "TIME":
            layout = _Layout(_hour_zero(line, label_at, number), label_at)
        elif label == "LAST":
            yield case
            case = None
        elif layout is None or label_at != layout.label_at:
            raise RefusedError(f"Line {number} is not in line with its case's TIME row; give the file with its spaces.")
        else:
            divisor, column = SHIPS_LABELS[label]
            case[column.name] = _number(line[layout.hour_zero], number) / divisor
    if case:
        raise RefusedError("Its last case is cut short; fetch the whole file again.")


def _labelled_lines(lines: Iterable[str]) -> Iterator[tuple[int, str, str, int]]:
    """Each line that has a known label: its number, its text in upper case, the label, and where the label starts."""
    for number, line in enumerate(map(str.upper, lines), start=1):
        match = LABEL.search(f" {line}")
        if match:
            yield number, line, match[1], match.start()


def _misplaced(line_number: int) -> RefusedError:
    return RefusedError(f"Line {line_number} is outside a case, or the case before it has no LAST; fetch it again.")


def _head(line: str, line_number: int) -> dict:
    """The storm and its fix, from a HEAD line."""
    complaint = (
        f"Line {line_number} is not a HEAD line of date, hour, wind, position, pressure and ATCF id; correct it."
    )
    head = HEAD.search(line)
    if not head:
        raise RefusedError(complaint)
    season = int(head["season"])
    try:
        time = _time(head["day"], int(head["hour"]), season)
        latitude = float(head["latitude"])
        longitude = float(head["longitude"])
    except ValueError:
        raise RefusedError(complaint) from None
    return {
        "track_id": head["id"],
        "agency_number": head["id"],
        "season": season,
        "time": time,
        "latitude": -abs(latitude) if head["basin"] == "SH" else latitude,
        "longitude": -longitude if head["basin"] in WESTWARD else longitude,
        "wind_kt": _number(head["wind"], line_number),
        "pressure_hpa": _number(head["pressure"], line_number),
    }


def _time(yymmdd: str, hour: int, season: int) -> datetime:
    """The time in the century that is nearest the season, since a storm may outlive its season or begin before it."""
    years_after_season = (int(yymmdd[:2]) - season + 50) % 100 - 50
    return datetime(season + years_after_season, int(yymmdd[2:4]), int(yymmdd[4:]), hour)


def _hour_zero(time_line: str, label_at: int, line_number: int) -> slice:
    """Where hour 0 stands in a line. Many lines are blank before it, so counting numbers would give a later hour."""
    for start in range(0, label_at - CELL_WIDTH + 1, CELL_WIDTH):
        cell = slice(start, start + CELL_WIDTH)
        if time_line[cell] == "    0":
            return cell
    raise RefusedError(
        f"Line {line_number} has no hour 0 in a cell of {CELL_WIDTH} characters; give the file with its spaces."
    )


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
        basin_rows = connection.execute(WANTED_BASINS, {"waypoint_ids": list(wanted.waypoint_ids)}).fetchall()
        loaded_names = {name for (name,) in connection.sql(LOADED_FILES).fetchall()}
    addresses = {FILES[basin] for (basin,) in basin_rows if basin in FILES}
    requests = []
    for address in sorted(addresses):
        name = Path(address).name
        first_year, last_year = name.split("_")[1:3]
        period = Period.of_years(f"{first_year}:{last_year}")
        if period.overlaps(wanted.period) and (wanted.reload or name not in loaded_names):
            url = _url(home.settings, address)
            file = RemoteFile(name, url, period, is_due=True, transfer_bytes=FILE_BYTES, stored_bytes=STORED_BYTES)
            requests.append(Request(name, (file,)))
    return requests


def _url(settings: Settings, address: str) -> str:
    return f"{settings.ships_url.rstrip('/')}/{address}"


def probes(settings: Settings) -> list[Probe]:
    return [Probe("SHIPS", partial(http.probe, settings, _url(settings, FILES["WP"])))]


SOURCE = DownloadableSource(
    "ships",
    ENVIRONMENTS,
    read,
    options=("encoding",),
    inbox_pattern="*lsdiag*",
    download=Download(
        title="SHIPS", first_day=date(1982, 1, 1), missing=missing, fetch=http.fetch, probes=probes, switch="tcdm_ships"
    ),
)
