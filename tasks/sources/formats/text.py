"""Text files and tables as people save them."""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from schemas.errors import CyclaneError, RefusedError

MAX_TEXT_BYTES = 512 * 2**20
MAX_LINES = 20_000_000
MAX_LINE_CHARACTERS = 10_000
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class _Header:
    """One line of a table, read as its header."""

    line_number: int
    separator: str
    cells: list[str]
    # For each wanted column, the indices of the cells that name it.
    places: dict[str, list[int]]
    # The required columns that no cell names.
    lacking: Sequence[str]


def read_text(path: Path, encoding: str | None = None, max_bytes: int | None = None) -> str:
    """The text of a file, or of a `.gz`, with every line ending as a newline."""
    max_bytes = max_bytes or MAX_TEXT_BYTES
    with _open_text(path, encoding) as file:
        text = file.read(max_bytes + 1)
    if len(text) > max_bytes:
        raise RefusedError(f"It holds more than {max_bytes // 2**20} MB of text; split it.")
    return text.removeprefix(BYTE_ORDER_MARK)


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The lines of a file, or of a `.gz`, one at a time: for files that are too large to hold."""
    with _open_text(path, encoding) as file:
        for number in count(start=1):
            line = file.readline(MAX_LINE_CHARACTERS)
            if not line:
                return
            if len(line) == MAX_LINE_CHARACTERS or number > MAX_LINES:
                raise RefusedError(
                    f"It has over {MAX_LINES:,} lines, or one of {MAX_LINE_CHARACTERS:,} characters; split it."
                )
            yield line.removeprefix(BYTE_ORDER_MARK)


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
    `cure` ends the sentence that refuses a table without a required column.
    """
    header = _find_header(text, headers, required, cure)
    places = _single_places(header)
    width = len(header.cells)
    cells = {}
    for line_number, row in _rows(text, header.separator):
        if line_number <= header.line_number or row == header.cells or not any(row):
            continue
        if any(row[width:]):
            raise RefusedError(
                f"Line {line_number} has {len(row)} fields and the header {width}; "
                f"put quotes round any value that holds {header.separator!r}."
            )
        cells[line_number] = [row[place] if place < len(row) else "" for place in places.values()]
    return pd.DataFrame(list(cells.values()), index=list(cells), columns=list(places), dtype="str")


def refuse_if_cut_short(text: str) -> None:
    """Refuses a table whose last line has no ending and lacks fields. For logged tables, whose rows are all alike."""
    if text.endswith("\n") or text.count("\n") <= 1:
        return
    _, previous, last = text.rsplit("\n", 2)
    lacks_fields = any(last.count(separator) < previous.count(separator) for separator in SEPARATORS)
    if last.strip() and lacks_fields:
        raise RefusedError("Its last line is cut short; fetch the whole file again, or delete that line.")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    for row in reader:
        yield reader.line_num, [cell.strip() for cell in row]


def _letters_and_digits(spelling: str) -> str:
    return re.sub(r"[\W_]", "", spelling.casefold())


def _find_header(text: str, headers: Mapping[str, Sequence[str]], required: Sequence[str], cure: str) -> _Header:
    """The first line that names every required column. If there is none, the refusal quotes the closest."""
    closest = _Header(line_number=0, separator="", cells=[], places={}, lacking=required)
    for header in _possible_headers(text, headers, required):
        if not header.lacking:
            return header
        if _closeness(header) > _closeness(closest):
            closest = header
    seen = ", ".join(cell[:30] for cell in closest.cells[:20]) or "nothing"
    lacking = " or ".join(closest.lacking)
    raise RefusedError(f"It has no {lacking} column (its header has {seen}); {cure}.")


def _possible_headers(text: str, headers: Mapping[str, Sequence[str]], required: Sequence[str]) -> Iterator[_Header]:
    """Each of the first lines, split at each separator in turn."""
    spellings = {name: set(map(_letters_and_digits, given)) for name, given in headers.items()}
    for line_number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_LINES), start=1):
        for separator in SEPARATORS:
            reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
            cells = [cell.strip() for cell in next(reader, [])]
            words = [_letters_and_digits(cell) for cell in cells]
            places = {}
            for name in headers:
                places[name] = [place for place, word in enumerate(words) if word in spellings[name]]
            lacking = [name for name in required if not places[name]]
            yield _Header(line_number, separator, cells, places, lacking)


def _closeness(header: _Header) -> tuple[int, int]:
    """A line is more like the header if it lacks fewer columns, and then if it has more cells."""
    return -len(header.lacking), len(header.cells)


def _single_places(header: _Header) -> dict[str, int]:
    """The index of each column that the header names. It is refused if it names one twice."""
    for name, places in header.places.items():
        if len(places) > 1:
            first, second = (header.cells[place] for place in places[:2])
            raise RefusedError(f"Both {first!r} and {second!r} could be {name}; rename one.")
    return {name: places[0] for name, places in header.places.items() if places}
