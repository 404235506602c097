"""IBTrACS v04 CSV: every agency's own fixes, for the seasons and basins that CMA's archive lacks."""

from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

import pandas as pd

from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from schemas.period import Period
from schemas.settings import Settings
from schemas.tables import TRACKS
from schemas.units import KNOTS_PER_MS, utc_now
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
from tasks.sources.formats.cells import parse_numbers, parse_times
from tasks.sources.formats.text import read_columns, read_text, refuse_if_cut_short
from warehouse.home import Home
from warehouse.query import connect

# In the order of IFLAG's characters, with the minutes over which each averages its wind. v04r00 has no KMA.
AVERAGING_MIN_BY_AGENCY = {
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
SHARED_COLUMNS = ("SID", "SEASON", "BASIN", "NAME", "ISO_TIME", "TRACK_TYPE", "IFLAG")
AGENCY_COLUMNS = ("LAT", "LON", "WIND", "PRES")
FIRST_YEAR = 1842
LIST_BYTES = {"last3years": 12_000_000, "since1980": 140_000_000, "ALL": 333_000_000}
# How many times smaller a list is once stored.
STORED_SHRINKAGE = 20
# It is updated about three times a week, and its provisional tracks become best tracks within two years.
FRESH_FOR = timedelta(hours=20)
LOOK_FOR_REVISION_EVERY = timedelta(days=90)

# In the wanted waypoints' basins: the first day without CMA's tracks, and the first that still needs IBTrACS's.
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
    names = [*SHARED_COLUMNS, "USA_ATCF_ID"]
    for agency in AVERAGING_MIN_BY_AGENCY:
        names += [f"{agency}_{column}" for column in AGENCY_COLUMNS]
    spellings = {name: [name] for name in names}
    cells = read_columns(text, spellings, (*SHARED_COLUMNS, "USA_LAT"), "give an IBTrACS v04 CSV")
    # The second line holds units and no id. A spur is a short-lived alternative to a main track.
    cells = cells[(cells["SID"] != "") & ~cells["TRACK_TYPE"].str.contains("spur")]
    agencies = [agency for agency in AVERAGING_MIN_BY_AGENCY if f"{agency}_LAT" in cells]
    tracks = []
    for place, agency in enumerate(agencies):
        # The rest are interpolated from the next fix, which would leak the future into a hindcast.
        originals = cells[cells["IFLAG"].str[place] == "O"]
        if len(originals):
            tracks.append(_agency_rows(originals, agency))
    if not tracks:
        raise RefusedError("It holds no agency's own fix; give an IBTrACS list that has storms in it.")
    return Batch(pd.concat(tracks).dropna(subset=["latitude", "longitude"]))


def _agency_rows(cells: pd.DataFrame, agency: str) -> pd.DataFrame:
    latitude = parse_numbers(cells[f"{agency}_LAT"])
    longitude = parse_numbers(cells[f"{agency}_LON"])
    wind_kt = parse_numbers(cells[f"{agency}_WIND"])
    pressure_hpa = parse_numbers(cells[f"{agency}_PRES"])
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
            "wind_averaging_min": AVERAGING_MIN_BY_AGENCY[agency],
            "pressure_hpa": pressure_hpa.where(pressure_hpa > 0),
        }
    )


def missing(home: Home, wanted: Wanted) -> list[Request]:
    """The shortest list that reaches back to the first day without tracks, unless it was fetched just now."""
    now = utc_now()
    with connect(home) as connection:
        parameters = wanted.sql_parameters | {"is_named": wanted.is_named}
        ((first_without_cma, first_untracked),) = connection.execute(UNTRACKED_DAYS, parameters).fetchall()
        fetches = connection.execute("SELECT start_at, loaded_at FROM fetches WHERE source = 'ibtracs'").fetchall()
    used_from = wanted.period.start if wanted.is_named else first_without_cma
    if not used_from:
        return []
    since = first_untracked if first_untracked and not wanted.reload else used_from
    load_times = [loaded_at for start_at, loaded_at in fetches if loaded_at and start_at <= since]
    age = now - max(load_times, default=datetime.min)
    is_needed = wanted.reload or (bool(first_untracked) and age >= FRESH_FOR)
    may_be_revised = wanted.is_nightly and age >= LOOK_FOR_REVISION_EVERY
    if not is_needed and not may_be_revised:
        return []
    label, first_year = _shortest_list(since.year, now.year)
    file = RemoteFile(
        name=_file_name(label),
        address=_url(home.settings, label),
        period=Period(datetime(first_year, 1, 1), now),
        is_due=is_needed,
        transfer_bytes=LIST_BYTES[label],
        stored_bytes=LIST_BYTES[label] // STORED_SHRINKAGE,
        is_optional=not is_needed,
    )
    return [Request(label, (file,))]


def _shortest_list(year: int, this_year: int) -> tuple[str, int]:
    """The label and first year of the shortest list that holds `year`."""
    # last3years holds this season and the three before it, of which we count on two.
    if year >= this_year - 2:
        return "last3years", this_year - 2
    if year >= 1980:
        return "since1980", 1980
    return "ALL", FIRST_YEAR


def _file_name(label: str) -> str:
    return f"ibtracs.{label}.list.v04r01.csv"


def _url(settings: Settings, label: str) -> str:
    return f"{settings.ibtracs_url.rstrip('/')}/{_file_name(label)}"


def probes(settings: Settings) -> list[Probe]:
    return [Probe("IBTrACS", partial(http.probe, settings, _url(settings, "last3years")))]


SOURCE = DownloadableSource(
    "ibtracs",
    TRACKS,
    read,
    options=("encoding",),
    inbox_pattern="ibtracs*.csv",
    download=Download(
        title="IBTrACS", first_day=date(FIRST_YEAR, 1, 1), missing=missing, fetch=http.fetch, probes=probes
    ),
)
