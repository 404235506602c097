"""Trying a call again, with pauses that a service may set and an interrupt may cut short."""

import threading
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import TypeVar

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from schemas.settings import Settings
from schemas.times import naive_utc
from schemas.units import utc_now

T = TypeVar("T")

TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
LONGEST_PAUSE_S = 900.0

# Set while a run is being stopped, so that its worker threads end rather than wait for hours.
stopping = threading.Event()


def pause(seconds: float) -> None:
    """Sleeps, unless the run is being stopped."""
    if stopping.wait(seconds):
        raise InterruptedError("the run is stopping")


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind the error, or None if no reply came."""
    response = getattr(error, "response", None)
    return None if response is None else response.status_code


def cause_of(error: BaseException) -> str:
    """Why a request failed, in a few words. The library's own text is long, and may quote a secret URL."""
    if status := status_of(error):
        return f"HTTP {status}"
    if isinstance(error, requests.Timeout):
        return "no answer in time"
    if isinstance(error, requests.exceptions.SSLError):
        return "no secure connection"
    if isinstance(error, requests.exceptions.ProxyError):
        return "no connection through the proxy"
    if isinstance(error, requests.ConnectionError):
        return "no connection"
    return type(error).__name__


def is_transient(error: BaseException) -> bool:
    """True if the same request may well succeed later."""
    return isinstance(error, requests.RequestException) and status_of(error) in (None, *TRANSIENT_STATUSES)


def retry_after_s(error: BaseException | None) -> float:
    """The pause that the reply asks for, or 0. Its Retry-After header is a number of seconds or a date."""
    response = getattr(error, "response", None)
    header = "" if response is None else response.headers.get("Retry-After", "")
    try:
        if header.isdigit():
            return float(header)
        retry_at = naive_utc(parsedate_to_datetime(header))
        return (retry_at - utc_now()).total_seconds()
    except ValueError:
        return 0.0


def with_retries(settings: Settings, call: Callable[[], T]) -> T:
    """The call's result. After a transient error it is tried again, with a pause that doubles each time."""

    def wait_s(state: RetryCallState) -> float:
        asked_s = retry_after_s(state.outcome.exception() if state.outcome else None)
        backoff_s = settings.retry_pause_s * 2 ** (state.attempt_number - 1)
        return max(asked_s, min(backoff_s, LONGEST_PAUSE_S))

    retrying = Retrying(
        retry=retry_if_exception(_is_worth_retrying),
        stop=stop_after_attempt(settings.http_attempts),
        wait=wait_s,
        sleep=pause,
        reraise=True,
    )
    return retrying(call)


def _is_worth_retrying(error: BaseException) -> bool:
    """A service that asks for a longer pause than we will make is left alone until the next run."""
    return is_transient(error) and retry_after_s(error) <= LONGEST_PAUSE_S
