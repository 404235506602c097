"""What the demo tells its user to try next."""

import shlex
import shutil
import sys
from datetime import timedelta
from pathlib import Path

from flows.demo.morning import CROSSING_FILE, CROSSING_SPEED_KT
from flows.demo.run import FIRST_DAY, LAST_DAY, ROUTE_FILE, SHOWN_AT
from warehouse.home import Home

TIME_FORMAT = "%Y-%m-%dT%H:%M"


def next_commands(home: Home) -> list[str]:
    """Commands to try on the demo's home. Each works on its own when pasted."""
    cyclane = _cyclane_in(home)
    shown_at = SHOWN_AT.strftime(TIME_FORMAT)
    later = (SHOWN_AT + timedelta(hours=12)).strftime(TIME_FORMAT)
    route = shlex.quote(_short_path(home.path / ROUTE_FILE))
    return [
        f"{cyclane} status",
        f'{cyclane} sql "FROM texts ORDER BY distance_km LIMIT 3"',
        f"{cyclane} tile SIM1 {shown_at} -o tile.png",
        f"{cyclane} forecast --at {later}",
        f"{cyclane} voyage {route} --at {shown_at} --depart now --speed 18",
    ]


def dashboard_command(home: Home) -> str:
    return f"{_cyclane_in(home)} demo --serve"


def ui_guide(home: Home) -> str:
    """What to try while the demo is served. Its paths are relative to the present working folder."""
    return (
        f"In the dashboard, check the route {_short_path(home.path / CROSSING_FILE)}, "
        f"departing now at {CROSSING_SPEED_KT} kt, or fill any gap in the warehouse.\n"
        "In Prefect, open Deployments, backfill, Run and Custom run. Give the storm Simalpha and the season 2021, "
        f"or the days {FIRST_DAY} to {LAST_DAY} for the whole job.\n"
        f"Meanwhile, in another terminal: {_cyclane_in(home)} status\n"
        "Ctrl-C stops it."
    )


def _cyclane_in(home: Home) -> str:
    """The shell words that run this same program on that home."""
    home_word = shlex.quote(_short_path(home.path))
    program_word = shlex.quote(_program_name())
    return f"CYCLANE_HOME={home_word} {program_word}"


def _program_name() -> str:
    """`cyclane` if that is how the shell finds this program, else its path."""
    program = Path(sys.argv[0]).resolve()
    on_path = shutil.which("cyclane")
    if on_path and Path(on_path).resolve() == program:
        return "cyclane"
    return _short_path(program)


def _short_path(path: Path) -> str:
    if path.is_relative_to(Path.cwd()):
        return f"./{path.relative_to(Path.cwd())}"
    return str(path)
