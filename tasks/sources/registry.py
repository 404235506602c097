"""Every source, in the order in which a backfill takes them."""

from schemas.errors import CyclaneError
from tasks.sources import (
    advisory,
    atcf,
    cma,
    cma_live,
    cmorph,
    era5,
    gfs,
    gmgsi,
    gridsat,
    ibtracs,
    ships,
    station,
    tcir,
    waypoints,
)
from tasks.sources.base import Source
from tasks.sources.gridsat import storms
from warehouse.home import Home

_ARCHIVES = waypoints, cma, ibtracs, era5, gridsat, station, tcir, ships, storms, cmorph
_LIVE = advisory, atcf, cma_live, gfs, gmgsi
SOURCES: dict[str, Source] = {module.SOURCE.name: module.SOURCE for module in (*_ARCHIVES, *_LIVE)}


def find_source(name: str) -> Source:
    if name.lower() not in SOURCES:
        raise CyclaneError(f"There is no source {name!r}; choose from {', '.join(SOURCES)}.")
    return SOURCES[name.lower()]


def downloadable(names: list[str] | None = None) -> list[Source]:
    """The named sources, or all that can be downloaded."""
    named = [find_source(name) for name in names or ()]
    for source in named:
        if not source.download:
            raise CyclaneError(f"{source.name} has no download; load its files with `cyclane ingest {source.name}`.")
    return [source for source in SOURCES.values() if source.download and (source in named or not named)]


def switched_on(home: Home) -> list[Source]:
    """What a run downloads when it is not told."""
    return [source for source in downloadable() if source.download and source.download.is_on(home)]
