"""The warehouse's record of storms over a period, read once, and cut off at any time within it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np

from model.risk.scenarios import GALE_MS
from schemas.period import CYCLE, WARNING_DELAY, WARNING_GRACE, Period
from schemas.units import utc_now
from tasks.risk.coverage import Coverage, Evidence
from tasks.risk.intensity import ModelledIntensities
from tasks.risk.known import Disturbance, KnownStorms
from tasks.risk.merge import MergedStorm, merge_storms
from tasks.risk.motion import fit_motion
from tasks.risk.reports import Report, read_reports
from tasks.risk.state import State, state_of
from tasks.risk.storm import KnownStorm
from tasks.sources.feeds.base import STORM_MEMORY, basins_of_id
from tasks.sources.feeds.registry import FEEDS
from warehouse.home import Home
from warehouse.query import Connection, basins_of

# An alert lasts 24 h from its issue, which is up to 6 h after its fix.
DISTURBANCE_LASTS = timedelta(hours=30)
# A cycle is judged just after its live run, which follows its warnings by an hour.
CYCLE_JUDGED_AFTER = timedelta(hours=5)


@dataclass(frozen=True)
class Viewpoint:
    """The time that the scenarios start from, and what may be known of it."""

    at: datetime
    # The moment at which warnings are current or late, and up to which looks at the feeds count.
    judged_at: datetime
    knows: Callable[[Report], bool]

    @classmethod
    def live(cls, at: datetime) -> "Viewpoint":
        """Everything that is stored now."""
        return cls(at, utc_now(), lambda report: True)

    @classmethod
    def replay(cls, at: datetime) -> "Viewpoint":
        """A moment in the past: what had been received by then, or for an archive, published.

        It runs to the minute's end, since a voyage gives its time to the minute and reads the feeds within it.
        """
        until = at.replace(second=59, microsecond=999_999)
        return cls(at, until, lambda report: report.known_at <= until)

    @classmethod
    def cycle(cls, at: datetime) -> "Viewpoint":
        """A 6-hourly time with its own fix and warning, as forecasters verify."""
        published_by = at + WARNING_DELAY + WARNING_GRACE

        def knows(report: Report) -> bool:
            return report.issued_at <= at and report.published_at <= published_by

        return cls(at, max(at, min(at + CYCLE_JUDGED_AFTER, utc_now())), knows)


class StormHistory:
    """`connection` must stay open while this is used. Without `uses_tcdm`, it opens no model."""

    def __init__(self, home: Home, connection: Connection, period: Period, uses_tcdm: bool = True) -> None:
        end = period.end + CYCLE_JUDGED_AFTER
        self.reports = read_reports(connection, Period(period.start - STORM_MEMORY, end))
        self.evidence = Evidence(connection, Period(period.start, end))
        self.motion = cache(partial(fit_motion, connection))
        self.intensities = ModelledIntensities(home, connection, period) if uses_tcdm else None

    def known(self, viewpoint: Viewpoint, fitted_before: datetime | None = None) -> KnownStorms:
        """A statistical track is fitted to the best tracks before `fitted_before`, by default the month's start."""
        at = viewpoint.at
        coverage = self.evidence.coverage(at, viewpoint.judged_at)
        merged = merge_storms(self._reports_known(viewpoint))
        basins = _basins(merged)
        storms = []
        for storm, basin in zip(merged, basins, strict=True):
            state = _state(storm, basin, coverage, viewpoint)
            if state is not State.ENDED:
                storms.append(self._guided(KnownStorm(storm, basin, state, at), fitted_before))
        gaps = _unread_storms(merged, coverage, viewpoint) | coverage.gaps
        vouchers = {basin: voucher for basin, voucher in coverage.vouchers.items() if basin not in gaps}
        return KnownStorms(at, storms, _disturbances(merged, basins, coverage), vouchers, gaps)

    def _guided(self, storm: KnownStorm, fitted_before: datetime | None) -> KnownStorm:
        """Adds our own guidance where there is no official forecast. Neither kind has been shown to improve one."""
        if storm.merged.forecast:
            return storm
        motion = self.motion(storm.basin, fitted_before or datetime(storm.at.year, storm.at.month, 1))
        if self.intensities is None or storm.state is State.CLOSED:
            return replace(storm, motion=motion)
        return replace(storm, motion=motion, modelled=self.intensities.latest(storm.merged, storm.basin, storm.at))

    def _reports_known(self, viewpoint: Viewpoint) -> list[Report]:
        first = bisect_left(self.reports, viewpoint.at - STORM_MEMORY, key=lambda report: report.issued_at)
        last = bisect_right(self.reports, viewpoint.judged_at + WARNING_GRACE, key=lambda report: report.issued_at)
        return [
            report
            for report in self.reports[first:last]
            if viewpoint.knows(report)
            and not (report.disturbance and viewpoint.at - report.issued_at > DISTURBANCE_LASTS)
        ]


