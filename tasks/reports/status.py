"""What the warehouse holds and what needs attention, for a person to read or a program to watch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import duckdb

from schemas.catalog import COVERAGE_RULES
from schemas.coverage import names_as_sql
from schemas.definition import Table
from schemas.errors import DamageError, damage_behind
from schemas.origins import IS_TO_RELOAD
from schemas.tables import TABLES
from schemas.units import utc_now
from tasks.console import Section
from tasks.reports.last_night import LastNight, read_last_night
from warehouse.home import Home
from warehouse.query import Connection, connect, current_states
from warehouse.versions import TableState

# One night may be missed, or run long, without an alarm.
NIGHT_OVERDUE_AFTER = timedelta(hours=50)
MAX_GAPS = 20
LOCAL_SOURCES = names_as_sql(rule for rule in COVERAGE_RULES if rule.is_local)
IMAGERY_SOURCES = names_as_sql(rule for rule in COVERAGE_RULES if rule.heeds_all_imagery)

# The headline scores are those that carry a reliability curve.
MODELS = """
    SELECT model_id, if(is_current, 'current', '') AS state, target_source AS target, modalities,
        concat_ws(' ', preset, nullif(settings, '{{}}')) AS recipe,
        train_start::DATE || ' to ' || (train_end - INTERVAL 1 SECOND)::DATE AS "trained on",
        any_value(if(first_lead_h = last_lead_h, '', first_lead_h || '-') || last_lead_h || ' h') AS leads,
        round(any_value(value) FILTER (method = model), 2) AS MAE,
        round(any_value(value) FILTER (method = 'persistence'), 2) AS persistence
    FROM models LEFT JOIN (
        FROM scores SEMI JOIN (FROM scores WHERE metric = 'coverage50')
            USING (model_id, split, subset, method, first_lead_h, last_lead_h)
        WHERE split = 'validate' AND metric = 'mae_kt'
    ) USING (model_id)
    WHERE {which} GROUP BY ALL ORDER BY model_id
"""
STORMS_AND_FIXES = (
    "SELECT 'storms', count(*), min(first_fix_at)::DATE, max(last_fix_at)::DATE FROM storms",
    "SELECT 'fixes', count(*), min(time)::DATE, max(time)::DATE FROM fixes",
)
# What a backfill can fill. A day has its worst waypoint's status, and days that follow one another are one gap.
GAPS = f"""
    WITH days AS (
        SELECT source, first_day, last_day,
            arg_max(status, list_position(['missing', 'late', 'broken'], status)) AS status
        FROM coverage WHERE status IN ('missing', 'late', 'broken') AND NOT (source IN {LOCAL_SOURCES})
        GROUP BY ALL
    ), starts AS (
        SELECT *, first_day - 1 IS DISTINCT FROM lag(last_day) OVER gap AS is_start
        FROM days WINDOW gap AS (PARTITION BY source, status ORDER BY first_day)
    ), numbered AS (
        SELECT *, countif(is_start) OVER (PARTITION BY source, status ORDER BY first_day) AS gap FROM starts
    ), gaps AS (
        SELECT source, status, min(first_day) AS first_day, max(last_day) AS last_day
        FROM numbered GROUP BY source, status, gap
    )
    SELECT *, source IN {IMAGERY_SOURCES} AND EXISTS (
        FROM backfills b WHERE b.has_all_imagery AND b.first_day <= gaps.last_day AND b.last_day >= gaps.first_day
    ) AS has_all_imagery
    FROM gaps
