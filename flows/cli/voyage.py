"""`cyclane voyage`. It starts no Prefect server."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.common import parse_time, print_section, ready_home
from flows.cli.data import Encoding
from schemas.errors import CyclaneError, RefusedError
from schemas.units import utc_now

if TYPE_CHECKING:
    from tasks.voyage.run import Briefed

EXIT_CODES = {"assessed": 0, "partial": 3, "unknown": 4}


def voyage(
    route: Annotated[Path, typer.Argument(metavar="ROUTE", help="RTZ, GPX, or CSV with latitude,longitude.")],
    depart: Annotated[str, typer.Option(metavar="TIME", help="UTC, or now. Default: the route's own.")] = "",
    speed: Annotated[float | None, typer.Option(metavar="KNOTS", help="Default: the route's schedule.")] = None,
    at: Annotated[str, typer.Option(metavar="TIME", help="Replay what was known then. Default: now.")] = "",
    limit: Annotated[float | None, typer.Option(metavar="KNOTS", help="The ship's own wind limit.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Do not refresh the live tracks.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The .html briefing. Default: in the home.")
    ] = None,
    schedule: Annotated[str | None, typer.Option(metavar="ID", help="An RTZ schedule. Default: the first.")] = None,
    encoding: Encoding = None,
) -> None:
    """What will the storms do to this passage? Exits with 0 if assessed, 3 if partial and 4 if unknown."""
    from tasks.voyage.answer import answer_voyage, require_future
    from tasks.voyage.passage import plan_passage
    from tasks.voyage.routes import read_route
    from tasks.voyage.run import refresh_tracks, write_briefing

    _require_sense(route, speed, limit, output)
    issued_at = parse_time(at) if at else utc_now().replace(second=0, microsecond=0)
    if issued_at > utc_now():
        raise CyclaneError("--at is in the future, and replays only the past; give a later departure with --depart.")
    departs_at = issued_at if depart.strip().lower() == "now" else parse_time(depart) if depart else None
    try:
        passage = plan_passage(read_route(route, encoding, schedule), departs_at, speed)
    except RefusedError as error:
        raise CyclaneError(f"{route.name} is refused: {error}") from None
    require_future(passage, issued_at)
    home = ready_home()
    if not (at or offline):
        refresh_tracks(home)
    briefed = write_briefing(home, answer_voyage(home, passage, issued_at, limit, bool(at)), output)
    print(json.dumps(briefed.summary, indent=1)) if as_json else print_briefed(briefed)
    raise typer.Exit(EXIT_CODES[briefed.summary["status"]])


def _require_sense(route: Path, speed_kt: float | None, limit_kt: float | None, output: Path | None) -> None:
    from tasks.voyage.assess import FLOOR_KT
    from tasks.voyage.passage import SPEED_LIMITS_KT

    if not route.is_file():
        raise CyclaneError(f"{route} is not a file; check its path.")
    for name, value, (low, high) in (("speed", speed_kt, SPEED_LIMITS_KT), ("limit", limit_kt, (FLOOR_KT, 250))):
        if value is not None and not low <= value <= high:
            raise CyclaneError(f"--{name} {value:g} is not from {low:g} to {high:g}; give it in knots.")
    if output and (output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir()):
        raise CyclaneError(f"{output} cannot be the briefing; name an .html file in a folder that exists.")


def print_briefed(briefed: "Briefed") -> None:
    from tasks.voyage import words
    from tasks.voyage.answer import SCOPE

    answer = briefed.answer
    print("", words.title(answer), words.timing(answer), *words.findings(answer), sep="\n")
    for table in words.tables(answer):
        print_section(table)
    print("", SCOPE, f"Briefing: {briefed.summary['briefing']}", f"GeoJSON: {briefed.summary['geojson']}", sep="\n")
