"""What the warehouse holds, as tables for a person to read."""

from dataclasses import dataclass

from warehouse.home import Home
from warehouse.query import connect

MAX_GAPS = 20


@dataclass(frozen=True)
class Section:
    title: str
    headers: list[str]
    rows: list[tuple]


QUERIES = {
    "Stored": """
        SELECT 'waypoints' AS data, count(*) AS rows, NULL::DATE AS first, NULL::DATE AS last FROM waypoints
        UNION ALL SELECT 'storms', count(*), min(first_fix_at)::DATE, max(last_fix_at)::DATE FROM storms
        UNION ALL SELECT 'fixes', count(*), min(time)::DATE, max(time)::DATE FROM fixes
        UNION ALL (
            SELECT 'surface (' || source || ')', count(*), min(time)::DATE, max(time)::DATE FROM surface
            GROUP BY source ORDER BY source
        )
        UNION ALL SELECT 'tiles', count(*), min(time)::DATE, max(time)::DATE FROM tiles
        UNION ALL SELECT 'wind_forecasts', count(*), min(issued_at)::DATE, max(issued_at)::DATE FROM wind_forecasts
    """,
    "Coverage (details in the coverage view)": """
        SELECT source, if(waypoint_id IS NULL, 'files', 'waypoint-days') AS unit,
            countif(status = 'complete') AS complete, countif(status = 'not yet published') AS "not yet published",
            countif(status = 'late') AS late, countif(status = 'broken') AS broken,
            countif(status = 'missing') AS missing, countif(preliminary > 0) AS preliminary
        FROM coverage GROUP BY ALL ORDER BY source
    """,
    # A day has its worst waypoint's status, and days that follow one another are one gap.
    f"Gaps, the latest {MAX_GAPS}": f"""
        WITH days AS (
            SELECT source, first_day, last_day,
                arg_max(status, list_position(['missing', 'late', 'broken'], status)) AS status
            FROM coverage WHERE status IN ('missing', 'late', 'broken') AND source != 'station' GROUP BY ALL
        ), starts AS (
            SELECT *, first_day - 1 IS DISTINCT FROM lag(last_day) OVER gap AS is_start
            FROM days WINDOW gap AS (PARTITION BY source, status ORDER BY first_day)
        ), numbered AS (
            SELECT *, countif(is_start) OVER (PARTITION BY source, status ORDER BY first_day) AS gap FROM starts
        ), gaps AS (
            SELECT source, status, min(first_day) AS first_day, max(last_day) AS last_day
            FROM numbered GROUP BY source, status, gap
        )
        SELECT status,
            printf('cyclane backfill %s %s --source %s', first_day::VARCHAR, last_day::VARCHAR, source)
            || if(source = 'gridsat' AND EXISTS (
                FROM backfills b
                WHERE has_all_imagery AND b.first_day <= gaps.last_day AND b.last_day >= gaps.first_day
            ), ' --all-imagery', '') AS "to fill it"
        FROM gaps ORDER BY last_day DESC, source LIMIT {MAX_GAPS}
    """,
    "Why downloads are broken": """
        SELECT source, count(*) AS files, min(retry_at)::DATE AS "nightly retries on",
            arg_max(reason, checked_at) AS "latest reason"
        FROM fetches f WHERE status IN ('refused', 'failed') AND EXISTS (
            FROM coverage c WHERE c.status = 'broken' AND c.source = f.source AND c.first_day = f.start_at::DATE
        ) GROUP BY source, status ORDER BY source
    """,
    # A refusal is settled once the same content, or a new copy from the same place, has loaded.
    "Quarantine, the latest 10 (all in the quarantine view)": """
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
    "Current models (MAE in knots on validation data, leads 1-12 h)": """
        SELECT model_id, target_source AS target, modalities,
            round(any_value(value) FILTER (method = model), 2) AS MAE,
            round(any_value(value) FILTER (method = 'persistence'), 2) AS persistence
        FROM models JOIN scores USING (model_id)
        WHERE is_current AND split = 'validate' AND metric = 'mae_kt' AND first_lead_h = 1 AND last_lead_h = 12
        GROUP BY ALL ORDER BY model_id
    """,
}


def status_sections(home: Home) -> list[Section]:
    """The sections that have anything to say."""
    sections = []
    with connect(home) as connection:
        for title, query in QUERIES.items():
            result = connection.execute(query)
            sections.append(Section(title, [column[0] for column in result.description], result.fetchall()))
    return [section for section in sections if section.rows]
