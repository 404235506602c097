"""The dashboard as one application: its pages, behind its password and the guard."""

from http import HTTPStatus
from pathlib import Path

import duckdb
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from flows.dashboard import files, models, today, voyage, warehouse, waypoint
from flows.dashboard.access import Access
from flows.dashboard.runs import Runs
from flows.dashboard.site import Site, take_turn
from flows.runtime.addresses import DASHBOARD_PATH
from flows.runtime.guard import Guard, OwnNames, origin_of
from schemas.errors import CyclaneError, damage_behind
from warehouse.home import Home

# `files` comes last, as it takes any address.
PAGES = (today, waypoint, warehouse, models, files)
NOT_FOUND = "There is nothing at this address. Briefings and checked voyages are deleted after a while."


def guarded_dashboard(home: Home, host: str, login: str | None, runs: Runs, beside: ASGIApp | None = None) -> ASGIApp:
    """The dashboard of a server that listens on `host`. What is not under its path goes to `beside`, if given."""
    dashboard = Access(_pages(Site(home, runs)), login)
    to_dashboard = RedirectResponse(f"{DASHBOARD_PATH}/")

    async def by_path(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if scope["type"] == "http" and path.startswith(f"{DASHBOARD_PATH}/"):
            await dashboard(scope, receive, send)
        elif beside and path != DASHBOARD_PATH:
            await beside(scope, receive, send)
        elif scope["type"] == "http":
            await to_dashboard(scope, receive, send)

    return Guard(by_path, OwnNames.of(host, public_urls(home)))


def public_urls(home: Home) -> list[str]:
    """The other addresses at which people open the server."""
    urls = {"public_url": home.settings.public_url, "dashboard_url": home.settings.dashboard_url}
    for name, url in urls.items():
        if url and not origin_of(url):
            raise CyclaneError(f"The setting {name} is not an address; write it as https://cyclane.example.org.")
    return [url for url in urls.values() if url]


def _pages(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.site = site
    app.mount(f"{DASHBOARD_PATH}/static", StaticFiles(directory=Path(__file__).with_name("static")))
    # Its slow requests wait in a line of their own.
    app.include_router(voyage.router, prefix=DASHBOARD_PATH)
    for page in PAGES:
        app.include_router(page.router, prefix=DASHBOARD_PATH, dependencies=[Depends(take_turn)])
    for kind in (CyclaneError, duckdb.Error, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _problem_page)
    return app


async def _problem_page(request: Request, error: Exception) -> Response:
    status, sentence = _status_and_sentence(error)
    return request.app.state.site.page("problem.html", status, sentence=sentence)


def _status_and_sentence(error: Exception) -> tuple[int, str]:
    """Raises the error again if it is a fault of ours, so that it is logged."""
    if damage := damage_behind(error):
        return HTTPStatus.SERVICE_UNAVAILABLE, str(damage)
    if isinstance(error, CyclaneError):
        return HTTPStatus.BAD_REQUEST, str(error)
    if isinstance(error, RequestValidationError):
        field = error.errors()[0]["loc"][-1]
        return HTTPStatus.BAD_REQUEST, f"The request's {field} is missing or wrong; go back, and load the page again."
    if isinstance(error, HTTPException):
        return error.status_code, NOT_FOUND if error.status_code == HTTPStatus.NOT_FOUND else error.detail
    if isinstance(error, OSError | duckdb.IOException):
        cure = "check the home's permissions and the free disk space, and run `cyclane verify`"
        return HTTPStatus.SERVICE_UNAVAILABLE, f"The home cannot be read or written; {cure}."
    raise error
