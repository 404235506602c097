"""Requests: which to make next, and how one is fetched and taken down the road in."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from schemas.errors import CyclaneError, NotPublishedError, TooLargeError
from tasks.download.fetches import Attempt
from tasks.download.plan import Plan
from tasks.ingest.load import File, Report, ingest
from tasks.sources.base import Context, RemoteFile, Request, Source
from warehouse.home import Home

FILES_AT_ONCE = 4
# A service that fails this many requests running is down, and the rest would only wait to fail too.
MAX_FAILURES_IN_A_ROW = 3


class RequestQueue:
    """A plan's requests, oldest first, less those that the answers so far show to be pointless."""

    def __init__(self, home: Home, plan: Plan) -> None:
        assert plan.source.download
        self.home, self.download, self.failures = home, plan.source.download, 0
        self.waiting = sorted(plan.requests, key=lambda request: request.start)

    def at_once(self, cluster_threads: int) -> int:
        return max(self.download.requests_at_once, cluster_threads * self.download.fills_a_cluster)

    def learn_from(self, attempts: list[Attempt]) -> None:
        statuses, last = {attempt.status for attempt in attempts}, attempts[-1].file
        self.failures = self.failures + 1 if statuses == {"failed"} else 0
        if self.failures >= MAX_FAILURES_IN_A_ROW:
            self.waiting = []
        # Producers publish in order, so there is nothing past the edge.
        elif statuses == {"unpublished"} and not last.is_due and not self.download.passed_over(self.home, [last]):
            self.waiting = [request for request in self.waiting if request.is_due]


def run_request(
    home: Home, source: Source, request: Request, flow_run_id: str | None = None
) -> tuple[Report, list[Attempt]]:
    """What was loaded, and how each file went. A service's failure is an outcome, not an exception."""
    run = _Run(home, source, flow_run_id)
    run.load(list(request.files))
    return run.report, run.attempts


class _Run:
    def __init__(self, home: Home, source: Source, flow_run_id: str | None) -> None:
        assert source.download
        self.home, self.source, self.download, self.flow_run_id = home, source, source.download, flow_run_id
        self.report, self.attempts = Report(), list[Attempt]()
        self.refused_before: dict[RemoteFile, str] = {}

    def load(self, files: list[RemoteFile]) -> None:
        fetched: dict[Path, RemoteFile] = {}
        again: list[RemoteFile] = []
        with tempfile.TemporaryDirectory(dir=self.home.folder("scratch")) as folder:
            arrivals = self._fetch(files, Path(folder), fetched, again)
            report = ingest(self.source, arrivals, Context(self.home), self.flow_run_id)
        for path, file in fetched.items():
            refusal = report.refusals.get(path)
            if refusal and file not in self.refused_before:
                # It may have been damaged on the way, so it gets one more transfer.
                self.refused_before[file] = refusal.sha256
                again.append(file)
                continue
            if not refusal or refusal.sha256 == self.refused_before[file]:
                self.download.settle(self.home, file)
            reason = f"{file.name} is refused: {refusal.reason}" if refusal else None
            self.attempts.append(Attempt(file, "refused" if refusal else "loaded", reason))
        self.report.add(Report(report.files, report.rows, report.set_aside, report.changes))
        # One at a time, so that splitting a request queues no more jobs than the whole would have.
        for file in again:
            self.load([file])

    def _fetch(
        self, files: list[RemoteFile], folder: Path, fetched: dict[Path, RemoteFile], again: list[RemoteFile]
    ) -> Iterator[File]:
        """Yields each file while the next few are on their way."""
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            arrivals = [pool.submit(self.download.fetch, self.home, file, folder / file.name) for file in files]
            for file, arrival in zip(files, arrivals, strict=True):
                try:
                    origin = arrival.result()
                except NotPublishedError as error:
                    self.attempts.append(Attempt(file, "unpublished", str(error)))
                except CyclaneError as error:
                    parts = self.download.split(file) if isinstance(error, TooLargeError) else []
                    again += parts
                    if not parts:
                        self.attempts.append(Attempt(file, "failed", str(error)))
                else:
                    fetched[folder / file.name] = file
                    yield File(folder / file.name, origin, is_download=True)
