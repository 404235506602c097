"""What the search gives: plans, and how each scored."""

from dataclasses import dataclass, field
from datetime import datetime

from tasks.voyage.advice.side_risks import Crossing, SideRisks
from tasks.voyage.passage import Passage

KINDS = ("wait", "speed", "detour", "combined")
# Chances within this ratio of each other cannot be told apart.
AS_SAFE_RATIO = 1.1


@dataclass(frozen=True)
class Place:
    latitude: float
    longitude: float
    # That of the user's waypoint there, if any.
    name: str = ""


@dataclass(frozen=True)
class Wait:
    place: Place
    hours: float
    until: datetime
    # False at the port of departure, and where the route already has a stay.
    is_at_sea: bool


@dataclass(frozen=True)
class SpeedChange:
    speed_kt: float
    # Where the planned speeds apply again, or None if they never do.
    until: Place | None


@dataclass(frozen=True)
class Detour:
    leaves: Place
    turns: Place
    rejoins: Place


@dataclass(frozen=True)
class Score:
    """How a plan fares in the scenarios that it was not chosen on."""

    # Of the wind that the advice is about.
    chance: float
    # By wind in knots: 34, 50, 64 and that one.
    chances: dict[float, float]
    passes: bool
    # Sentences on what is beyond the forecast or in doubt. If there are any, the chances are lower bounds.
    unassessed: list[str] = field(default_factory=list)
    assessed_until: datetime | None = None
    # False if the ship arrives too late for the day after to be checked.
    counts_arrival: bool = True
    side_risks: SideRisks | None = None

    @property
    def status(self) -> str:
        return "partial" if self.unassessed else "assessed"


@dataclass(frozen=True)
class Plan:
    """Another way to make the passage."""

    kind: str
    passage: Passage
    # Over the passage as planned. Either may be negative.
    delay_h: float
    extra_nmi: float
    score: Score
    wait: Wait | None
    speed: SpeedChange | None
    detour: Detour | None
    # The ship's range of speeds, if the planned ones lay outside it and have been brought within.
    kept_range_kt: tuple[float, float] | None = None

    @property
    def high_seas_chance(self) -> float:
        return self.score.side_risks.high_seas_chance if self.score.side_risks else 0.0

    @property
    def crossings(self) -> list[Crossing]:
        return self.score.side_risks.crossings if self.score.side_risks else []

    @property
    def chances(self) -> dict[float, float]:
        return self.score.chances


@dataclass(frozen=True)
class Advice:
    wind_kt: float
    accepted_chance: float
    # The least and the greatest speed that were tried.
    speed_range_kt: tuple[float, float]
    # That of the passage as planned. If it is within the accepted chance, nothing was searched.
    planned_chance: float
    # The best of each kind that has one, the soonest to arrive first.
    plans: list[Plan] = field(default_factory=list)
    # If there is none: the least dangerous that was tried, with a sooner wind counting for more, if it is clearly
    # better than the passage as planned. It is over the accepted chance, so it is named and not offered.
    least_dangerous: Plan | None = None
    # If there is none: whether some were ruled out only for entering doubt.
    is_barred_by_doubt: bool = False

    @property
    def is_needed(self) -> bool:
        return self.planned_chance > self.accepted_chance

    @property
    def best(self) -> Plan | None:
        return self.plans[0] if self.plans else None
