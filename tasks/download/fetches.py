"""The record of attempts to download, and the back-off that follows from it."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import pandas as pd

from schemas.tables import FETCHES
from schemas.units import utc_now
from tasks.sources.base import RemoteFile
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


@dataclass(frozen=True)
class Attempt:
    file: RemoteFile
    status: Status
    reason: str | None = None

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "refused")


def earlier_attempts(home: Home, source: str) -> pd.DataFrame:
    fetches = read_table(home, FETCHES)
    return fetches[fetches["source"] == source].set_index("name")


def record_attempts(home: Home, source: str, attempts: list[Attempt]) -> None:
    if not attempts:
        return
    earlier, now, rows = earlier_attempts(home, source), utc_now(), []
    for attempt in {attempt.file.name: attempt for attempt in attempts}.values():
        name, status, period = attempt.file.name, attempt.status, attempt.file.period
        count = 1 + (int(earlier.at[name, "attempts"]) if earlier["status"].get(name) == status else 0)
        first, longest = BACK_OFF.get(status, (None, timedelta()))
        rows.append(
            {
                "name": name,
                "start_at": period.start,
                "end_at": period.end,
                "status": status,
                "reason": attempt.reason,
                "attempts": count,
                "retry_at": now + min(first * 2 ** min(count - 1, 10), longest) if first else None,
                "loaded_at": now if status == "loaded" else None,
            }
        )
    upsert(home, FETCHES, pd.DataFrame(rows).assign(source=source, checked_at=now))
