"""The `cyclane` program: its commands, grouped by who uses them, and how it reports a failure."""

import gc
import sys
from typing import Annotated

import typer

from flows.cli import engineers, fleet, modellers, operators, planners, undo
from flows.cli.flags import Command, Group
from schemas.errors import CyclaneError, SeveralProblemsError, damage_behind
from tasks.console import console, show_log

# Delta Lake and DuckDB report a full or read-only disk with these. Importing the classes would slow `--help`.
DISK_ERROR_NAMES = ("DeltaError", "IOException")
# What imports make all stays alive, yet at its default Python stops to look for garbage every 700 objects.
COLLECT_AFTER_OBJECTS = 100_000

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can print local variables, and one of those is the CDS key.
    pretty_exceptions_enable=False,
)
for users in (planners, operators, engineers, undo, modellers):
    for command in users.COMMANDS:
        app.command(cls=Command, rich_help_panel=users.HEADING)(command)
app.add_typer(fleet.fleet, name="fleet", rich_help_panel=planners.HEADING)
app.add_typer(undo.remove, name="remove", rich_help_panel=undo.HEADING)
app.add_typer(modellers.models, name="models", rich_help_panel=modellers.HEADING)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        # At the top, it would slow `--help`.
        from importlib.metadata import version

        print(f"cyclane {version('cyclane')}")
        raise typer.Exit


@app.callback()
def cyclane(
    show_version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """How hard will a tropical cyclone blow at a ship's waypoints? Data lives in CYCLANE_HOME (~/.cyclane).

    To see it work on simulated storms, and then to start on real ones:
    $ cyclane demo
    $ cyclane init
    """


def main() -> None:
    """Runs the command line. A user's mistake or a disk's fault ends it with one sentence, not a traceback."""
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    show_log()
    try:
        app()
    except SeveralProblemsError as error:
        _fail(*error.args)
    except CyclaneError as error:
        _fail(str(error))
    except Exception as error:
        cause = " ".join(str(error).split())
        if damage := damage_behind(error):
            _fail(str(damage))
        elif _is_disk_error(error):
            _fail(f"{cause}; check the path, its permissions and the free disk space, and run `cyclane verify`.")
        else:
            raise


def _is_disk_error(error: Exception) -> bool:
    return isinstance(error, OSError) or type(error).__name__ in DISK_ERROR_NAMES


def _fail(*sentences: str) -> None:
    for sentence in sentences:
        console.print(sentence, style="red", soft_wrap=True)
    sys.exit(1)
