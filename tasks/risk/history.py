"""The warehouse's record of storms over a period, read once, and cut off at any time within it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np

from model.risk.scenarios import GALE_MS
from schemas.period import WARNING_DELAY, WARNING_GRACE, Period
from schemas.units import utc_now
from tasks.risk.coverage import Coverage, Evidence
from tasks.risk.ensemble_runs import EnsembleRuns
from tasks.risk.intensity import ModelledIntensities
from tasks.risk.known import Disturbance, KnownStorms
from tasks.risk.merge import MergedStorm, merge_storms
from tasks.risk.motion import fit_motion
from tasks.risk.reports import AgencyReport, read_reports
from tasks.risk.state import State, state_of
from tasks.risk.storm import KnownStorm
from tasks.risk.unread import basins_listed, unread_storms
from tasks.sources.feeds.base import STORM_MEMORY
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
    knows: Callable[[AgencyReport], bool]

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

        def knows(report: AgencyReport) -> bool:
            return report.issued_at <= at and report.published_at <= published_by

        judged_at = min(at + CYCLE_JUDGED_AFTER, utc_now())
        return cls(at, max(at, judged_at), knows)


class StormHistory:
    """Says what was known of the storms at any time in a period.

    `connection` must stay open while this is used. Without `uses_tcdm`, it opens no model.
    """

    def __init__(self, home: Home, connection: Connection, period: Period, uses_tcdm: bool = True) -> None:
        end = period.end + CYCLE_JUDGED_AFTER
        self.reports = read_reports(connection, Period(period.start - STORM_MEMORY, end))
        self.evidence = Evidence(connection, Period(period.start, end))
        self.ensembles = EnsembleRuns(connection, period)
        self.motion = cache(partial(fit_motion, connection))
        self.intensities = ModelledIntensities(home, connection, period) if uses_tcdm else None

    def known(self, viewpoint: Viewpoint, fitted_before: datetime | None = None) -> KnownStorms:
        """The storms that had not ended, the disturbances, and the seas that were known.

        A statistical track is fitted to the best tracks before `fitted_before`, by default the month's start.
        """
        at = viewpoint.at
        coverage = self.evidence.coverage(at, viewpoint.judged_at)
        merged = merge_storms(self._reports_known(viewpoint))
        basins = _basins(merged)
        storms = []
        for storm, basin in zip(merged, basins, strict=True):
            state = _state(storm, basin, coverage, viewpoint)
            if state is not State.ENDED:
                storms.append(self._guided(KnownStorm(storm, basin, state, at), fitted_before))
        gaps = unread_storms(merged, coverage, at) | coverage.gaps
        vouchers = {basin: voucher for basin, voucher in coverage.vouchers.items() if basin not in gaps}
        disturbances = _disturbances(merged, basins, coverage)
        ensemble = self.ensembles.newest(at, viewpoint.judged_at)
        return KnownStorms(at, storms, disturbances, vouchers, gaps, viewpoint.judged_at, ensemble)

    def _guided(self, storm: KnownStorm, fitted_before: datetime | None) -> KnownStorm:
        """Adds our own guidance. A statistical track has not been shown to improve an official one."""
        month_start = datetime(storm.at.year, storm.at.month, 1)
        motion = None if storm.merged.forecast else self.motion(storm.basin, fitted_before or month_start)
        if self.intensities is None or storm.state is State.CLOSED:
            return replace(storm, motion=motion)
        modelled = self.intensities.latest(storm.merged, storm.basin, storm.at)
        return replace(storm, motion=motion, modelled=modelled)

    def _reports_known(self, viewpoint: Viewpoint) -> list[AgencyReport]:
        first = bisect_left(self.reports, viewpoint.at - STORM_MEMORY, key=lambda report: report.issued_at)
        last = bisect_right(self.reports, viewpoint.judged_at + WARNING_GRACE, key=lambda report: report.issued_at)
        known = [report for report in self.reports[first:last] if viewpoint.knows(report)]
        return [report for report in known if not _is_lapsed_disturbance(report, viewpoint.at)]


def _is_lapsed_disturbance(report: AgencyReport, at: datetime) -> bool:
    return bool(report.disturbance) and at - report.issued_at > DISTURBANCE_LASTS


def _basins(storms: list[MergedStorm]) -> list[str]:
    """Each storm's basin, which is where it is, whatever its id says."""
    latitudes = np.array([storm.newest.fixes[0].latitude for storm in storms], float)
    longitudes = np.array([storm.newest.fixes[0].longitude for storm in storms], float)
    return list(basins_of(latitudes, longitudes))


def _state(storm: MergedStorm, basin: str, coverage: Coverage, viewpoint: Viewpoint) -> State:
    """The state of a storm or an invest. No one warns on an invest, but one that blows a gale counts as closed."""
    if storm.newest.disturbance:
        wind_ms = storm.newest.fixes[0].wind_ms or 0
        return State.CLOSED if wind_ms >= GALE_MS else State.ENDED
    return state_of(storm, basin, coverage, viewpoint.judged_at)


def _disturbances(storms: list[MergedStorm], basins: list[str], coverage: Coverage) -> list[Disturbance]:
    """The invests, and the formation alerts that are in force, read or not."""
    found = {}
    for storm, basin in zip(storms, basins, strict=True):
        newest = storm.newest
        if not newest.disturbance:
            continue
        is_alert = _has_alert_in_force(storm)
        is_invest = any(report.disturbance == "invest" for report in storm.reports)
        if is_alert or is_invest:
            found[newest.track_id] = Disturbance(newest.track_id, is_alert, (basin,), newest.fixes[0])
    for listing in coverage.listings:
        if listing["state"] == "alert" and listing["problem"]:
            track_id = listing["track_id"]
            fix = found[track_id].fix if track_id in found else None
            found[track_id] = Disturbance(track_id, is_alert=True, basins=basins_listed(listing), fix=fix)
    return list(found.values())


def _has_alert_in_force(disturbance: MergedStorm) -> bool:
    """True if it has had a formation alert, and the latest was not a cancellation."""
    alerts = [report for report in disturbance.reports if report.disturbance != "invest"]
    if not alerts:
        return False
    return max(alerts, key=lambda report: report.published_at).disturbance == "formation"
