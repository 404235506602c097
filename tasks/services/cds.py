"""The Copernicus Climate Data Store, through cdsapi."""

import json
import time
from pathlib import Path
from typing import Any

import cdsapi
import requests
from ecmwf.datastores.processing import DownloadError, ProcessingFailedError

from schemas.errors import CyclaneError, NotPublishedError
from schemas.settings import Settings

DATASET = "reanalysis-era5-single-levels"
LONGEST_POLL_S = 60.0


def retrieve(settings: Settings, request_json: str, target: Path) -> None:
    url, key = _credentials()
    try:
        # cdsapi's own defaults retry one call for 16 hours, and poll for ever.
        client = cdsapi.Client(
            url=url,
            key=key,
            quiet=True,
            progress=False,
            wait_until_complete=False,
            timeout=settings.http_timeout_s,
            retry_max=settings.http_attempts,
            sleep_max=settings.retry_pause_s,
        )
        job = client.retrieve(DATASET, json.loads(request_json))
        _wait(job, settings.cds_deadline_h)
        job.download(str(target))
    except (requests.RequestException, ProcessingFailedError, DownloadError) as error:
        raise _explain(" ".join(str(error).replace(key, "***").split())) from None


def _credentials() -> tuple[str, str]:
    try:
        url, key, _ = cdsapi.api.get_url_key_verify(None, None, None)
    except Exception:  # cdsapi raises the base class.
        url = key = None
    if not url or not key:
        raise CyclaneError(
            "ERA5 needs a CDS key; put `url:` and `key:` in ~/.cdsapirc, or set CDSAPI_URL and CDSAPI_KEY."
        )
    if ":" in key:
        raise CyclaneError("The CDS key has the retired UID:KEY form; use the token from your CDS profile page.")
    # An HTTP library would quote such a key in its error.
    if not (key.isascii() and key.isprintable()) or key != key.strip(" '\""):
        raise CyclaneError("The CDS key has quotes, spaces or odd characters in it; give the bare token.")
    return url, key


def _wait(job: Any, deadline_h: float) -> None:
    deadline = time.monotonic() + deadline_h * 3600
    pause_s = 0.25
    while not job.results_ready:
        if time.monotonic() > deadline:
            raise CyclaneError(f"CDS job {job.request_id} was not done in {deadline_h:g} h; try again later.")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, LONGEST_POLL_S)


def _explain(reply: str) -> CyclaneError:
    """CDS gives unlike errors one status code, so only their text tells them apart."""
    if "available yet" in reply:
        return NotPublishedError("CDS has not published those hours yet; try again in a day.")
    if "licences not accepted" in reply:
        return CyclaneError("The ERA5 licence is not accepted; accept it on the dataset's download page on CDS.")
    if reply.startswith("401"):
        return CyclaneError("CDS does not accept the key; copy the token from your CDS profile page again.")
    return CyclaneError(f"CDS did not deliver ({reply[:300]}); try again later.")
