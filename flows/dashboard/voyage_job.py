"""The child process that voyage.py starts. Its arguments are `check`, `add` or `remove`, the home, and a check's token.

A ship's name comes on standard input. A refusal is printed as one sentence, and ends it with 1.
"""

import re
import sys
from datetime import datetime
from pathlib import Path

from flows.cli.actions.voyage import checked_route, issue_time, request_of
from flows.dashboard.checks import LABELS, Check, Outcome
from flows.dashboard.freshness import is_stale
from schemas.errors import CyclaneError, damage_behind
from tasks.reports.overview import read_overview
from tasks.voyage.advice import write_plan
from tasks.voyage.answer import Answer, answer_voyage
from tasks.voyage.fleet.assess import assess_fleet, present_weather
from tasks.voyage.fleet.ships import add_ship, remove_ship
from tasks.voyage.overview import write_overview
from tasks.voyage.request import DEFAULT_ACCEPT_PERCENT, VoyageRequest
from tasks.voyage.run import refresh_feeds, weather_at, write_briefing
from warehouse.home import Home, open_home

ADVICE_FILES = ["advice.rtz", "advice.gpx", "advice.csv"]


def check_voyage(home: Home, check: Check) -> None:
    """Writes the briefing and the advice, as `cyclane voyage` does."""
    issued_at = issue_time("")
    request = _request(check.form, issued_at)
    route = checked_route(check.route_path, request, issued_at)
    refresh_feeds(home)
    weather = weather_at(home, issued_at, is_replay=False)
    answer = answer_voyage(weather, route, request, is_simulated=home.is_simulated)
    briefing = write_briefing(home, answer).html_path.name
    advice_files = _write_advice(answer, check.folder)
    check.record(Outcome(route_name=route.name, issued_at=issued_at, briefing=briefing, advice_files=advice_files))


def _write_advice(answer: Answer, folder: Path) -> list[str]:
    if not answer.advice or not answer.advice.best:
        return []
    for name in ADVICE_FILES:
        write_plan(answer.advice.best, folder / name)
    return ADVICE_FILES


def add_to_fleet(home: Home, check: Check, name: str) -> None:
    """Stores the ship, assesses it and puts it on the map. Its `now` and its position's time are the check's."""
    assert check.outcome
    checked_at = check.outcome.issued_at
    request = _request(check.form, checked_at)
    ship = add_ship(home, name, checked_route(check.route_path, request, checked_at), request)
    refresh_feeds(home)
    weather = present_weather(home)
    assess_fleet(home, weather, [ship.name])
    write_overview(home, weather)


def remove_from_fleet(home: Home, name: str) -> None:
    """Also takes the ship off the map, unless that is out of date: no feed is read, so it must not look new."""
    remove_ship(home, name)
    overview = read_overview(home)
    if overview and not is_stale(overview.issued_at):
        write_overview(home, weather_at(home, overview.issued_at, is_replay=False))


def _request(form: dict[str, str], issued_at: datetime) -> VoyageRequest:
    accept_percent = _number(form, "accept")
    return request_of(
        issued_at,
        depart=form.get("depart", ""),
        speed_kt=_number(form, "speed"),
        position=form.get("position", ""),
        limit_kt=_number(form, "limit"),
        accept_percent=DEFAULT_ACCEPT_PERCENT if accept_percent is None else accept_percent,
        speed_range=form.get("speed_range", ""),
        schedule_id=form.get("schedule"),
        encoding=form.get("encoding"),
    )


def _number(form: dict[str, str], name: str) -> float | None:
    try:
        return float(form[name]) if name in form else None
    except ValueError:
        raise CyclaneError(f"“{LABELS[name]}” is {form[name]!r}, which is not a number; give it in digits.") from None


def in_forms_words(sentence: str) -> str:
    """The sentence with each of `cyclane voyage`'s options called by its field's label."""

    def label(option: re.Match) -> str:
        name = option[1].replace("-", "_")
        return f"“{LABELS[name]}”" if name in LABELS else f"`cyclane voyage {option[0]}`"

    return re.sub(r"(?<![\w`-])--([a-z][a-z-]*+)(?!\.\w)", label, sentence)


def _do(job: str, home: Home, token: str, ship: str) -> None:
    if job == "remove":
        remove_from_fleet(home, ship)
        return
    check = Check.find(home, token)
    assert check
    if job == "add":
        add_to_fleet(home, check, ship)
    else:
        check_voyage(home, check)


def main(job: str, home_path: str, token: str) -> None:
    try:
        _do(job, open_home(Path(home_path)), token, ship=sys.stdin.buffer.read().decode())
    except Exception as error:
        refusal = error if isinstance(error, CyclaneError) else damage_behind(error)
        if refusal is None:
            raise
        sys.stdout.buffer.write(in_forms_words(str(refusal)).encode(errors="replace"))
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
