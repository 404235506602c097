"""The commands that load and query the warehouse. None starts a Prefect server."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.common import parse_time, print_section, print_table, ready_home
from schemas.errors import CyclaneError
from tasks.console import log, progress_bar

if TYPE_CHECKING:
    from tasks.sources.base import Options
    from warehouse.home import Home

MAX_TABLE_ROWS = 1000

Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text's encoding, if it is not UTF-8.")]


def init(
    waypoints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV of waypoint_id,latitude,longitude.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Make the home, with the MADiff paper's 48 waypoints unless given others."""
    from schemas.settings import home_path
    from schemas.tables import WAYPOINTS
    from schemas.waypoints import paper_waypoints_csv
    from tasks.ingest.load import add_waypoints
    from tasks.sources.base import Options
    from warehouse.home import create_home
    from warehouse.query import read_table

    _require_files([waypoints] if waypoints else [])
    create_home(home_path(), may_adopt=True)
    home = ready_home()
    if waypoints:
        load_files(home, "waypoints", [waypoints], Options(encoding=encoding))
    elif read_table(home, WAYPOINTS).empty:
        add_waypoints(home, paper_waypoints_csv(), "the MADiff paper, Table 2")
    print(f"{home.path} is ready, with {len(read_table(home, WAYPOINTS))} waypoints.")


def ingest(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="waypoints, cma, ibtracs, era5, gridsat, station, advisory, atcf, or another in docs/sources.md.",
        ),
    ],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Loaded in the order given.")],
    waypoint: Annotated[str | None, typer.Option(metavar="ID", help="The waypoint that a station is at.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="A station's clock, such as Asia/Taipei or UTC+8. Default: UTC.")
    ] = None,
    encoding: Encoding = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="OURS=THEIRS", help="A station's header, such as wind_ms=Wind_Speed.")
    ] = None,
) -> None:
    """Validate local files and load them."""
    from tasks.sources.base import Options
    from warehouse.home import require_kind
    from warehouse.upkeep import tidy

    home = ready_home()
    if source != "waypoints":
        require_kind(home, is_simulated=False)
    _require_files(files)
    if wrong := [pair for pair in column or () if "=" not in pair]:
        raise CyclaneError(f"--column {wrong[0]} names no header; write it as --column wind_ms=Wind_Speed.")
    columns = {ours.strip().lower(): theirs for ours, theirs in (pair.split("=", 1) for pair in column or ())}
    load_files(home, source, files, Options(waypoint, timezone, encoding, columns))
    tidy(home)


def _require_files(paths: list[Path]) -> None:
    for path in paths:
        if not path.is_file():
            cure = "name the files in it" if path.is_dir() else "check the path"
            raise CyclaneError(f"{path} is not a file; {cure}.")


def load_files(home: "Home", source_name: str, paths: list[Path], options: "Options") -> None:
    from tasks.ingest.load import File, ingest
    from tasks.sources.base import Context
    from tasks.sources.formats.bundles import is_bundle, unpack
    from tasks.sources.registry import find_source

    source = find_source(source_name)

    def with_progress(files: list[File]) -> Iterator[File]:
        with progress_bar(f"Loading {source.name}", len(files)) as advance:
            for file in files:
                yield file
                advance(1)

    with tempfile.TemporaryDirectory(dir=home.folder("scratch")) as scratch:
        files = []
        for number, path in enumerate(paths):
            if source.takes_bundles and is_bundle(path):
                members = unpack(path, Path(scratch) / str(number))
                files += [File(member, f"{path.resolve()}/{name}") for name, member in members.items()]
            else:
                files.append(File(path, str(path.resolve())))
        report = ingest(source, with_progress(files), Context(home, options))
    if report.files:
        print(f"{source.name}: {report}.")
    if report.problems:
        raise CyclaneError("\n".join(report.problems))


def status() -> None:
    """Show what is stored, missing and quarantined."""
    from tasks.reports.status import status_sections

    home = ready_home()
    print(f"{home.path} ({'simulated' if home.is_simulated else 'real'} data)")
    for section in status_sections(home):
        print_section(section)


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. SHOW TABLES lists the views.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print every row as CSV.")] = False,
    as_of: Annotated[str, typer.Option(metavar="TIME", help="The tables as they were then, UTC.")] = "",
) -> None:
    """Query the warehouse."""
    import duckdb

    from warehouse.export import write_csv
    from warehouse.query import add_comments, connect

    with connect(ready_home(), parse_time(as_of) if as_of else None) as connection:
        add_comments(connection)
        try:
            _require_reading(connection.extract_statements(query))
            result = connection.execute(query)
            if csv:
                write_csv(result, sys.stdout)
                return
            rows = result.fetchmany(MAX_TABLE_ROWS + 1)
        except duckdb.Error as error:
            cause = " ".join(str(error).split("\n\nLINE")[0].split())
            raise CyclaneError(f"The query failed ({cause}); SHOW TABLES and DESCRIBE give the names.") from None
        print_table(None, [column[0] for column in result.description], rows[:MAX_TABLE_ROWS], null="NULL")
    if len(rows) > MAX_TABLE_ROWS:
        log.warning("Only the first %d rows are shown; --csv prints them all.", MAX_TABLE_ROWS)


def _require_reading(statements: list) -> None:
    """Anything else would seem to work, and change only a copy in memory."""
    if not statements or any(each.type.name not in ("SELECT", "EXPLAIN", "SET", "COPY") for each in statements):
        raise CyclaneError("`cyclane sql` only reads; give it a SELECT, and load data with `cyclane ingest`.")


def export(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="Any table or view.")],
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A .parquet or .csv file.")],
) -> None:
    """Write a table as plain Parquet or CSV."""
    from warehouse.export import export_table

    _require_folder(path)
    print(f"Wrote {export_table(ready_home(), table, path):,} rows to {path}.")


def tile(
    waypoint: Annotated[str, typer.Argument(metavar="WAYPOINT")],
    time: Annotated[str, typer.Argument(metavar="TIME", help="Such as 2018-09-14T06:00, in UTC.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .tif, .nc or .png file.")],
) -> None:
    """Write one 256 × 256 infrared tile, in kelvin."""
    from tasks.reports.tile_files import load_tile, write_tile

    _require_folder(output)
    write_tile(load_tile(ready_home(), waypoint, parse_time(time)), output)
    print(f"Wrote {output}.")


def _require_folder(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise CyclaneError(f"{path} cannot be written; name a file in a folder that exists.")
