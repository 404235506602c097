"""`cyclane tile`."""

from pathlib import Path

from flows.cli.actions.checks import ready_home, require_output_path
from flows.cli.parsing import parse_time
from tasks.reports.tile_files import load_tile, write_tile


def export_tile(waypoint_id: str, time: str, path: Path) -> None:
    require_output_path(path)
    tile = load_tile(ready_home(), waypoint_id, parse_time(time))
    write_tile(tile, path)
    print(f"Wrote {path}.")
