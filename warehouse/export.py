"""Query results as plain Parquet or CSV."""

import csv
from pathlib import Path
from typing import TextIO

from schemas.catalog import RELATIONS
from schemas.errors import CyclaneError
from warehouse.home import Home
from warehouse.query import Connection, column_list, connect

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
FETCH_ROWS = 10_000


def export_table(home: Home, name: str, path: Path) -> int:
    """Writes the table in key order, and returns its number of rows."""
    relations = {relation.name: relation for relation in RELATIONS}
    if name not in relations:
        choices = ", ".join(sorted(relations))
        raise CyclaneError(f"There is no table {name!r}; choose from {choices}.")
    suffix = path.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise CyclaneError(f"{path.name} names no known format; end it in .parquet or .csv.")
    query = f'SELECT * FROM "{name}" ORDER BY {column_list(relations[name].key)}'
    with connect(home) as connection:
        if suffix == ".parquet":
            connection.sql(query).write_parquet(str(path.absolute()), compression="zstd")
        else:
            with path.open("w", encoding="utf-8", newline="") as file:
                write_csv(connection.execute(query), file)
        return connection.execute(f'SELECT count(*) FROM "{name}"').fetchall()[0][0]


def write_csv(result: Connection, file: TextIO) -> None:
    """Writes the result of the connection's last query, under a header line."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_spreadsheet_safe(column[0]) for column in result.description)
    rows = result.fetchmany(FETCH_ROWS)
    while rows:
        for row in rows:
            writer.writerow([_spreadsheet_safe(value) for value in row])
        rows = result.fetchmany(FETCH_ROWS)


def _spreadsheet_safe(value: object) -> object:
    """The value, with a leading apostrophe if a spreadsheet would otherwise run it as a formula."""
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return value
