"""The cyclone tracks of ECMWF's ensemble."""

from datetime import timedelta

from schemas.definition import Column, Table
from schemas.tables.observations import LATITUDE, LOAD_ID, LONGITUDE

# The runs of 06 and 18 UTC are not fetched. They end after 144 h, too soon to be carried through an outage.
RUN_EVERY = timedelta(hours=12)
# A run is published up to 7.7 h after its start.
RUN_PUBLISHED_AFTER = timedelta(hours=8)
# ECMWF numbers the systems that have not formed from here on.
FIRST_UNFORMED_NUMBER = 70
# A whole run has dozens of those. A file with fewer is an extract, and says nothing of the seas that it leaves out.
WHOLE_RUN_SYSTEMS = 5
# What the licence asks to be shown wherever the tracks are used.
ECMWF_CREDIT = (
    "This service is based on data and products of the European Centre for Medium-Range Weather Forecasts (ECMWF). "
    "Source: www.ecmwf.int, under CC BY 4.0 (creativecommons.org/licenses/by/4.0). Cyclane has filtered, weighted and "
    "perturbed the tracks. ECMWF does not accept any liability whatsoever for any error or omission in the data, "
    "their availability, or for any loss or damage arising from their use."
)

ENSEMBLE_TRACKS = Table(
    "ensemble_tracks",
    "Each member's cyclone tracks in ECMWF's ensemble, formed or not. Source: www.ecmwf.int, under CC BY 4.0.",
    key=("run_at", "system_id", "member", "lead_h"),
    columns=(
        Column("run_at", "TIMESTAMP", "The time that the run starts from, UTC."),
        Column("system_id", "VARCHAR", "ECMWF's id within that run, such as 07W. From 70 on, it had not formed."),
        Column("member", "INTEGER", "The member's number.", limits=(0, 1000)),
        Column("lead_h", "INTEGER", "Whole hours after run_at.", limits=(0, 384)),
        LATITUDE,
        LONGITUDE,
        Column("wind_ms", "DOUBLE", "The member's strongest wind at 10 m, m/s.", is_required=True, limits=(0, 120)),
        LOAD_ID,
    ),
)

# The whole runs that started between two times. `received_at` is NULL for one that was loaded from a file.
WHOLE_RUNS = f"""
    SELECT run_at, max(lead_h) AS last_lead_h, count(DISTINCT member) AS member_count,
        max(loaded_at) FILTER (origin LIKE 'http%') AS received_at
    FROM ensemble_tracks LEFT JOIN loads USING (load_id) WHERE run_at BETWEEN ? AND ? GROUP BY run_at
    HAVING count(DISTINCT system_id) FILTER (try_cast(system_id[:-2] AS INTEGER) >= {FIRST_UNFORMED_NUMBER})
        >= {WHOLE_RUN_SYSTEMS}
    ORDER BY run_at
"""
