"""The doctor's checks of the services and the live feeds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from schemas.errors import CyclaneError
from schemas.period import FIX_LASTS
from schemas.units import utc_now
from tasks.download.feeds import Polled, poll_feeds
from tasks.sources import ensemble
from tasks.sources.base import Probe
from tasks.sources.feeds.base import Listing
from tasks.sources.feeds.client import PERSON_WAITING, Patience, side_by_side
from tasks.sources.feeds.registry import FEEDS
from tasks.sources.registry import in_use
from warehouse.home import Home

# One try each: the operator is waiting, and a flaky service is worth knowing about.
PATIENCE = Patience(attempts=1, timeout_s=15, deadline_s=20)


@dataclass(frozen=True)
class Finding:
    """One row of the doctor's table."""

    subject: str
    # A note is for what a run can do without.
    verdict: Literal["ok", "note", "FAILED"]
    detail: str


def service_findings(home: Home) -> list[Finding]:
    """Probes every source that the runs download, all at once, so that several which hang take no longer than one."""
    settings = PATIENCE.applied_to(home.settings)
    probes = [probe for source in in_use(home) for probe in source.download.probes(settings)]
    probes += ensemble.probes(settings)
    outcomes = side_by_side([probe.ask for probe in probes], PATIENCE.deadline_s)
    return [_service_finding(probe, outcome) for probe, outcome in zip(probes, outcomes, strict=True)]


def _service_finding(probe: Probe, outcome: object) -> Finding:
    if isinstance(outcome, CyclaneError):
        return Finding(probe.subject, "FAILED" if probe.is_needed else "note", str(outcome))
    return Finding(probe.subject, "ok", str(outcome or ""))


def feed_findings(home: Home) -> list[Finding]:
    """Reads every feed as a live run would, and stores nothing."""
    polls = poll_feeds(home.settings, PERSON_WAITING, list(FEEDS.values()), followed={})
    listed_basins: set[str] = set()
    for polled in polls:
        if polled.feed.is_list and not polled.problems:
            listed_basins.update(polled.feed.basins)
    return [_feed_finding(polled, listed_basins) for polled in polls]


def _feed_finding(polled: Polled, listed_basins: set[str]) -> Finding:
    if polled.problems:
        # A feed may fail if agencies' lists speak for all of its basins.
        is_spare = set(polled.feed.basins) <= listed_basins
        return Finding(polled.feed.title, "note" if is_spare else "FAILED", polled.problems[0])
    now = utc_now()
    current = [listing for listing in polled.look.listings if _is_current(listing, now)]
    return Finding(polled.feed.title, "ok", f"current storms: {len(current)}")


def _is_current(listing: Listing, now: datetime) -> bool:
    """True for a storm that an agency is warning on, or whose deck has a fresh fix."""
    if listing.state == "deck":
        return listing.fix_at is not None and now - listing.fix_at <= FIX_LASTS
    return listing.state == "open"
