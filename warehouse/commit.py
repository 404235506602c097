"""The one way rows are written: an atomic upsert that commits only what differs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import CommitProperties, DeltaTable, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from schemas.definition import Table
from warehouse.home import Home
from warehouse.query import literal, scratch_connection, state_of, table_sql, typed

# Columns, each with the values that it may have.
Scope = Mapping[str, Sequence[str | int]]

WRITER = WriterProperties(compression="ZSTD")
# Changes are computed against one version and hold for that version alone, so Delta must not
# replay them on a later one.
ON_THIS_VERSION_ONLY = CommitProperties(max_commit_retries=0)

retry_when_overtaken = retry(
    retry=retry_if_exception_type(CommitFailedError),
    wait=wait_random_exponential(multiplier=0.05, max=5),
    stop=stop_after_attempt(20),
    reraise=True,
)


@dataclass(frozen=True)
class Changes:
    inserted: int = 0
    updated: int = 0
    deleted: int = 0

    def __bool__(self) -> bool:
        return bool(self.inserted or self.updated or self.deleted)

    def __add__(self, other: "Changes") -> "Changes":
        return Changes(self.inserted + other.inserted, self.updated + other.updated, self.deleted + other.deleted)

    def __str__(self) -> str:
        return f"{self.inserted:,} new, {self.updated:,} changed, {self.deleted:,} removed"


def upsert(home: Home, table: Table, rows: pd.DataFrame, replacing: Scope | None = None) -> Changes:
    """Merges rows by the table's rules. Stored rows within `replacing` go unless they are among `rows`."""
    incoming = _as_arrow(table, rows)
    if incoming.group_by(list(table.key)).aggregate([]).num_rows != incoming.num_rows:
        raise ValueError(f"rows for {table.name} repeat a key")
    # The lock only spares writers on this machine their retries; the Delta log keeps them right.
    with home.lock(table.name):
        return _commit(home, table, incoming, replacing)


def _as_arrow(table: Table, rows: pd.DataFrame) -> pa.Table:
    arrays = [
        pa.array(rows[field.name], from_pandas=True).cast(field.type)
        if field.name in rows and rows[field.name].notna().any()
        else pa.nulls(len(rows), field.type)
        for field in table.arrow_schema
    ]
    return pa.Table.from_arrays(arrays, schema=table.arrow_schema)


@retry_when_overtaken
def _commit(home: Home, table: Table, incoming: pa.Table, replacing: Scope | None) -> Changes:
    delta = home.delta(table)
    with scratch_connection(home) as connection:
        connection.register("incoming", incoming)
        connection.execute(
            f"CREATE VIEW stored AS {typed(table, table_sql(home, table, state_of(home, table, delta)))}"
        )
        changed = connection.sql(_changes_sql(table, replacing)).to_arrow_table()
    actions = {count["values"]: count["counts"] for count in pc.value_counts(changed["action"]).to_pylist()}
    changes = Changes(**actions)
    changed = changed.cast(table.arrow_schema.append(pa.field("action", pa.string())))
    if changes.updated or changes.deleted:
        _merge(delta, table, changed)
    elif changes.inserted:
        write_deltalake(
            delta,
            changed.drop_columns("action"),
            mode="append",
            writer_properties=WRITER,
            commit_properties=ON_THIS_VERSION_ONLY,
        )
    return changes


def _same_key(table: Table) -> str:
    return " AND ".join(f'old."{name}" = new."{name}"' for name in table.key)


def _changes_sql(table: Table, replacing: Scope | None) -> str:
    """The rows to write, each with its action."""
    merged = {name: table.merged.get(name, f'new."{name}"') for name in table.column_names}
    columns = ", ".join(f'{sql} AS "{name}"' for name, sql in merged.items())
    is_new = f'old."{table.key[0]}" IS NULL'
    differs = " OR ".join(
        f'({merged[c.name]}) IS DISTINCT FROM old."{c.name}"' for c in table.columns if not c.is_lineage
    )
    in_scope = " AND ".join(
        f'old."{name}" IN ({", ".join(literal(str(value)) for value in values)})'
        for name, values in (replacing or {}).items()
    )
    return f"""
        SELECT {columns}, if({is_new}, 'inserted', 'updated') AS action
        FROM incoming new LEFT JOIN stored old ON {_same_key(table)}
        WHERE {is_new} OR (({differs}) AND ({table.keep_old_when}) IS NOT TRUE)
        UNION ALL
        SELECT old.*, 'deleted' FROM stored old ANTI JOIN incoming new ON {_same_key(table)}
        WHERE {in_scope or "false"}
        ORDER BY {", ".join(f'"{name}"' for name in table.key)}
    """


def _merge(delta: DeltaTable, table: Table, changed: pa.Table) -> None:
    values = {f'"{name}"': f'new."{name}"' for name in table.column_names}
    merger = delta.merge(
        changed,
        _same_key(table),
        source_alias="new",
        target_alias="old",
        writer_properties=WRITER,
        commit_properties=ON_THIS_VERSION_ONLY,
    )
    merger.when_matched_delete("new.action = 'deleted'").when_matched_update(values)
    merger.when_not_matched_insert(values).execute()
