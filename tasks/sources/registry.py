"""Every source, in the order in which a backfill takes them."""

from pathlib import Path

from schemas.errors import CyclaneError
from tasks.sources import (
    advisory,
    atcf,
    cma,
    cma_live,
    cmorph,
    ensemble,
    era5,
    gfs,
    gmgsi,
    gridsat,
    hurdat2,
    ibtracs,
    jtwc,
    nhc_archive,
    ships,
    station,
    tcir,
    waypoints,
)
from tasks.sources.advisory import chances
from tasks.sources.base import DownloadableSource, Source
from tasks.sources.gridsat import storms
from warehouse.home import Home

_IN_ORDER: tuple[Source, ...] = (
    waypoints.SOURCE,
    cma.SOURCE,
    ibtracs.SOURCE,
    hurdat2.SOURCE,
    jtwc.SOURCE,
    era5.SOURCE,
    gridsat.SOURCE,
    station.SOURCE,
    tcir.SOURCE,
    ships.SOURCE,
    storms.SOURCE,
    cmorph.SOURCE,
    advisory.SOURCE,
    chances.SOURCE,
    atcf.SOURCE,
    nhc_archive.SOURCE,
    cma_live.SOURCE,
    gfs.SOURCE,
    gmgsi.SOURCE,
    ensemble.SOURCE,
)
SOURCES = {source.name: source for source in _IN_ORDER}


def find_source(name: str) -> Source:
    """The source of that name, in any letter case."""
    if name.lower() not in SOURCES:
        raise CyclaneError(f"There is no source {name!r}; choose from {', '.join(SOURCES)}.")
    return SOURCES[name.lower()]


def source_for(named: Source, path: Path) -> Source:
    """The source that reads a user's file. It is the named one, but for JTWC's best tracks and NHC's chances."""
    if named is atcf.SOURCE and jtwc.holds_best_tracks(path):
        return jtwc.SOURCE
    if named is advisory.SOURCE and chances.holds_chances(path):
        return chances.SOURCE
    return named


def find_downloadable(name: str) -> DownloadableSource:
    """As `find_source`, but refuses a source that has only local files."""
    source = find_source(name)
    if not isinstance(source, DownloadableSource):
        raise CyclaneError(f"{source.name} has no download; load its files with `cyclane ingest {source.name}`.")
    return source


def downloadable(names: list[str] | None = None) -> list[DownloadableSource]:
    """The named sources, or all that can be downloaded, in the registry's order."""
    sources = [source for source in SOURCES.values() if isinstance(source, DownloadableSource)]
    if not names:
        return sources
    named = [find_downloadable(name) for name in names]
    return [source for source in sources if source in named]


def in_use(home: Home) -> list[DownloadableSource]:
    """What any run downloads without being told to."""
    return [source for source in downloadable() if source.download.is_switched_on(home.settings)]


def archive_sources(home: Home) -> list[DownloadableSource]:
    """What a backfill or the nightly run downloads without being told to."""
    return [source for source in in_use(home) if not source.download.is_live]


def live_sources(home: Home) -> list[DownloadableSource]:
    """What the live run downloads."""
    return [source for source in in_use(home) if source.download.is_live]
