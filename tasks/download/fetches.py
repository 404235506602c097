"""The record of attempts to download, and the back-off that follows from it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import pandas as pd

from schemas.tables import ADVISORIES, ENVIRONMENTS, FETCHES, TRACKS
from schemas.units import utc_now
from tasks.ingest.edits import between_edits, was_edited_since
from tasks.sources.base import RemoteFile
from tasks.sources.registry import find_source
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import read_table

Status = Literal["loaded", "unpublished", "absent", "refused", "failed"]

# The first wait, which doubles with each attempt, and the longest. A service that merely failed is
# tried every night, so that the night after an outage is whole.
BACK_OFF = {
    "refused": (timedelta(hours=20), timedelta(days=7)),
    "absent": (timedelta(days=14), timedelta(days=365)),
}
# Past the longest wait in any case, and it keeps the product from overflowing.
MAX_DOUBLINGS = 10
# Their rows cannot show that they are all there, so the record of a loaded file says so.
JUDGED_BY_RECORD = (TRACKS, ENVIRONMENTS, ADVISORIES)


@dataclass(frozen=True)
class Attempt:
    """How one file's download ended."""

    file: RemoteFile
    status: Status
    reason: str | None = None
    # True if it failed for want of a key or a licence, which only the operator can put right.
    needs_account: bool = False

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "refused")

    @property
    def is_fault(self) -> bool:
        """True if it failed, and the run needed the file."""
        return self.is_failure and not self.file.is_optional


def earlier_attempts(home: Home, source: str) -> pd.DataFrame:
    """The source's rows of the fetches table, indexed by the file's name."""
    fetches = read_table(home, FETCHES)
    return fetches[fetches["source"] == source].set_index("name")


def record_attempts(home: Home, source: str, attempts: list[Attempt]) -> None:
    """Stores the last attempt at each file in the fetches table."""
    if not attempts:
        return
    with between_edits(home):
        upsert(home, FETCHES, _fetch_rows(home, source, _still_true(home, source, attempts)))


def _still_true(home: Home, source: str, attempts: list[Attempt]) -> list[Attempt]:
    """Leaves out a loaded file if its rows may have been removed meanwhile, and its record would stand for them."""
    table = find_source(source).table
    planned_at = min(attempt.file.planned_at for attempt in attempts)
    if table in JUDGED_BY_RECORD and was_edited_since(home, table, planned_at):
        return [attempt for attempt in attempts if attempt.status != "loaded"]
    return attempts


def _fetch_rows(home: Home, source: str, attempts: list[Attempt]) -> pd.DataFrame:
    earlier = earlier_attempts(home, source)
    now = utc_now()
    last_by_name = {attempt.file.name: attempt for attempt in attempts}
    rows = []
    for name, attempt in last_by_name.items():
        is_repeat = earlier["status"].get(name) == attempt.status
        count = int(earlier.at[name, "attempts"]) + 1 if is_repeat else 1
        rows.append(
            {
                "name": name,
                "start_at": attempt.file.period.start,
                "end_at": attempt.file.period.end,
                "status": attempt.status,
                "reason": attempt.reason,
                "attempts": count,
                "retry_at": _retry_at(now, attempt.status, count),
                "loaded_at": now if attempt.status == "loaded" else None,
            }
        )
    return pd.DataFrame(rows).assign(source=source, checked_at=now)


def _retry_at(now: datetime, status: Status, count: int) -> datetime | None:
    """When to ask again after `count` attempts in a row have ended this way. None for the next run."""
    if status not in BACK_OFF:
        return None
    first_wait, longest_wait = BACK_OFF[status]
    doublings = min(count - 1, MAX_DOUBLINGS)
    return now + min(first_wait * 2**doublings, longest_wait)
