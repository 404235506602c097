"""What every page shares: the home, the templates, and the note that a form leaves for the page that follows it."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from flows.dashboard import words
from flows.dashboard.runs import Runs
from flows.runtime.addresses import DASHBOARD_PATH
from schemas.units import utc_now
from warehouse.home import Home

# Prefect's server draws on the same forty threads, and on the same processors.
PAGES_AT_ONCE = 4
VOYAGES_AT_ONCE = 2
NOTICES_KEPT = 100

TEMPLATES = Environment(
    loader=PackageLoader("flows.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(words.FILTERS)


class Notice(NamedTuple):
    """What a form did. An address holds only its token, so that no link can put words on a page."""

    token: str
    # It is shown as plain text, unless it is Markup.
    sentence: str
    # The page of the run that it started.
    run_url: str | None


@dataclass
class Site:
    home: Home
    runs: Runs
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=NOTICES_KEPT))
    page_turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(PAGES_AT_ONCE))
    voyage_turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(VOYAGES_AT_ONCE))

    def page(self, template: str, status: int = HTTPStatus.OK, done: str = "", **values: object) -> HTMLResponse:
        """The template, filled in. `done` is the token of the notice to show."""
        html = TEMPLATES.get_template(template).render(
            root=DASHBOARD_PATH,
            now=utc_now(),
            is_simulated=self.home.is_simulated,
            prefect_url=self.runs.ui_url,
            notice=next((notice for notice in list(self.notices) if notice.token == done), None),
            **values,
        )
        return HTMLResponse(html, status)

    def done(self, path: str, sentence: str, run_url: str | None = None) -> RedirectResponse:
        """Sends the browser on to a page that says what was done, so that reloading does not do it again."""
        notice = Notice(secrets.token_hex(8), sentence, run_url)
        self.notices.append(notice)
        return RedirectResponse(f"{DASHBOARD_PATH}{path}?done={notice.token}", HTTPStatus.SEE_OTHER)


async def _site_of(request: Request) -> Site:
    return request.app.state.site


ThisSite = Annotated[Site, Depends(_site_of)]


async def take_turn(site: ThisSite) -> AsyncIterator[None]:
    async with site.page_turns:
        yield
