"""The periods for which IBTrACS has every storm."""

from schemas.coverage import CoverageRule
from schemas.geo import BASINS

# A storm enters IBTrACS some days after it forms.
LAG_DAYS = 3

COVERAGE = CoverageRule(
    "ibtracs",
    # A local file may hold any selection of storms, so only a downloaded list counts.
    tracked_periods=f"""
        SELECT source, unnest({list(BASINS)}), start_at,
            least(max(loaded_at), (SELECT max(time) FROM tracks WHERE source = 'ibtracs')) - INTERVAL {LAG_DAYS} DAYS
        FROM fetches WHERE source = 'ibtracs' AND loaded_at IS NOT NULL GROUP BY source, start_at
    """,
)
