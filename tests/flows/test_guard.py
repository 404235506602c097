"""Forged headers, sent to an application in this process and to this run's own Prefect server."""

import socket

import pytest
import requests
from starlette.datastructures import Headers
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from flows.runtime.guard import FOREIGN_HOST, FOREIGN_PAGE, OwnNames, refusal

LOOPBACK = OwnNames.of("127.0.0.1", [])
BEHIND_PROXY = OwnNames.of("127.0.0.1", ["https://Cyclane.example/"])


def judged(own, host, **headers):
    return refusal(Headers({"host": host} | {name.replace("_", "-"): value for name, value in headers.items()}), own)


@pytest.mark.parametrize("host", ["127.0.0.1:4200", "localhost:9000", "LOCALHOST", "[::1]:4200"])
def test_loopback_answers_to_its_own_names_on_any_port_of_a_tunnel(host):
    assert judged(LOOPBACK, host) is None
    assert judged(LOOPBACK, host, origin=f"http://{host}") is None


@pytest.mark.parametrize(
    "host",
    ["other.example:4200", "127.0.0.1.other.example", "localhost.example", "x@localhost", "192.0.2.7", "", "[", "a:b"],
)
def test_a_foreign_host_is_refused_even_when_the_origin_agrees_with_it(host):
    assert judged(LOOPBACK, host) == judged(LOOPBACK, host, origin=f"http://{host}") == FOREIGN_HOST


@pytest.mark.parametrize(
    "origin", ["https://other.example", "null", "", "http://127.0.0.1", "http://127.0.0.1:8888", "file://"]
)
def test_a_foreign_origin_is_refused_and_another_port_of_loopback_is_foreign(origin):
    assert judged(LOOPBACK, "127.0.0.1:4200", origin=origin) == FOREIGN_PAGE


def test_another_site_may_link_to_a_page_but_not_embed_it():
    assert judged(LOOPBACK, "localhost", sec_fetch_site="cross-site", sec_fetch_dest="document") is None
    assert judged(LOOPBACK, "localhost", sec_fetch_site="same-origin", sec_fetch_dest="iframe") is None
    for use in ("iframe", "image", "script", "empty"):
        assert judged(LOOPBACK, "localhost", sec_fetch_site="same-site", sec_fetch_dest=use) == FOREIGN_PAGE


@pytest.mark.parametrize("host", ["cyclane.example", "cyclane.example:443", "127.0.0.1:4200"])
def test_a_proxy_may_keep_the_public_host_or_replace_it(host):
    assert judged(BEHIND_PROXY, host, origin="https://cyclane.example") is None
    assert judged(BEHIND_PROXY, host, origin="https://cyclane.example:8443") == FOREIGN_PAGE


def test_a_server_on_the_network_also_answers_to_numbers_and_to_its_machines_name(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "Ops1")
    monkeypatch.setattr(socket, "getfqdn", lambda: "ops1.fleet.example")
    own = OwnNames.of("0.0.0.0", [])
    for host in ("192.0.2.7:4200", "[2001:db8::7]:4200", "ops1:4200", "ops1.fleet.example:4200"):
        assert judged(own, host, origin=f"http://{host}") is None
    assert judged(own, "other.example:4200") == FOREIGN_HOST
    assert judged(own, "192.0.2.7:4200", origin="http://192.0.2.8:4200") == FOREIGN_PAGE


def test_prefects_api_and_websockets_are_guarded(prefect_url):
    own_origin = prefect_url.removesuffix("/api")

    def status(**headers):
        return requests.post(f"{prefect_url}/flows/count", headers=headers).status_code

    assert status() == status(Origin=own_origin) == 200
    assert status(Origin="https://other.example") == status(Host="other.example") == 403
    events_url = prefect_url.replace("http", "ws") + "/events/in"
    with connect(events_url, origin=own_origin, proxy=None) as websocket:
        assert websocket.response.status_code == 101
    with pytest.raises(InvalidStatus, match="403"), connect(events_url, origin="https://other.example", proxy=None):
        pass
