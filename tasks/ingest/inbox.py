"""The inbox: track files that were fetched by hand."""

from fnmatch import fnmatch

from tasks.ingest.load import File, Report, ingest
from tasks.sources.base import Context, Source
from warehouse.home import Home


def load_inbox(home: Home, source: Source, flow_run_id: str | None) -> Report:
    """Loads the source's files, oldest first, and moves each to loaded/ or refused/."""
    if not source.inbox_pattern:
        return Report()
    with home.lock("inbox"):
        inbox = home.folder("inbox")
        paths = [
            path for path in inbox.iterdir() if path.is_file() and fnmatch(path.name.lower(), source.inbox_pattern)
        ]
        paths.sort(key=lambda path: path.stat().st_mtime)
        report = ingest(source, [File(path, str(path)) for path in paths], Context(home), flow_run_id)
        for path in paths:
            folder = home.folder("inbox/refused" if path in report.refusals else "inbox/loaded")
            # No file of the user's is overwritten.
            names = (folder / f"{path.stem}{f'.{n}' if n else ''}{path.suffix}" for n in range(10**6))
            path.rename(next(name for name in names if not name.exists()))
    return report


def unclaimed(home: Home) -> list[str]:
    """The files that no source took."""
    return sorted(path.name for path in home.folder("inbox").iterdir() if path.is_file() and path.name[0] != ".")
