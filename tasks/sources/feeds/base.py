"""The shape of a live feed, and of one look at it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from schemas.period import WARNING_GRACE
from schemas.units import utc_now
from tasks.sources.base import Source
from tasks.sources.feeds.client import FeedClient, Product

# By the first two letters of an ATCF id. They say where a storm is filed, and its position says where it is.
FILED_UNDER = {"WP": ("WP",), "IO": ("NI",), "SH": ("SI", "SP"), "AL": ("NA",), "EP": ("EP",), "CP": ("EP",)}
# A storm with no fix for this long cannot still be blowing on what was last said of it.
STORM_MEMORY = timedelta(days=10)


@dataclass(frozen=True)
class Listing:
    """One storm, invest or alert of a feed. The listings table describes the fields that it shares with this."""

    track_id: str
    state: str
    product: str | None = None
    problem: str | None = None
    region: str | None = None
    fix_at: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    wind_ms: float | None = None
    previous_fix_at: datetime | None = None
    previous_latitude: float | None = None
    previous_longitude: float | None = None
    next_due_at: datetime | None = None
    products: tuple[Product, ...] = ()

    @property
    def is_current(self) -> bool:
        """True if the agency is warning on it, and its next warning is not late."""
        return self.state == "open" and self.next_due_at is not None and utc_now() < self.next_due_at + WARNING_GRACE


@dataclass(frozen=True)
class Look:
    """What one reading of a feed found."""

    listings: list[Listing] = field(default_factory=list)
    # By basin: why the look says nothing of it.
    problems: dict[str, str] = field(default_factory=dict)
    # False if nothing in it shows that it is kept up: it may be quiet, or may have frozen.
    is_alive: bool = True


@dataclass(frozen=True)
class Feed:
    """A live service that says which storms there are: an agency's list of warnings, or a folder of decks."""

    name: str
    title: str
    basins: tuple[str, ...]
    # What loads its products.
    source: Source
    # Takes the storms that earlier looks left open, as each one's track id and product. It asks for those too.
    poll: Callable[[FeedClient, dict[str, str | None]], Look]
    # The agency whose own list of current warnings this is. None for a folder of decks.
    agency: str | None = None
    # The feed whose decks show this one which storms to ask for, should its own list leave one out.
    decks_feed: str | None = None

    @property
    def is_list(self) -> bool:
        return self.agency is not None


def basins_of_id(track_id: str) -> tuple[str, ...]:
    """The basins under which that id is filed. CMA's ids are the only ones that are not ATCF's."""
    return FILED_UNDER.get(track_id[:2], ("WP",))


def frozen_list(listings: Iterable[Listing], dated_at: datetime) -> str | None:
    """Says so if a warning is late and the list has not changed since it fell due."""
    for listing in listings:
        is_late = listing.state == "open" and not listing.is_current
        if is_late and listing.next_due_at and dated_at < listing.next_due_at:
            return f"It has frozen: it has not changed since {dated_at:%Y-%m-%d %H:%M} UTC, and a warning is late."
    return None


def omitted_storm(unlisted: Iterable[Listing]) -> str | None:
    """Says so if a storm that the list leaves out has a current warning."""
    for listing in unlisted:
        if listing.is_current:
            return f"It is out of date: it leaves out {listing.track_id}, which is under warning."
    return None
