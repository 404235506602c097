"""CMA best tracks: one file per season, which replaces what was stored for that season unless it is an excerpt."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import mode

import pandas as pd

from schemas.coverage import WHOLE_CMA_SEASONS
from schemas.errors import CyclaneError, RefusedError
from schemas.geo import wrap_longitude
from schemas.period import DUE_AFTER, Period
from schemas.tables import TRACKS
from schemas.units import utc_now
from tasks.sources.base import Batch, Context, Download, RemoteFile, Request, Source, Wanted
from tasks.sources.clients import http
from tasks.sources.formats.text import read_text
from warehouse.home import Home
from warehouse.query import connect

FIRST_SEASON = 1949
WIND_AVERAGING_MIN = 2
# A season's storms may reach this far into the years on either side.
SEASON_OVERRUN = timedelta(days=21)
FILE_BYTES = 40_000
LOOK_FOR_REVISION_EVERY = timedelta(days=7)
# Headers differ in width, the name may be absent, and the Chinese number may be two numbers.
HEADER = re.compile(
    r"66666 \d{4} (?P<count>\d+) (?P<serial>\d{4}) (?P<number>\d{4}(?:,\d{4})*) \d+ \d+ (?:(?P<name>.*) )?\d{8}"
)
FIX = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d) (\d) (-?\d{1,4}) (\d{1,4}) (\d{1,4}) (\d{1,3})(?: \d+)?")
IBTRACS_PERIODS = "SELECT start_at, end_at FROM tracked_periods WHERE source = 'ibtracs' AND basin = 'WP'"
LAST_GENESIS = """
    SELECT max(first_fix_at)
    FROM (SELECT min(time) AS first_fix_at FROM tracks WHERE source = 'cma' AND season = ? GROUP BY track_id)
"""


@dataclass
class _Storm:
    line: int
    header: re.Match[str]
    fixes: list[dict] = field(default_factory=list)


def read(path: Path, context: Context) -> Batch:
    storms = _split_storms(read_text(path, context.options.encoding))
    season = _season(path, storms)
    identities = [_identity(storm.header, season) for storm in storms]
    seen = set()
    for storm, identity in zip(storms, identities, strict=True):
        if identity["track_id"] in seen:
            raise RefusedError(f"Line {storm.line} repeats an earlier storm's serial number; give one season a file.")
        seen.add(identity["track_id"])
    rows = pd.DataFrame(
        identity | fix for storm, identity in zip(storms, identities, strict=True) for fix in storm.fixes
    )
    # An impossible longitude stays as it is, for validation to see.
    rows["longitude"] = wrap_longitude(rows["longitude"]).where(rows["longitude"] <= 360, rows["longitude"])
    rows = rows.assign(storm_id=rows["track_id"], source="cma", agency="CMA", is_best_track=True)
    rows = rows.assign(basin="WP", season=season, wind_averaging_min=WIND_AVERAGING_MIN)
    if _is_excerpt(context.home, rows, season):
        return Batch(rows, notes=(f"it holds only part of the {season} season, so it replaces no other storm",))
    return Batch(rows, replacing={"source": ["cma"], "season": [season]})


def _is_excerpt(home: Home, rows: pd.DataFrame, season: int) -> bool:
    """True if a serial number is skipped, or if it ends before the stored season's last storm begins."""
    serials = set(rows["track_id"].str.split("-").str[1].astype(int))
    if serials != set(range(1, len(serials) + 1)):
        return True
    with connect(home) as connection:
        ((last_genesis_at,),) = connection.execute(LAST_GENESIS, [season]).fetchall()
    return last_genesis_at is not None and rows["time"].max() < last_genesis_at


def _split_storms(text: str) -> list[_Storm]:
    storms: list[_Storm] = []
    for number, raw in enumerate(text.split("\n"), start=1):
        # Some copies end in DOS's end-of-file mark.
        line = " ".join(raw.replace("\x1a", "").split())
        if header := HEADER.fullmatch(line):
            storms.append(_Storm(number, header))
        elif storms and line:
            storms[-1].fixes.append(_fix(line, number))
        elif FIX.fullmatch(line):
            raise RefusedError(f"Line {number} is a fix with no storm's header above it; fetch the whole file again.")
    if not any(storm.fixes for storm in storms):
        raise RefusedError(
            "It holds no CMA best track; give a CHyyyyBST.txt file, and check that it is not a web page."
        )
    for storm in storms:
        if len(storm.fixes) != int(storm.header["count"]):
            raise RefusedError(
                f"The storm at line {storm.line} has {len(storm.fixes)} fixes where its header says "
                f"{int(storm.header['count'])}; fetch the whole file again."
            )
    return storms


