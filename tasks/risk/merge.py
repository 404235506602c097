"""Merges every agency's reports storm by storm, and picks the fixes and the forecast that stand for each."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import combinations

import numpy as np

from model.core.wind_profile import wind_from_pressure_ms
from model.risk.land import faded_ms
from schemas.geo import distance_km
from schemas.period import CYCLE, HOUR
from schemas.units import KNOTS_PER_MS
from tasks.ingest.link import SAME_STORM_KM
from tasks.risk.reports import AgencyReport, Fix

# Positions are given to a tenth of a degree, so fixes closer in time than this say little of the motion between them.
MIN_STEP = timedelta(hours=2)
PAST_TRACK = timedelta(days=3)
# A forecast, or a set of radii, is out of date once the storm has a fix this much later.
OUTDATED_AFTER = timedelta(hours=24)
# A storm with neither a wind nor a pressure is taken to blow a gale.
ASSUMED_WIND_MS = 35 / KNOTS_PER_MS

# A catalogue, and an id in it.
TrackKey = tuple[str, str]


@dataclass(frozen=True)
class MergedStorm:
    """All the reports of one storm."""

    reports: list[AgencyReport]

    @cached_property
    def newest(self) -> AgencyReport:
        """The report that has its newest fix."""
        return max(self.reports, key=_fix_rank)

    @property
    def track_ids(self) -> set[str]:
        return {report.track_id for report in self.reports}

    @property
    def name(self) -> str:
        """Its latest name, or else its number."""
        names = [report.name for report in (*self.reports, self.newest) if report.name]
        if names:
            return names[-1]
        if self.newest.disturbance:
            return f"Invest {self.newest.track_id[:4]}"
        return f"Unnamed ({self.newest.storm_id})"

    @cached_property
    def past_track(self) -> list[Fix]:
        """Its fixes up to the newest, each with a wind. They keep to one agency where they can, to avoid jolts."""
        newest = self.newest
        newest_first = sorted(self.reports, key=_fix_rank, reverse=True)
        same_agency = [
            report for report in newest_first if report.agency == newest.agency and report.track_id == newest.track_id
        ]
        earliest_at = newest.issued_at - PAST_TRACK
        fixes = [newest.fixes[0]]
        for report in [*same_agency, *newest_first]:
            if earliest_at <= report.issued_at <= fixes[-1].time - MIN_STEP:
                fixes.append(report.fixes[0])
        return [self._with_wind(fix) for fix in reversed(fixes)]

    @property
    def fix(self) -> Fix:
        """Its newest fix, with a wind."""
        return self.past_track[-1]

    @cached_property
    def warnings(self) -> list[AgencyReport]:
        """Each agency's latest warning, unless another agency has since taken the storm over."""
        ranked = sorted((report for report in self.reports if report.is_warning), key=_revision_rank)
        latest = {report.agency: report for report in ranked}
        return [report for report in latest.values() if report.issued_at >= ranked[-1].issued_at - 2 * CYCLE]

    @cached_property
    def forecasts(self) -> list[AgencyReport]:
        """Each agency's official forecast of the last two cycles, the one that reaches furthest first."""
        usable = [
            warning
            for warning in self.warnings
            if warning.issued_at >= self.fix.time - OUTDATED_AFTER
            and warning.fixes[-1].time >= self.fix.time + MIN_STEP
        ]
        if not usable:
            return []
        latest_at = max(warning.issued_at for warning in usable)
        current = [warning for warning in usable if latest_at - warning.issued_at <= CYCLE]
        return sorted(current, key=_forecast_rank, reverse=True)

    @property
    def forecast(self) -> AgencyReport | None:
        """The official forecast that is shown as the storm's track."""
        return self.forecasts[0] if self.forecasts else None

    def track_under(self, forecast: AgencyReport | None) -> list[Fix]:
        """The newest fix, then that forecast's later leads, then those of a longer one. Each has a wind."""
        track = [self.fix]
        if forecast is None:
            return track
        continuation = [lead for lead in self.forecasts[0].fixes if lead.time >= forecast.fixes[-1].time + 2 * CYCLE]
        for lead in (*forecast.fixes, *continuation):
            if lead.time >= self.fix.time + MIN_STEP:
                track.append(replace(lead, wind_ms=lead.wind_ms or track[-1].wind_ms))
        return track

    @cached_property
    def size_report(self) -> AgencyReport | None:
        """The latest analysis that has wind radii."""
        recent = [report for report in self.reports if report.issued_at >= self.fix.time - OUTDATED_AFTER]
        with_radii = [report for report in recent if report.fixes[0].radii and report.fixes[0].wind_ms]
        return max(with_radii, key=_fix_rank, default=None)

    @cached_property
    def seas_report(self) -> AgencyReport | None:
        """The latest warning that has radii of high seas, or else the latest that gives the highest."""
        recent = [report for report in self.reports if report.issued_at >= self.fix.time - OUTDATED_AFTER]
        with_seas = [report for report in recent if report.seas]
        with_radii = [report for report in recent if report.seas and report.seas.has_radii]
        return max(with_radii or with_seas, key=_revision_rank, default=None)

    def _with_wind(self, fix: Fix) -> Fix:
        """The fix, with any missing wind taken as the stronger of the last known one, faded, and the pressure's."""
        if fix.wind_ms is not None:
            return fix
        estimates_ms = [wind_from_pressure_ms(fix.pressure_hpa)] if fix.pressure_hpa else []
        earlier = [each for each in self.reports if each.issued_at <= fix.time and each.fixes[0].wind_ms]
        if earlier:
            last = max(earlier, key=_fix_rank).fixes[0]
            since_h = (fix.time - last.time) / HOUR
            estimates_ms.append(float(faded_ms(last.wind_ms or 0, since_h)))
        return replace(fix, wind_ms=max(estimates_ms, default=ASSUMED_WIND_MS), is_wind_estimated=True)


