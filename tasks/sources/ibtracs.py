"""IBTrACS v04 CSV: every agency's own fixes, for the seasons and basins that CMA's archive lacks."""

from datetime import date, datetime, timedelta
from pathlib import Path

import pandas as pd

from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from schemas.period import Period
from schemas.tables import TRACKS
from schemas.units import KNOTS_PER_MS, utc_now
from tasks.sources.base import WANTED_WAYPOINTS, Batch, Context, Download, RemoteFile, Request, Source, Wanted
from tasks.sources.clients import http
from tasks.sources.formats.cells import parse_numbers, parse_times
from tasks.sources.formats.text import read_columns, read_text, refuse_if_cut_short
from warehouse.home import Home
from warehouse.query import connect

# In the order of IFLAG's characters, with the minutes over which each averages its wind. v04r00 has no KMA.
AGENCIES = {
    "USA": 1,
    "TOKYO": 10,
    "CMA": 2,
    "HKO": 10,
    "KMA": 10,
    "NEWDELHI": 3,
    "REUNION": 10,
    "BOM": 10,
    "NADI": 10,
    "WELLINGTON": 10,
}
SHARED = ("SID", "SEASON", "BASIN", "NAME", "ISO_TIME", "TRACK_TYPE", "IFLAG")
PER_AGENCY = ("LAT", "LON", "WIND", "PRES")
FIRST_YEAR = 1842
LIST_BYTES = {"last3years": 12_000_000, "since1980": 140_000_000, "ALL": 333_000_000}
# It is updated about three times a week, and its provisional tracks become best tracks within two years.
FRESH_FOR = timedelta(hours=20)
LOOK_FOR_REVISION_EVERY = timedelta(days=90)

UNTRACKED_DAYS = f"""
    SELECT min(day) FILTER (NOT has_cma), min(day) FILTER (NOT has_ibtracs AND (NOT has_cma OR $is_named))
    FROM (
        SELECT day, coalesce(bool_or(source = 'cma'), false) AS has_cma,
            coalesce(bool_or(source = 'ibtracs'), false) AS has_ibtracs
        FROM range($start::TIMESTAMP, $end::TIMESTAMP, INTERVAL 1 DAY) AS days (day)
        CROSS JOIN (SELECT DISTINCT basin_of(latitude, longitude) AS basin FROM {WANTED_WAYPOINTS}) AS basins
        LEFT JOIN tracked_periods t ON t.basin = basins.basin AND day >= start_at AND day < end_at
        GROUP BY day, basins.basin
    )
"""


def read(path: Path, context: Context) -> Batch:
    text = read_text(path, context.options.encoding)
    refuse_if_cut_short(text)
    names = [*SHARED, "USA_ATCF_ID", *(f"{agency}_{part}" for agency in AGENCIES for part in PER_AGENCY)]
    cells = read_columns(text, {name: [name] for name in names}, (*SHARED, "USA_LAT"), "give an IBTrACS v04 CSV")
    # The second line holds units and no id. A spur is a short-lived alternative to a main track.
    cells = cells[(cells["SID"] != "") & ~cells["TRACK_TYPE"].str.contains("spur")]
    agencies = [agency for agency in AGENCIES if f"{agency}_LAT" in cells]
    # The rest are interpolated from the next fix, which would leak the future into a hindcast.
    originals = [cells[cells["IFLAG"].str[place] == "O"] for place in range(len(agencies))]
    tracks = [_agency_rows(rows, agency) for rows, agency in zip(originals, agencies, strict=True) if len(rows)]
    if not tracks:
        raise RefusedError("It holds no agency's own fix; give an IBTrACS list that has storms in it.")
    return Batch(pd.concat(tracks).dropna(subset=["latitude", "longitude"]))


def _agency_rows(cells: pd.DataFrame, agency: str) -> pd.DataFrame:
    latitude, longitude, wind_kt, pressure_hpa = (parse_numbers(cells[f"{agency}_{part}"]) for part in PER_AGENCY)
    number = cells.get(f"{agency}_ATCF_ID")
    return pd.DataFrame(
        {
            "storm_id": cells["SID"],
            "source": "ibtracs",
            "track_id": cells["SID"],
            "agency": agency,
            "is_best_track": cells["TRACK_TYPE"] == "main",
            "time": parse_times(cells["ISO_TIME"]),
            "name": cells["NAME"].str.capitalize().mask(cells["NAME"].isin(["NOT_NAMED", "UNNAMED", ""])),
            "season": parse_numbers(cells["SEASON"]),
            "basin": cells["BASIN"],
            "agency_number": None if number is None else number.mask(number == ""),
            "sub_centre": 0,
            "latitude": latitude,
            "longitude": wrap_longitude(longitude),
            "wind_ms": (wind_kt / KNOTS_PER_MS).round(2).where(wind_kt > 0),
            "wind_averaging_min": AGENCIES[agency],
            "pressure_hpa": pressure_hpa.where(pressure_hpa > 0),
        }
    )


def missing(home: Home, wanted: Wanted) -> list[Request]:
    """The shortest list that reaches back to the first day without tracks, unless it was fetched just now."""
    now = utc_now()
    with connect(home) as connection:
        parameters = wanted.sql_parameters | {"is_named": wanted.is_named}
        ((without_cma, untracked),) = connection.execute(UNTRACKED_DAYS, parameters).fetchall()
        loads = connection.execute("SELECT start_at, loaded_at FROM fetches WHERE source = 'ibtracs'").fetchall()
    used_from = wanted.period.start if wanted.is_named else without_cma
    if not used_from:
        return []
    since = used_from if wanted.reload or not untracked else untracked
    age = now - max((at for start, at in loads if at and start <= since), default=datetime.min)
    is_needed = wanted.reload or (bool(untracked) and age >= FRESH_FOR)
    if not is_needed and not (wanted.is_nightly and age >= LOOK_FOR_REVISION_EVERY):
        return []
    # last3years holds this season and the three before it, of which we count on two.
    first_years = {"last3years": now.year - 2, "since1980": 1980, "ALL": FIRST_YEAR}
    label = next(label for label, year in first_years.items() if year <= since.year)
    name, size = f"ibtracs.{label}.list.v04r01.csv", LIST_BYTES[label]
    period = Period(datetime(first_years[label], 1, 1), now)
    url = f"{home.settings.ibtracs_url.rstrip('/')}/{name}"
    return [Request(label, (RemoteFile(name, url, period, is_needed, size, size // 20, is_optional=not is_needed),))]


SOURCE = Source(
    "ibtracs",
    TRACKS,
    read,
    Download(date(FIRST_YEAR, 1, 1), missing, http.fetch),
    options=("encoding",),
    inbox_pattern="ibtracs*.csv",
)
