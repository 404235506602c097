"""Routine compaction and vacuum."""

import json
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from schemas.definition import Table
from schemas.tables import TABLES
from warehouse.catalog import refresh_catalog
from warehouse.commit import WRITER, retry_when_overtaken
from warehouse.home import Home, table_folder
from warehouse.query import connect, parquet_files, parquet_scan, scratch_connection, table_state
from warehouse.store import CACHE_FOLDER, Folder

RETENTION = timedelta(days=30)
ABANDONED_AFTER = timedelta(days=7)
IMAGE_FOLDERS = {"tiles": "scenes", "frames": "frames"}
COMPACT_ABOVE_FILES = 32
# Small enough that changing one row rewrites little.
TARGET_FILE_BYTES = 32 * 2**20


def tidy(home: Home, retention: timedelta = RETENTION) -> None:
    """Merges small files, and deletes replaced ones once they are old and no current model learnt from them."""
    with connect(home) as connection:
        cards = connection.execute("SELECT table_versions FROM models WHERE is_current").fetchall()
    pinned = [json.loads(versions) for (versions,) in cards]
    compact(home)
    # The catalog must stop naming replaced files before any of them goes.
    refresh_catalog(home)
    for table in TABLES:
        with home.lock(table.name):
            removed = _vacuum(home, table, retention, [each[table.name] for each in pinned if table.name in each])
            for name in removed:
                Folder(home.path).remove(f"{CACHE_FOLDER}/{table_folder(table)}/{name}")
            if removed and table.name in IMAGE_FOLDERS:
                _remove_unused_scenes(home, table, retention)
    _remove_abandoned_scratch(home)
    refresh_catalog(home)


def compact(home: Home, tables: Sequence[Table] = TABLES) -> None:
    """Merges the files of each table that has many."""
    for table in tables:
        if len(table_state(home, table).files) > COMPACT_ABOVE_FILES:
            with home.lock(table.name):
                _compact(home, table)


@retry_when_overtaken
def _compact(home: Home, table: Table) -> None:
    home.delta(table).optimize.compact(target_size=TARGET_FILE_BYTES, writer_properties=WRITER)


@retry_when_overtaken
def _vacuum(home: Home, table: Table, retention: timedelta, keep_versions: list[int]) -> list[str]:
    return home.delta(table).vacuum(
        retention_hours=retention // timedelta(hours=1),
        dry_run=False,
        enforce_retention_duration=False,
        keep_versions=keep_versions,
        # Also the files of a writer that died before it committed.
        full=True,
    )


def _remove_unused_scenes(home: Home, table: Table, retention: timedelta) -> None:
    """A scene stays while any surviving version of its table names it."""
    query = f"SELECT DISTINCT scene FROM {parquet_scan(home, parquet_files(home, table))}"
    with scratch_connection(home) as connection:
        used = {scene for (scene,) in connection.execute(query).fetchall()}
    for name, written_at in home.store.files(IMAGE_FOLDERS[table.name]).items():
        if name.endswith(".tif") and name not in used and time.time() - written_at > retention.total_seconds():
            home.store.remove(name)


def _remove_abandoned_scratch(home: Home) -> None:
    for path in home.folder("scratch").iterdir():
        # A live run may remove its own scratch at any moment.
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > ABANDONED_AFTER.total_seconds():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