def _basins(storms: list[MergedStorm]) -> list[str]:
    """A storm's basin is where it is, whatever its id says."""
    latitudes = np.array([storm.newest.fixes[0].latitude for storm in storms], float)
    longitudes = np.array([storm.newest.fixes[0].longitude for storm in storms], float)
    return list(basins_of(latitudes, longitudes))


def _state(storm: MergedStorm, basin: str, coverage: Coverage, viewpoint: Viewpoint) -> State:
    """No one warns on an invest, but one that already blows a gale is carried as a closed storm is."""
    if storm.newest.disturbance:
        wind_ms = storm.newest.fixes[0].wind_ms or 0
        return State.CLOSED if wind_ms >= GALE_MS else State.ENDED
    return state_of(storm, basin, coverage, viewpoint.judged_at)


def _unread_storms(storms: list[MergedStorm], coverage: Coverage, viewpoint: Viewpoint) -> dict[str, str]:
    """By basin: a storm that a feed lists, and of which no recent position is known. It may be anywhere there."""
    known_until = {track_id: storm.newest.issued_at for storm in storms for track_id in storm.track_ids}
    gaps = {}
    for row in coverage.listings:
        if row["state"] != "alert" and _is_unread(row, known_until, coverage, viewpoint.at):
            cause = (row["problem"] or "Its latest fixes are not stored.").rstrip(".")
            for basin in _basins_listed(row):
                voucher = coverage.vouchers.get(basin)
                if not (voucher and voucher.is_archive):
                    gaps[basin] = f"{FEEDS[row['feed']].title} list {row['track_id']}, which is unread. {cause}"
    return gaps


def _basins_listed(listing: dict) -> tuple[str, ...]:
    """A storm keeps its id when it crosses into another basin, and JTWC then lists it under that region."""
    region = listing["region"].split(",") if listing["region"] else []
    return tuple(dict.fromkeys([*basins_of_id(listing["track_id"]), *region]))


def _is_old_deck(listing: dict, finished_ids: set[str]) -> bool:
    """True if it was long finished, or a storm numbered after it is. If it does still blow, a list will name it."""
    track_id = listing["track_id"]
    same_series = [each for each in finished_ids if (each[:2], each[-4:]) == (track_id[:2], track_id[-4:])]
    return listing["state"] == "deck" and any(each >= track_id for each in same_series)


def _is_unread(listing: dict, known_until: dict[str, datetime], coverage: Coverage, at: datetime) -> bool:
    track_id, fix_at = listing["track_id"], listing["fix_at"]
    if fix_at is None:
        return track_id not in known_until and not _is_old_deck(listing, coverage.finished_ids)
    is_forgotten = fix_at < at - STORM_MEMORY + CYCLE
    # A hindcast's looks come some hours after its cycle, and may show a storm that had not formed by then.
    is_later = fix_at > at and not listing["problem"]
    return not (is_forgotten or is_later) and known_until.get(track_id, datetime.min) < fix_at - CYCLE


def _disturbances(storms: list[MergedStorm], basins: list[str], coverage: Coverage) -> list[Disturbance]:
    found = {}
    for storm, basin in zip(storms, basins, strict=True):
        if not storm.newest.disturbance:
            continue
        alerts = [report for report in storm.reports if report.disturbance != "invest"]
        is_alert = bool(alerts) and max(alerts, key=lambda report: report.published_at).disturbance == "formation"
        if is_alert or len(alerts) < len(storm.reports):
            found[storm.newest.track_id] = Disturbance(storm.newest.track_id, is_alert, (basin,), storm.newest.fixes[0])
    for row in coverage.listings:
        if row["state"] == "alert" and row["problem"]:
            fix = found[row["track_id"]].fix if row["track_id"] in found else None
            found[row["track_id"]] = Disturbance(row["track_id"], True, _basins_listed(row), fix)
    return list(found.values())
