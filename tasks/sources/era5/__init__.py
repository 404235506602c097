"""ERA5 at the cell nearest each waypoint: 10 m wind, 2 m temperature and sea-level pressure."""

from datetime import date
from functools import partial

from schemas.settings import Settings
from schemas.tables import SURFACE
from tasks.sources.base import Download, DownloadableSource, Probe
from tasks.sources.clients import cds, cds_jobs
from tasks.sources.era5.plan import missing, split
from tasks.sources.era5.read import read

# CDS rejects a user's jobs beyond a few, and a backfill and the nightly run may each have this many.
JOBS_AT_ONCE = 2


def probes(settings: Settings) -> list[Probe]:
    return [Probe("CDS key and licence", partial(cds.check_account, settings))]


SOURCE = DownloadableSource(
    "era5",
    SURFACE,
    read,
    download=Download(
        title="ERA5",
        first_day=date(1940, 1, 1),
        missing=missing,
        fetch=cds.fetch,
        probes=probes,
        requests_at_once=JOBS_AT_ONCE,
        split=split,
        settle=cds_jobs.finish,
    ),
)
