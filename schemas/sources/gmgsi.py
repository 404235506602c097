"""GMGSI's delay. It only fills in until GridSat-B1 comes, so its gaps are not shown."""

from datetime import timedelta

from schemas.coverage import CoverageRule

COVERAGE = CoverageRule("gmgsi", due_after=timedelta(hours=2), is_shown=False)
