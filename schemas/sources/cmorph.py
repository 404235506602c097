"""CMORPH's delay, and its frames in the coverage view."""

from datetime import timedelta

from schemas.coverage import CoverageRule, frame_counts

# It is updated monthly, and has been seen up to six months behind.
COVERAGE = CoverageRule("cmorph", due_after=timedelta(days=215), counts=frame_counts("cmorph"))
