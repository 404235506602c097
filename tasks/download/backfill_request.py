"""A backfill as an operator asks for it, checked and turned into what each source is asked."""

from dataclasses import dataclass
from datetime import date

from schemas.errors import CyclaneError
from schemas.period import Period
from schemas.tables import WAYPOINTS
from tasks.console import Section
from tasks.download.periods import storm_period
from tasks.download.plan import exceeds_allowance, lacks_disk, make_plan, plan_table
from tasks.sources.base import DownloadableSource, Wanted
from tasks.sources.registry import archive_sources, downloadable
from warehouse.home import Home
from warehouse.query import read_table

DEFAULT_ALLOWANCE_GB = 10.0


class OverLimitError(CyclaneError):
    """The backfill would download more than its allowance, or than the disk holds."""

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
        # These refuse days in the wrong order, and sources that cannot be downloaded.
        self._days_or_season()
        downloadable(self.source_names)

    def _names_only_days(self) -> bool:
        return bool(self.first_day and self.last_day) and not self.storm_name.strip() and not self.season

    def _names_only_a_storm(self) -> bool:
        return bool(self.storm_name.strip() and self.season) and not self.first_day and not self.last_day

    def sources(self, home: Home) -> list[DownloadableSource]:
        """Those that it names, or else those that are switched on."""
        return downloadable(self.source_names) if self.source_names else archive_sources(home)

    def _days_or_season(self) -> Period:
        if self.first_day and self.last_day:
            return Period.of_days(self.first_day, self.last_day)
        return Period.of_years(str(self.season))

    def tracks_wanted(self, home: Home) -> Wanted:
        """What the sources of tracks are asked. For a storm that is its whole season, as its days are not yet known."""
        return self._wanted(home, self._days_or_season())

    def wanted(self, home: Home) -> Wanted:
        """What the other sources are asked, once the tracks are stored."""
        period = storm_period(home, self.storm_name, self.season) if self.season else self._days_or_season()
        return self._wanted(home, period)

    def _wanted(self, home: Home, period: Period) -> Wanted:
        waypoint_ids = self._waypoint_ids(home)
        return Wanted(period, waypoint_ids, self.all_imagery, self.reload, is_named=bool(self.source_names))

    def _waypoint_ids(self, home: Home) -> tuple[str, ...]:
        """The ids that it names, once each. Refuses any that is not stored."""
        known_ids = set(read_table(home, WAYPOINTS)["waypoint_id"])
        if not known_ids:
            raise CyclaneError("There are no waypoints; run `cyclane init`.")
        named_ids = [part.strip() for part in self.waypoints.split(",") if part.strip()]
        for waypoint_id in named_ids:
            if waypoint_id not in known_ids:
                raise CyclaneError(f"There is no waypoint {waypoint_id!r}; the waypoints view lists them.")
        return tuple(dict.fromkeys(named_ids))

    def plan(self, home: Home) -> tuple[Section, list[str]]:
        """The dry run: the plan and remarks on it. It asks no service anything."""
        wanted = self.wanted(home)
        plans = [make_plan(home, source, [wanted]) for source in self.sources(home)]
        planned_sources = [plan.source for plan in plans if plan.requests]
        planned_names = {source.name for source in planned_sources}
        notes = [exceeds_allowance(plans, self.allowance_gb), lacks_disk(home, plans)]
        notes += [source.download.plan_remark(planned_names) for source in planned_sources]
        return plan_table(home, plans, wanted), [note for note in notes if note]
