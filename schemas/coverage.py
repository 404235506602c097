"""What should exist, beside what is validly stored."""

from schemas.definition import Column, View
from schemas.geo import BASINS
from schemas.period import DUE_AFTER
from schemas.tables.lineage import SOURCE
from schemas.tables.observations import TIME, TRACKS
from schemas.views import IS_SYNOPTIC

ERA5_HOUR_IS_WHOLE = "wind_ms IS NOT NULL AND temperature_k IS NOT NULL AND pressure_hpa IS NOT NULL"
# A storm enters IBTrACS some days after it forms.
IBTRACS_LAG_DAYS = 3
# In 1949-2024, CMA's seasons have at least 18 storms, and the last never forms before 12 November. A season's storms
# have lasted until 6 January of the next year, and have formed from 30 December of the year before.
CMA_MIN_STORMS = 15
CMA_DAYS_INTO_NEXT_YEAR = 14
CMA_DAYS_INTO_LAST_YEAR = 5

# A file from a user may be an excerpt, so it counts only if it looks like a season. A track's id holds its serial.
WHOLE_CMA_SEASONS = f"""
    SELECT season FROM tracks WHERE source = 'cma' GROUP BY season
    HAVING season IN (SELECT year(start_at) FROM fetches WHERE source = 'cma' AND loaded_at IS NOT NULL) OR (
        count(DISTINCT split_part(track_id, '-', 2)) = max(split_part(track_id, '-', 2)::INTEGER)
        AND count(DISTINCT split_part(track_id, '-', 2)) >= {CMA_MIN_STORMS} AND max(time) >= make_date(season, 11, 1)
    )
"""

TRACKED_PERIODS = View(
    "tracked_periods",
    "Where every storm is stored, so that no fix means no storm. Anywhere else, no fix means unknown.",
    key=("source", "basin", "start_at"),
    columns=(
        SOURCE,
        TRACKS["basin"],
        Column("start_at", "TIMESTAMP", "The period's start, UTC."),
        Column("end_at", "TIMESTAMP", "The period's end, not included."),
    ),
    # A local IBTrACS file may hold any selection of storms, so only a downloaded list counts.
    sql=f"""
        WITH whole AS ({WHOLE_CMA_SEASONS})
        SELECT 'cma' AS source, 'WP' AS basin,
            make_date(season, 1, 1) + if(season - 1 IN (FROM whole), 0, {CMA_DAYS_INTO_NEXT_YEAR}) AS start_at,
            make_date(season + 1, 1, 1) - if(season + 1 IN (FROM whole), 0, {CMA_DAYS_INTO_LAST_YEAR}) AS end_at
        FROM whole
        UNION ALL
        SELECT source, unnest({list(BASINS)}), start_at,
            least(max(loaded_at), (SELECT max(time) FROM tracks WHERE source = 'ibtracs'))
            - INTERVAL {IBTRACS_LAG_DAYS} DAYS
        FROM fetches WHERE source = 'ibtracs' AND loaded_at IS NOT NULL GROUP BY source, start_at
    """,
)

IMAGERY_NEEDED = View(
    "imagery_needed",
    "The image times that a sample can use: a storm is active in a waypoint's basin then or within 24 h, "
    "or tracks are not stored to say.",
    key=("time",),
    columns=(TIME,),
    sql=f"""
        WITH basins AS (SELECT DISTINCT basin_of(latitude, longitude) AS basin FROM waypoints),
        times AS (FROM range(TIMESTAMP '1980-01-01', utc_now(), INTERVAL 3 HOURS) AS times (time)),
        tracked_days AS (
            SELECT basin, unnest(range(start_at::DATE, end_at::DATE, INTERVAL 1 DAY)) AS day
            FROM tracked_periods SEMI JOIN basins USING (basin)
        ), whole_days AS (
            SELECT day FROM tracked_days GROUP BY day HAVING count(DISTINCT basin) = (SELECT count(*) FROM basins)
        ), stormy AS (
            SELECT DISTINCT time - to_hours(back_h) AS time
            FROM fixes SEMI JOIN basins USING (basin), range(0, 25, 3) AS look_back (back_h)
            WHERE {IS_SYNOPTIC}
        )
        SELECT time FROM times
        WHERE time IN (FROM stormy) OR date_trunc('day', time) NOT IN (FROM whole_days)
            OR date_trunc('day', time) + INTERVAL 1 DAY NOT IN (FROM whole_days)
    """,
)

