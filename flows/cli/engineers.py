"""The commands of data engineers, who fill the warehouse and query it."""

from pathlib import Path
from typing import Annotated

import typer

from flows.cli.options import AllowanceGb, Encoding
from flows.cli.parsing import parse_day


def backfill(
    start: Annotated[str | None, typer.Argument(metavar="START", help="The first day, such as 2018-09-07.")] = None,
    end: Annotated[str | None, typer.Argument(metavar="END", help="The last day, included.")] = None,
    storm: Annotated[str, typer.Option(metavar="NAME", help="In place of the days, with --season.")] = "",
    season: Annotated[int | None, typer.Option(metavar="YEAR", help="The storm's year.")] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Download only this source, such as era5, and do not train."),
    ] = None,
    waypoint: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only for this waypoint.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan. It gets a named storm's tracks.")] = False,
    reload: Annotated[bool, typer.Option("--reload", help="Download again what is already stored.")] = False,
    all_imagery: Annotated[bool, typer.Option("--all-imagery", help="Images even when no storm is active.")] = False,
    allowance_gb: AllowanceGb = 10,
) -> None:
    """Download what is missing for some days or for one storm, then train, evaluate and forecast.

    Examples:
    $ cyclane backfill 2018-09-01 2018-09-30 --dry-run
    $ cyclane backfill --storm Mangkhut --season 2018
    """
    first_day = parse_day(start) if start else None
    last_day = parse_day(end) if end else None

    from flows.cli.actions.backfill import run_backfill

    run_backfill(
        first_day=first_day,
        last_day=last_day,
        storm_name=storm,
        season=season,
        source_names=[name.lower() for name in source or ()],
        waypoints=",".join(waypoint or ()),
        dry_run=dry_run,
        reload=reload,
        all_imagery=all_imagery,
        allowance_gb=allowance_gb,
    )


def ingest(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="waypoints, cma, ibtracs, era5, gridsat, station, advisory, atcf, or another in docs/sources.md.",
        ),
    ],
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Loaded in the order given.")],
    waypoint: Annotated[str | None, typer.Option(metavar="ID", help="The waypoint that a station is at.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="A station's clock, such as Asia/Taipei or UTC+8. Default: UTC.")
    ] = None,
    encoding: Encoding = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="OURS=THEIRS", help="A station's header, such as wind_kt=sknt.")
    ] = None,
) -> None:
    """Validate local files and load them.

    Examples:
    $ cyclane ingest cma CH2018BST.txt CH2019BST.txt
    $ cyclane ingest station buoy.csv --waypoint CW01 --timezone UTC+8
    """
    from flows.cli.actions.load import ingest_files

    ingest_files(source, files, waypoint=waypoint, timezone=timezone, encoding=encoding, column_pairs=column or [])


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL. SHOW TABLES lists the views.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print every row as CSV.")] = False,
    as_of: Annotated[str, typer.Option(metavar="TIME", help="The tables as they were then, UTC.")] = "",
) -> None:
    """Query the warehouse.

    Examples:
    $ cyclane sql "SHOW TABLES"
    $ cyclane sql "FROM storms WHERE season = 2018" --csv
    """
    from flows.cli.actions.sql import print_query

    print_query(query, as_csv=csv, as_of=as_of)


def export(
    table_or_query: Annotated[str, typer.Argument(metavar="TABLE|QUERY", help="Any table or view, or one SELECT.")],
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A .parquet or .csv file.")],
) -> None:
    """Write a table, or a query's result, as plain Parquet or CSV.

    Examples:
    $ cyclane export conditions conditions.parquet
    $ cyclane export "FROM fixes WHERE season = 2018" fixes.csv
    """
    from flows.cli.actions.export import export_to_file

    export_to_file(table_or_query, path)


def tile(
    waypoint: Annotated[str, typer.Argument(metavar="WAYPOINT", help="The id of the waypoint at its centre.")],
    time: Annotated[str, typer.Argument(metavar="TIME", help="Such as 2018-09-14T06:00, in UTC.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .tif or .nc file; .png for one.")],
    end: Annotated[str | None, typer.Argument(metavar="END", help="A period's last time or day, included.")] = None,
) -> None:
    """Write one 256 × 256 infrared tile, or those of a period, in kelvin.

    Examples:
    $ cyclane tile CW02 2018-09-16T00:00 -o tile.tif
    $ cyclane tile CW02 2018-09-14 2018-09-17 -o mangkhut.nc
    """
    from flows.cli.actions.tile import export_tile, export_tiles

    if end:
        export_tiles(waypoint, time, end, output)
    else:
        export_tile(waypoint, time, output)


HEADING = "For data engineers"
COMMANDS = (backfill, ingest, sql, export, tile)
