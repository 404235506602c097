"""The coverage view: what should exist, beside what is validly stored."""

from schemas.definition import Column, View
from schemas.period import CMA_DELAY, ERA5_DELAY, GRIDSAT_DELAY
from schemas.tables.lineage import SOURCE

ERA5_HOUR_IS_WHOLE = "wind_ms IS NOT NULL AND temperature_k IS NOT NULL AND pressure_hpa IS NOT NULL"

COVERAGE = View(
    "coverage",
    "What is present, missing or not yet published: per waypoint and day, or per season for tracks. It covers "
    "every backfilled period, every day with data, and the gaps within a station's record or between seasons.",
    key=("source", "waypoint_id", "first_day"),
    columns=(
        SOURCE,
        Column("waypoint_id", "VARCHAR", "The waypoint; NULL for tracks."),
        Column("first_day", "DATE", "The day, or the season's first day, UTC."),
        Column("last_day", "DATE", "The same day, or the season's last day."),
        Column("expected", "BIGINT", "The hours, images or yearly files that make it complete."),
        Column(
            "stored",
            "BIGINT",
            "How many are stored. An ERA5 hour needs all three variables, a station's wind.",
        ),
        Column("preliminary", "BIGINT", "How many of its hours hold ERA5T."),
        Column(
            "status",
            "VARCHAR",
            "An incomplete period is not yet published until the producer's usual delay has passed.",
            choices=("complete", "partial", "missing", "not yet published"),
        ),
    ),
    sql=f"""
        WITH rules (source, expected, delay_days) AS (
            VALUES ('era5', 24, {ERA5_DELAY.days}), ('station', 24, 0),
                ('gridsat', 8, {GRIDSAT_DELAY.days}), ('cma', 1, {CMA_DELAY.days})
        ), held AS (
            SELECT source, waypoint_id, time::DATE AS first_day,
                count(*) FILTER (if(source = 'era5', {ERA5_HOUR_IS_WHOLE}, wind_ms IS NOT NULL)) AS stored,
                count(*) FILTER (is_preliminary) AS preliminary
            FROM surface GROUP BY ALL
            UNION ALL SELECT source, waypoint_id, time::DATE, count(*), 0 FROM tiles GROUP BY ALL
            UNION ALL SELECT DISTINCT 'cma', NULL, make_date(season, 1, 1), 1, 0 FROM tracks WHERE agency = 'CMA'
        ), spans AS (
            SELECT source, waypoint_id, first_day, last_day FROM backfills, waypoints WHERE source != 'cma'
            UNION ALL SELECT source, NULL, date_trunc('year', first_day)::DATE, last_day
            FROM backfills WHERE source = 'cma'
            UNION ALL SELECT source, waypoint_id, min(first_day), max(first_day)
            FROM held WHERE source IN ('station', 'cma') GROUP BY ALL
        ), counted AS (
            SELECT source, waypoint_id, first_day, sum(stored) AS stored, sum(preliminary) AS preliminary
            FROM (
                SELECT source, waypoint_id,
                    unnest(generate_series(first_day, last_day, if(source = 'cma', to_years(1), to_days(1))))::DATE
                    AS first_day, 0 AS stored, 0 AS preliminary
                FROM spans UNION ALL FROM held
            ) GROUP BY ALL
        )
        SELECT source, waypoint_id, first_day,
            if(source = 'cma', make_date(year(first_day), 12, 31), first_day) AS last_day,
            expected, stored, preliminary,
            CASE WHEN stored >= expected THEN 'complete'
                WHEN last_day + 1 + delay_days > utc_now() THEN 'not yet published'
                WHEN stored > 0 THEN 'partial' ELSE 'missing' END AS status
        FROM counted JOIN rules USING (source)
    """,
)
