"""How a table is defined. One definition gives its Arrow schema, checks, comments and dictionary entry."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pyarrow as pa

SqlType = Literal["VARCHAR", "DOUBLE", "INTEGER", "BIGINT", "BOOLEAN", "TIMESTAMP", "DATE", "FLOAT[]"]
ARROW_TYPES = {
    "VARCHAR": "string",
    "DOUBLE": "float64",
    "INTEGER": "int32",
    "BIGINT": "int64",
    "BOOLEAN": "bool",
    "TIMESTAMP": "timestamp[us]",
    "DATE": "date32",
}


@dataclass(frozen=True)
class Column:
    name: str
    type: SqlType
    comment: str
    is_required: bool = False
    # The least and the most that a value may be.
    limits: tuple[float, float] | None = None
    # The only values that it may have, if any are listed.
    choices: tuple[str, ...] = ()
    # Lineage says how a row arrived. A row that differs in nothing else has not changed.
    is_lineage: bool = False
    # The storage format that added it. Files written before then lack it, and it reads as NULL there.
    since_format: int = 1


@dataclass(frozen=True)
class Relation:
    """Anything that can be queried."""

    name: str
    comment: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]

    @cached_property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        """The column of that name."""
        return self.columns[self.column_names.index(name)]


@dataclass(frozen=True)
class View(Relation):
    """Computed from tables whenever it is queried, so it is never out of step with them."""

    sql: str


@dataclass(frozen=True)
class Table(Relation):
    """Stored as Parquet files under a Delta log."""

    # Ingested times are whole multiples of this many hours.
    step_h: int | None = None
    # The longest believable step within one series; a longer one is a mistyped date.
    max_gap_h: int | None = None
    # A row says nothing unless it has one of these.
    measures: tuple[str, ...] = ()
    # Whether a stray bad value may be set aside while the rest of its batch loads.
    allows_strays: bool = False
    # The merge rules, in SQL over the `old` and `new` row of one key. First, when the old row stays as it is.
    keep_old_when: str = "false"
    # Otherwise, by name, the value of each column that does not simply take the new one.
    merged: dict[str, str] = field(default_factory=dict)

    @cached_property
    def arrow_schema(self) -> "pa.Schema":
        # Imported here so that a command that only reads never waits for it.
        import pyarrow as pa

        types = ARROW_TYPES | {"FLOAT[]": pa.list_(pa.float32())}
        return pa.schema([(column.name, types[column.type]) for column in self.columns])

    @cached_property
    def required(self) -> list[str]:
        """The names of the columns that may not be NULL."""
        return [column.name for column in self.columns if column.is_required or column.name in self.key]