def _fix(line: str, number: int) -> dict:
    match = FIX.fullmatch(line)
    try:
        year, month, day, hour, category, north, east, pressure, wind = map(int, match.groups() if match else ())
        time = datetime(year, month, day, hour)
    except ValueError:
        raise RefusedError(f"Line {number} ({line[:50]!r}) is not a fix or a header; fetch the file again.") from None
    return {
        "time": time,
        "category": category,
        "latitude": north / 10,
        "longitude": east / 10,
        "pressure_hpa": float(pressure or "nan"),
        "wind_ms": float(wind or "nan"),
    }


def _season(path: Path, storms: list[_Storm]) -> int:
    times = [fix["time"] for storm in storms for fix in storm.fixes]
    named = re.search(r"(?i)CH(\d{4})BST", path.name)
    season = int(named[1]) if named else mode(time.year for time in times)
    earliest, latest = datetime(season - 1, 11, 1), datetime(season + 1, 3, 1)
    if stray := next((time for time in times if not earliest <= time <= latest), None):
        raise RefusedError(f"It is the {season} season but has a fix on {stray:%Y-%m-%d}; give one season a file.")
    return season


def _identity(header: re.Match[str], season: int) -> dict:
    serial, number = header["serial"], header["number"]
    # Serials start at 1: one release of 2017 swapped the two fields.
    if serial == "0000" and "," not in number:
        serial, number = number, serial
    name, _, suffix = (header["name"] or "").partition("(-)")
    sub_centre = int(suffix or 0)
    return {
        "track_id": f"{season}-{int(serial):02d}" + (f"-{sub_centre}" if sub_centre else ""),
        "name": _name(name),
        "agency_number": None if number == "0000" else number,
        "sub_centre": sub_centre,
    }


def _name(written: str) -> str | None:
    """One spelling whatever the year's letter case: Chan-hom, Faye(Gloria)."""
    if written.lower() in ("", "(nameless)"):
        return None
    return "(".join(part.capitalize() for part in written.split("("))


def missing(home: Home, wanted: Wanted) -> list[Request]:
    now, period = utc_now(), wanted.period
    with connect(home) as connection:
        stored = set(connection.sql("SELECT DISTINCT season FROM tracks WHERE source = 'cma'").df()["season"])
        whole = set(connection.sql(WHOLE_CMA_SEASONS).df()["season"])
        ibtracs = [Period(*row) for row in connection.sql(IBTRACS_PERIODS).fetchall()]
        checked_at = dict(connection.execute("SELECT name, checked_at FROM fetches WHERE source = 'cma'").fetchall())
    first = max((period.start - SEASON_OVERRUN).year, FIRST_SEASON)
    last = min((period.last_day + SEASON_OVERRUN).year, now.year)
    requests = []
    for season in range(first, last + 1):
        name, year = f"CH{season}BST.txt", Period.of_years(str(season))
        # A neighbouring season is fetched only in case one of its storms reaches into the period.
        is_needed = year.overlaps(period) and (season not in stored or wanted.reload)
        is_stale = now - checked_at.get(name, datetime.min) >= LOOK_FOR_REVISION_EVERY
        if is_needed or (is_stale and (season not in whole or wanted.is_nightly)):
            is_covered = not (wanted.is_named or wanted.reload) and any(each.holds(period & year) for each in ibtracs)
            is_due = is_needed and not is_covered and year.end + DUE_AFTER["cma"] < now
            url = f"{home.settings.cma_url.rstrip('/')}/{name}"
            file = RemoteFile(name, url, year, is_due, FILE_BYTES, FILE_BYTES, is_optional=not is_due)
            requests.append(Request(str(season), (file,)))
    return requests


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    """The site's firewall turns scripts away with a status of its own, or with a challenge page."""
    try:
        origin = http.fetch(home, file, target)
    except http.TurnedAwayError:
        origin = None
    if not origin or target.read_bytes().lstrip().startswith(b"<"):
        raise CyclaneError(
            f"CMA's site refuses scripts; save {http.without_password(file.address)} from a browser "
            f"into {home.folder('inbox')}, which backfill and nightly load."
        )
    return origin


SOURCE = Source(
    "cma",
    TRACKS,
    read,
    Download(date(FIRST_SEASON, 1, 1), missing, fetch, covered_by="IBTrACS"),
    options=("encoding",),
    inbox_pattern="ch[0-9][0-9][0-9][0-9]bst*.txt",
)
