"""The log, progress bars, named steps and tables. The first two go to standard error, leaving output to results."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

T = TypeVar("T")

# What a terminal obeys instead of showing: every control character, and the marks that break or reverse a line.
# The last range is how Python holds those bytes of a file's name that are not UTF-8.
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with each control character spelt out, as Python would write it. So it is one line."""
    return CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class LiteralConsole(Console):
    """Shows a string as it is: nothing in it is markup, an emoji's name or an order to the terminal."""

    def __init__(self, stderr: bool = False, width: int | None = None) -> None:
        super().__init__(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


log = logging.getLogger("cyclane")
# For a run's page in Prefect, which has no progress bars. The terminal does not show it.
progress_log = log.getChild("progress")
console = LiteralConsole(stderr=True)


@dataclass(frozen=True)
class Section:
    """A table with a title, for a terminal, a page or a Prefect artifact."""

    title: str
    headers: list[str]
    rows: list[tuple]


class ConsoleHandler(logging.Handler):
    """Prints above any running bar."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == progress_log.name:
            return
        console.print(record.getMessage(), soft_wrap=True, style="yellow" if record.levelno > logging.INFO else None)


def show_log() -> None:
    log.setLevel(logging.INFO)
    log.propagate = False
    if not any(isinstance(handler, ConsoleHandler) for handler in log.handlers):
        log.addHandler(ConsoleHandler())


@dataclass(eq=False)
class Activity:
    """A step, a subflow or a progress bar that is under way."""

    description: str
    total: int = 0
    done: int = 0

    def __str__(self) -> str:
        return f"{self.description} ({self.done:,} of {self.total:,})" if self.total else self.description


# Of every thread, oldest first.
activities: list[Activity] = []
# Given a step's name and its work. A flow sets one that makes each step a Prefect task.
step_runner: ContextVar[Callable[[str, Callable[[], Any]], Any] | None] = ContextVar("step_runner", default=None)


@contextmanager
def under_way(activity: Activity) -> Iterator[Activity]:
    """Lists the activity until the block ends."""
    activities.append(activity)
    try:
        yield activity
    finally:
        activities.remove(activity)


def run_step(name: str, work: Callable[[], T]) -> T:
    """Does the work. Within a flow, the run's page shows it as a task of that name."""
    runner = step_runner.get()
    with under_way(Activity(name)):
        return runner(name, work) if runner else work()


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. The bar shows only on a terminal."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    is_hidden = not console.is_terminal
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=is_hidden)
    with progress, under_way(Activity(description, total)) as activity:
        task = progress.add_task(printable(description), total=total)

        def advance(steps: int) -> None:
            activity.done += steps
            progress.advance(task, steps)

        yield advance
