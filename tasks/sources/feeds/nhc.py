"""NHC's list of current storms, and their forecast/advisories."""

import re
from dataclasses import replace

from schemas.errors import CyclaneError
from schemas.period import NEXT_WARNING_AFTER_CYCLE
from tasks.sources import advisory
from tasks.sources.advisory.nhc import CurrentStorm, read_current_storms
from tasks.sources.feeds.base import Feed, Listing, Look, frozen_list, omitted_storm
from tasks.sources.feeds.client import FeedClient, Product
from tasks.sources.feeds.warnings import Entry, fetch_listings, read_listing

BASINS = ("NA", "EP")


def poll(client: FeedClient, followed: dict[str, str | None]) -> Look:
    """Reads the list, and the advisory of each storm that is on it or was left open."""
    reply = client.get(f"{_root(client)}/CurrentStorms.json", "CurrentStorms.json")
    storms = read_current_storms(reply.text)
    entries = [Entry(storm.bulletin.track_id, storm.bin_number, storm.advisory_number) for storm in storms]
    own = [Entry(track_id, bin_number) for track_id, bin_number in followed.items() if bin_number]
    listings, unlisted = fetch_listings(client, _fetch, entries, own)
    # The list has each storm's latest position and wind, so a storm whose text cannot be read is still drawn.
    listings = [_with_position(listing, storm, reply) for listing, storm in zip(listings, storms, strict=True)]
    problem = omitted_storm(unlisted)
    if storms:
        dated_at = max(storm.bulletin.issued_at for storm in storms)
        problem = problem or frozen_list(listings, dated_at)
    return Look([*listings, *unlisted], dict.fromkeys(BASINS, problem) if problem else {})


def _root(client: FeedClient) -> str:
    return client.settings.nhc_storms_url.rstrip("/")


def _fetch(client: FeedClient, entry: Entry) -> Listing:
    if not re.fullmatch(r"(AT|EP|CP)\d", entry.product):
        raise CyclaneError(f"The list gives {entry.track_id} no bin in which to find its advisory.")
    office = "HFO" if entry.product.startswith("CP") else "MIA"
    name = f"{office}TCM{entry.product}.shtml"
    return read_listing(entry, client.get(f"{_root(client)}/text/{name}", name))


def _with_position(listing: Listing, storm: CurrentStorm, positions: Product) -> Listing:
    updated_at = storm.bulletin.issued_at
    return replace(
        listing,
        fix_at=updated_at,
        next_due_at=listing.next_due_at or updated_at + NEXT_WARNING_AFTER_CYCLE,
        products=(positions, *listing.products),
    )


FEED = Feed("nhc-storms", "NHC's advisories", BASINS, advisory.SOURCE, poll, agency="NHC")
