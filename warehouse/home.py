"""The home: the one folder that holds a warehouse, its scenes and its models."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from deltalake import DeltaTable
from filelock import FileLock, Timeout

from schemas.definition import Table
from schemas.errors import CyclaneError
from schemas.settings import Settings, home_path, load_settings
from schemas.tables import TABLES
from schemas.units import utc_now

FORMAT_VERSION = 1
MARKER_FILE = "home.json"


@dataclass(frozen=True)
class Home:
    path: Path
    is_simulated: bool
    created_at: datetime
    settings: Settings

    def table_path(self, table: Table) -> Path:
        return self.path / "delta" / table.name

    def folder(self, name: str) -> Path:
        path = self.path / name
        path.mkdir(exist_ok=True)
        return path

    def lock(self, name: str) -> FileLock:
        """Excludes other threads and processes. The system frees it if its holder dies."""
        return FileLock(self.folder("locks") / f"{name}.lock")

    def is_locked(self, name: str) -> bool:
        try:
            with self.lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True


def is_home(path: Path) -> bool:
    return (path / MARKER_FILE).exists()


def open_home(path: Path | None = None) -> Home:
    path = path or home_path()
    if not is_home(path):
        raise CyclaneError(f"{path} is not a Cyclane home; run `cyclane init`, or set CYCLANE_HOME to one.")
    _require_usable(path)
    marker = json.loads((path / MARKER_FILE).read_text())
    if marker["format_version"] > FORMAT_VERSION:
        raise CyclaneError(f"{path} was written by a newer Cyclane; upgrade this one to open it.")
    return Home(path, marker["is_simulated"], datetime.fromisoformat(marker["created_at"]), load_settings(path))


def create_home(path: Path, is_simulated: bool = False) -> Home:
    """Makes the home, or opens it if it exists and is of that kind."""
    _require_usable(path)
    path.mkdir(parents=True, exist_ok=True)
    home = Home(path, is_simulated, utc_now(), load_settings(path))
    with home.lock("create"):
        if not is_home(path):
            _create_tables(home)
            # Written last, so that a home that opens is whole.
            draft = path / f"{MARKER_FILE}.draft"
            marker = {
                "format_version": FORMAT_VERSION,
                "is_simulated": is_simulated,
                "created_at": str(home.created_at),
            }
            draft.write_text(json.dumps(marker))
            draft.replace(path / MARKER_FILE)
    home = open_home(path)
    require_kind(home, is_simulated)
    return home


def _require_usable(path: Path) -> None:
    if found := re.search(r"[][|\\]|%[0-9A-Fa-f]{2}", str(path)):
        raise CyclaneError(f"Delta Lake cannot use a path with {found[0]} in it, such as {path}; choose another.")


def require_kind(home: Home, is_simulated: bool) -> None:
    if home.is_simulated != is_simulated:
        held, offered = ("simulated", "real") if home.is_simulated else ("real", "simulated")
        raise CyclaneError(
            f"{home.path} is a home for {held} data, which never mixes with {offered} data; "
            "set CYCLANE_HOME to another folder."
        )


def _create_tables(home: Home) -> None:
    for table in TABLES:
        DeltaTable.create(
            home.table_path(table),
            table.arrow_schema,
            mode="ignore",
            name=table.name,
            description=table.comment,
            # A model's card names the versions it was trained on, however long ago that was.
            configuration={"delta.enableExpiredLogCleanup": "false"},
        )
