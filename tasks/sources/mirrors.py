"""Files that are kept on several servers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from schemas.errors import CyclaneError, NotPublishedError
from schemas.period import Period
from schemas.settings import Settings
from schemas.units import utc_now
from tasks.sources.base import RemoteFile
from tasks.sources.clients import http
from warehouse.home import Home

STEP = timedelta(hours=3)
# How far past a missing file to look for signs that the producer has gone on, furthest first.
LOOK_AHEAD = (timedelta(days=30), timedelta(days=7), timedelta(days=1), STEP)
# A time that the archives are known to have.
KNOWN_TIME = datetime(2018, 9, 14, 6)


def fetch_from_first(urls: list[str], transfer: Callable[[str], None], may_be_unpublished: bool = False) -> str:
    """Tries `transfer` on each URL until one delivers, and returns that one without its password.

    The file counts as unpublished only if every server says so. With `may_be_unpublished` the first server's word is
    enough, so that a mirror which is down does not turn "not yet" into a failure every night.
    """
    errors: list[CyclaneError] = []
    for url in urls:
        try:
            transfer(url)
        except CyclaneError as error:
            errors.append(error)
        else:
            return http.without_password(url)
    failures = [error for error in errors if not isinstance(error, NotPublishedError)]
    if may_be_unpublished or not failures:
        raise errors[0]
    raise failures[0]


@dataclass(frozen=True)
class Mirrors:
    """An archive of one file for each 3-hourly time."""

    # The setting that lists the servers' folders.
    setting: str
    # A time's file, within each folder.
    address: Callable[[datetime], str]
    due_after: timedelta

    def urls(self, settings: Settings, address: str) -> list[str]:
        folders = getattr(settings, self.setting).split()
        return [f"{folder.rstrip('/')}/{address}" for folder in folders]

    def known_urls(self, settings: Settings) -> list[str]:
        """On each mirror, a file that should be there."""
        return self.urls(settings, self.address(KNOWN_TIME))

    def remote_file(self, time: datetime, transfer_bytes: int, stored_bytes: int) -> RemoteFile:
        address = self.address(time)
        day = Period.of_days(time.date(), time.date())
        is_due = day.end + self.due_after <= utc_now()
        return RemoteFile(Path(address).name, address, Period(time, time + STEP), is_due, transfer_bytes, stored_bytes)

    def fetch(self, home: Home, file: RemoteFile, transfer: Callable[[str], None]) -> str:
        """Transfers the file from the first mirror that delivers, and returns its URL."""
        return fetch_from_first(self.urls(home.settings, file.address), transfer, may_be_unpublished=not file.is_due)

    def passed_over(self, home: Home, lacking: list[RemoteFile]) -> list[RemoteFile]:
        """The files that have a later one on a mirror. A wrong URL, an outage or a halt in production has none."""
        published_to = datetime.min
        passed = []
        for file in sorted(lacking, key=lambda file: file.period.start):
            if file.period.start >= published_to:
                later_time = self._published_after(home.settings, file.period.start)
                if later_time is None:
                    break
                published_to = later_time
            passed.append(file)
        return passed

    def _published_after(self, settings: Settings, time: datetime) -> datetime | None:
        """A later time that some mirror has, if one is found."""
        for look_ahead in LOOK_AHEAD:
            later_time = time + look_ahead
            urls = self.urls(settings, self.address(later_time))
            if later_time < utc_now() and any(http.exists(settings, url) for url in urls):
                return later_time
        return None
