"""Query results as plain Parquet or CSV."""

import csv
from pathlib import Path
from typing import TextIO

from schemas.catalog import RELATIONS
from schemas.errors import CyclaneError
from warehouse.home import Home
from warehouse.query import Connection, connect

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
FETCH_ROWS = 10_000


def export_table(home: Home, name: str, path: Path) -> int:
    """Writes the table in key order, and returns its number of rows."""
    relations = {relation.name: relation for relation in RELATIONS}
    if name not in relations:
        raise CyclaneError(f"There is no table {name!r}; choose from {', '.join(sorted(relations))}.")
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise CyclaneError(f"{path.name} names no known format; end it in .parquet or .csv.")
    order = ", ".join(f'"{column}"' for column in relations[name].key)
    query = f'SELECT * FROM "{name}" ORDER BY {order}'
    with connect(home) as connection:
        if path.suffix.lower() == ".parquet":
            connection.sql(query).write_parquet(str(path.absolute()), compression="zstd")
        else:
            with path.open("w", encoding="utf-8", newline="") as file:
                write_csv(connection.execute(query), file)
        return connection.execute(f'SELECT count(*) FROM "{name}"').fetchall()[0][0]


def write_csv(result: Connection, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_as_text(column[0]) for column in result.description)
    while rows := result.fetchmany(FETCH_ROWS):
        writer.writerows([_as_text(value) for value in row] for row in rows)


def _as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
