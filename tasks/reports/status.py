"""What the warehouse holds, as tables for a person to read."""

from schemas.catalog import COVERAGE_RULES
from schemas.coverage import names_as_sql
from tasks.console import Section
from warehouse.home import Home
from warehouse.query import Connection, connect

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
# Each section's title and query.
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
        UNION ALL SELECT 'frames', count(*), min(time)::DATE, max(time)::DATE FROM frames HAVING count(*) > 0
        UNION ALL SELECT 'environments', count(*), min(time)::DATE, max(time)::DATE FROM environments
        HAVING count(*) > 0
        UNION ALL SELECT 'wind_forecasts', count(*), min(issued_at)::DATE, max(issued_at)::DATE FROM wind_forecasts
        UNION ALL SELECT 'intensity_forecasts', count(*), min(issued_at)::DATE, max(issued_at)::DATE
        FROM intensity_forecasts
    """,
    "Coverage (details in the coverage view)": """
        SELECT source, CASE WHEN waypoint_id IS NOT NULL THEN 'waypoint-days' WHEN first_day = last_day THEN 'days'
                ELSE 'files' END AS unit,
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
        SELECT status,
            printf('cyclane backfill %s %s --source %s', first_day::VARCHAR, last_day::VARCHAR, source)
            || if(source IN {IMAGERY_SOURCES} AND EXISTS (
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
    "Current models (MAE in knots on validation data)": MODELS.format(which="is_current"),
}


def _section(connection: Connection, title: str, query: str) -> Section:
    result = connection.execute(query)
    headers = [column[0] for column in result.description]
    return Section(title, headers, result.fetchall())


def status_sections(home: Home) -> list[Section]:
    """The sections that have anything to say."""
    with connect(home) as connection:
        # Three sections read it, and it is by far the costliest view.
        connection.execute("CREATE TEMPORARY TABLE coverage AS FROM coverage")
        sections = [_section(connection, title, query) for title, query in QUERIES.items()]
    return [section for section in sections if section.rows]


def models_section(home: Home, has_experiments: bool) -> Section:
    """The stored models and their headline scores, with or without those of experiments."""
    which = "true" if has_experiments else "is_current OR NOT is_experiment"
    query = MODELS.format(which=which)
    with connect(home) as connection:
        return _section(connection, "Models (MAE in knots, each on its own validation data)", query)
