"""The Check a voyage page. A child process reads the route and assesses it: see voyage_job.py."""

import asyncio
import io
import re
import sys
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile

from flows.dashboard.access import MAX_FORM_BYTES, body_bytes
from flows.dashboard.checks import LABELS, Check, Outcome
from flows.dashboard.freshness import is_stale
from flows.dashboard.site import Site, ThisSite, take_turn
from flows.runtime.addresses import DASHBOARD_PATH
from schemas.errors import CyclaneError, DamageError
from schemas.tables import SHIPS
from tasks.sources.formats.text import MB
from tasks.voyage.routes.route import MAX_ROUTE_BYTES
from warehouse.query import query_table

JOB_DEADLINE_S = 300
MAX_FIELD_CHARACTERS = 100
MORE_FIELDS = ("accept", "speed_range", "schedule", "encoding")
PASTED_NAME = "Pasted route"
TOO_LARGE = f"The route is more than {MAX_ROUTE_BYTES // MB} MB; give a file that holds only the route."
FLEET = "SELECT ship, route_name FROM stored ORDER BY ship"

Ship = Annotated[str, Form()]
TURN = [Depends(take_turn)]

router = APIRouter()


@router.get("/voyage", dependencies=TURN)
def show_form(site: ThisSite, done: str = "", kept: str = "") -> Response:
    """`kept` is the token of an earlier check to start from."""
    check = Check.find(site.home, kept)
    # A voyage can be checked without the fleet. Today says when that is damaged.
    ships = None
    with suppress(DamageError):
        ships = [{"ship": ship, "route_name": name} for ship, name in query_table(site.home, SHIPS, FLEET)]
    return _form_page(site, check.form if check else {}, check, done=done, ships=ships)


def _form_page(
    site: Site, form: dict[str, str], kept: Check | None, problem: str = "", done: str = "", ships: list | None = None
) -> Response:
    status = HTTPStatus.BAD_REQUEST if problem else HTTPStatus.OK
    layout = {"labels": LABELS, "more_fields": MORE_FIELDS, "max_mb": MAX_ROUTE_BYTES // MB}
    return site.page("voyage.html", status, done, form=form, kept=kept, problem=problem, ships=ships, **layout)


@router.post("/voyage")
async def check_voyage(site: ThisSite, request: Request) -> Response:
    if body_bytes(request.headers) > MAX_ROUTE_BYTES + MAX_FORM_BYTES:
        return _form_page(site, {}, None, TOO_LARGE)
    async with request.form(max_files=1, max_fields=len(LABELS) + 3, max_part_size=MAX_ROUTE_BYTES) as posted:
        form = _filled_fields(posted)
        check = None
        try:
            check = await run_in_threadpool(_new_check, site, posted, form)
            await _run_job(site, "check", check.token)
        except CyclaneError as error:
            return _form_page(site, form, check, str(error))
    return RedirectResponse(f"{DASHBOARD_PATH}/voyage/{check.token}", HTTPStatus.SEE_OTHER)


def _text(posted: FormData, name: str) -> str:
    value = posted.get(name)
    return value.strip() if isinstance(value, str) else ""


def _filled_fields(posted: FormData) -> dict[str, str]:
    return {name: _text(posted, name) for name in LABELS if _text(posted, name)}


def _new_check(site: Site, posted: FormData, form: dict[str, str]) -> Check:
    for name, text in form.items():
        if len(text) > MAX_FIELD_CHARACTERS:
            raise CyclaneError(f"“{LABELS[name]}” has more than {MAX_FIELD_CHARACTERS} characters; shorten it.")
    file_name, content = _route_of(site, posted)
    with content:
        return Check.create(site.home, file_name, content, form)


def _route_of(site: Site, posted: FormData) -> tuple[str, BinaryIO]:
    """The name and the content of the route that is uploaded, pasted, or kept from an earlier check."""
    upload = posted.get("route_file")
    pasted = _text(posted, "route_text")
    if isinstance(upload, UploadFile) and upload.filename:
        if pasted:
            raise CyclaneError("There is both a file and a pasted route; give one of them.")
        return upload.filename, upload.file
    if pasted:
        # Pasted text is UTF-8, whatever its XML still declares.
        undeclared = re.sub(r"\A<\?xml[^>]{0,200}\?>", "", pasted)
        return PASTED_NAME, io.BytesIO(undeclared.encode(errors="replace"))
    if kept := Check.find(site.home, _text(posted, "kept")):
        return kept.route_path.name, kept.route_path.open("rb")
    raise CyclaneError("There is no route; choose its file, or paste it.")


async def _run_job(site: Site, job: str, token: str = "", ship: str = "") -> None:
    """Runs one of voyage_job.py's jobs, and raises what it refuses. Its log goes to the server's."""
    # -P keeps a `tasks.py` in the working folder from shadowing ours.
    command = [sys.executable, "-P", "-m", "flows.dashboard.voyage_job", job, str(site.home.path), token]
    pipe = asyncio.subprocess.PIPE
    async with site.voyage_turns:
        process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
        try:
            refusal, _ = await asyncio.wait_for(process.communicate(ship.encode(errors="replace")), JOB_DEADLINE_S)
        except TimeoutError:
            raise CyclaneError(f"That took more than {JOB_DEADLINE_S // 60} minutes; try again later.") from None
        finally:
            if process.returncode is None:
                process.kill()
    if process.returncode:
        raise CyclaneError(refusal.decode().strip() or "That failed for a reason of our own; the server's log has it.")


def _finished(site: Site, token: str) -> tuple[Check, Outcome]:
    check = Check.find(site.home, token)
    outcome = check.outcome if check else None
    if check is None or outcome is None:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    return check, outcome


@router.get("/voyage/{token}", dependencies=TURN)
def show_checked(site: ThisSite, token: str) -> Response:
    _, outcome = _finished(site, token)
    return site.page("checked.html", token=token, outcome=outcome, is_stale=is_stale(outcome.issued_at))


@router.get("/voyage/{token}/{name}", dependencies=TURN)
def download_advice(site: ThisSite, token: str, name: str) -> Response:
    check, outcome = _finished(site, token)
    if name not in outcome.advice_files:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    file_name = f"{check.route_path.stem} {name}"
    return FileResponse(check.folder / name, media_type="application/octet-stream", filename=file_name)


@router.post("/voyage/{token}/fleet")
async def add_to_fleet(site: ThisSite, token: str, ship: Ship) -> Response:
    check, _ = _finished(site, token)
    await _run_job(site, "add", check.token, ship)
    return site.done("/", f"{ship} is in the fleet, and every live run will assess it.")


@router.get("/fleet/remove", dependencies=TURN)
def ask_to_remove(site: ThisSite, ship: str) -> Response:
    if ship not in dict(query_table(site.home, SHIPS, FLEET)):
        raise HTTPException(HTTPStatus.NOT_FOUND)
    return site.page("remove_ship.html", ship=ship)


@router.post("/fleet/remove")
async def remove_from_fleet(site: ThisSite, ship: Ship) -> Response:
    await _run_job(site, "remove", ship=ship)
    return site.done("/voyage", f"{ship} has left the fleet.")
