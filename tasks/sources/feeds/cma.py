"""CMA's list of the year's storms, and the view of each that is or may still be blowing."""

from datetime import datetime
from functools import partial

from schemas.errors import CyclaneError, NotPublishedError
from schemas.period import NEXT_WARNING_AFTER_CYCLE
from schemas.units import utc_now
from tasks.sources import cma_live
from tasks.sources.feeds.base import Feed, Listing, Look, frozen_list, omitted_storm
from tasks.sources.feeds.client import FeedClient, Product

# CMA stops a storm that leaves its seas or turns extratropical, at any strength, and the list does not say when.
LATEST_STOPPED = 3
STATE_FIELD = 7
POINTS_FIELD = 8


def poll(client: FeedClient, followed: dict[str, str | None]) -> Look:
    """Reads the list, and the view of each storm that goes on, has lately stopped, or was left open."""
    entries = cma_live.reply_value(_get(client, "list_default").text, "typhoonList")
    # A state that is not known to mean the end is taken to mean that the storm goes on.
    started = [int(entry[0]) for entry in entries if entry[STATE_FIELD] != "stop"]
    stopped = [int(entry[0]) for entry in entries if entry[STATE_FIELD] == "stop"]
    left_open = [int(product) for product in followed.values() if product]
    others = {*stopped[:LATEST_STOPPED], *left_open} - set(started)
    feed_ids = [*started, *sorted(others)]
    outcomes = client.each([partial(_fetch, client, feed_id, feed_id in stopped) for feed_id in feed_ids])
    listings: list[Listing] = []
    unlisted: list[Listing] = []
    problem = None
    for feed_id, outcome in zip(feed_ids, outcomes, strict=True):
        is_listed = feed_id in started or feed_id in stopped
        if isinstance(outcome, Listing) and is_listed:
            listings.append(outcome)
        elif isinstance(outcome, Listing):
            unlisted.append(outcome)
        elif feed_id in started:
            listings.append(Listing(cma_live.track_id(feed_id), "open", str(feed_id), problem=str(outcome)))
        elif not isinstance(outcome, NotPublishedError):
            problem = str(outcome)
    dated_at = max((listing.fix_at for listing in listings if listing.fix_at), default=utc_now())
    problem = problem or frozen_list(listings, dated_at) or omitted_storm(unlisted)
    found = [listing for listing in unlisted if listing.is_current or listing.state == "closed"]
    # The list keeps the whole year's storms. An empty one is broken, or has just dropped December's.
    return Look([*listings, *found], {"WP": problem} if problem else {}, is_alive=bool(entries))


def _get(client: FeedClient, name: str) -> Product:
    """Fetches one product. The time in the query keeps a cache from answering."""
    return client.get(f"{client.settings.cma_live_url.rstrip('/')}/{name}?t={utc_now():%Y%m%d%H%M%S}", name)


def _fetch(client: FeedClient, feed_id: int, is_listed_as_stopped: bool) -> Listing:
    reply = _get(client, f"view_{feed_id}")
    view = cma_live.reply_value(reply.text, "typhoon")
    if not view[POINTS_FIELD]:
        raise CyclaneError(f"{reply.name} has no fix yet.")
    fix_at = datetime.strptime(max(point[1] for point in view[POINTS_FIELD]), "%Y%m%d%H%M")
    is_stopped = is_listed_as_stopped or view[STATE_FIELD] == "stop"
    return Listing(
        cma_live.track_id(feed_id),
        state="closed" if is_stopped else "open",
        product=str(feed_id),
        fix_at=fix_at,
        next_due_at=fix_at + NEXT_WARNING_AFTER_CYCLE,
        products=(reply,),
    )


FEED = Feed("cma-live", "CMA's warnings", ("WP",), cma_live.SOURCE, poll, agency="CMA")
