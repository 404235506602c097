"""GridSat-B1 infrared images, cropped to a tile round each waypoint."""

from datetime import date

from schemas.tables import TILES
from tasks.sources.base import Download, DownloadableSource
from tasks.sources.gridsat.read import read
from tasks.sources.gridsat.remote import MIRRORS, fetch, missing, plan_remark, probes

SOURCE = DownloadableSource(
    "gridsat",
    TILES,
    read,
    download=Download(
        title="GridSat-B1",
        first_day=date(1980, 1, 1),
        missing=missing,
        fetch=fetch,
        probes=probes,
        plan_remark=plan_remark,
        requests_at_once=2,
        fills_a_cluster=True,
        passed_over=MIRRORS.passed_over,
    ),
)
