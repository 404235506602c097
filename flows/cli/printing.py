"""Standard output: its tables, and the filter that keeps control characters from the terminal."""

import io
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

from rich import box
from rich.table import Table

from tasks.console import LiteralConsole, Section, printable

if TYPE_CHECKING:
    from flows.outcome import Outcome

# A pipe has no width, and folding a value would break whatever reads it.
PIPE_WIDTH = 10_000


class PrintableOutput(io.TextIOBase):
    """Stands for standard output while a command runs, so that no `print` can pass on a name's control characters."""

    def __init__(self, stream: TextIO) -> None:
        # Rich writes past a wrapper to the stream of this name, so a table keeps its bold headers.
        self.rich_proxied_file = stream

    def write(self, text: str) -> int:
        """Line feeds at the text's ends are layout. One within it may be a name's, and would forge a line."""
        line = text.strip("\n")
        self.rich_proxied_file.write(text.replace(line, printable(line), 1))
        return len(text)

    def flush(self) -> None:
        self.rich_proxied_file.flush()

    def fileno(self) -> int:
        return self.rich_proxied_file.fileno()

    def isatty(self) -> bool:
        return self.rich_proxied_file.isatty()


def output_for_data() -> TextIO:
    """Standard output for what a program will read, such as CSV. It is filtered only if it is a terminal."""
    if isinstance(sys.stdout, PrintableOutput) and not sys.stdout.isatty():
        return sys.stdout.rich_proxied_file
    return sys.stdout


def print_lines(text: str) -> None:
    """Prints text whose every line feed is meant, such as JSON."""
    print(*text.split("\n"), sep="\n", flush=True)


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
    console = LiteralConsole(width=width)
    if title:
        console.line()
        console.print(title, style="bold", soft_wrap=True)
    console.print(table)


def print_section(section: Section, notes: Sequence[str] = ()) -> None:
    print_table(section.title, section.headers, section.rows)
    if notes:
        print("", *notes, sep="\n")


def print_outcomes(outcomes: "Sequence[Outcome]") -> None:
    for outcome in outcomes:
        print_section(outcome.table, outcome.notes)
