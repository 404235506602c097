"""Storms that a feed lists, and of which no recent position is known. Each may be anywhere in its basin."""

from datetime import datetime

from schemas.period import CYCLE
from tasks.risk.coverage import Coverage
from tasks.risk.merge import MergedStorm
from tasks.sources.feeds.base import STORM_MEMORY, basins_of_id
from tasks.sources.feeds.registry import FEEDS


def unread_storms(storms: list[MergedStorm], coverage: Coverage, at: datetime) -> dict[str, str]:
    """By basin, a sentence that names such a storm. A basin that an archive covers has none."""
    known_until = {track_id: storm.newest.issued_at for storm in storms for track_id in storm.track_ids}
    archived_basins = {basin for basin, voucher in coverage.vouchers.items() if voucher.is_archive}
    gaps = {}
    for listing in coverage.listings:
        if listing["state"] == "alert" or not _is_unread(listing, known_until, coverage, at):
            continue
        title = FEEDS[listing["feed"]].title
        cause = (listing["problem"] or "Its latest fixes are not stored.").rstrip(".")
        for basin in basins_listed(listing):
            if basin not in archived_basins:
                gaps[basin] = f"{title} list {listing['track_id']}, which is unread. {cause}"
    return gaps


def basins_listed(listing: dict) -> tuple[str, ...]:
    """The basins of its id and of its region. A storm keeps its id in another basin, and JTWC then lists it there."""
    region = listing["region"].split(",") if listing["region"] else []
    return tuple(dict.fromkeys([*basins_of_id(listing["track_id"]), *region]))


def _is_unread(listing: dict, known_until: dict[str, datetime], coverage: Coverage, at: datetime) -> bool:
    track_id = listing["track_id"]
    fix_at = listing["fix_at"]
    if fix_at is None:
        return track_id not in known_until and not _is_old_deck(listing, coverage.finished_ids)
    is_forgotten = fix_at < at - STORM_MEMORY + CYCLE
    # A hindcast's looks come some hours after its cycle, and may show a storm that had not formed by then.
    is_later = fix_at > at and not listing["problem"]
    is_behind = known_until.get(track_id, datetime.min) < fix_at - CYCLE
    return is_behind and not is_forgotten and not is_later


def _is_old_deck(listing: dict, finished_ids: set[str]) -> bool:
    """True if it was long finished, or a storm numbered after it is. If it does still blow, a list will name it."""
    track_id = listing["track_id"]
    same_series = [other for other in finished_ids if _series_of(other) == _series_of(track_id)]
    return listing["state"] == "deck" and any(other >= track_id for other in same_series)


def _series_of(track_id: str) -> tuple[str, str]:
    """The basin code and the season of an ATCF id, within which storms are numbered in turn."""
    return track_id[:2], track_id[-4:]