# The fixes that storm-centred imagery is fetched for.
FRAMED_FIXES = f"""
    SELECT storm_id, time, latitude, longitude FROM fixes
    WHERE {IS_SYNOPTIC} AND category IS DISTINCT FROM 9
        AND basin IN (SELECT basin_of(latitude, longitude) FROM waypoints)
"""

_WANTED_DAYS = """
    SELECT source, w.waypoint_id, unnest(generate_series(first_day, last_day, INTERVAL 1 DAY))::DATE AS day,
        has_all_imagery
    FROM backfills b, waypoints w WHERE b.waypoint_id IN ('', w.waypoint_id)
"""

# Each of these gives: source, waypoint_id, first_day, last_day, expected, stored, absent, preliminary.
_SURFACE_DAYS = f"""
    SELECT source, waypoint_id, day, day, 24, sum(stored), 0, sum(preliminary) FROM (
        SELECT source, waypoint_id, time::DATE AS day,
            countif(if(source = 'era5', {ERA5_HOUR_IS_WHOLE}, wind_ms IS NOT NULL)) AS stored,
            countif(is_preliminary) AS preliminary
        FROM surface WHERE source != 'gfs' GROUP BY ALL
        UNION ALL SELECT source, waypoint_id, day, 0, 0 FROM wanted_days WHERE source = 'era5'
        UNION ALL SELECT source, waypoint_id,
            unnest(generate_series(min(time)::DATE, max(time)::DATE, INTERVAL 1 DAY))::DATE, 0, 0
        FROM surface WHERE source = 'station' GROUP BY source, waypoint_id
    ) GROUP BY source, waypoint_id, day
"""
_ABSENT = "(SELECT (source, start_at) FROM fetches WHERE status = 'absent')"
# A day's eight images are eight bits, so that no join has a row for each tile.
_IMAGE_BITS = "time::DATE AS day, bit_or(1 << (hour(time) // 3)) AS bits"
_IMAGE_DAYS = f"""
    SELECT 'gridsat', waypoint_id, day, day, bit_count(wanted | stored), bit_count(stored),
        bit_count(wanted & ~stored & coalesce(absent.bits, 0)), 0
    FROM (
        SELECT waypoint_id, day, bit_or(wanted) AS wanted, bit_or(bits) AS stored FROM (
            SELECT waypoint_id, {_IMAGE_BITS}, 0 AS wanted FROM tiles WHERE source = 'gridsat' GROUP BY ALL
            UNION ALL SELECT waypoint_id, day, 0, if(has_all_imagery, 255, coalesce(bits, 0))
            FROM wanted_days LEFT JOIN (SELECT {_IMAGE_BITS} FROM imagery_needed GROUP BY ALL) USING (day)
            WHERE source = 'gridsat'
        ) GROUP BY waypoint_id, day
    ) LEFT JOIN (
        SELECT {_IMAGE_BITS} FROM (SELECT start_at AS time FROM fetches WHERE source = 'gridsat' AND status = 'absent')
        GROUP BY ALL
    ) absent USING (day)
    WHERE (wanted | stored) > 0
"""
_FRAME_DAYS = f"""
    SELECT source, NULL, time::DATE, time::DATE, count(*), countif(is_stored),
        countif(NOT is_stored AND (source, time) IN {_ABSENT}), 0
    FROM (
        SELECT DISTINCT source, storm_id, time,
            (source, storm_id, time) IN (SELECT (source, storm_id, time) FROM frames) AS is_stored
        FROM backfills JOIN ({FRAMED_FIXES}) ON time::DATE BETWEEN first_day AND last_day
        WHERE source IN ('gridsat-storms', 'cmorph')
    ) GROUP BY source, time::DATE
"""
_TRACK_FILES = """
    SELECT 'cma', NULL, make_date(season, 1, 1), make_date(season, 12, 31), 1, max(stored), 0, 0 FROM (
        SELECT season, 1 AS stored FROM tracks WHERE source = 'cma'
        UNION ALL SELECT unnest(generate_series(year(first_day), year(last_day))), 0 FROM backfills WHERE source = 'cma'
    ) GROUP BY season
    UNION ALL SELECT source, NULL, start_at::DATE, max(end_at)::DATE - 1, 1, bool_or(status = 'loaded')::INTEGER, 0, 0
    FROM fetches WHERE source IN ('ibtracs', 'ships') GROUP BY source, start_at
"""
_DUE_AFTER = ", ".join(f"('{source}', {delay.days})" for source, delay in DUE_AFTER.items())

