"""What is known of the storms at one time, and what that leaves in doubt at a place."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from model.risk.exposure import HOURS
from model.risk.invests import Invest
from model.risk.scenarios import Course
from schemas.geo import position_text
from schemas.period import DAY, HOUR
from schemas.units import KNOTS_PER_MS
from tasks.risk.coverage import Voucher
from tasks.risk.doubt import Doubt, GrowingCircle, UncoveredBasin
from tasks.risk.ensemble_runs import EnsembleRun
from tasks.risk.reports import Fix
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.unformed import Unformed
from warehouse.query import basins_of

# No record of formation alerts is at hand to fit to, so one counts as an invest that is on the brink of a gale.
ALERT_WIND_MS = 30 / KNOTS_PER_MS
# The commonest wind of an invest, for one whose wind is not given.
USUAL_INVEST_WIND_MS = 20 / KNOTS_PER_MS


@dataclass(frozen=True)
class Disturbance:
    """An invest, or a formation alert: a system that may become a storm."""

    track_id: str
    is_alert: bool
    basins: tuple[str, ...]
    # None for an alert that could not be read.
    fix: Fix | None

    @property
    def kind(self) -> str:
        return "formation alert" if self.is_alert else "invest"

    @property
    def sentence(self) -> str:
        subject = f"{self.kind.capitalize()} {self.track_id[:4]}"
        if not self.fix:
            return f"{subject} is in force, but could not be read. A storm is likelier there than these chances say."
        wind = f" with {self.fix.wind_ms * KNOTS_PER_MS:.0f} kt" if self.fix.wind_ms else ""
        return (
            f"{subject} was at {position_text(self.fix.latitude, self.fix.longitude)}{wind} on "
            f"{self.fix.time:%d %b %H:%M} UTC. The chances include a storm that may form from it."
        )

    def as_invest(self, at: datetime) -> Invest:
        """What its storm is drawn from, in scenarios that start at that time."""
        assert self.fix
        wind_ms = max(self.fix.wind_ms or USUAL_INVEST_WIND_MS, ALERT_WIND_MS if self.is_alert else 0)
        return Invest((self.fix.time - at) / HOUR, self.fix.latitude, self.fix.longitude, wind_ms)

    def arrives_h(self, at: datetime, latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
        """For each place, the first lead at which it is within reach, or infinity."""
        if not self.fix:
            return np.where(np.isin(basins_of(latitudes, longitudes), self.basins), 0.0, np.inf)
        latitude = np.full(len(HOURS), self.fix.latitude)
        longitude = np.full(len(HOURS), self.fix.longitude)
        circle = GrowingCircle(self.sentence, latitude, longitude, (at - self.fix.time) / HOUR)
        return circle.arrives_h(latitudes, longitudes)


@dataclass(frozen=True)
class KnownStorms:
    """Everything that an answer at one time rests on."""

    at: datetime
    # Those that have not ended.
    storms: list[KnownStorm]
    disturbances: list[Disturbance]
    # By basin: what shows that it has no other storm, or else why nothing does.
    vouchers: dict[str, Voucher]
    gaps: dict[str, str]
    # The moment up to which warnings were known, if that is not `at`.
    judged_at: datetime | None = None
    ensemble: EnsembleRun | None = None

    @cached_property
    def unformed(self) -> Unformed:
        """The storms that may yet form."""
        # An invest that blows a gale is among the storms only as it fades, so its growth is still to be drawn.
        formed = [_course(storm) for storm in self.storms if not storm.merged.newest.disturbance]
        invests = [each.as_invest(self.at) for each in self.disturbances if each.fix]
        return Unformed(self.at, self.judged_at or self.at, self.vouchers, formed, invests, self.ensemble)

    @property
    def doubts(self) -> list[Doubt]:
        overdue = [storm.doubt for storm in self.storms if storm.state is State.OVERDUE]
        unseen = [UncoveredBasin(basin, cause) for basin, cause in self.gaps.items()]
        return [*overdue, *unseen]

    def doubts_at(self, latitudes: np.ndarray, longitudes: np.ndarray) -> dict[str, np.ndarray]:
        """By each doubt's reason, the first lead at which it reaches each place."""
        return {doubt.reason: doubt.arrives_h(latitudes, longitudes) for doubt in self.doubts}

    def disturbances_at(self, latitudes: np.ndarray, longitudes: np.ndarray) -> dict[Disturbance, np.ndarray]:
        """By each disturbance, the first lead at which it is within reach of each place."""
        return {each: each.arrives_h(self.at, latitudes, longitudes) for each in self.disturbances}

    def status(self, basins: set[str], is_in_doubt: bool, is_reached: bool) -> str:
        """Whether places in those basins are assessed, partial or unknown.

        `is_reached` says that some wind is foreseen there, in doubt or not.
        """
        if not is_in_doubt:
            return "assessed"
        has_storm = any(storm.basin in basins for storm in self.storms)
        is_anything_known = is_reached or has_storm or basins & set(self.vouchers)
        return "partial" if is_anything_known else "unknown"


def _course(storm: KnownStorm) -> Course:
    """Its last day's fixes, and then its official forecast if it has one."""
    merged = storm.merged
    last_day = [fix for fix in merged.past_track if merged.fix.time - fix.time <= DAY]
    fixes = [*last_day, *merged.track_under(merged.forecast)[1:]]
    return Course(
        hours=np.array([(fix.time - storm.at) / HOUR for fix in fixes]),
        latitude=np.array([fix.latitude for fix in fixes]),
        longitude=np.unwrap([fix.longitude for fix in fixes], period=360),
        wind_ms=np.array([fix.wind_ms for fix in fixes], float),
    )
