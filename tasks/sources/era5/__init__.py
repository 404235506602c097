"""ERA5 at the cell nearest each waypoint: 10 m wind, 2 m temperature and sea-level pressure."""

from datetime import date

from schemas.tables import SURFACE
from tasks.services import cds
from tasks.sources.base import Download, Source
from tasks.sources.era5.plan import missing
from tasks.sources.era5.read import read

SOURCE = Source("era5", SURFACE, read, Download(date(1940, 1, 1), missing, cds.retrieve))
