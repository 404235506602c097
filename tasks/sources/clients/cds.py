"""The Copernicus Climate Data Store, through cdsapi."""

import json
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import cdsapi
import requests
from ecmwf.datastores.processing import LinkError, ProcessingFailedError

from schemas.errors import CyclaneError, NotPublishedError, TooLargeError
from schemas.settings import Settings
from tasks.console import progress_log
from tasks.sources.base import RemoteFile
from tasks.sources.clients import cds_jobs, http
from tasks.sources.clients.retry import cause_of, is_transient, pause, status_of, with_retries
from warehouse.home import Home

T = TypeVar("T")

DATASET = "reanalysis-era5-single-levels"
LICENCE = "cc-by"
FIRST_POLL_S = 0.25
LONGEST_POLL_S = 60.0
# One of cdsapi's calls is up to three requests, each of which may be slow to connect and slow to answer.
TIMEOUTS_PER_CALL = 6
CDS_ERRORS = (requests.RequestException, ProcessingFailedError, LinkError)

# The client warns when it cannot read CDS's notices. If CDS is down, the next call says so.
warnings.filterwarnings("ignore", category=UserWarning, module="ecmwf.datastores.client")


class AccountError(CyclaneError):
    """The CDS key or licence is not in order, so every request would fail alike."""


class _Cds:
    """cdsapi's client, with our own retries and deadlines."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        url, self.key = credentials()
        # cdsapi's own retries last up to 16 hours a call and ignore Retry-After, so it gets one try.
        options = {"quiet": True, "progress": False, "wait_until_complete": False, "retry_max": 1}
        with self.explained():
            self.client = self.call(lambda: cdsapi.Client(url, self.key, timeout=settings.http_timeout_s, **options))

    def call(self, function: Callable[[], T]) -> T:
        deadline_s = self.settings.http_timeout_s * TIMEOUTS_PER_CALL
        return with_retries(self.settings, lambda: _within(deadline_s, function))

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the library's errors into a sentence that does not show the key."""
        try:
            yield
        except CDS_ERRORS as error:
            if is_transient(error):
                raise CyclaneError(f"CDS could not be reached ({cause_of(error)}); try again later.") from None
            reply = str(error).replace(self.key, "***")
            raise _explain(" ".join(reply.split())) from None

    def submit(self, request_json: str) -> str:
        """Starts a job, and returns its id."""
        return self.call(lambda: self.client.retrieve(DATASET, json.loads(request_json)).request_id)

    def results(self, job_id: str, deadline: float) -> Any:
        """Waits for the job, and returns where its result is and how large."""
        job = self.call(lambda: self.client.client.get_remote(job_id))
        pause_s = FIRST_POLL_S
        while not self.call(lambda: job.results_ready):
            if time.monotonic() > deadline:
                raise CyclaneError(f"CDS job {job_id} is still queued or running; the next run picks it up.")
            pause(pause_s)
            pause_s = min(pause_s * 1.5, LONGEST_POLL_S)
        return self.call(job.get_results)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    """Saves the result of the file's request, from a job that is at CDS already or from a new one."""
    cds = _Cds(home.settings)
    deadline = time.monotonic() + home.settings.cds_deadline_h * 3600
    resubmissions = 0
    with cds.explained():
        while True:
            job_id = cds_jobs.job_for(home, file, lambda: cds.submit(file.address))
            progress_log.info("era5: waiting for CDS's job %s, for %s.", job_id, file.period)
            try:
                _download(home.settings, cds.results(job_id, deadline), target)
                return file.address
            except (*CDS_ERRORS, NotPublishedError) as error:
                # While CDS is merely out of reach, or the key is wrong, the job may be fine.
                if is_transient(error) or status_of(error) in (401, 403):
                    raise
                cds_jobs.forget(home, file, job_id)
                _pause_or_give_up(home.settings, error, resubmissions, deadline)
                resubmissions += 1


def _pause_or_give_up(settings: Settings, error: Exception, resubmissions: int, deadline: float) -> None:
    """Returns if the job is worth submitting again, and raises if it is not.

    A full queue clears, and a result that CDS has purged can be made again, once. A failed job would fail again.
    """
    is_queue_full = "temporarily limited" in str(error)
    if is_queue_full and time.monotonic() < deadline:
        pause(settings.retry_pause_s * 2 ** min(resubmissions, 6))
        return
    is_result_lost = isinstance(error, NotPublishedError)
    is_job_lost = status_of(error) == 404
    if (is_result_lost or is_job_lost) and resubmissions == 0:
        return
    if is_result_lost:
        raise CyclaneError("CDS keeps losing the job's result; try again later.")
    raise error


def _download(settings: Settings, results: Any, target: Path) -> None:
    http.download(settings, results.location, target)
    if target.stat().st_size != results.content_length:
        raise CyclaneError("A CDS result arrived incomplete; the next run downloads it again.")


def check_account(settings: Settings) -> None:
    """Raises unless the key works and ERA5's licence is accepted."""
    cds = _Cds(settings)
    with cds.explained():
        cds.call(cds.client.client.check_authentication)
        licences = cds.call(cds.client.client.get_accepted_licences)
        if not any(licence["id"] == LICENCE for licence in licences):
            raise _explain("licences not accepted")


def _within(deadline_s: float, function: Callable[[], T]) -> T:
    """The function's result, unless the deadline passes first.

    A timeout on the socket does not stop a reply that trickles, and cdsapi offers no other.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return future.result(deadline_s)
    except TimeoutError:
        raise requests.Timeout("no whole reply came in time") from None


def credentials() -> tuple[str, str]:
    """CDS's URL and the user's key."""
    try:
        url, key, _ = cdsapi.api.get_url_key_verify(None, None, None)
    except Exception:  # cdsapi raises the base class.
        url = key = None
    if not url or not key:
        raise AccountError(
            "ERA5 needs a CDS key; put `url:` and `key:` in ~/.cdsapirc, or set CDSAPI_URL and CDSAPI_KEY."
        )
    if ":" in key:
        raise AccountError("The CDS key has the retired UID:KEY form; use the token from your CDS profile page.")
    # An HTTP library would quote such a key in its error.
    if not (key.isascii() and key.isprintable()) or key != key.strip(" '\""):
        raise AccountError("The CDS key has quotes, spaces or odd characters in it; give the bare token.")
    return url, key


def _explain(reply: str) -> CyclaneError:
    """Our error for CDS's reply. CDS gives unlike errors one status code, so only their text tells them apart."""
    if "available yet" in reply:
        return NotPublishedError("CDS has not published those hours yet; try again in a day.")
    if "cost limits exceeded" in reply:
        return TooLargeError("CDS finds even one day too large a request; try again later.")
    if "licences not accepted" in reply:
        return AccountError("The ERA5 licence is not accepted; accept it on the dataset's download page on CDS.")
    if reply.startswith("401"):
        return AccountError("CDS does not accept the key; copy the token from your CDS profile page again.")
    return CyclaneError(f"CDS did not deliver ({reply[:300]}); try again later.")
