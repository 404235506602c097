"""`cyclane voyage`. It starts no Prefect server."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from flows.cli.actions.checks import ready_home
from flows.cli.parsing import parse_time
from flows.cli.printing import print_lines, print_section
from schemas.errors import CyclaneError, RefusedError
from schemas.units import utc_now
from tasks.console import log
from tasks.voyage import tables, words
from tasks.voyage.advice import require_route_suffix, write_plan
from tasks.voyage.answer import SCOPE, Answer, answer_voyage
from tasks.voyage.plain_text import plain_text
from tasks.voyage.request import VoyageRequest, parse_position, parse_speed_range
from tasks.voyage.routes import Route, read_route
from tasks.voyage.run import Briefing, refresh_feeds, weather_at, write_briefing
from tasks.voyage.under_way import remaining_passage


@dataclass(frozen=True)
class Outputs:
    """How the answer is printed, and the files that are asked for."""

    as_json: bool = False
    as_text: bool = False
    briefing: Path | None = None
    advice: Path | None = None


def issue_time(at: str) -> datetime:
    """The time of --at, or else the present minute."""
    issued_at = parse_time(at) if at else utc_now().replace(second=0, microsecond=0)
    if issued_at > utc_now():
        raise CyclaneError("--at is in the future, and replays only the past; give a later departure with --depart.")
    return issued_at


def request_of(
    issued_at: datetime,
    *,
    depart: str,
    speed_kt: float | None,
    position: str,
    limit_kt: float | None,
    accept_percent: float,
    speed_range: str,
    schedule_id: str | None,
    encoding: str | None,
    wants_advice: bool = True,
) -> VoyageRequest:
    """The options as they were typed. `now`, and the time of a position, are the issue time."""
    return VoyageRequest(
        departs_at=_departure_time(depart, issued_at),
        speed_kt=speed_kt,
        limit_kt=limit_kt,
        accept_percent=accept_percent,
        position=parse_position(position) if position else None,
        position_at=issued_at if position else None,
        speed_range_kt=parse_speed_range(speed_range) if speed_range else None,
        schedule_id=schedule_id,
        encoding=encoding,
        wants_advice=wants_advice,
    )


def _departure_time(depart: str, issued_at: datetime) -> datetime | None:
    if not depart:
        return None
    if depart.strip().lower() == "now":
        return issued_at
    return parse_time(depart)


def assess_voyages(
    route_paths: list[Path],
    request: VoyageRequest,
    issued_at: datetime,
    outputs: Outputs,
    *,
    is_replay: bool,
    is_offline: bool,
) -> list[str]:
    """Briefs each route on one draw of the scenarios. Returns their statuses: assessed, partial or unknown."""
    _require_possible(outputs, route_paths)
    if outputs.advice and not request.wants_advice:
        raise CyclaneError("--save-advice and --no-advice do not go together; give one of them.")
    routes = [checked_route(path, request, issued_at, is_named=len(route_paths) > 1) for path in route_paths]

    home = ready_home()
    if not is_replay and not is_offline:
        refresh_feeds(home)
    weather = weather_at(home, issued_at, is_replay)
    answers = [answer_voyage(weather, route, request, is_replay, home.is_simulated) for route in routes]
    briefings = [write_briefing(home, answer, outputs.briefing) for answer in answers]
    advice_path = _save_advice(answers[0], outputs.advice) if outputs.advice else None

    if outputs.as_json:
        summaries = [{**each.summary, "saved_advice": advice_path and str(advice_path)} for each in briefings]
        print_lines(json.dumps(summaries if len(summaries) > 1 else summaries[0], indent=1))
    elif outputs.as_text:
        print_lines("\n----\n\n".join(map(plain_text, answers)).removesuffix("\n"))
    elif len(briefings) > 1:
        _print_comparison(briefings)
    else:
        print_briefing(briefings[0])
    return [answer.status for answer in answers]


def _require_possible(outputs: Outputs, route_paths: list[Path]) -> None:
    if outputs.as_json and outputs.as_text:
        raise CyclaneError("--json and --text do not go together; give one of them.")
    if len(route_paths) > 1 and (outputs.briefing or outputs.advice):
        raise CyclaneError("--output and --save-advice each name one file; give one route, or leave them out.")
    briefing = outputs.briefing
    if briefing and (briefing.suffix.lower() not in (".html", ".htm") or not _can_be_file(briefing)):
        raise CyclaneError(f"{briefing} cannot be the briefing; name an .html file in a folder that exists.")
    if outputs.advice:
        require_route_suffix(outputs.advice)
        if not _can_be_file(outputs.advice):
            raise CyclaneError(f"{outputs.advice} cannot hold the advice; name a file in a folder that exists.")
        if outputs.advice.resolve() == route_paths[0].resolve():
            raise CyclaneError("--save-advice would overwrite the route itself; name another file.")


def _can_be_file(path: Path) -> bool:
    return path.parent.is_dir() and not path.is_dir()


def checked_route(path: Path, request: VoyageRequest, issued_at: datetime, is_named: bool = False) -> Route:
    """Finds any mistake before the feeds are read. With `is_named`, every one says which file it is in."""
    if not path.is_file():
        raise CyclaneError(f"{path} is not a file; check its path.")
    try:
        route = read_route(path, request.encoding, request.schedule_id)
        remaining_passage(route, request, issued_at)
    except CyclaneError as error:
        if is_named or isinstance(error, RefusedError):
            raise CyclaneError(f"{path.name} is refused: {error}") from None
        raise
    return route


def _save_advice(answer: Answer, path: Path) -> Path | None:
    """Writes the best plan and returns its path, or says why there is none."""
    if answer.advice and answer.advice.best:
        write_plan(answer.advice.best, path)
        log.info("The advised plan is in %s.", path)
        return path
    cause = "No plan is within the accepted chance" if answer.advice else "Only an `avoid` is given a plan"
    stale = " The file that is there is from an earlier run." if path.exists() else ""
    log.warning("%s, so %s is not written.%s", cause, path, stale)
    return None


def print_briefing(briefed: Briefing) -> None:
    """Prints the answer in words and tables, and where its files are."""
    answer = briefed.answer
    _print_opening(answer)
    _print_paragraph(words.notes(answer))
    for storm in words.storms(answer):
        _print_paragraph([*storm.encounter, *storm.facts])
    _print_paragraph(words.other_storms(answer))
    for make_table in (tables.chances_table, tables.plans_table, tables.points_table, tables.departures_table):
        if table := make_table(answer):
            print_section(table)
    print_section(tables.inputs_table(answer), [*tables.input_notes(answer), SCOPE])
    print(f"Briefing: {briefed.html_path}")
    print(f"GeoJSON: {briefed.geojson_path}")


def _print_comparison(briefings: list[Briefing]) -> None:
    answers = [briefed.answer for briefed in briefings]
    print_section(tables.comparison_table(answers))
    for briefed in briefings:
        print("", "----", sep="\n")
        _print_opening(briefed.answer)
        _print_paragraph([*words.notes(briefed.answer), f"Briefing: {briefed.html_path}"])
    input_notes = [note for answer in answers for note in tables.input_notes(answer)]
    _print_paragraph([*dict.fromkeys(input_notes), SCOPE])


def _print_opening(answer: Answer) -> None:
    print(words.headline(answer), *words.expectation(answer), sep="\n")
    _print_paragraph([words.title(answer), words.timing(answer)])
    for sentences in (words.advice(answer), words.alarms(answer), words.unknowns(answer)):
        _print_paragraph(sentences)


def _print_paragraph(sentences: list[str]) -> None:
    if sentences:
        print("", *sentences, sep="\n")
