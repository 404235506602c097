"""A backfill as an operator asks for it, checked and turned into what each source is asked."""

from dataclasses import dataclass
from datetime import date

from schemas.errors import CyclaneError
from schemas.period import Period
from schemas.tables import WAYPOINTS
from tasks.console import Section
from tasks.download.periods import storm_period
from tasks.download.plan import exceeds_allowance, lacks_disk, make_plan, plan_table
from tasks.sources.base import Source, Wanted
from tasks.sources.registry import downloadable, switched_on
from warehouse.home import Home
from warehouse.query import read_table

DEFAULT_ALLOWANCE_GB = 10.0


class OverLimitError(CyclaneError):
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
        days, storm = [self.first_day, self.last_day], [self.storm_name.strip(), self.season]
        if not ((all(days) and not any(storm)) or (all(storm) and not any(days))):
            raise CyclaneError("A backfill needs a first and a last day, or else a storm's name and season.")
        self._days_or_season()
        downloadable(self.source_names)

    def sources(self, home: Home) -> list[Source]:
        return downloadable(self.source_names) if self.source_names else switched_on(home)

    def _days_or_season(self) -> Period:
        if self.first_day and self.last_day:
            return Period.of_days(self.first_day, self.last_day)
        return Period.of_years(str(self.season))

    def tracks_wanted(self, home: Home) -> Wanted:
        """A storm's days are not known until its season's tracks are."""
        return self._wanted(home, self._days_or_season())

    def wanted(self, home: Home) -> Wanted:
        return self._wanted(
            home, storm_period(home, self.storm_name, self.season) if self.season else self._days_or_season()
        )

    def _wanted(self, home: Home, period: Period) -> Wanted:
        known = set(read_table(home, WAYPOINTS)["waypoint_id"])
        ids = tuple(dict.fromkeys(filter(None, (each.strip() for each in self.waypoints.split(",")))))
        if not known:
            raise CyclaneError("There are no waypoints; run `cyclane init`.")
        if unknown := [each for each in ids if each not in known]:
            raise CyclaneError(f"There is no waypoint {unknown[0]!r}; the waypoints view lists them.")
        return Wanted(period, ids, self.all_imagery, self.reload, is_named=bool(self.source_names))

    def plan(self, home: Home) -> tuple[Section, list[str]]:
        """The dry run: the plan and remarks on it. It asks no service anything."""
        wanted = self.wanted(home)
        plans = [make_plan(home, source, [wanted]) for source in self.sources(home)]
        notes = [exceeds_allowance(plans, self.allowance_gb), lacks_disk(home, plans)]
        if {"cma", "gridsat"} <= {plan.source.name for plan in plans if plan.requests}:
            notes.append("Tracks load first. Until then, every image is counted, and IBTrACS as if CMA had none.")
        return plan_table(home, plans, wanted), [note for note in notes if note]
