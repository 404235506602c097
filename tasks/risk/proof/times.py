"""The times at which each basin's grid is judged. An archive of advisories has gaps, and a gap is no forecast."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from schemas.period import WARNING_DELAY, WARNING_GRACE, Period, merge_periods
from tasks.risk.proof.truth import HORIZON, SOURCES, BestTrack
from tasks.risk.state import SPENT_MS
from tasks.sources.advisories import season_of
from tasks.sources.feeds.base import STORM_MEMORY
from warehouse.query import Connection

# Best tracks date a storm's forming with hindsight. NHC's first advisory is seldom later than this after that time.
FIRST_WARNING_WITHIN = timedelta(hours=18)
# One row for each storm and cycle. A special advisory that came hours later was not known at its cycle.
ADVISORIES = """
    SELECT storm_id, issued_at,
        if(arg_max(wind_ms, lead_h) > $spent_ms, issued_at + $memory, max(valid_at)),
        arg_min(basin_of(latitude, longitude), lead_h),
        bool_and(is_final IS FALSE)
    FROM advisories
    WHERE is_forecast AND issued_at >= $start - $memory AND issued_at < $end
        AND coalesce(published_at, issued_at) <= issued_at + $known_after
    GROUP BY storm_id, issued_at ORDER BY issued_at, storm_id
"""
TRACKED_PERIODS = f"SELECT start_at, end_at FROM tracked_periods WHERE source IN {SOURCES} AND basin = ?"


@dataclass(frozen=True)
class Advisory:
    """That an official forecast is stored, without what it says."""

    storm_id: str
    issued_at: datetime
    # How long a replay may carry the storm on it: to its last lead, or longer if that still has a gale.
    carried_until: datetime
    basin: str
    promises_another: bool


@dataclass(frozen=True)
class BasinTimes:
    """One basin's times, among those whose best tracks are complete."""

    basin: str
    # When it had a storm, and every storm's advisory is stored.
    stormy: list[datetime]
    # When it had none. They are as large a share of their season's quiet times as `stormy` is of its stormy ones.
    quiet: list[datetime]
    # Those left out because an advisory is missing, or because a storm has no radii.
    gap_count: int

    @property
    def is_judged(self) -> bool:
        return bool(self.stormy)


def read_advisories(connection: Connection, period: Period) -> list[Advisory]:
    """Those of the period, and of the days before it that a replay remembers, in the order of their issue."""
    parameters = {
        "start": period.start,
        "end": period.end,
        "memory": STORM_MEMORY,
        "known_after": WARNING_DELAY + WARNING_GRACE,
        "spent_ms": SPENT_MS,
    }
    return [Advisory(*row) for row in connection.execute(ADVISORIES, parameters).fetchall()]


def judged_times(
    connection: Connection, period: Period, step: timedelta, advisories: list[Advisory], tracks: dict[str, BestTrack]
) -> list[BasinTimes]:
    """For each basin that has an advisory. It may have no time to judge."""
    times = list(pd.date_range(period.start, period.end, freq=step, inclusive="left").to_pydatetime())
    stormy, gaps = _stormy_and_gaps(times, advisories, tracks)
    by_basin = []
    for basin in sorted({advisory.basin for advisory in advisories if advisory.issued_at >= period.start}):
        tracked = _tracked_times(connection, basin, times)
        judged = [time for time in tracked if time in stormy[basin] and time not in gaps[basin]]
        missed = [time for time in tracked if time in gaps[basin]]
        quiet = [time for time in tracked if time not in stormy[basin] and time not in gaps[basin]]
        by_basin.append(BasinTimes(basin, judged, _fair_share(basin, quiet, judged, missed), len(missed)))
    return by_basin


def _tracked_times(connection: Connection, basin: str, times: list[datetime]) -> list[datetime]:
    """Those from which an archive has every storm of the basin, as far as the horizon."""
    periods = merge_periods(Period(*row) for row in connection.execute(TRACKED_PERIODS, [basin]).fetchall())
    return [time for time in times if any(period.holds(Period(time, time + HORIZON)) for period in periods)]


def _stormy_and_gaps(
    times: list[datetime], advisories: list[Advisory], tracks: dict[str, BestTrack]
) -> tuple[dict[str, set[datetime]], dict[str, set[datetime]]]:
    """By basin: the times at which it has an advisory, and those at which it lacks one, or lacks a storm's radii."""
    stormy = defaultdict(set)
    gaps = defaultdict(set)
    by_storm = defaultdict(list)
    for advisory in advisories:
        stormy[advisory.basin].add(advisory.issued_at)
        by_storm[advisory.storm_id].append(advisory)
    for storm_id in {*tracks, *by_storm}:
        track = tracks.get(storm_id)
        for time in _times_near(times, track, by_storm[storm_id]):
            for basin in _basins_spoilt(time, track, by_storm[storm_id]):
                gaps[basin].add(time)
    return stormy, gaps


def _times_near(times: list[datetime], track: BestTrack | None, advisories: list[Advisory]) -> list[datetime]:
    """Those at which one storm may matter: from a horizon before it to the end of its track and its forecasts."""
    own_times = [time for advisory in advisories for time in (advisory.issued_at, advisory.carried_until)]
    if track:
        own_times += track.times
    return times[bisect_left(times, min(own_times) - HORIZON) : bisect_right(times, max(own_times))]


def _basins_spoilt(at: datetime, track: BestTrack | None, advisories: list[Advisory]) -> set[str]:
    """The basins that cannot be judged at that time, for want of this storm's advisory or radii."""
    latest = next((advisory for advisory in reversed(advisories) if advisory.issued_at <= at), None)
    lacks_next = latest is not None and latest.issued_at < at and latest.promises_another
    if not track or not track.meets_forecast(at):
        # The storm is over, but a replay that lacks the advisory which says so would carry it on an old forecast.
        return {latest.basin} if latest and lacks_next and at <= latest.carried_until else set()
    if latest:
        lacks_advisory = lacks_next or (latest.issued_at < at and at in track.tropical_times)
    else:
        lacks_advisory = _lacks_first_advisory(at, track, advisories)
    return track.basins_ahead(at) if lacks_advisory or not track.is_analysed else set()


def _lacks_first_advisory(at: datetime, track: BestTrack, later_advisories: list[Advisory]) -> bool:
    """True if the storm had formed, unless its agency had only not begun to warn, which users live through too."""
    if not track.tropical_times or at < track.tropical_times[0]:
        return False
    return not later_advisories or later_advisories[0].issued_at > track.tropical_times[0] + FIRST_WARNING_WITHIN


def _fair_share(basin: str, quiet: list[datetime], judged: list[datetime], missed: list[datetime]) -> list[datetime]:
    """The quiet times, thinned evenly in each season to the share of its stormy times that are judged.

    A quiet time needs no advisory, so with all of them a season that the archive lacks would count as a calm one.
    """
    kept = []
    for season in sorted({_season(basin, time) for time in judged}):
        judged_count = sum(_season(basin, time) == season for time in judged)
        missed_count = sum(_season(basin, time) == season for time in missed)
        candidates = [time for time in quiet if _season(basin, time) == season]
        kept_count = round(len(candidates) * judged_count / (judged_count + missed_count))
        positions = np.linspace(0, len(candidates), kept_count, endpoint=False)
        kept += [candidates[int(position)] for position in positions]
    return kept


def _season(basin: str, time: datetime) -> int:
    return season_of("SH" if basin.startswith("S") else basin, time)
