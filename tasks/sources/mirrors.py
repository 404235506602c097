"""An archive of one file for each time, kept on several servers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from schemas.errors import CyclaneError, NotPublishedError
from schemas.period import Period
from schemas.units import utc_now
from tasks.sources.base import RemoteFile
from tasks.sources.clients import http
from warehouse.home import Home

STEP = timedelta(hours=3)
# How far past a missing file to look for signs that the producer has gone on.
LOOK_AHEAD = (STEP, timedelta(days=1), timedelta(days=7), timedelta(days=30))


@dataclass(frozen=True)
class Mirrors:
    # The setting that lists the servers' folders.
    setting: str
    # A time's file, within each folder.
    address: Callable[[datetime], str]
    due_after: timedelta

    def urls(self, home: Home, address: str) -> list[str]:
        return [f"{base.rstrip('/')}/{address}" for base in getattr(home.settings, self.setting).split()]

    def remote_file(self, time: datetime, transfer_bytes: int, stored_bytes: int) -> RemoteFile:
        address, is_due = self.address(time), Period.of_days(time.date(), time.date()).end + self.due_after <= utc_now()
        return RemoteFile(Path(address).name, address, Period(time, time + STEP), is_due, transfer_bytes, stored_bytes)

    def fetch(self, home: Home, file: RemoteFile, transfer: Callable[[str], None]) -> str:
        """From the first mirror that delivers. It is unpublished only if every mirror says so."""
        errors: list[CyclaneError] = []
        for url in self.urls(home, file.address):
            try:
                transfer(url)
            except CyclaneError as error:
                errors.append(error)
            else:
                return http.without_password(url)
        failures = [error for error in errors if not isinstance(error, NotPublishedError)]
        # A mirror that is down must not turn the first one's "not yet" into a failure every night.
        if failures and (file.is_due or failures[0] is errors[0]):
            raise failures[0]
        raise errors[0]

    def passed_over(self, home: Home, lacking: list[RemoteFile]) -> list[RemoteFile]:
        """Those with a later file on a mirror. A wrong URL, an outage or a halt in production has none."""
        published_to, passed = datetime.min, []
        for file in sorted(lacking, key=lambda file: file.period.start):
            if file.period.start >= published_to:
                later = [file.period.start + step for step in reversed(LOOK_AHEAD)]
                found = next((time for time in later if time < utc_now() and self._exists(home, time)), None)
                if not found:
                    break
                published_to = found
            passed.append(file)
        return passed

    def _exists(self, home: Home, time: datetime) -> bool:
        return any(http.exists(home.settings, url) for url in self.urls(home, self.address(time)))
