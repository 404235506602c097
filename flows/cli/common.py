"""What the commands share: the home, times as typed, and tables on standard output."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from schemas.errors import CyclaneError

if TYPE_CHECKING:
    from flows.modelling import Outcome
    from tasks.console import Section
    from warehouse.home import Home


def ready_home() -> "Home":
    """The home, with its catalog repaired if it was stale or the home has moved."""
    from warehouse.catalog import refresh_catalog
    from warehouse.home import MARKER_FILE, open_home

    home = open_home()
    # Delta Lake would retry a wrong endpoint for minutes, and then say little.
    if home.store.written_at(MARKER_FILE) is None:
        raise CyclaneError(f"{home.store.root} holds no warehouse; check AWS_ENDPOINT_URL.")
    refresh_catalog(home)
    return home


@contextmanager
def session(home: "Home") -> Iterator[None]:
    """Mistakes are looked for before this, since starting Prefect takes a while."""
    from flows.runtime.connection import prefect_session

    with prefect_session(home):
        yield


def parse_day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = None
    if not day or not 1800 <= day.year <= 2200:
        raise CyclaneError(f"{text!r} is not a day; write it as 2018-09-14.")
    return day


def parse_time(text: str) -> datetime:
    """UTC, unless the text gives an offset."""
    try:
        time = datetime.fromisoformat(re.sub(r"(?i)\s*(utc|z)$", "", text.strip()))
    except ValueError:
        time = None
    if not time or not 1800 <= time.year <= 2200:
        raise CyclaneError(f"{text!r} is not a time; write it as 2018-09-14T06:00, in UTC.")
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def print_table(title: str | None, headers: Sequence[str], rows: Sequence[Sequence[object]], null: str = "") -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, header in enumerate(headers):
        is_number = any(type(row[place]) in (int, float) for row in rows)
        table.add_column(header, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(null if value is None else str(value) for value in row))
    # A pipe has no width, and folding a value would break whatever reads it.
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000)
    if title:
        console.print(f"\n{title}", style="bold", soft_wrap=True)
    console.print(table)


def print_section(section: "Section", notes: Sequence[str] = ()) -> None:
    print_table(section.title, section.headers, section.rows)
    if notes:
        print("", *notes, sep="\n")


def print_outcomes(outcomes: "Sequence[Outcome]") -> None:
    for outcome in outcomes:
        print_section(outcome.table, outcome.notes)
