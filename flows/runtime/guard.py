"""Keeps other sites' pages from using a server through the operator's browser.

Listening on loopback does not: a page can post a form or open a websocket there, and by pointing its own name at
127.0.0.1 it can read the replies too. The first shows in a request's Origin, and the second in its Host.
"""

import ipaddress
import socket
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from flows.runtime.addresses import is_loopback

DEFAULT_PORTS = {"http": 80, "https": 443}
FOREIGN_HOST = "This server does not answer to that name; if it is yours, give its address in the setting public_url."
FOREIGN_PAGE = "Another site's page may not use this server; if it is yours, give it in the setting public_url."


class Origin(NamedTuple):
    scheme: str
    name: str
    port: int


def origin_of(url: str) -> Origin | None:
    """None unless it is an HTTP or HTTPS address, with no login in it."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname or "@" in parts.netloc:
        return None
    return Origin(parts.scheme, parts.hostname, port or DEFAULT_PORTS[parts.scheme])


@dataclass(frozen=True)
class OwnNames:
    """What a server may be called. Its port is not among them, since a tunnel or a container may change that."""

    names: frozenset[str]
    public_origins: frozenset[Origin]
    is_on_network: bool

    @classmethod
    def of(cls, host: str, public_urls: list[str]) -> "OwnNames":
        """For a server that listens on `host`, and that people may also open at those addresses."""
        public_origins = frozenset(filter(None, map(origin_of, public_urls)))
        names = {origin.name for origin in public_origins}
        is_on_network = not is_loopback(host)
        if is_on_network:
            machine = socket.gethostname()
            names |= {host, machine, machine.partition(".")[0], socket.getfqdn()}
        return cls(frozenset(name.lower() for name in names), public_origins, is_on_network)

    def has(self, name: str) -> bool:
        # Only a name can be pointed at another machine, so any number that has led here is ours.
        return is_loopback(name) or name in self.names or (self.is_on_network and _is_ip_address(name))


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def refusal(headers: Headers, own: OwnNames) -> str | None:
    """Why the request is refused, or None if it may pass."""
    host = headers.get("host", "")
    asked_for = origin_of(f"http://{host}")
    if asked_for is None or not own.has(asked_for.name):
        return FOREIGN_HOST
    if "origin" in headers:
        # A proxy may have taken the TLS off.
        own_origins = {asked_for, origin_of(f"https://{host}"), *own.public_origins}
        return None if origin_of(headers["origin"]) in own_origins else FOREIGN_PAGE
    # An image, a script or a frame is fetched with no Origin. Following a link is all that another site may do.
    is_from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_from_elsewhere and headers.get("sec-fetch-dest") != "document":
        return FOREIGN_PAGE
    return None


class Guard:
    """Passes on to `app` every request and websocket that has no foreign Host or Origin."""

    def __init__(self, app: ASGIApp, own: OwnNames) -> None:
        self.app = app
        self.own = own

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reason = None if scope["type"] == "lifespan" else refusal(Headers(scope=scope), self.own)
        if reason is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(reason, HTTPStatus.FORBIDDEN)(scope, receive, send)
