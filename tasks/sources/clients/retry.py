"""Trying a call again, with pauses that a service may set and an interrupt may cut short."""

import threading
from collections.abc import Callable
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TypeVar

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from schemas.settings import Settings
from schemas.units import utc_now

T = TypeVar("T")

PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
LONGEST_PAUSE_S = 900.0

# Set while a run is being stopped, so that its worker threads end rather than wait for hours.
stopping = threading.Event()


def pause(seconds: float) -> None:
    if stopping.wait(seconds):
        raise InterruptedError("the run is stopping")


def status_of(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    return None if response is None else response.status_code


def may_pass(error: BaseException) -> bool:
    return isinstance(error, requests.RequestException) and status_of(error) in (None, *PASSING_STATUSES)


def retry_after_s(error: BaseException | None) -> float:
    """The header is a number of seconds or a date."""
    response = getattr(error, "response", None)
    header = "" if response is None else response.headers.get("Retry-After", "")
    try:
        if header.isdigit():
            return float(header)
        return (parsedate_to_datetime(header).astimezone(UTC).replace(tzinfo=None) - utc_now()).total_seconds()
    except ValueError:
        return 0.0


def with_retries(settings: Settings, call: Callable[[], T]) -> T:
    def wait_s(state: RetryCallState) -> float:
        asked_s = retry_after_s(state.outcome.exception() if state.outcome else None)
        return max(asked_s, min(settings.retry_pause_s * 2 ** (state.attempt_number - 1), LONGEST_PAUSE_S))

    # A service that asks for a longer pause than we will make is left alone until the next run.
    retry = retry_if_exception(lambda error: may_pass(error) and retry_after_s(error) <= LONGEST_PAUSE_S)
    stop = stop_after_attempt(settings.http_attempts)
    return Retrying(retry=retry, stop=stop, wait=wait_s, sleep=pause, reraise=True)(call)
