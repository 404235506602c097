"""Opening the dashboard in this process, and reading its pages as a person would."""

import html
import re

from starlette.testclient import TestClient

from flows.dashboard.app import guarded_dashboard
from flows.dashboard.runs import Runs


def client_of(home, login=None, prefect_url=None):
    app = guarded_dashboard(home, "127.0.0.1", login, Runs(prefect_url))
    return TestClient(app, base_url="http://127.0.0.1:4200/cyclane/")


def text_of(reply, section=None):
    """The words of the page, or of its section with that id."""
    markup = re.search(rf'id="{section}"[^>]*>(.*?)</section>', reply.text, re.DOTALL)[1] if section else reply.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def headline_of(reply):
    """The banner's kind and its heading."""
    kind, heading = re.search(r'class="banner (\w+)">.*?<h1>(.*?)</h1>', reply.text, re.DOTALL).groups()
    return kind, " ".join(html.unescape(heading).split())


def press(client, reply, label):
    """Submits the form whose button has that label."""
    (form,) = [each for each in re.findall(r"<form.*?</form>", reply.text, re.DOTALL) if label in each]
    fields = {name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', form)}
    return client.post(re.search(r'action="/cyclane/([^"]*)"', form)[1], data=fields)
