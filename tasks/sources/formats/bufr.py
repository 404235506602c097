"""ECMWF's cyclone tracks in BUFR: a message is a system, and a subset is one member's track of it."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from schemas.errors import RefusedError
from tasks.sources.formats.text import MB

# A run's file is about 1 MB, with about 50 messages.
MAX_FILE_BYTES = 32 * MB
MAX_MESSAGES = 1000
MAX_SUBSETS = 200
GZIP_MAGIC = b"\x1f\x8b"
START = b"BUFR"
END = b"7777"

# The descriptors of WMO's Table B.
STORM_ID = 1025
MEMBER = 1091
YEAR = 4001
LEAD = 4024
LATITUDE = 5002
LONGITUDE = 6002
PRESSURE = 10051
WIND = 11012
STEP_COUNT = 31001
# ecCodes gives a missing value as -1e100.
MISSING_BELOW = -1e99
NOT_TRACKS = "It is BUFR, but not ECMWF's cyclone tracks; give a file whose name ends in enfo-tf.bufr."


@dataclass(frozen=True)
class Layout:
    """The descriptors of a subset: those of its analysis, and those that each of its steps repeats."""

    analysis: list[int]
    step: list[int]

    @classmethod
    def of(cls, descriptors: list[int]) -> "Layout":
        if descriptors.count(STEP_COUNT) != 1:
            raise RefusedError(NOT_TRACKS)
        # The replication's own descriptor comes before its count, and has no value.
        count_at = descriptors.index(STEP_COUNT)
        layout = cls(descriptors[: count_at - 1], descriptors[count_at + 1 :])
        if not {STORM_ID, MEMBER, YEAR} <= set(layout.analysis) or LEAD not in layout.step:
            raise RefusedError(NOT_TRACKS)
        return layout


def read_tracks(path: Path) -> pd.DataFrame:
    """A row for each run, system, member and lead that has a centre and a wind."""
    return pd.concat([_rows_of(message) for message in _messages(_content(path))], ignore_index=True)


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        is_gzip = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    with gzip.open(path) if is_gzip else path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise RefusedError(f"It holds over {MAX_FILE_BYTES // MB} MB; give each run in a file of its own.")
    return content


def _messages(content: bytes) -> Iterator[bytes]:
    """Each message, by the length that it states. A bulletin's heading may stand between two."""
    start = content.find(START)
    if start < 0:
        raise RefusedError("It is not BUFR; give one of ECMWF's files whose names end in enfo-tf.bufr.")
    for _ in range(MAX_MESSAGES):
        length = int.from_bytes(content[start + len(START) : start + len(START) + 3])
        message = content[start : start + length]
        if len(message) < length or not message.endswith(END):
            raise RefusedError("One of its messages is cut short or damaged; fetch it again.")
        yield message
        start = content.find(START, start + length)
        if start < 0:
            return
    raise RefusedError(f"It has over {MAX_MESSAGES:,} messages; give each run in a file of its own.")


def _rows_of(message: bytes) -> pd.DataFrame:
    # Imported here because it loads a large library, which most commands never need.
    import eccodes

    handle = eccodes.codes_new_from_message(message)
    try:
        layout = Layout.of(eccodes.codes_get_array(handle, "expandedDescriptors").tolist())
        subset_count = eccodes.codes_get(handle, "numberOfSubsets")
        if not 0 < subset_count <= MAX_SUBSETS:
            raise RefusedError(NOT_TRACKS)
        eccodes.codes_set(handle, "skipExtraKeyAttributes", 1)
        eccodes.codes_set(handle, "unpack", 1)
        system_id = eccodes.codes_get_string_array(handle, "#1#stormIdentifier")[0].strip()
        # One array of everything is many times as fast as a key for each step.
        values = eccodes.codes_get_array(handle, "numericValues")
    finally:
        eccodes.codes_release(handle)
    values = np.where(values < MISSING_BELOW, np.nan, values)
    tracks = np.vstack([_track(layout, analysis, steps) for analysis, steps in _subsets(layout, values, subset_count)])
    rows = pd.DataFrame(tracks, columns=["member", "lead_h", "latitude", "longitude", "wind_ms"]).dropna()
    rows = rows.astype({"member": int, "lead_h": int})
    return rows.assign(run_at=_run_time(layout, values), system_id=system_id)


def _subsets(layout: Layout, values: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each subset's analysis, and its steps by descriptor."""
    for _ in range(count):
        analysis, step_count, values = np.split(values, [len(layout.analysis), len(layout.analysis) + 1])
        steps, values = np.split(values, [int(step_count[0]) * len(layout.step)])
        yield analysis, steps.reshape(-1, len(layout.step))


def _track(layout: Layout, analysis: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Lead by member, lead, latitude, longitude and wind."""
    leads_h = np.append(0, steps[:, layout.step.index(LEAD)])
    states = np.vstack([analysis[_state_columns(layout.analysis)], steps[:, _state_columns(layout.step)]])
    members = np.full(len(leads_h), analysis[layout.analysis.index(MEMBER)])
    return np.column_stack([members, leads_h, states])


def _state_columns(descriptors: list[int]) -> list[int]:
    """Where the centre and the wind are. Of several positions, the member's centre is the one before its pressure."""
    pressure_at = descriptors.index(PRESSURE) if PRESSURE in descriptors else 0
    if descriptors[pressure_at - 2 : pressure_at] != [LATITUDE, LONGITUDE] or WIND not in descriptors:
        raise RefusedError(NOT_TRACKS)
    return [pressure_at - 2, pressure_at - 1, descriptors.index(WIND)]


def _run_time(layout: Layout, values: np.ndarray) -> datetime:
    year_at = layout.analysis.index(YEAR)
    try:
        year, month, day, hour = (int(value) for value in values[year_at : year_at + 4])
        return datetime(year, month, day, hour)
    except ValueError:
        raise RefusedError("One of its messages has no proper date; fetch it again.") from None
