"""Telling the operator that a run needs them, and their monitor that the runs still happen."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import requests
from prefect.blocks.core import Block

from schemas.settings import Settings
from tasks.console import log
from tasks.sources.clients.retry import cause_of, with_retries
from warehouse.home import Home

HEARTBEAT_TIMEOUT_S = 10


def notify(home: Home, subject: str, text: str) -> bool:
    """Sends the message through the Prefect block if one is set, else to the webhook if one is. True if it was sent.

    A failure to send is only logged, so that it does not hide what there was to tell.
    """
    settings = home.settings
    try:
        if settings.notify_block:
            block: Any = Block.load(settings.notify_block, _sync=True)  # type: ignore[call-arg]
            block.notify(text, subject, _sync=True)
        elif settings.notify_webhook_url:
            _post_to_webhook(settings, settings.notify_webhook_url.get_secret_value(), subject, text)
        else:
            return False
    except Exception as error:
        # The error's text may hold the webhook's URL, which is a secret.
        log.warning("The notification was not sent (%s); check notify_block or notify_webhook_url.", cause_of(error))
        return False
    return True


@contextmanager
def notifying_failure(home: Home, run_name: str, problems_so_far: Callable[[], list[str]]) -> Iterator[None]:
    """If the block raises, sends the error, after whatever had gone wrong before it."""
    try:
        yield
    except Exception as error:
        lines = [*problems_so_far(), f"{type(error).__name__}: {error}"]
        notify(home, f"Cyclane's {run_name} run failed", "\n".join(lines))
        raise


@contextmanager
def sending_heartbeat(home: Home) -> Iterator[None]:
    """Requests heartbeat_url after the block. A failed run has a notification of its own, so it counts too."""
    try:
        yield
    finally:
        if home.settings.heartbeat_url:
            _send_heartbeat(home.settings, home.settings.heartbeat_url.get_secret_value())


def _send_heartbeat(settings: Settings, url: str) -> None:
    def ping() -> None:
        # Streamed, so that the reply's body is never waited for.
        with requests.get(url, stream=True, timeout=HEARTBEAT_TIMEOUT_S) as response:
            response.raise_for_status()

    try:
        with_retries(settings, ping)
    except Exception as error:
        # The error's text holds the URL, which is a secret.
        log.warning("The heartbeat was not sent (%s); check heartbeat_url.", cause_of(error))


def _post_to_webhook(settings: Settings, url: str, subject: str, text: str) -> None:
    body = {"subject": subject, "text": f"{subject}\n{text}"}

    def post() -> None:
        response = requests.post(url, json=body, timeout=settings.http_timeout_s)
        response.raise_for_status()

    with_retries(settings, post)
