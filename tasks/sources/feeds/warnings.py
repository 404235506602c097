"""Fetching the warnings of the storms on an agency's list, and of those that it has left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from schemas.errors import CyclaneError, RefusedError
from schemas.period import NEXT_WARNING_AFTER_CYCLE
from schemas.units import utc_now
from tasks.sources import advisory
from tasks.sources.feeds.base import STORM_MEMORY, Listing
from tasks.sources.feeds.client import FeedClient, Product


@dataclass(frozen=True)
class Entry:
    """What a list says of one storm or alert."""

    track_id: str
    product: str
    # That of its latest warning; 0 if the list does not say.
    number: int = 0
    # Such as the A of 21A.
    amendment: str = ""
    is_alert: bool = False
    # The basins of the part of the list that names it.
    region: tuple[str, ...] = ()


# Takes an entry, and gives its listing or raises.
Fetch = Callable[[FeedClient, Entry], Listing]


def read_listing(entry: Entry, reply: Product) -> Listing:
    """Raises unless the reply is a warning on that very storm, since a product's name is used again."""
    try:
        bulletin = advisory.read_bulletin(reply.text, reply.name)
    except RefusedError as error:
        raise RefusedError(f"{reply.name} is refused: {error}") from None
    if bulletin.track_id[:4] != entry.track_id[:4] or utc_now() - bulletin.issued_at > STORM_MEMORY:
        raise CyclaneError(f"{reply.name} still holds {bulletin.track_id} of {bulletin.issued_at:%Y-%m-%d}.")
    is_behind = (bulletin.number, bulletin.amendment) < (entry.number, entry.amendment)
    held, listed = f"{bulletin.number}{bulletin.amendment}", f"{entry.number}{entry.amendment}"
    return Listing(
        bulletin.track_id,
        state="alert" if bulletin.alert else "closed" if bulletin.is_final and not is_behind else "open",
        product=entry.product,
        problem=f"{reply.name} holds warning {held}, not {listed}." if is_behind else None,
        fix_at=bulletin.issued_at,
        next_due_at=bulletin.next_due_at or bulletin.issued_at + NEXT_WARNING_AFTER_CYCLE,
        products=(reply,),
    )


def fetch_listings(
    client: FeedClient, fetch: Fetch, listed: list[Entry], followed: list[Entry]
) -> tuple[list[Listing], list[Listing]]:
    """One listing for each listed entry, read or not. Then those of the followed storms that the list leaves out.

    A warning outlives its place on the list, so asking for it shows whether the storm was closed or only lost.
    """
    listed_ids = {entry.track_id for entry in listed}
    omitted = [entry for entry in followed if entry.track_id not in listed_ids]
    outcomes = client.each([partial(fetch, client, entry) for entry in [*listed, *omitted]])
    listings = [_or_unread(entry, outcome) for entry, outcome in zip(listed, outcomes, strict=False)]
    found = [outcome for outcome in outcomes[len(listed) :] if isinstance(outcome, Listing)]
    return listings, [listing for listing in found if listing.is_current or listing.state == "closed"]


def _or_unread(entry: Entry, outcome: Listing | CyclaneError) -> Listing:
    region = ",".join(entry.region) or None
    if isinstance(outcome, Listing):
        return replace(outcome, region=region)
    state = "alert" if entry.is_alert else "open"
    return Listing(entry.track_id, state, entry.product, problem=str(outcome), region=region)
