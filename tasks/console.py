"""The log, progress bars and tables. The first two go to standard error, leaving standard output to results."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

log = logging.getLogger("cyclane")
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


@dataclass(frozen=True)
class Section:
    """A table with a title, for a terminal, a page or a Prefect artifact."""

    title: str
    headers: list[str]
    rows: list[tuple]


class ConsoleHandler(logging.Handler):
    """Prints above any running bar."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage(), soft_wrap=True, style="yellow" if record.levelno > logging.INFO else None)


def show_log() -> None:
    log.setLevel(logging.INFO)
    log.propagate = False
    if not any(isinstance(handler, ConsoleHandler) for handler in log.handlers):
        log.addHandler(ConsoleHandler())


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. The bar shows only on a terminal."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=total)
        yield lambda steps: progress.advance(task, steps)
