"""What the warehouse holds, as tables for a person to read."""

from dataclasses import dataclass

from warehouse.home import Home
from warehouse.query import connect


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
        SELECT source, if(source = 'cma', 'seasons', 'waypoint-days') AS unit,
            countif(status = 'complete') AS complete, countif(status = 'partial') AS partial,
            countif(status = 'missing') AS missing, countif(status = 'not yet published') AS "not yet published",
            countif(preliminary > 0) AS preliminary
        FROM coverage GROUP BY source ORDER BY source
    """,
    # A refusal is settled once the same content, or a new copy from the same place, has loaded.
    "Quarantine, the latest 10 (all in the quarantine view)": """
        SELECT q.source, if(origin LIKE '{%', 'CDS request', parse_filename(origin)) AS file,
            if(extent = 'file', 'the file', count(*) || ' ' || extent || if(count(*) > 1, 's', '')) AS refused, reason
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
