"""The `cyclane` command."""

import sys

import typer

from flows.cli import data, models, operate, runs, voyage
from schemas.errors import CyclaneError
from tasks.console import console, show_log

app = typer.Typer(
    help="How hard will a tropical cyclone blow at a ship's waypoints? Data lives in CYCLANE_HOME (~/.cyclane).",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can print local variables, and one of those is the CDS key.
    pretty_exceptions_enable=False,
)
for command in (
    *(operate.demo, data.init, operate.doctor, operate.serve, operate.worker),
    *(data.ingest, runs.backfill, runs.nightly, runs.live, voyage.voyage),
    *(data.status, data.sql, data.export, data.tile),
    *(models.train, models.evaluate, models.experiment, operate.reproduce, models.forecast),
):
    app.command()(command)
app.add_typer(models.registry, name="models")


def main() -> None:
    show_log()
    try:
        app()
    except CyclaneError as error:
        _fail(str(error))
    except Exception as error:
        # Delta Lake and DuckDB report a full or read-only disk with errors of their own.
        if not isinstance(error, OSError) and type(error).__name__ not in ("DeltaError", "IOException"):
            raise
        _fail(f"{' '.join(str(error).split())}; check the path, its permissions and the free disk space.")


def _fail(sentence: str) -> None:
    console.print(sentence, style="red", soft_wrap=True)
    sys.exit(1)
