"""The shape of a source: what should exist for a period, how to fetch it, and how to read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

import pandas as pd

from schemas.definition import Table
from schemas.period import Period
from schemas.settings import Settings
from schemas.tables import WAYPOINTS
from warehouse.commit import Scope
from warehouse.home import Home
from warehouse.query import read_table
from warehouse.scenes import Scene


@dataclass(frozen=True)
class Options:
    """What a user can say about a local file."""

    waypoint: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    # The file's own header for each of our columns.
    column: dict[str, str] = field(default_factory=dict)

    def given(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value}


@dataclass(frozen=True)
class Context:
    home: Home
    options: Options = field(default_factory=Options)

    @cached_property
    def waypoints(self) -> pd.DataFrame:
        return read_table(self.home, WAYPOINTS)


@dataclass(frozen=True)
class Batch:
    """One file's rows, not yet validated. A variable that the file lacks has no column."""

    rows: pd.DataFrame
    # The stored rows that this file replaces, dropped ones too.
    replacing: Scope | None = None
    scenes: tuple[Scene, ...] = ()
    # What the reader assumed, for the user to see.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class RemoteFile:
    name: str
    # A URL, or a CDS request as JSON.
    address: str
    # False while the producer's usual delay has not passed, so that its absence is no fault.
    is_due: bool


@dataclass(frozen=True)
class Request:
    """One Prefect task's worth of files, committed together."""

    label: str
    files: tuple[RemoteFile, ...]


@dataclass(frozen=True)
class Download:
    first_day: date
    # What should exist for the period, minus what is validly stored.
    missing: Callable[[Home, Period], list[Request]]
    # Saves what is at the address to the path.
    fetch: Callable[[Settings, str, Path], None]


@dataclass(frozen=True)
class Source:
    name: str
    table: Table
    read: Callable[[Path, Context], Batch]
    # None for a source that has only local files.
    download: Download | None = None
    # The names of the Options that it takes.
    options: tuple[str, ...] = ()
