"""Queries: an in-memory DuckDB over each table's current files. Nothing here opens `warehouse.duckdb`."""

import glob
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

import duckdb
from deltalake import DeltaTable

from schemas.catalog import RELATIONS, SNAPSHOT, VIEWS
from schemas.definition import Relation, Table
from schemas.errors import CyclaneError
from schemas.tables import TABLES
from schemas.units import utc_now
from schemas.views import BASIN_OF, MACROS
from warehouse.home import Home, table_folder

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Connection = duckdb.DuckDBPyConnection
# DuckDB would otherwise fetch extensions from the network unasked.
DUCKDB_CONFIG: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}


@dataclass(frozen=True)
class TableState:
    version: int
    # Their names in the store.
    files: list[str]


def literal(text: str) -> str:
    """A string as SQL, for statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


# For each table, the state last read and when its commit was written.
_last_read: dict[str, tuple[TableState, float | None]] = {}


def _commit_written_at(home: Home, table: Table, version: int) -> float | None:
    return home.store.written_at(f"{table_folder(table)}/_delta_log/{version:020d}.json")


def state_of(home: Home, table: Table, delta: DeltaTable) -> TableState:
    # Tables are unpartitioned, so a file's name alone locates it.
    names = sorted(unquote(uri.rpartition("/")[2]) for uri in delta.file_uris())
    return TableState(delta.version(), [f"{table_folder(table)}/{name}" for name in names])


def table_state(home: Home, table: Table) -> TableState:
    """Replaying the log is slow, so it is skipped if the commit last read is still there and still the last."""
    state, written_at = _last_read.get(home.table_url(table), (None, None))
    if state and [_commit_written_at(home, table, state.version + each) for each in (0, 1)] == [written_at, None]:
        return state
    state = state_of(home, table, home.delta(table))
    _last_read[home.table_url(table)] = state, _commit_written_at(home, table, state.version)
    return state


def current_states(home: Home) -> dict[str, TableState]:
    return {table.name: table_state(home, table) for table in TABLES}


def state_as_of(home: Home, table: Table, time: datetime) -> TableState:
    """By the times written in the log, which survive a copy of the home where its files' own do not."""
    until_ms = time.replace(tzinfo=UTC).timestamp() * 1000
    commits = home.delta(table).history()
    version = max((commit["version"] for commit in commits if commit["timestamp"] <= until_ms), default=0)
    state = state_of(home, table, home.delta(table, version))
    if not set(state.files) <= set(parquet_files(home, table)):
        raise CyclaneError(f"{table.name} as of {time} is gone, as replaced data is kept 30 days; choose a later time.")
    return state


def parquet_files(home: Home, table: Table) -> list[str]:
    """Those of every version that survives."""
    names = home.store.files(table_folder(table))
    return [name for name in names if name.endswith(".parquet") and "/_delta_log/" not in name]


def parquet_scan(home: Home, files: list[str], may_differ: bool = False) -> str:
    paths = ", ".join(literal(glob.escape(str(home.store.on_disk(name)))) for name in files)
    return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {may_differ})"


def table_sql(home: Home, table: Table, state: TableState) -> str:
    no_rows = "SELECT " + ", ".join(f'NULL AS "{name}"' for name in table.column_names) + " WHERE false"
    if not state.files:
        return no_rows
    if all(column.since_format == 1 for column in table.columns):
        return f"SELECT * FROM {parquet_scan(home, state.files)}"
    # A migration rewrites no file, so some or all may lack the later columns.
    return f"SELECT * FROM {parquet_scan(home, state.files, may_differ=True)} UNION ALL BY NAME {no_rows}"


def typed(relation: Relation, sql: str) -> str:
    """The query's result with exactly the columns and types of the definition."""
    columns = ", ".join(f'"{c.name}"::{c.type} AS "{c.name}"' for c in relation.columns)
    return f"SELECT {columns} FROM ({sql})"


def _snapshot_sql(home: Home, states: dict[str, TableState]) -> str:
    versions = ", ".join(f"({literal(name)}, {state.version})" for name, state in states.items())
    return f"""
        SELECT *, TIMESTAMP '{utc_now()}' AS taken_at, epoch(utc_now() - taken_at) AS age_s,
            {home.is_simulated} AS is_simulated
        FROM (VALUES {versions}) AS versions (table_name, version)
    """


def define_views(connection: Connection, home: Home, states: dict[str, TableState]) -> None:
    queries: list[tuple[Relation, str]] = [(table, table_sql(home, table, states[table.name])) for table in TABLES]
    queries += [(view, view.sql) for view in VIEWS] + [(SNAPSHOT, _snapshot_sql(home, states))]
    statements = [f"CREATE MACRO {macro.name}({macro.parameters}) AS {macro.sql}" for macro in MACROS]
    statements += [f'CREATE VIEW "{relation.name}" AS {typed(relation, sql)}' for relation, sql in queries]
    connection.execute(";\n".join(["BEGIN", *statements, "COMMIT"]))


def add_comments(connection: Connection) -> None:
    """For connections that people use. It takes longer than defining the views."""
    statements = [f"COMMENT ON MACRO {macro.name} IS {literal(macro.comment)}" for macro in MACROS]
    for relation in RELATIONS:
        statements.append(f'COMMENT ON VIEW "{relation.name}" IS {literal(relation.comment)}')
        statements += [
            f'COMMENT ON COLUMN "{relation.name}"."{column.name}" IS {literal(column.comment)}'
            for column in relation.columns
        ]
    connection.execute(";\n".join(["BEGIN", *statements, "COMMIT"]))


def scratch_connection(home: Home) -> Connection:
    """An empty database that spills into the home rather than the working folder."""
    connection = duckdb.connect(config={**DUCKDB_CONFIG, "temp_directory": str(home.folder("scratch") / "duckdb")})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def connect(home: Home, as_of: datetime | None = None) -> Connection:
    """A snapshot of the whole warehouse, with the same views as the catalog."""
    connection = scratch_connection(home)
    states = {table.name: state_as_of(home, table, as_of) for table in TABLES} if as_of else current_states(home)
    define_views(connection, home, states)
    # What is late is judged at the moment that the snapshot shows.
    connection.execute(f"CREATE OR REPLACE MACRO utc_now() AS TIMESTAMP '{as_of or utc_now()}'")
    return connection


def rows_of(connection: Connection, query: str, parameters: object = None) -> list[dict]:
    """The result as one dictionary for each row, with None for NULL."""
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def read_table(home: Home, table: Table) -> "pd.DataFrame":
    """One small table, whole and in key order, without the cost of defining every view."""
    order = ", ".join(f'"{name}"' for name in table.key)
    with scratch_connection(home) as connection:
        return connection.sql(f"{typed(table, table_sql(home, table, table_state(home, table)))} ORDER BY {order}").df()


@cache
def _empty_database() -> Connection:
    return duckdb.connect(config=DUCKDB_CONFIG)


def basins_of(latitude: "pd.Series | np.ndarray", longitude: "pd.Series | np.ndarray") -> "np.ndarray":
    """The `basin_of` macro, for rows that are not stored yet."""
    # Imported here so that `cyclane sql` and `status` never wait for it.
    import pandas as pd

    with _empty_database().cursor() as connection:
        places = connection.from_df(pd.DataFrame({"latitude": latitude, "longitude": longitude}))
        return places.select(f"{BASIN_OF.sql} AS basin").df()["basin"].to_numpy()
