"""GFS's delay. It only fills in until ERA5 comes, so its gaps are not shown."""

from datetime import timedelta

from schemas.coverage import CoverageRule

COVERAGE = CoverageRule("gfs", due_after=timedelta(hours=1), is_shown=False)
