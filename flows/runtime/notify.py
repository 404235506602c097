"""Tells the operator that a night needs them."""

from typing import Any

import requests
from prefect.blocks.core import Block

from tasks.console import log
from tasks.sources.clients.retry import with_retries
from warehouse.home import Home


def notify(home: Home, subject: str, text: str) -> None:
    """Through the block if one is set, else the webhook. A failure to tell must not hide what there was to tell."""
    settings = home.settings
    try:
        if settings.notify_block:
            block: Any = Block.load(settings.notify_block, _sync=True)  # type: ignore[call-arg]
            block.notify(text, subject, _sync=True)
        elif settings.notify_webhook_url:
            url, body = (
                settings.notify_webhook_url.get_secret_value(),
                {"subject": subject, "text": f"{subject}\n{text}"},
            )
            with_retries(
                settings, lambda: requests.post(url, json=body, timeout=settings.http_timeout_s).raise_for_status()
            )
    except Exception as error:
        # The error's text may hold the webhook's URL, which is a secret.
        log.warning(
            "The notification was not sent (%s); check notify_block or notify_webhook_url.", type(error).__name__
        )
