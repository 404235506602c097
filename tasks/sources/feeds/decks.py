"""Folders of ATCF decks. They add storms and invests, and a folder with nothing fresh in it may only have frozen."""

import gzip
import io
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from schemas.errors import CyclaneError, NotPublishedError, RefusedError
from schemas.period import NEXT_WARNING_AFTER_CYCLE, WARNING_GRACE
from schemas.units import utc_now
from tasks.progress import log
from tasks.services import http
from tasks.sources import atcf
from tasks.sources.advisories import season_of
from tasks.sources.feeds.base import FILED_UNDER, Feed, Listing, Look, basins_of_id
from tasks.sources.feeds.client import FeedClient, Reply

# Storms are numbered as they form, and few live this long. So all before a deck that has lain this long are over.
LONGEST_LIFE = timedelta(days=30)
# No basin has numbered more storms than this since its oldest active one.
LATEST_NUMBERS = 8
# An a-deck is large, and its forecast is of use only while the storm's fixes are recent.
FORECASTS_MATTER = timedelta(days=2)
INVEST_LASTS = timedelta(hours=24)
MAX_DECK_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Mirror:
    # Either may hold `{year}`, for the season.
    tracks_url: str
    forecasts_url: str

    @classmethod
    def parse(cls, folders: str) -> "Mirror":
        """A folder of b-decks, and after a comma the folder of a-decks if that is another."""
        tracks_url, _, forecasts_url = folders.partition(",")
        return cls(tracks_url.rstrip("/"), (forecasts_url or tracks_url).rstrip("/"))

    def url(self, name: str, season: int) -> str:
        folder = self.forecasts_url if name.startswith("a") else self.tracks_url
        return f"{folder.replace('{year}', str(season))}/{name}"


def _poll(setting: str, codes: tuple[str, ...], client: FeedClient, followed: dict[str, str | None]) -> Look:
    """Reads every mirror. Each storm comes from the one with its newest fix."""
    mirrors = [Mirror.parse(folders) for folders in getattr(client.settings, setting).split()]
    outcomes = client.each([partial(_read_mirror, client, mirror, codes) for mirror in mirrors])
    answers = [outcome for outcome in outcomes if isinstance(outcome, list)]
    errors = [outcome for outcome in outcomes if isinstance(outcome, CyclaneError)]
    if not answers:
        raise errors[0] if errors else CyclaneError(f"{setting} names no folder.")
    newest: dict[str, Listing] = {}
    for listing in (listing for listings in answers for listing in listings):
        newest[listing.track_id] = max(newest.get(listing.track_id, listing), listing, key=_freshness)
    fresh_after = utc_now() - NEXT_WARNING_AFTER_CYCLE - WARNING_GRACE
    is_alive = any(listing.fix_at and listing.fix_at >= fresh_after for listing in newest.values())
    unread = [listing for listing in newest.values() if listing.problem]
    problems = {basin: str(listing.problem) for listing in unread for basin in basins_of_id(listing.track_id)}
    return Look(list(newest.values()), problems, is_alive)


def _freshness(listing: Listing) -> tuple[datetime, int]:
    return listing.fix_at or datetime.min, len(listing.products)


def _read_mirror(client: FeedClient, mirror: Mirror, codes: tuple[str, ...]) -> list[Listing]:
    now = utc_now()
    series = {(code, season_of(code, time)) for code in codes for time in (now - LONGEST_LIFE, now)}
    # Without `{year}`, every season is in one folder.
    folders = {mirror.url("", season): season for _, season in series}
    pages = {url: _index_page(client, mirror, season) for url, season in folders.items()}
    readers = []
    for code, season in sorted(series):
        page = pages[mirror.url("", season)]
        numbers = sorted(set(re.findall(rf"\bb{code.lower()}(\d\d){season}\.dat", page)))
        # Numbers from 50 to 89 are for tests.
        storm_ids = [f"{code}{number}{season}" for number in numbers if number < "50"]
        invest_ids = [f"{code}{number}{season}" for number in numbers if number >= "90"]
        readers.append(partial(_read_storms, client, mirror, storm_ids[-LATEST_NUMBERS:]))
        readers.append(partial(_read_invests, client, mirror, invest_ids))
    listings = []
    for outcome in client.each(readers):
        if isinstance(outcome, CyclaneError):
            raise outcome
        listings += outcome
    return listings


