"""Posting an alert to a webhook, in the form that Slack takes."""

import html
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from core.errors import FauxlensError
from core.manifest.alerts import Alert

WAITS = (0, 1, 4)  # seconds before each attempt
TIMEOUT = 10


class DeliveryError(FauxlensError):
    """The webhook did not take an alert. The message never holds its URL."""


def post(webhook: str, alert: Alert) -> None:
    """Try again after a network error, status 429 or a server's error. A redirect is not followed."""
    sentence, url = (html.escape(text, quote=False) for text in (alert.sentence, alert.url))
    body = {
        "text": f"Fauxlens: {sentence} <{url}|Open in the workbench>",
        "kind": alert.kind,
        "url": alert.url,
    }
    for wait in WAITS:
        time.sleep(wait)
        try:
            with _unlogged():
                response = httpx.post(webhook, json=body, timeout=TIMEOUT)
        except httpx.HTTPError as error:
            cause = type(error).__name__
            continue
        if response.is_success:
            return
        cause = f"status {response.status_code}"
        if not (response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS):
            break
    raise DeliveryError(
        f"The webhook did not take an alert ({cause}). The next `fauxlens monitor` or `retrain` tries again."
    )


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs the URL of each request."""
    logger = logging.getLogger("httpx")
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