"""
# Each later section's title and query, by its name in JSON.
QUERIES = {
    "coverage": (
        "Coverage (details in the coverage view)",
        """
        SELECT source, CASE WHEN waypoint_id IS NOT NULL THEN 'waypoint-days' WHEN first_day = last_day THEN 'days'
                ELSE 'files' END AS unit,
            countif(status = 'complete') AS complete, countif(status = 'not yet published') AS "not yet published",
            countif(status = 'late') AS late, countif(status = 'broken') AS broken,
            countif(status = 'missing') AS missing, countif(preliminary > 0) AS preliminary
        FROM coverage GROUP BY ALL ORDER BY source
    """,
    ),
    "gaps": (
        f"Gaps, the latest {MAX_GAPS}",
        f"""
        SELECT status,
            printf('cyclane backfill %s %s --source %s', first_day::VARCHAR, last_day::VARCHAR, source)
            || if(has_all_imagery, ' --all-imagery', '') AS "to fill it"
        FROM ({GAPS}) ORDER BY last_day DESC, source LIMIT {MAX_GAPS}
    """,
    ),
    "broken_downloads": (
        "Why downloads are broken",
        """
        SELECT source, count(*) AS files, min(retry_at)::DATE AS "nightly retries on",
            arg_max(reason, checked_at) AS "latest reason"
        FROM fetches f WHERE status IN ('refused', 'failed') AND EXISTS (
            FROM coverage c WHERE c.status = 'broken' AND c.source = f.source AND c.first_day = f.start_at::DATE
        ) GROUP BY source, status ORDER BY source
    """,
    ),
    # A refusal is settled once the same content, or a new copy from the same place, has loaded.
    "quarantine": (
        "Quarantine, the latest 10 (all in the quarantine view)",
        """
        SELECT q.source, if(origin LIKE '{%', 'CDS request', parse_filename(origin)) AS file,
            if(extent = 'file', 'the file', count(*) || ' ' || extent || if(count(*) > 1, 's', '')) AS refused, reason,
            max(data_docs) AS "data docs"
        FROM quarantine q JOIN loads l USING (load_id)
        WHERE extent != 'file' OR NOT EXISTS (
            FROM loads later WHERE later.status = 'accepted' AND later.loaded_at > l.loaded_at
                AND (later.sha256 = l.sha256 OR later.origin = l.origin)
        )
        GROUP BY q.source, origin, extent, reason ORDER BY max(loaded_at) DESC, file LIMIT 10
    """,
    ),
    "models": ("Current models (MAE in knots on validation data)", MODELS.format(which="is_current")),
}
# Each gives a sentence for each thing that needs attention.
FINDINGS = (
    """
        SELECT printf('%s is %s between %s and %s; `cyclane status` shows how to fill it.',
            source, status, min(first_day)::VARCHAR, max(last_day)::VARCHAR)
        FROM coverage WHERE status IN ('late', 'broken') GROUP BY source, status ORDER BY source, status
    """,
    f"""
        SELECT printf('A repair or a removal left %d of the %s files to be loaded again; `cyclane verify` names them.',
            count(*), source)
        FROM loads WHERE {IS_TO_RELOAD} GROUP BY source ORDER BY source
    """,
)


@dataclass
class Status:
    home: Home
    last_night: LastNight | None = None
    # By their names in JSON.
    sections: dict[str, Section] = field(default_factory=dict)
    # One sentence for each thing that needs attention.
    findings: list[str] = field(default_factory=list)

    def as_json(self) -> dict:
        """Each section is a list of its rows, or None if damage keeps it from being read."""
        sections = {name: _as_records(self.sections.get(name)) for name in ("stored", *QUERIES)}
        return {
            "home": str(self.home.path),
            "is_simulated": self.home.is_simulated,
            "is_ok": not self.findings,
            "findings": self.findings,
            "last_night_at": f"{self.last_night.ended_at:%Y-%m-%dT%H:%M:%SZ}" if self.last_night else None,
            **sections,
        }


def _as_records(section: Section | None) -> list[dict] | None:
    if section is None:
        return None
    names = [header.lower().replace(" ", "_") for header in section.headers]
    return [dict(zip(names, row, strict=True)) for row in section.rows]


def _section(connection: Connection, title: str, query: str) -> Section:
    result = connection.execute(query)
    headers = [column[0] for column in result.description]
    return Section(title, headers, result.fetchall())


def read_status(home: Home) -> Status:
    """What is stored, and what needs attention. A section that rests on a damaged table is left out."""
    with connect(home) as connection:
        stored = _stored_section(connection, current_states(home))
        status = read_health(home, connection)
    status.sections = {"stored": stored, **status.sections}
    return status


def read_health(home: Home, connection: Connection) -> Status:
    """The status without the count of what is stored. It leaves `coverage` as a table, which is quick to query."""
    status = Status(home)
    status.findings += [state.damage for state in current_states(home).values() if state.damage]
    with unless_damaged():
        # Several queries read it, and it is by far the costliest view.
        connection.execute("CREATE TEMPORARY TABLE coverage AS FROM coverage")
    for name, (title, query) in QUERIES.items():
        with unless_damaged():
            status.sections[name] = _section(connection, title, query)
    for query in FINDINGS:
        with unless_damaged():
            status.findings += [sentence for (sentence,) in connection.execute(query).fetchall()]
    try:
        status.last_night = read_last_night(home)
    except DamageError as error:
        status.findings.append(str(error))
    status.findings += _night_findings(status.last_night)
    return status


def status_sections(home: Home) -> list[Section]:
    """The sections that have anything to say."""
    return [section for section in read_status(home).sections.values() if section.rows]


@contextmanager
def unless_damaged() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if not damage_behind(error):
            raise


def _stored_section(connection: Connection, states: dict[str, TableState]) -> Section:
    """The rows of each table that has any, and the storms and fixes that the tracks come to."""
    queries = [_stored_sql(table) for table in TABLES if states[table.name].files]
    rows = []
    for query in [*queries, *STORMS_AND_FIXES]:
        with unless_damaged():
            rows += connection.execute(query).fetchall()
    return Section("Stored", ["data", "rows", "first", "last"], rows)


def _stored_sql(table: Table) -> str:
    """A query for the table's number of rows and its first and last day. A series is counted by source."""
    time = next((name for name in table.key if table[name].type == "TIMESTAMP"), None)
    is_by_source = time is not None and "source" in table.column_names
    label = f"'{table.name} (' || source || ')'" if is_by_source else f"'{table.name}'"
    days = f'min("{time}")::DATE, max("{time}")::DATE' if time else "NULL, NULL"
    return f'SELECT {label}, count(*), {days} FROM "{table.name}" GROUP BY 1 ORDER BY 1'


def _night_findings(night: LastNight | None) -> list[str]:
    if night is None:
        return []
    ended = f"{night.ended_at:%Y-%m-%d %H:%M} UTC"
    if utc_now() - night.ended_at > NIGHT_OVERDUE_AFTER:
        return [f"No nightly run has ended since {ended}; check that `cyclane serve` is running."]
    return [f"The nightly run of {ended} left work undone. {night.problems[0]}"] if night.problems else []


def models_section(home: Home, has_experiments: bool) -> Section:
    """The stored models and their headline scores, with or without those of experiments."""
    which = "true" if has_experiments else "is_current OR NOT is_experiment"
    query = MODELS.format(which=which)
    with connect(home) as connection:
        return _section(connection, "Models (MAE in knots, each on its own validation data)", query)