def _index_page(client: FeedClient, mirror: Mirror, season: int) -> str:
    url = mirror.url("", season)
    try:
        page = client.get(url, "index").text
    except NotPublishedError:
        if "{year}" not in mirror.tracks_url:
            raise
        # A season has no folder before its first storm. The one before shows that the address is right.
        client.get(mirror.url("", season - 1), "index")
        return ""
    if not re.search(r"Index of|\bb[a-z]{2}\d{6}\.dat", page):
        raise CyclaneError(f"{http.without_password(url)} does not list decks; check the URL setting.")
    return page


def _read_storms(client: FeedClient, mirror: Mirror, track_ids: list[str]) -> list[Listing]:
    listings = []
    for track_id in reversed(track_ids):
        try:
            reply, fix = _last_fix(client, mirror, track_id)
        except CyclaneError as error:
            listings.append(Listing(track_id, "deck", problem=f"b{track_id.lower()}.dat cannot be read: {error}"))
            continue
        age = utc_now() - fix["issued_at"]
        listing = Listing(track_id, "deck", fix_at=fix["issued_at"], products=(reply,))
        if age < FORECASTS_MATTER and (forecasts := _official_forecasts(client, mirror, track_id)):
            listing = replace(listing, products=(*listing.products, forecasts))
        listings.append(listing)
        if age > LONGEST_LIFE:
            break
    return listings


def _read_invests(client: FeedClient, mirror: Mirror, track_ids: list[str]) -> list[Listing]:
    """An invest's deck is not loaded as a track: it is no storm, and its number is used again within weeks."""
    outcomes = client.each([partial(_last_fix, client, mirror, track_id) for track_id in track_ids])
    listings = []
    for track_id, outcome in zip(track_ids, outcomes, strict=True):
        if not isinstance(outcome, CyclaneError) and utc_now() - outcome[1]["issued_at"] <= INVEST_LASTS:
            fix = outcome[1]
            values = {name: fix[name] for name in ("latitude", "longitude", "wind_ms")}
            listings.append(Listing(track_id, "invest", fix_at=fix["issued_at"], **values))
    return listings


def _last_fix(client: FeedClient, mirror: Mirror, track_id: str) -> tuple[Reply, dict]:
    name = f"b{track_id.lower()}.dat"
    reply = client.get(mirror.url(name, int(track_id[-4:])), name)
    fixes = [point for point in atcf.deck_points(reply.text.splitlines()) if not point["is_forecast"]]
    if not fixes:
        raise RefusedError("It holds no fix.")
    return reply, max(fixes, key=lambda fix: fix["issued_at"])


def _official_forecasts(client: FeedClient, mirror: Mirror, track_id: str) -> Reply | None:
    """The a-deck's official lines. None if it has none, as in JTWC's public decks, or if it cannot be had."""
    name = f"a{track_id.lower()}.dat"
    for suffix in (".gz", ""):
        try:
            reply = client.get(mirror.url(name + suffix, int(track_id[-4:])), name)
            content = _unzipped(reply.content) if suffix else reply.content
        except NotPublishedError:
            continue
        except (CyclaneError, OSError, EOFError) as error:
            log.warning("%s is left out. %s", name + suffix, error)
            return None
        official = [line for line in content.splitlines(keepends=True) if re.search(rb", *(OFCL|JTWC), *\d", line[:40])]
        return replace(reply, content=b"".join(official)) if official else None
    return None


def _unzipped(content: bytes) -> bytes:
    with gzip.open(io.BytesIO(content)) as file:
        return file.read(MAX_DECK_BYTES)


def _feed(name: str, title: str, codes: tuple[str, ...]) -> Feed:
    basins = dict.fromkeys(basin for code in codes for basin in FILED_UNDER[code])
    return Feed(name, title, tuple(basins), atcf.SOURCE, partial(_poll, f"{name}_url", codes), is_list=False)


JTWC_FEED = _feed("jtwc", "JTWC's decks", ("WP", "IO", "SH"))
NHC_FEED = _feed("nhc", "NHC's decks", ("AL", "EP", "CP"))
