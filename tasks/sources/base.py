"""The shape of a source: what should exist for a period, how to fetch it, and how to read it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from schemas.coverage import FRAMED_FIXES
from schemas.definition import Table
from schemas.period import Period
from schemas.settings import Settings
from schemas.tables import WAYPOINTS
from schemas.units import utc_now
from warehouse.commit import Scope
from warehouse.home import Home
from warehouse.query import connect, read_table

# rasterio would slow every voyage.
if TYPE_CHECKING:
    from warehouse.scenes import Image


@dataclass(frozen=True)
class Options:
    """What a user can say about a local file."""

    waypoint: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    # The file's own header for each of our columns.
    column: dict[str, str] = field(default_factory=dict)

    def given(self) -> dict[str, object]:
        """The options that are set, by name."""
        return {name: value for name, value in vars(self).items() if value}


@dataclass(frozen=True)
class Context:
    """What a reader may need to know besides its file."""

    home: Home
    options: Options = field(default_factory=Options)

    @cached_property
    def waypoints(self) -> pd.DataFrame:
        return read_table(self.home, WAYPOINTS)

    @cached_property
    def framed_fixes(self) -> pd.DataFrame:
        """The fixes that storm-centred imagery is cut for."""
        with connect(self.home) as connection:
            return connection.sql(f"{FRAMED_FIXES} ORDER BY storm_id").df()


@dataclass(frozen=True)
class Batch:
    """One file's rows, not yet validated. A variable that the file lacks has no column."""

    rows: pd.DataFrame
    # The stored rows that this file replaces, dropped ones too.
    replacing: Scope | None = None
    # Gone through once, and only if the rows pass.
    scenes: Iterable["Image"] = ()
    # Rows for the tracks table, from a file that also says where its storms were. They decide each row's storm_id.
    tracks: pd.DataFrame | None = None
    # What the reader assumed, for the user to see.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Wanted:
    """What a run asks of a source."""

    period: Period
    # Empty for every waypoint.
    waypoint_ids: tuple[str, ...] = ()
    # Images even when no storm is active.
    all_imagery: bool = False
    # Everything again, stored or not.
    reload: bool = False
    # The nightly run looks for revisions, and backs off from files that were refused.
    is_nightly: bool = False
    # The user named this source, so it is wanted even where another would do.
    is_named: bool = False

    @property
    def sql_parameters(self) -> dict[str, object]:
        """`$start`, `$end`, and the `$waypoint_ids` of WANTED_WAYPOINTS."""
        return {"start": self.period.start, "end": self.period.end, "waypoint_ids": list(self.waypoint_ids)}


WANTED_WAYPOINTS = "(FROM waypoints WHERE len($waypoint_ids) = 0 OR waypoint_id IN $waypoint_ids::VARCHAR[])"


@dataclass(frozen=True)
class RemoteFile:
    """A file to download."""

    # Unique within its source. The fetches table knows it by this.
    name: str
    # Whatever the source's `fetch` needs to find it.
    address: str
    period: Period
    # False if the producer may well not have it: its usual delay has not passed, or it would only revise.
    is_due: bool
    # Estimates, for the plan.
    transfer_bytes: int
    stored_bytes: int
    # True if even a failure to fetch it is no fault.
    is_optional: bool = False
    planned_at: datetime = field(default_factory=utc_now, compare=False)


@dataclass(frozen=True)
class Request:
    """One Prefect task's worth of files, committed together."""

    label: str
    files: tuple[RemoteFile, ...]

    @property
    def start(self) -> datetime:
        return self.files[0].period.start

    @property
    def is_due(self) -> bool:
        return any(file.is_due for file in self.files)


@dataclass(frozen=True)
class Probe:
    """One quick question to a service, for `cyclane doctor` and the live run."""

    # As the doctor's table shows it.
    subject: str
    # Raises if the service is not in order.
    ask: Callable[[], object]
    # False for what a run can do without, such as a second mirror.
    is_needed: bool = True


@dataclass(frozen=True, kw_only=True)
class Download:
    """How a source's files are found and fetched, and how the runs treat it."""

    # Its name in a sentence, such as GridSat-B1.
    title: str
    # Where the producer's record starts.
    first_day: date
    # What should exist, minus what is validly stored.
    missing: Callable[[Home, Wanted], list[Request]]
    # Saves the file to the path, and returns where it came from.
    fetch: Callable[[Home, RemoteFile, Path], str]
    # The questions that show whether its service is in order.
    probes: Callable[[Settings], list[Probe]]

    # The setting that must be true for a run to fetch it without being told to.
    switch: str | None = None
    # Given for a source that the live run fetches, in place of the nightly run. From the home, the present time and
    # the start of the nightly run's own period, it gives how far back the live run fills older gaps.
    live_reaches_back_to: Callable[[Home, datetime, datetime], datetime] | None = None
    # The title of the source that can make good its gaps, after which its own files are no longer due.
    covered_by: str | None = None
    # A remark on a dry run's plan, given the names of the sources that have something to download.
    plan_remark: Callable[[set[str]], str | None] = lambda names: None

    requests_at_once: int = 1
    # True if its servers take as many requests at once as a Dask cluster has threads.
    fills_a_cluster: bool = False
    # Smaller files in place of one that is too large.
    split: Callable[[RemoteFile], list[RemoteFile]] = lambda file: []
    # Called once a fetched file is committed, or is known to be bad at the producer.
    settle: Callable[[Home, RemoteFile], None] = lambda home, file: None
    # Of files that the producer lacks, those that it has gone on without.
    passed_over: Callable[[Home, list[RemoteFile]], list[RemoteFile]] = lambda home, files: []

    @property
    def is_live(self) -> bool:
        return self.live_reaches_back_to is not None

    def is_switched_on(self, settings: Settings) -> bool:
        return self.switch is None or getattr(settings, self.switch)


@dataclass(frozen=True)
class Source:
    """A sort of file that `cyclane ingest` can load into a table."""

    name: str
    table: Table
    read: Callable[[Path, Context], Batch]
    # The names of the Options that it takes.
    options: tuple[str, ...] = ()
    # True if `cyclane ingest` also takes a zip or tar of its files.
    takes_bundles: bool = False


@dataclass(frozen=True, kw_only=True)
class DownloadableSource(Source):
    """A source whose files the runs can also fetch."""

    download: Download
    # The names of its files in the inbox, as a lower-case glob.
    inbox_pattern: str | None = None
