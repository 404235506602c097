"""Requests: which to make next, and how one is fetched and loaded."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path

from schemas.errors import CyclaneError, NotPublishedError, TooLargeError
from tasks.download.fetches import Attempt
from tasks.download.plan import Plan
from tasks.ingest.load import File, LoadReport, Refusal, ingest
from tasks.sources.base import Context, DownloadableSource, RemoteFile, Request
from tasks.sources.clients.cds import AccountError
from warehouse.home import Home

FILES_AT_ONCE = 4
# A service that fails this many requests running is down, and the rest would only wait to fail too.
MAX_FAILURES_IN_A_ROW = 3


class RequestQueue:
    """A plan's requests, oldest first, less those that the answers so far show to be pointless."""

    def __init__(self, home: Home, plan: Plan) -> None:
        self.home = home
        self.download = plan.source.download
        self.failures_in_a_row = 0
        self.waiting = sorted(plan.requests, key=lambda request: request.start)

    def at_once(self, cluster_threads: int) -> int:
        """How many requests may run side by side."""
        if self.download.fills_a_cluster:
            return max(self.download.requests_at_once, cluster_threads)
        return self.download.requests_at_once

    def learn_from(self, attempts: list[Attempt]) -> None:
        """Drops the waiting requests that one finished request shows to be pointless."""
        statuses = {attempt.status for attempt in attempts}
        self.failures_in_a_row = self.failures_in_a_row + 1 if statuses == {"failed"} else 0
        if self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW or any(attempt.needs_account for attempt in attempts):
            self.waiting = []
        elif statuses == {"unpublished"} and self._is_past_the_edge(attempts[-1].file):
            self.waiting = [request for request in self.waiting if request.is_due]

    def _is_past_the_edge(self, unpublished: RemoteFile) -> bool:
        """True if the producer has not got this far. It publishes in order, so it has nothing later either."""
        return not unpublished.is_due and not self.download.passed_over(self.home, [unpublished])


def run_request(
    home: Home, source: DownloadableSource, request: Request, flow_run_id: str | None = None
) -> tuple[LoadReport, list[Attempt]]:
    """Fetches and loads the files, and returns what was loaded and how each went.

    A service's failure is an outcome, not an exception.
    """
    run = _RequestRun(home, source, flow_run_id)
    run.load(list(request.files))
    return run.report, run.attempts


@dataclass
class _Round:
    """One pass over some files."""

    folder: Path
    fetched: list[RemoteFile] = field(default_factory=list)
    # For rounds of their own: the parts of a file that is too large, and files that get a second transfer.
    to_fetch_next: list[RemoteFile] = field(default_factory=list)

    def path_of(self, file: RemoteFile) -> Path:
        return self.folder / file.name


@dataclass
class _RequestRun:
    home: Home
    source: DownloadableSource
    flow_run_id: str | None
    report: LoadReport = field(default_factory=LoadReport)
    attempts: list[Attempt] = field(default_factory=list)
    # The checksum of each file that has been refused once.
    refused_sha256: dict[RemoteFile, str] = field(default_factory=dict)

    def load(self, files: list[RemoteFile]) -> None:
        with tempfile.TemporaryDirectory(dir=self.home.folder("scratch")) as folder:
            this_round = _Round(Path(folder))
            arrivals = self._fetch(files, this_round)
            report = ingest(self.source, arrivals, Context(self.home), self.flow_run_id)
        for file in this_round.fetched:
            refusal = report.refusals.get(this_round.path_of(file))
            if refusal and refusal.sha256 and file not in self.refused_sha256:
                # It may have been damaged on the way, so it gets one more transfer.
                self.refused_sha256[file] = refusal.sha256
                this_round.to_fetch_next.append(file)
            else:
                self._conclude(file, refusal)
        # Refusals are left out, because the attempts tell of those that last.
        self.report.add(LoadReport(report.files, report.rows, report.set_aside, report.changes))
        # One at a time, so that splitting a request queues no more jobs than the whole would have.
        for file in this_round.to_fetch_next:
            self.load([file])

    def _conclude(self, file: RemoteFile, refusal: Refusal | None) -> None:
        """Notes how a fetched file ended."""
        if refusal is None:
            self.source.download.settle(self.home, file)
            self.attempts.append(Attempt(file, "loaded"))
            return
        if refusal.sha256 is None:
            self.attempts.append(Attempt(file, "failed", f"{file.name} is not loaded: {refusal.reason}"))
            return
        is_bad_at_producer = refusal.sha256 == self.refused_sha256[file]
        if is_bad_at_producer:
            self.source.download.settle(self.home, file)
        self.attempts.append(Attempt(file, "refused", f"{file.name} is refused: {refusal.reason}"))

    def _fetch(self, files: list[RemoteFile], this_round: _Round) -> Iterator[File]:
        """Yields each file while the next few are on their way."""
        download = self.source.download
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            # A log line finds its run through the context, which a new thread would lack.
            transfers = [
                pool.submit(copy_context().run, download.fetch, self.home, file, this_round.path_of(file))
                for file in files
            ]
            for file, transfer in zip(files, transfers, strict=True):
                try:
                    origin = transfer.result()
                except NotPublishedError as error:
                    self.attempts.append(Attempt(file, "unpublished", str(error)))
                except CyclaneError as error:
                    parts = download.split(file) if isinstance(error, TooLargeError) else []
                    if parts:
                        this_round.to_fetch_next += parts
                    else:
                        self.attempts.append(Attempt(file, "failed", str(error), isinstance(error, AccountError)))
                else:
                    this_round.fetched.append(file)
                    yield File(this_round.path_of(file), origin, is_download=True)
