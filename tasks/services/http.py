"""Plain downloads."""

from pathlib import Path
from urllib.parse import urlsplit

import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from schemas.errors import CyclaneError, NotPublishedError
from schemas.settings import Settings

MAX_DOWNLOAD_BYTES = 2**30
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def without_password(address: str) -> str:
    """An address that is fit for logs and tables."""
    parts = urlsplit(address)
    return address.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)


def download(settings: Settings, url: str, target: Path) -> None:
    attempts = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(settings.http_attempts),
        wait=wait_fixed(settings.retry_pause_s),
        reraise=True,
    )
    shown = without_password(url)
    try:
        attempts(_save, url, target, settings.http_timeout_s)
    except requests.RequestException as error:
        status = _status(error)
        if status == 404:
            raise NotPublishedError(f"{shown} does not exist (HTTP 404); check the URL setting.") from None
        cause = f"HTTP {status}" if status else type(error).__name__
        raise CyclaneError(
            f"{shown} could not be fetched ({cause}); try again later, or fetch it by hand for `cyclane ingest`."
        ) from None


def _status(error: requests.RequestException) -> int | None:
    return None if error.response is None else error.response.status_code


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, requests.RequestException) and _status(error) in (None, *PASSING_STATUSES)


def _save(url: str, target: Path, timeout_s: float) -> None:
    with requests.get(url, stream=True, timeout=timeout_s) as response, target.open("wb") as file:
        # A firewall's challenge page comes with a status of its own, such as 468.
        if response.status_code != 200:
            raise requests.HTTPError(response=response)
        for chunk in response.iter_content(2**20):
            file.write(chunk)
            if file.tell() > MAX_DOWNLOAD_BYTES:
                raise CyclaneError(f"{without_password(url)} is over 1 GB; check the URL setting.")
