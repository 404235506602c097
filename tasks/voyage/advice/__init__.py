"""Safer plans for a passage that is over the accepted chance: waiting, another speed, a detour, or several of them."""

from pathlib import Path

from tasks.risk.weather import Weather
from tasks.voyage.advice.judge import ScenarioJudge
from tasks.voyage.advice.plan import Advice, Plan
from tasks.voyage.advice.search import search
from tasks.voyage.advice.words import advice_json, advice_sentences, advice_table
from tasks.voyage.passage import Passage
from tasks.voyage.writing import require_route_suffix, write_passage

__all__ = [
    "Advice",
    "Plan",
    "advice_json",
    "advice_sentences",
    "advice_table",
    "advise",
    "require_route_suffix",
    "write_plan",
]


def advise(
    weather: Weather,
    passage: Passage,
    wind_kt: float,
    accepted_chance: float,
    speed_range_kt: tuple[float, float] | None = None,
    is_under_way: bool = False,
) -> Advice:
    """The plan of each kind that arrives soonest with no more than the accepted chance of that wind.

    For a ship that is under way, `passage` is what is left, from where it is now.
    """
    judge = ScenarioJudge(weather, passage, wind_kt, accepted_chance)
    return search(judge, passage, speed_range_kt or passage.route.speed_range_kt, is_under_way)


def write_plan(plan: Plan, path: Path) -> None:
    """Writes the plan with its schedule, as RTZ, GPX or CSV by the file's suffix."""
    write_passage(plan.passage, path)
