import subprocess
import sys
from dataclasses import replace

import pytest

from schemas.errors import CyclaneError
from tests.flows.dashboard.pages import client_of

PAGES = ["", "voyage", "warehouse", "models"]


def test_every_page_of_an_empty_home_opens_and_asks_for_nothing_outside(home):
    client = client_of(home)
    for path in PAGES:
        reply = client.get(path)
        assert reply.status_code == 200 and "://" not in reply.text
        assert reply.headers["content-security-policy"].startswith("default-src 'self'")
    assert client.get("http://127.0.0.1:4200/").url.path == "/cyclane/"
    assert client.get("static/dashboard.css").headers["content-type"].startswith("text/css")


def test_the_password_guards_pages_files_and_forms(home):
    (home.folder("reports") / "a.html").write_text("report")
    client = client_of(home, login="ops:sécret")
    for auth in (None, ("ops", "wrong"), ("ops", "")):
        assert {client.get(path, auth=auth).status_code for path in [*PAGES, "reports/a.html"]} == {401}
        assert client.post("models/promote", auth=auth).headers["www-authenticate"].startswith("Basic")
    assert client.get("reports/a.html", auth=("ops", "sécret")).text == "report"


def test_another_sites_page_can_neither_read_nor_post(home):
    client = client_of(home)
    assert client.get("models", headers={"Host": "other.example"}).status_code == 403
    assert client.post("models/promote", headers={"Origin": "https://other.example"}).status_code == 403


def test_a_public_address_that_is_not_one_is_refused_at_the_start(home):
    settings = home.settings.model_copy(update={"public_url": "cyclane.example"})
    with pytest.raises(CyclaneError, match="public_url is not an address"):
        client_of(replace(home, settings=settings))


def test_it_serves_the_files_for_people_and_nothing_else(home):
    for name in ("reports/a b.html", "briefings/b.geojson", "plots/c.png", "data-docs/d.html"):
        (home.folder(name.split("/")[0]) / name.split("/")[1]).write_text("served")
        reply = client_of(home).get(name)
        policy = reply.headers["content-security-policy"]
        assert reply.text == "served" and policy.startswith("sandbox") and "script" not in policy
    secret = home.folder("inbox") / "secret.html"
    secret.write_text("secret")
    (home.path / "reports" / "link.html").symlink_to(secret)
    (home.path / "reports" / "notes.toml").write_text("secret")
    client = client_of(home)
    for path in (
        "home.json",
        "inbox/secret.html",
        "reports/link.html",
        "reports/notes.toml",
        "reports/",
        "reports/%2e%2e/inbox/secret.html",
        "%2e/inbox/secret.html",
        f"reports/{secret}",
        "reports/a%00.html",
        f"reports/{'a' * 5000}.html",
        "static/%2e%2e/app.py",
        "docs",
    ):
        assert client.get(path).status_code == 404, path


def test_a_form_is_held_to_a_length(home):
    client = client_of(home)
    assert client.post("models/promote", data={"model_id": "x" * 200_000}).status_code == 413
    assert client.post("models/promote", content=iter([b"model_id=x"])).status_code == 411


@pytest.mark.slow
def test_the_server_loads_no_model():
    code = "import sys, flows.dashboard.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "transformers", "great_expectations", "matplotlib"} & set(loaded)
