"""Which seas are known to hold no other storm, and on whose word."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import itemgetter

from schemas.geo import BASINS
from schemas.period import CHECK_LASTS, CLOCK_TOLERANCE, CYCLE, HOUR, WARNING_DELAY, Period
from tasks.sources.feeds.base import STORM_MEMORY
from tasks.sources.feeds.registry import FEEDS
from warehouse.query import Connection, rows_of

# What a feed last listed stands for this long if it then falls silent.
LISTING_LASTS = timedelta(days=2)
# Format 1 did not record is_complete, and only CMA's feed was a list then.
CHECKS = """
    SELECT * REPLACE (coalesce(is_complete, feed = 'cma-live' AND problem IS NULL) AS is_complete) FROM feed_checks
    WHERE checked_at BETWEEN ? AND ? ORDER BY checked_at
"""
LISTINGS = "FROM listings WHERE checked_at BETWEEN ? AND ? AND state != 'invest' ORDER BY checked_at"


@dataclass(frozen=True)
class Voucher:
    """The evidence that every storm in a basin is known."""

    source: str
    age_h: float
    is_archive: bool = False
    # True for an agency's own list of warnings.
    is_list: bool = False


@dataclass(frozen=True)
class Coverage:
    """What vouches for each basin at one time, and what the feeds last listed."""

    vouchers: dict[str, Voucher]
    # For each other basin, why nothing vouches for it.
    gaps: dict[str, str]
    # The listings of each feed's last look that found anything out.
    listings: list[dict]
    # By state, "open" or "closed": the ids of those that come from a look which vouches.
    vouched_ids: dict[str, set[str]]
    # The storms that an agency's list last showed as closed, with their last fixes' times.
    closed_at: dict[str, datetime]
    # The decks that have been read, and were long finished.
    finished_ids: set[str]


class Evidence:
    """The archives' periods, and the looks at the feeds, over a period."""

    def __init__(self, connection: Connection, period: Period) -> None:
        self.archives = rows_of(connection, "FROM tracked_periods ORDER BY source")
        self.checks = rows_of(connection, CHECKS, [period.start - LISTING_LASTS, period.end])
        self.listings = rows_of(connection, LISTINGS, [period.start - STORM_MEMORY, period.end])

    def coverage(self, at: datetime, judged_at: datetime) -> Coverage:
        """The coverage of the storms of `at`, from the looks that had been made by `judged_at`."""
        checks = _between(self.checks, judged_at - LISTING_LASTS, judged_at)
        listings = _between(self.listings, judged_at - STORM_MEMORY, judged_at)
        recent_checks = [check for check in checks if check["checked_at"] > judged_at - CHECK_LASTS]
        clock_problem = _clock_problem(recent_checks)
        vouchers: dict[str, Voucher] = {}
        gaps: dict[str, str] = {}
        vouching_looks: set[tuple[str, datetime]] = set()
        for basin in BASINS:
            basin_checks = [check for check in recent_checks if check["basin"] == basin]
            good_checks = _standing_checks(basin_checks)
            vouching_looks |= {(check["feed"], check["checked_at"]) for check in good_checks}
            voucher = self._archive(basin, at)
            if good_checks and not voucher:
                voucher = _feed_voucher(good_checks[0], judged_at)
            if voucher and not clock_problem:
                vouchers[basin] = voucher
            else:
                gaps[basin] = clock_problem or _why_not_covered(basin, basin_checks)
        latest = _latest_listings(checks, listings, judged_at)
        vouched = [row for row in latest if (row["feed"], row["checked_at"]) in vouching_looks]
        return Coverage(
            vouchers,
            gaps,
            listings=latest,
            vouched_ids={"open": _ids_in_state(vouched, "open"), "closed": _ids_in_state(vouched, "closed")},
            closed_at=_closed_at(listings),
            finished_ids={row["track_id"] for row in listings if _is_finished_deck(row)},
        )

    def _archive(self, basin: str, at: datetime) -> Voucher | None:
        for row in self.archives:
            if row["basin"] == basin and row["start_at"] <= at < row["end_at"]:
                return Voucher(f"{row['source']} archive", 0.0, is_archive=True)
        return None


def _between(rows: list[dict], first: datetime, last: datetime) -> list[dict]:
    """The rows checked from `first` to `last`, both included."""
    start = bisect_left(rows, first, key=itemgetter("checked_at"))
    end = bisect_right(rows, last, key=itemgetter("checked_at"))
    return rows[start:end]


def _ids_in_state(listings: list[dict], state: str) -> set[str]:
    return {row["track_id"] for row in listings if row["state"] == state}


def _standing_checks(checks: list[dict]) -> list[dict]:
    """Each feed's last good look, unless a later look failed after new warnings had come out. Lists come first."""
    standing = []
    for feed in FEEDS:
        looks = [check for check in checks if check["feed"] == feed]
        good_looks = [check for check in looks if check["is_complete"]]
        if good_looks and _warning_round(good_looks[-1]["checked_at"]) == _warning_round(looks[-1]["checked_at"]):
            standing.append(good_looks[-1])
    return standing


def _warning_round(time: datetime) -> int:
    """A number that goes up at 03, 09, 15 and 21 UTC."""
    return (time - WARNING_DELAY - datetime.min) // CYCLE


def _feed_voucher(check: dict, judged_at: datetime) -> Voucher:
    age_h = round((judged_at - check["checked_at"]) / HOUR, 1)
    return Voucher(f"{check['feed']} feed", age_h, is_list=FEEDS[check["feed"]].is_list)


def _clock_problem(checks: list[dict]) -> str | None:
    """Says so if every server that gave a time disagrees with this machine, since the issue time is then wrong."""
    latest_by_feed = {check["feed"]: check for check in checks if check["clock_error_h"] is not None}
    latest = list(latest_by_feed.values())
    if latest and all(abs(check["clock_error_h"]) * HOUR > CLOCK_TOLERANCE for check in latest):
        return latest[0]["problem"].rstrip(".")
    return None


def _why_not_covered(basin: str, checks: list[dict]) -> str:
    if not any(basin in feed.basins for feed in FEEDS.values()):
        return "no archive covers that time, and no live feed covers this sea"
    if not checks:
        return "no archive covers that time, and no feed was read in the 6 h before it"
    problems = {check["feed"]: check["problem"] or "Nothing in it is fresh." for check in checks}
    return " ".join(f"{FEEDS[feed].title}: {problem}" for feed, problem in problems.items()).rstrip(".")


def _latest_listings(checks: list[dict], listings: list[dict], judged_at: datetime) -> list[dict]:
    """What each feed has listed since its last good look. A look that fails leaves the one before it standing."""
    recent = [row for row in listings if row["checked_at"] >= judged_at - LISTING_LASTS]
    complete_at = {check["feed"]: check["checked_at"] for check in checks if check["is_complete"]}
    latest = {(row["feed"], row["track_id"]): row for row in recent}
    return [row for row in latest.values() if row["checked_at"] >= complete_at.get(row["feed"], datetime.min)]


def _closed_at(listings: list[dict]) -> dict[str, datetime]:
    latest = {row["track_id"]: row for row in listings if row["state"] in ("open", "closed")}
    return {track_id: row["fix_at"] for track_id, row in latest.items() if row["state"] == "closed"}


def _is_finished_deck(row: dict) -> bool:
    return row["state"] == "deck" and row["fix_at"] is not None and row["checked_at"] - row["fix_at"] > STORM_MEMORY
