"""Tables on standard output."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from tasks.console import Section

if TYPE_CHECKING:
    from flows.outcome import Outcome

# A pipe has no width, and folding a value would break whatever reads it.
PIPE_WIDTH = 10_000


def print_table(title: str | None, headers: Sequence[str], rows: Sequence[Sequence[object]], null: str = "") -> None:
    """Prints the rows with numbers to the right, and `null` in place of None."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        has_numbers = any(type(row[index]) in (int, float) for row in rows)
        table.add_column(header, justify="right" if has_numbers else "left", overflow="fold")
    for row in rows:
        cells = [null if value is None else str(value) for value in row]
        table.add_row(*cells)
    width = None if sys.stdout.isatty() else PIPE_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    if title:
        console.print(f"\n{title}", style="bold", soft_wrap=True)
    console.print(table)


def print_section(section: Section, notes: Sequence[str] = ()) -> None:
    print_table(section.title, section.headers, section.rows)
    if notes:
        print("", *notes, sep="\n")


def print_outcomes(outcomes: "Sequence[Outcome]") -> None:
    for outcome in outcomes:
        print_section(outcome.table, outcome.notes)
