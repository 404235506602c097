"""NHC's wind-speed probabilities: the text that comes with each advisory, and gives the chances at named places."""

import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from schemas.geo import wrap_longitude
from schemas.tables import OFFICIAL_CHANCES
from tasks.sources.advisory.bulletin import MAX_FILE_BYTES, plain_words, signed_position
from tasks.sources.advisory.nhc import STORM_ID, TIME_OF_ISSUE, time_of_issue
from tasks.sources.base import Batch, Context, Source
from tasks.sources.formats.text import read_text

HEADER = re.compile(r"WIND SPEED PROBABILITIES NUMBER (?P<number>\d{1,3})\b")
TABLE_HEAD = re.compile(r"FORECAST HOUR (?P<leads>(?:\( ?\d{1,3}\) ){1,20})[- ]*LOCATION KT")
CYCLE_HOUR = re.compile(r"BETWEEN (?P<hour>00|06|12|18)Z \w{3} AND THE FORECAST HOUR")
# The first lead has one percentage. Each later one has that of an onset, then the cumulative one in brackets.
PERCENT = r"(?:X|\d{1,3})"
ROW = re.compile(
    rf" (?P<place>[^()]{{1,20}}?) (?P<wind_kt>34|50|64) (?P<first>{PERCENT})(?P<later>(?: {PERCENT}\( ?{PERCENT}\))+)"
)
NO_FORECAST = "NO WIND SPEED PROBABILITIES CAN BE CALCULATED"
# Such as 20N 110W, and in the Gulf of Mexico GFMX 280N 890W, which is in tenths.
POSITION = re.compile(r"(?P<gulf>GFMX )?(\d{1,3})([NS]) (\d{1,4})([EW])")


def holds_chances(path: Path) -> bool:
    """True if the file is such a text. Any that cannot be read is left for the advisories' reader to refuse."""
    try:
        text = read_text(path, "latin-1", MAX_FILE_BYTES)
    except (RefusedError, OSError):
        return False
    # Without its zero bytes, the header reads the same in every encoding.
    return bool(HEADER.search(plain_words(text.replace("\0", ""))))


def read(path: Path, context: Context) -> Batch:
    """Reads one text, which replaces whatever is stored under its advisory's number."""
    words = plain_words(read_text(path, context.options.encoding, MAX_FILE_BYTES))
    header = _find(HEADER, words, "WIND SPEED PROBABILITIES NUMBER")
    if len(HEADER.findall(words)) > 1:
        raise RefusedError("It holds several texts of probabilities; give one a file, or a zip of such files.")
    body, end_mark, _ = words[header.end() :].partition(" $$")
    if not end_mark:
        raise RefusedError("It stops before the $$ that ends the probabilities; fetch the whole text again.")

    track_id = _find(STORM_ID, body, "storm id, such as AL132023")[0]
    advisory_id = f"{track_id}-{int(header['number']):03}"
    issued_at, published_at = _times(body)
    rows = pd.DataFrame(_table_rows(body), columns=["place", "latitude", "longitude", "wind_kt", "lead_h", "chance"])
    rows = rows.assign(advisory_id=advisory_id, track_id=track_id, issued_at=issued_at, published_at=published_at)
    return Batch(rows, replacing={"advisory_id": [advisory_id]})


def _find(pattern: re.Pattern[str], words: str, subject: str) -> re.Match[str]:
    match = pattern.search(words)
    if not match:
        raise RefusedError(f"It has no {subject}, as NHC's wind-speed probabilities do; fetch the whole text again.")
    return match


def _times(body: str) -> tuple[datetime, datetime]:
    """The cycle from which leads count, and the time of issue. The text gives only the cycle's hour."""
    try:
        published_at = time_of_issue(_find(TIME_OF_ISSUE, body, "time of issue"))
    except ValueError as error:
        raise RefusedError(f"Its time of issue is impossible ({error}); fetch the text again.") from None
    cycle_hour = int(_find(CYCLE_HOUR, body, "hour from which its chances count")["hour"])
    since_cycle_h = (published_at.hour - cycle_hour) % 24
    return published_at.replace(minute=0) - timedelta(hours=since_cycle_h), published_at


def _table_rows(body: str) -> list[tuple]:
    """A row for each place, wind and lead. There are none if the storm threatens no place on NHC's list."""
    head = _find(TABLE_HEAD, body, "table of places")
    leads_h = [int(lead_h) for lead_h in re.findall(r"\d+", head["leads"])]
    table = body[head.end() :]
    if NO_FORECAST in table:
        return []
    rows = []
    read_until = 0
    while read_until < len(table):
        line = ROW.match(table, read_until)
        chances = _cumulative_chances(line) if line else []
        if not line or len(chances) != len(leads_h) or chances != sorted(chances):
            start = table[read_until:].strip()[:20]
            raise RefusedError(f"Its line that starts {start!r} is damaged; fetch the text again.")
        place = line["place"], *_position(line["place"]), int(line["wind_kt"])
        rows += [(*place, lead_h, chance) for lead_h, chance in zip(leads_h, chances, strict=True)]
        read_until = line.end()
    return rows


def _cumulative_chances(line: re.Match[str]) -> list[float]:
    """By lead, from 0 to 1. X stands for under 1%."""
    percents = [line["first"], *re.findall(rf"({PERCENT})\)", line["later"])]
    return [0.0 if percent == "X" else int(percent) / 100 for percent in percents]


def _position(place: str) -> tuple[float, float]:
    """The latitude and longitude of a place that is named by them. NaN for a town, an island or a buoy."""
    match = POSITION.fullmatch(place)
    if not match:
        return np.nan, np.nan
    latitude, longitude = signed_position(match[2], match[3], match[4], match[5], per_degree=10 if match["gulf"] else 1)
    # An impossible longitude stays as it is, for validation to see.
    return latitude, float(wrap_longitude(longitude)) if abs(longitude) <= 180 else longitude


SOURCE = Source("nhc-chances", OFFICIAL_CHANCES, read, options=("encoding",), takes_bundles=True)
