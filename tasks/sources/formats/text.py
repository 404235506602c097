"""Text files and tables as people save them."""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from schemas.errors import CyclaneError, RefusedError

MAX_TEXT_BYTES = 512 * 2**20
MAX_LINES = 20_000_000
MAX_LINE_CHARACTERS = 10_000
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"


def read_text(path: Path, encoding: str | None = None, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The text of a file, or of a `.gz`, with every line ending as a newline."""
    with _open_text(path, encoding) as file:
        text = file.read(max_bytes + 1)
    if len(text) > max_bytes:
        raise RefusedError(f"It holds more than {max_bytes // 2**20} MB of text; split it.")
    return text.removeprefix("\ufeff")


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The same, a line at a time, for files that are too large to hold."""
    with _open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), start=1):
            if len(line) == MAX_LINE_CHARACTERS or number > MAX_LINES:
                raise RefusedError(
                    f"It has over {MAX_LINES:,} lines, or one of {MAX_LINE_CHARACTERS:,} characters; split it."
                )
            yield line.removeprefix("\ufeff")


@contextmanager
def _open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            yield file
    except LookupError:
        raise CyclaneError(f"{encoding!r} is not an encoding; give one such as cp1252 or utf-16.") from None
    except UnicodeError:
        raise RefusedError(
            f"It is not {encoding or 'UTF-8'} text; save it as UTF-8, or name its encoding with --encoding."
        ) from None


def read_columns(text: str, headers: Mapping[str, Sequence[str]], required: Sequence[str], cure: str) -> pd.DataFrame:
    """The columns of a separated table, as stripped text, indexed by line number.

    `headers` gives the spellings of each column. Titles above the header and empty rows are skipped.
    """
    separator, header_line, header, places = _find_header(text, headers, required, cure)
    cells = {}
    for line, row in _rows(text, separator):
        if line <= header_line or row == header or not any(row):
            continue
        if any(row[len(header) :]):
            raise RefusedError(
                f"Line {line} has {len(row)} fields and the header {len(header)}; "
                f"put quotes round any value that holds {separator!r}."
            )
        cells[line] = [row[place] if place < len(row) else "" for place in places.values()]
    return pd.DataFrame(list(cells.values()), index=list(cells), columns=list(places), dtype="str")


def refuse_if_cut_short(text: str) -> None:
    """For logged tables, whose rows are all alike: a last line that lacks fields was cut."""
    if not text.endswith("\n") and text.count("\n") > 1:
        _, previous, last = text.rsplit("\n", 2)
        if last.strip() and any(last.count(mark) < previous.count(mark) for mark in SEPARATORS):
            raise RefusedError("Its last line is cut short; fetch the whole file again, or delete that line.")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    for row in reader:
        yield reader.line_num, [cell.strip() for cell in row]


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _find_header(
    text: str, headers: Mapping[str, Sequence[str]], required: Sequence[str], cure: str
) -> tuple[str, int, list[str], dict[str, int]]:
    """The first line that names every required column: its separator, number and cells, and each column's place."""
    spellings = {name: {_plain(spelling) for spelling in given} for name, given in headers.items()}
    closest: tuple[int, list[str], Sequence[str]] = (0, [], required)
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_LINES), start=1):
        for separator in SEPARATORS:
            row = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
            found = {name: [i for i, cell in enumerate(row) if _plain(cell) in spellings[name]] for name in headers}
            lacking = [name for name in required if not found[name]]
            if not lacking:
                return separator, number, row, _single_places(found, row)
            if (-len(lacking), len(row)) > (-len(closest[2]), closest[0]):
                closest = len(row), row, lacking
    seen = ", ".join(cell[:30] for cell in closest[1][:20]) or "nothing"
    raise RefusedError(f"It has no {' or '.join(closest[2])} column (its header has {seen}); {cure}.")


def _single_places(found: dict[str, list[int]], header: list[str]) -> dict[str, int]:
    for name, places in found.items():
        if len(places) > 1:
            raise RefusedError(f"Both {header[places[0]]!r} and {header[places[1]]!r} could be {name}; rename one.")
    return {name: places[0] for name, places in found.items() if places}
