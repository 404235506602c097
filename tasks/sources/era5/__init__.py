"""ERA5 at the cell nearest each waypoint: 10 m wind, 2 m temperature and sea-level pressure."""

from datetime import date

from schemas.tables import SURFACE
from tasks.sources.base import Download, Source
from tasks.sources.clients import cds, cds_jobs
from tasks.sources.era5.plan import missing, split
from tasks.sources.era5.read import read

# CDS rejects a user's jobs beyond a few, and a backfill and the nightly run may each have this many.
JOBS_AT_ONCE = 2

SOURCE = Source(
    "era5", SURFACE, read, Download(date(1940, 1, 1), missing, cds.fetch, JOBS_AT_ONCE, split, cds_jobs.finish)
)
