"""Downloads over HTTP, each with a deadline and a limit on its size."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

import requests
import urllib3

from schemas.errors import CyclaneError, NotPublishedError
from schemas.settings import Settings
from tasks.sources.base import RemoteFile
from tasks.sources.clients.retry import cause_of, pause, status_of, with_retries
from warehouse.home import Home

MAX_DOWNLOAD_BYTES = 4 * 2**30
WHOLE_FILE = 200
PART_OF_FILE = 206
# 468 is how the SafeLine firewall turns away a client that is not a browser.
TURNED_AWAY_STATUSES = (401, 403, 468)


class TurnedAwayError(CyclaneError):
    """The server will not serve this client."""


def without_password(url: str) -> str:
    """A URL that is fit for logs and tables."""
    parts = urlsplit(url)
    _, _, host = parts.netloc.rpartition("@")
    return parts._replace(netloc=host, query="").geturl()


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turns the library's errors into a sentence."""
    try:
        yield
    except requests.RequestException as error:
        shown = without_password(url)
        status = status_of(error)
        if status == 404:
            raise NotPublishedError(f"{shown} does not exist (HTTP 404); check the URL setting.") from None
        if status in TURNED_AWAY_STATUSES:
            raise TurnedAwayError(
                f"{shown} is refused (HTTP {status}); fetch it by hand for `cyclane ingest`."
            ) from None
        raise CyclaneError(f"{shown} could not be fetched ({cause_of(error)}); try again later.") from None


def get(
    settings: Settings,
    session: requests.Session,
    url: str,
    output: BinaryIO,
    byte_range: range | None = None,
    is_range_needed: bool = False,
    max_bytes: int = MAX_DOWNLOAD_BYTES,
) -> requests.Response:
    """Writes the body over whatever `output` held, and tries again after a transient failure."""
    headers = {"Range": f"bytes={byte_range.start}-{byte_range.stop - 1}"} if byte_range else {}
    accepted_statuses = (PART_OF_FILE,) if is_range_needed else (WHOLE_FILE, PART_OF_FILE)

    def attempt() -> requests.Response:
        output.seek(0)
        output.truncate()
        with session.get(url, headers=headers, stream=True, timeout=settings.http_timeout_s) as response:
            if response.status_code not in accepted_statuses:
                raise requests.HTTPError(response=response)
            _copy(response, output, time.monotonic() + settings.download_deadline_s, max_bytes)
            return response

    return with_retries(settings, attempt)


def _copy(response: requests.Response, output: BinaryIO, deadline: float, max_bytes: int) -> None:
    try:
        # read1 returns whatever has come, so a reply that only trickles still meets the deadline.
        while chunk := response.raw.read1(2**20, decode_content=True):
            output.write(chunk)
            # Raises if the run is being stopped.
            pause(0)
            if time.monotonic() > deadline:
                raise requests.Timeout
            if output.tell() > max_bytes:
                shown = without_password(response.url)
                raise CyclaneError(f"{shown} is over {max_bytes // 2**20:,} MB; check the URL setting.")
    except urllib3.exceptions.HTTPError as error:
        raise requests.ConnectionError(error) from error


def download(settings: Settings, url: str, target: Path) -> None:
    """Saves the whole file to `target`."""
    with explained(url), requests.Session() as session, target.open("wb") as file:
        get(settings, session, url, file)


def fetch(home: Home, file: RemoteFile, target: Path) -> str:
    """The `fetch` of a source whose addresses are URLs."""
    download(home.settings, file.address, target)
    return without_password(file.address)


def probe(settings: Settings, url: str) -> None:
    """Raises unless the file can be fetched. Reads none of it."""
    with (
        explained(url),
        requests.get(url, headers={"Range": "bytes=0-0"}, stream=True, timeout=settings.http_timeout_s) as response,
    ):
        if response.status_code not in (WHOLE_FILE, PART_OF_FILE):
            raise requests.HTTPError(response=response)


def exists(settings: Settings, url: str) -> bool:
    """True if the file can be fetched just now."""
    try:
        probe(settings, url)
    except CyclaneError:
        return False
    return True
