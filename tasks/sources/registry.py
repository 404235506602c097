"""Every source, in the order in which a backfill takes them."""

from schemas.errors import CyclaneError
from tasks.sources import cma, era5, gridsat, ibtracs, station, waypoints
from tasks.sources.base import Source

SOURCES = {
    source.name: source
    for source in (waypoints.SOURCE, cma.SOURCE, ibtracs.SOURCE, era5.SOURCE, gridsat.SOURCE, station.SOURCE)
}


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
