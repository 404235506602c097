"""A backfill as an operator asks for it, checked and turned into what each source is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from schemas.errors import CyclaneError
from schemas.period import Period
from schemas.tables import TRACKS, WAYPOINTS
from schemas.units import utc_now
from tasks.console import Section
from tasks.download.choices import nearest_names
from tasks.download.fetches import record_attempts
from tasks.download.named_storm import stored_periods, storm_period
from tasks.download.plan import Plan, exceeds_allowance, lacks_disk, lacks_key, make_plan, plan_table
from tasks.download.run import run_request
from tasks.ingest.inbox import load_inbox
from tasks.sources.base import DownloadableSource, Wanted
from tasks.sources.registry import archive_sources, downloadable
from warehouse.home import Home
from warehouse.query import read_table

DEFAULT_ALLOWANCE_GB = 10.0


class OverLimitError(CyclaneError):
    """The backfill cannot start: it is over its allowance, too big for the disk, or lacks a key."""

    def __init__(self, message: str, plan: Section) -> None:
        super().__init__(message)
        self.plan = plan


@dataclass(frozen=True)
class BackfillRequest:
    first_day: date | None
    last_day: date | None
    storm_name: str
    season: int | None
    source_names: list[str]
    # Ids separated by commas; empty for all.
    waypoints: str
    reload: bool
    all_imagery: bool
    allowance_gb: float

    def __post_init__(self) -> None:
        if not self._names_only_days() and not self._names_only_a_storm():
            raise CyclaneError("A backfill needs a first and a last day, or else a storm's name and season.")
        self._require_possible_days()

    def _require_possible_days(self) -> None:
        """Refuses days in the wrong order, sources that cannot be downloaded, and days that no producer can have."""
        period = self._days_or_season()
        earliest_day = min(source.download.first_day for source in downloadable(self.source_names))
        if period.last_day < earliest_day:
            raise CyclaneError(f"The records start on {earliest_day}, after {period.last_day}; choose later days.")

    def _names_only_days(self) -> bool:
        return bool(self.first_day and self.last_day) and not self.storm_name.strip() and not self.season

    def _names_only_a_storm(self) -> bool:
        return bool(self.storm_name.strip() and self.season) and not self.first_day and not self.last_day

    def sources(self, home: Home) -> list[DownloadableSource]:
        """Those that it names, or else those that are switched on."""
        return downloadable(self.source_names) if self.source_names else archive_sources(home)

    def track_sources(self, home: Home) -> list[DownloadableSource]:
        """Its sources of tracks, and the usual ones too if they are needed to find its storm."""
        sources = self.sources(home)
        if self._lacks_storm(home):
            sources = [source for source in downloadable() if source in sources + archive_sources(home)]
        return [source for source in sources if source.table is TRACKS]

    def _lacks_storm(self, home: Home) -> bool:
        return bool(self.season and not stored_periods(home, self.storm_name, self.season))

    def _days_or_season(self) -> Period:
        """Up to today at the latest."""
        today = utc_now().date()
        if self.first_day and self.last_day:
            if today < self.first_day <= self.last_day:
                raise CyclaneError(f"{self.first_day} has not come yet; choose days up to today, {today} in UTC.")
            last_possible_day = max(today, self.first_day)
            return Period.of_days(self.first_day, min(self.last_day, last_possible_day))
        if not self.season or not 1 <= self.season <= today.year + 1:
            raise CyclaneError(f"There has been no season {self.season}; give the storm's year, such as 2018.")
        return Period.of_years(str(self.season))

    @property
    def remarks(self) -> list[str]:
        """What it leaves out of what was asked."""
        if self.last_day and self.last_day > utc_now().date():
            return ["The days after today are left out. The nightly run fetches each as it is published."]
        return []

    def tracks_wanted(self, home: Home, source: DownloadableSource) -> Wanted:
        """What a source of tracks is asked. For a storm that is its whole season, as its days are not yet known."""
        wanted = self._wanted(home, self._days_or_season())
        return replace(wanted, is_named=source.name in self.source_names)

    def wanted(self, home: Home, track_problems: Sequence[str] = ()) -> Wanted:
        """What the other sources are asked, once the tracks are stored, or have failed with those problems."""
        if self.season:
            return self._wanted(home, storm_period(home, self.storm_name, self.season, track_problems))
        return self._wanted(home, self._days_or_season())

    def _wanted(self, home: Home, period: Period) -> Wanted:
        waypoint_ids = self.waypoint_ids(home)
        return Wanted(period, waypoint_ids, self.all_imagery, self.reload, is_named=bool(self.source_names))

    def waypoint_ids(self, home: Home) -> tuple[str, ...]:
        """The ids that it names, once each. Refuses any that is not stored."""
        known_ids = set(read_table(home, WAYPOINTS)["waypoint_id"])
        if not known_ids:
            raise CyclaneError("There are no waypoints; run `cyclane init`.")
        named_ids = [part.strip() for part in self.waypoints.split(",") if part.strip()]
        for waypoint_id in named_ids:
            if waypoint_id not in known_ids:
                choices = nearest_names(waypoint_id, known_ids)
                raise CyclaneError(f"There is no waypoint {waypoint_id!r}; choose from {choices}.")
        return tuple(dict.fromkeys(named_ids))

    def obstacles(self, home: Home, plans: list[Plan]) -> list[str]:
        """A sentence for each thing that keeps the plans from starting."""
        sentences = [exceeds_allowance(plans, self.allowance_gb), lacks_disk(home, plans), lacks_key(plans)]
        return [sentence for sentence in sentences if sentence]

    def plan(self, home: Home, flow_run_id: str | None = None) -> tuple[Section, list[str]]:
        """The dry run: the plan and remarks on it. It downloads only the tracks that it needs to find a storm."""
        notes = self.remarks
        track_problems = []
        if self._lacks_storm(home):
            for source in self.track_sources(home):
                track_problems += self._load_tracks(home, source, flow_run_id)
                if not self._lacks_storm(home):
                    break
            notes.append(f"The tracks of {self.season} were loaded, to find the storm's days.")
        wanted = self.wanted(home, track_problems)
        plans = [make_plan(home, source, [wanted]) for source in self.sources(home)]
        planned_sources = [plan.source for plan in plans if plan.requests]
        planned_names = {source.name for source in planned_sources}
        plan_remarks = [source.download.plan_remark(planned_names) for source in planned_sources]
        notes += self.obstacles(home, plans) + [remark for remark in plan_remarks if remark]
        return plan_table(home, plans, wanted), notes

    def _load_tracks(self, home: Home, source: DownloadableSource, flow_run_id: str | None) -> list[str]:
        """Loads the season for a dry run, and returns what went wrong."""
        problems = load_inbox(home, source, flow_run_id).problems
        wanted = replace(self.tracks_wanted(home, source), reload=False)
        for request in make_plan(home, source, [wanted]).requests:
            _, attempts = run_request(home, source, request, flow_run_id)
            # A dry run keeps no period, so no night would retry a recorded failure.
            record_attempts(home, source.name, [attempt for attempt in attempts if attempt.status == "loaded"])
            problems += [str(attempt.reason) for attempt in attempts if attempt.is_fault]
        return problems
