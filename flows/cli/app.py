"""The `cyclane` command."""

import sys

import typer

from flows.cli import data, models
from schemas.errors import CyclaneError
from tasks.progress import console, show_log

app = typer.Typer(
    help="How hard will a tropical cyclone blow at a ship's waypoints? Data lives in CYCLANE_HOME (~/.cyclane).",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can print local variables, and one of those is the CDS key.
    pretty_exceptions_enable=False,
)
for command in (
    models.demo,
    data.init,
    data.ingest,
    models.backfill,
    data.status,
    data.sql,
    data.export,
    data.tile,
    models.train,
    models.forecast,
):
    app.command()(command)


def main() -> None:
    show_log()
    try:
        app()
    except CyclaneError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error}; check the path, its permissions and the free disk space.")


def _fail(sentence: str) -> None:
    console.print(sentence, style="red", soft_wrap=True)
    sys.exit(1)
