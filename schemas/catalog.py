"""Everything that the catalog offers, in an order in which it can be created."""

from schemas.coverage import COVERAGE, IMAGERY_NEEDED, TRACKED_PERIODS
from schemas.definition import Column, Relation
from schemas.tables import TABLES
from schemas.views import ALIASES, CONDITIONS, FIXES, STORMS, TEXTS

VIEWS = (ALIASES, FIXES, STORMS, TEXTS, CONDITIONS, TRACKED_PERIODS, IMAGERY_NEEDED, COVERAGE)

SNAPSHOT = Relation(
    "snapshot",
    "What this connection sees. It stays as it was when opened; reconnect for later commits.",
    key=("table_name",),
    columns=(
        Column("table_name", "VARCHAR", "A stored table."),
        Column("version", "BIGINT", "Its Delta version in this snapshot."),
        Column("taken_at", "TIMESTAMP", "When the snapshot was taken, UTC."),
        Column("age_s", "DOUBLE", "Seconds since then."),
        Column("is_simulated", "BOOLEAN", "True if all the data in this home is simulated."),
    ),
)

RELATIONS: tuple[Relation, ...] = (*TABLES, *VIEWS, SNAPSHOT)