def _fix_rank(report: AgencyReport) -> tuple:
    """The newest ranks highest. Of equals: a wind that needs no conversion, a warning, and the later revision."""
    has_wind = report.fixes[0].wind_ms is not None
    return (
        report.issued_at,
        has_wind,
        report.share_of_one_minute,
        report.is_warning,
        *_revision_rank(report),
        report.agency,
    )


def _forecast_rank(warning: AgencyReport) -> tuple:
    """The one that reaches furthest ranks highest. Of equals, a wind that needs no conversion."""
    return warning.fixes[-1].time, warning.share_of_one_minute, warning.agency


def _revision_rank(report: AgencyReport) -> tuple:
    """A warning's text comes before a deck's copy of it, which does not say whether another will follow."""
    return report.issued_at, report.published_at, report.is_final is not None, report.received_at


def merge_storms(reports: list[AgencyReport]) -> list[MergedStorm]:
    """Groups the reports by storm.

    Two tracks are one storm if they have one id, or were in one place when both last had a fix. The stored storm_id
    is not enough: two feeds' tracks that shared no time when they first loaded were never linked.
    """
    tracks: dict[TrackKey, list[AgencyReport]] = defaultdict(list)
    for report in reports:
        tracks[report.catalogue, report.track_id].append(report)
    storms = []
    for keys in _tracks_by_storm(tracks):
        own_reports = [report for key in sorted(keys) for report in tracks[key]]
        storms += [MergedStorm(part) for part in _storm_and_invest(own_reports) if part]
    return storms


def _tracks_by_storm(tracks: dict[TrackKey, list[AgencyReport]]) -> list[frozenset[TrackKey]]:
    """For each storm, the keys of its tracks. The closest pairs are joined first."""
    groups = {key: frozenset([key]) for key in tracks}
    pairs = [(_apart_km(tracks[first], tracks[second]), first, second) for first, second in combinations(tracks, 2)]
    for apart_km, first, second in sorted(pairs):
        joined = groups[first] | groups[second]
        # An agency that numbers two storms means two, even as one swallows the other.
        catalogues = {catalogue for catalogue, _ in joined}
        if apart_km <= SAME_STORM_KM and len(catalogues) == len(joined):
            for key in joined:
                groups[key] = joined
    return list(dict.fromkeys(groups.values()))


def _storm_and_invest(reports: list[AgencyReport]) -> tuple[list[AgencyReport], list[AgencyReport]]:
    """An invest that has become a storm is dropped. One that goes on after the storm's last fix stands apart."""
    storm = [report for report in reports if not report.disturbance]
    invest = [report for report in reports if report.disturbance]
    storm_until = max((report.issued_at for report in storm), default=datetime.min)
    goes_on = any(report.issued_at > storm_until for report in invest)
    return storm, invest if goes_on else []


def _apart_km(first: list[AgencyReport], second: list[AgencyReport]) -> float:
    """How far apart two tracks were at the earlier one's end. Infinite if the other has no fix near that time."""
    ended, going = sorted((first, second), key=lambda track: track[-1].issued_at)
    fix = ended[-1].fixes[0]
    hours = np.array([(report.issued_at - fix.time) / HOUR for report in going])
    if np.abs(hours).min() > CYCLE / HOUR:
        return np.inf
    latitudes = [report.fixes[0].latitude for report in going]
    longitudes = np.unwrap([report.fixes[0].longitude for report in going], period=360)
    latitude = np.interp(0, hours, latitudes)
    longitude = np.interp(0, hours, longitudes)
    return float(distance_km(fix.latitude, fix.longitude, latitude, longitude))
