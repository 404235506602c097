"""What every request to the dashboard passes through: the password, the limit on its size, and the browser's rules."""

import base64
import hmac
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flows.runtime.addresses import DASHBOARD_PATH

# The one form that takes a file has a limit of its own.
UPLOAD_PATH = f"{DASHBOARD_PATH}/voyage"
MAX_FORM_BYTES = 100_000
# A reply keeps any of these that it has set itself.
REPLY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    # The back button must not bring back yesterday's all-clear.
    "Cache-Control": "no-store",
}


class Access:
    """Passes on to `app` the requests that have the `login`, which is user:password, if there is one."""

    def __init__(self, app: ASGIApp, login: str | None) -> None:
        self.app = app
        self.login = login

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in REPLY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._refusal(scope) or self.app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self.login and not _has_login(headers, self.login):
            challenge = {"WWW-Authenticate": 'Basic realm="Cyclane", charset="UTF-8"'}
            return PlainTextResponse("Give the Prefect server's user and password.", HTTPStatus.UNAUTHORIZED, challenge)
        # The server holds a body to its stated length, so the limits need look at nothing else.
        if "transfer-encoding" in headers:
            return PlainTextResponse("Send the form with a Content-Length.", HTTPStatus.LENGTH_REQUIRED)
        if scope["path"] != UPLOAD_PATH and body_bytes(headers) > MAX_FORM_BYTES:
            return PlainTextResponse("That form is too long; shorten it.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return None


def body_bytes(headers: Headers) -> int:
    return int(headers.get("content-length", 0))


def _has_login(headers: Headers, login: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "basic" and hmac.compare_digest(given.encode(), base64.b64encode(login.encode()))
