"""Where a server listens, and the address at which it is then reached."""

import ipaddress
import socket

from schemas.errors import CyclaneError

# The dashboard's place on its server's port.
DASHBOARD_PATH = "/cyclane"
# A server that listens on every address is reached on loopback.
LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 is any free one."""
    family = socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise CyclaneError(f"{host}:{port} cannot be listened on ({error.strerror}); choose another --port.") from None


def root_url(host: str, listener: socket.socket) -> str:
    """Such as http://127.0.0.1:4200, for a socket that listens on `host`."""
    address = LOOPBACK_OF_WILDCARD.get(host, host)
    if _is_ipv6(address):
        address = f"[{address}]"
    port = listener.getsockname()[1]
    return f"http://{address}:{port}"


def _is_ipv6(host: str) -> bool:
    return ":" in host
