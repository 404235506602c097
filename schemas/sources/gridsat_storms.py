"""The storm-centred frames of GridSat-B1 in the coverage view."""

from schemas.coverage import CoverageRule, frame_counts
from schemas.sources import gridsat

COVERAGE = CoverageRule("gridsat-storms", gridsat.COVERAGE.due_after, frame_counts("gridsat-storms"))
