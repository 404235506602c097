"""Which Parquet files make up a table, now or at an earlier time."""

from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import unquote

from deltalake import DeltaTable

from schemas.definition import Table
from schemas.errors import CyclaneError
from warehouse.home import Home, table_folder


@dataclass(frozen=True)
class TableState:
    """One version of a table."""

    version: int
    # Their names in the store.
    files: list[str]


# By each table's URL: the state last read, and when its commit was written.
_last_read: dict[str, tuple[TableState, float | None]] = {}


def state_of(table: Table, delta: DeltaTable) -> TableState:
    """The state of the table at the version at which `delta` was opened."""
    # Tables are unpartitioned, so a file's name alone locates it.
    names = sorted(unquote(uri.rpartition("/")[2]) for uri in delta.file_uris())
    return TableState(delta.version(), [f"{table_folder(table)}/{name}" for name in names])


def table_state(home: Home, table: Table) -> TableState:
    """The table's current state. Replaying the log is slow, so the state last read is reused while it holds."""
    url = home.table_url(table)
    if url in _last_read:
        state, written_at = _last_read[url]
        # A home that was restored from a backup may have another commit under the same number.
        is_same_commit = _commit_written_at(home, table, state.version) == written_at
        is_last_commit = _commit_written_at(home, table, state.version + 1) is None
        if is_same_commit and is_last_commit:
            return state
    state = state_of(table, home.delta(table))
    _last_read[url] = state, _commit_written_at(home, table, state.version)
    return state


def _commit_written_at(home: Home, table: Table, version: int) -> float | None:
    return home.store.written_at(f"{table_folder(table)}/_delta_log/{version:020d}.json")


def state_as_of(home: Home, table: Table, time: datetime) -> TableState:
    """The table's state at that time. Raises if its files have since been deleted."""
    until_ms = time.replace(tzinfo=UTC).timestamp() * 1000
    # The times written in the log survive a copy of the home, where the files' own do not.
    commits = home.delta(table).history()
    versions = [commit["version"] for commit in commits if commit["timestamp"] <= until_ms]
    state = state_of(table, home.delta(table, max(versions, default=0)))
    if not set(state.files) <= set(parquet_files(home, table)):
        raise CyclaneError(f"{table.name} as of {time} is gone, as replaced data is kept 30 days; choose a later time.")
    return state


def parquet_files(home: Home, table: Table) -> list[str]:
    """The data files of every version of the table that survives."""
    names = home.store.files(table_folder(table))
    return [name for name in names if name.endswith(".parquet") and "/_delta_log/" not in name]