COVERAGE = View(
    "coverage",
    "What is present, missing or not yet published: per waypoint and day, per day for frames, or per file for "
    "tracks and SHIPS. It covers the periods in backfills, every day with data, and the "
    "gaps within a station's record.",
    key=("source", "waypoint_id", "first_day"),
    columns=(
        SOURCE,
        Column("waypoint_id", "VARCHAR", "The waypoint; NULL for what follows storms."),
        Column("first_day", "DATE", "The day, or the first day that the track file covers, UTC."),
        Column("last_day", "DATE", "The same day, or the last that the track file covers."),
        Column("expected", "BIGINT", "The hours, images, frames or files that make it complete."),
        Column("stored", "BIGINT", "How many are stored. An ERA5 hour needs all three variables, a station's wind."),
        Column("absent", "BIGINT", "How many the producer never made. They do not keep a day from being complete."),
        Column("preliminary", "BIGINT", "How many of its hours hold ERA5T."),
        Column(
            "status",
            "VARCHAR",
            "not yet published: within the producer's usual delay. late: past it, and the producer lacks it. "
            "broken: its download failed or was refused. missing: not asked for yet, or a gap at a station.",
            choices=("complete", "not yet published", "late", "broken", "missing"),
        ),
    ),
    sql=f"""
        WITH wanted_days AS ({_WANTED_DAYS}),
        counted (source, waypoint_id, first_day, last_day, expected, stored, absent, preliminary) AS (
            {_SURFACE_DAYS} UNION ALL {_IMAGE_DAYS} UNION ALL {_FRAME_DAYS} UNION ALL {_TRACK_FILES}
        ), asked AS (
            SELECT source, first_day, arg_max(status, checked_at) AS last_status,
                bool_or(status IN ('refused', 'failed')) AS has_failure
            FROM (
                SELECT *, unnest(range(start_at::DATE, end_at, INTERVAL 1 DAY))::DATE AS first_day FROM fetches
            ) GROUP BY source, first_day
        )
        SELECT counted.*,
            CASE WHEN stored + absent >= expected THEN 'complete'
                WHEN source = 'station' THEN 'missing'
                WHEN has_failure AND (source != 'cma' OR last_day + 1 + due_days <= utc_now()) THEN 'broken'
                WHEN last_day + 1 + due_days > utc_now() THEN 'not yet published'
                WHEN last_status = 'unpublished' OR (last_status = 'loaded' AND stored > 0 AND source = 'era5')
                    THEN 'late'
                ELSE 'missing' END AS status
        FROM counted JOIN (VALUES {_DUE_AFTER}) AS delays (source, due_days) USING (source)
        LEFT JOIN asked USING (source, first_day)
    """,
)
