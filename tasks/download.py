"""Downloads: what a period still needs, and one request taken down the road in."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, time, timedelta
from pathlib import Path

import pandas as pd

from schemas.errors import NotPublishedError
from schemas.period import Period
from schemas.tables import BACKFILLS
from schemas.units import utc_now
from tasks.ingest import File, Report, ingest
from tasks.services.http import without_password
from tasks.sources.base import Context, Download, Request, Source
from warehouse.commit import upsert
from warehouse.home import Home

FILES_AT_ONCE = 4


def _download_of(source: Source) -> Download:
    assert source.download, f"{source.name} has no download"
    return source.download


def _possible_part(source: Source, period: Period) -> Period | None:
    """The period without the days before the producer's record starts, or after today."""
    start = max(period.start, datetime.combine(_download_of(source).first_day, time()))
    end = min(period.end, datetime.combine(utc_now().date(), time()) + timedelta(days=1))
    return Period(start, end) if start < end else None


def plan(home: Home, source: Source, period: Period) -> list[Request]:
    part = _possible_part(source, period)
    return _download_of(source).missing(home, part) if part else []


def record_backfill(home: Home, source: Source, period: Period) -> None:
    """From now on, coverage counts these days as wanted."""
    if part := _possible_part(source, period):
        row = {"source": source.name, "first_day": part.start.date(), "last_day": (part.end - timedelta(days=1)).date()}
        upsert(home, BACKFILLS, pd.DataFrame([row]))


def run_request(home: Home, source: Source, request: Request, flow_run_id: str | None = None) -> Report:
    """Raises if the service itself fails, having stored the files that came before."""
    absent: list[str] = []
    with tempfile.TemporaryDirectory(dir=home.folder("scratch")) as folder:
        report = ingest(source, _fetch(home, source, request, Path(folder), absent), Context(home), flow_run_id)
    report.problems += absent
    return report


def _fetch(home: Home, source: Source, request: Request, folder: Path, absent: list[str]) -> Iterator[File]:
    """Yields each file while the next few are on their way."""
    pool = ThreadPoolExecutor(FILES_AT_ONCE)
    fetch = _download_of(source).fetch
    try:
        pending = [pool.submit(fetch, home.settings, each.address, folder / each.name) for each in request.files]
        for remote, arrival in zip(request.files, pending, strict=True):
            try:
                arrival.result()
            except NotPublishedError as error:
                if remote.is_due:
                    absent.append(str(error))
            else:
                yield File(folder / remote.name, without_password(remote.address), is_download=True)
    finally:
        pool.shutdown(cancel_futures=True)
