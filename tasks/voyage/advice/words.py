"""Advice as sentences, a table and JSON."""

import math
from dataclasses import asdict
from datetime import datetime

from schemas.geo import position_text
from schemas.tables.tracks import THRESHOLDS_KT
from tasks.console import Section
from tasks.reports.bulletin import chance_text
from tasks.voyage.advice.drafting import DRAFT_NOTE
from tasks.voyage.advice.judge import AFTER_ARRIVAL_H
from tasks.voyage.advice.plan import KINDS, Advice, Place, Plan
from tasks.voyage.passage import nearest_minute

MAX_NAME_CHARACTERS = 40
# The chance that would admit a plan is given to the next whole step, since another draw gives another figure.
ACCEPT_STEP_PERCENT = 5
# Over this chance, the wind is better taken as certain.
HOPELESS_CHANCE = 0.5


def advice_sentences(advice: Advice) -> list[str]:
    """The best plan and what it leaves unchecked, or that there is none. The first sentence can stand alone."""
    if not advice.is_needed:
        return []
    best = advice.best
    if best is None:
        return _no_plan_sentences(advice)
    outcome = (
        f"The ship then arrives {_delay_words(best)}, on {_time_text(best.passage.arrives_at)} UTC. Its chance of "
        f"{advice.wind_kt:g} kt is {_chance_words(best)}, counting any wait and {AFTER_ARRIVAL_H} h after arrival."
    )
    has_detour = any(plan.detour for plan in advice.plans)
    return [f"Advice: {plan_text(best)}. {outcome}", *best.score.unassessed, *([DRAFT_NOTE] if has_detour else [])]


def plan_text(plan: Plan) -> str:
    """What to do, as a clause."""
    steps = []
    if plan.detour:
        steps.append(
            f"leave the route at {_place_text(plan.detour.leaves)}, go round by {_place_text(plan.detour.turns)} "
            f"and rejoin at {_place_text(plan.detour.rejoins)}"
        )
    if plan.speed:
        until = f"as far as {_place_text(plan.speed.until)}" if plan.speed.until else "all the way"
        steps.append(f"make {plan.speed.speed_kt:g} kt {until}")
    if plan.wait:
        verb = "stand off for" if plan.wait.is_at_sea else "wait"
        text = (
            f"{verb} {plan.wait.hours:.0f} h at {_place_text(plan.wait.place)} until {_time_text(plan.wait.until)} UTC"
        )
        is_on_detour = plan.detour and plan.wait.place == plan.detour.turns
        steps.insert(len(steps) if is_on_detour else 0, text)
    return "; ".join(steps)


def advice_table(advice: Advice) -> Section:
    """A row for each kind, with its best plan or the word that it has none. It has no rows if no advice is needed."""
    stronger_kt = [wind_kt for wind_kt in THRESHOLDS_KT if wind_kt > advice.wind_kt]
    winds_kt = [advice.wind_kt, *stronger_kt[-1:]]
    headers = ["Plan", "Delay", "Extra nmi", *(f"{wind_kt:g} kt" for wind_kt in winds_kt)]
    rows = [_row(plan, winds_kt) for plan in advice.plans]
    blanks = [""] * (len(headers) - 1)
    rows += [(_none_text(advice, kind), *blanks) for kind in _kinds_without_plan(advice)]
    return Section(f"Plans within {_percent(advice.accepted_chance)} for {advice.wind_kt:g} kt", headers, rows)


def advice_json(advice: Advice) -> dict | None:
    """None if the passage as planned needs no advice."""
    if not advice.is_needed:
        return None
    return {
        "wind_kt": advice.wind_kt,
        "accepted_chance": advice.accepted_chance,
        "speed_range_kt": list(advice.speed_range_kt),
        "best": advice.best.kind if advice.best else None,
        "plans": [_plan_json(plan) for plan in advice.plans],
        "kinds_without_plan": _kinds_without_plan(advice),
        "least_dangerous": advice.least_dangerous and _plan_json(advice.least_dangerous),
        "sentences": advice_sentences(advice),
    }


def admitting_percent(least_chance: float) -> int:
    """An accepted chance, in percent, that should admit the least dangerous plan."""
    return ACCEPT_STEP_PERCENT * (math.floor(100 * least_chance / ACCEPT_STEP_PERCENT) + 1)


def _no_plan_sentences(advice: Advice) -> list[str]:
    opening = (
        "No wait within the forecast, change of speed or detour was found that brings the chance of "
        f"{advice.wind_kt:g} kt down to {_percent(advice.accepted_chance)}, "
        f"counting any wait and {AFTER_ARRIVAL_H} h after arrival."
    )
    sentences = [opening]
    plan = advice.least_dangerous
    if plan:
        sentences.append(
            f"The least dangerous is still over that, at {_chance_words(plan)}: {plan_text(plan)}. "
            f"The ship would arrive {_delay_words(plan)}."
        )
        sentences += [*plan.score.unassessed, *([DRAFT_NOTE] if plan.detour else [])]
    if advice.is_barred_by_doubt:
        sentences.append("Some would avoid the known storms, but only by going further into water that is in doubt.")
    if (plan.score.chance if plan else advice.planned_chance) > HOPELESS_CHANCE:
        sentences.append("The ship is likely to meet that wind. Give a higher limit for a plan that avoids worse.")
    elif plan:
        sentences.append(f"Accept {admitting_percent(plan.score.chance)}% to be offered such plans.")
    return sentences


def _kinds_without_plan(advice: Advice) -> list[str]:
    found = {plan.kind for plan in advice.plans}
    return [kind for kind in KINDS if advice.is_needed and kind not in found]


def _none_text(advice: Advice, kind: str) -> str:
    slowest_kt, fastest_kt = advice.speed_range_kt
    texts = {
        "wait": "No wait is enough.",
        "speed": f"No speed from {slowest_kt:g} to {fastest_kt:g} kt is enough.",
        "detour": "No detour in open water is enough.",
        "combined": "No combination arrives sooner." if advice.plans else "No combination is enough.",
    }
    return texts[kind]


def _row(plan: Plan, winds_kt: list[float]) -> tuple:
    text = plan_text(plan)
    sentences = [f"{text[0].upper()}{text[1:]}."]
    if plan.detour:
        sentences.append("A draft for the navigator.")
    if plan.score.assessed_until:
        sentences.append(f"Not assessed after {_time_text(plan.score.assessed_until)} UTC.")
    return (
        " ".join(sentences),
        f"{round(plan.delay_h):+d} h",
        f"{round(plan.extra_nmi):,}",
        *(_chance_cell(plan, wind_kt) for wind_kt in winds_kt),
    )


def _chance_cell(plan: Plan, wind_kt: float) -> str:
    """A lower bound of nothing would read as a calm."""
    is_unbounded = plan.score.unassessed and plan.chances[wind_kt] < 0.01
    return "none known" if is_unbounded else chance_text(plan.chances[wind_kt], plan.score.status)


def _plan_json(plan: Plan) -> dict:
    wait = plan.wait and {**asdict(plan.wait), "until": _iso_minute(plan.wait.until)}
    return {
        "kind": plan.kind,
        "text": plan_text(plan),
        "departs_at": _iso_minute(plan.passage.departs_at),
        "arrives_at": _iso_minute(plan.passage.arrives_at),
        "delay_h": round(plan.delay_h, 1),
        "extra_nmi": round(plan.extra_nmi),
        "chance": round(plan.score.chance, 4),
        **{f"p{wind_kt}": round(plan.chances[wind_kt], 4) for wind_kt in THRESHOLDS_KT},
        "status": plan.score.status,
        "assessed_until": plan.score.assessed_until and _iso_minute(plan.score.assessed_until),
        "reasons": plan.score.unassessed,
        "is_draft": plan.detour is not None,
        "wait": wait,
        "speed": plan.speed and asdict(plan.speed),
        "detour": plan.detour and asdict(plan.detour),
    }


def _chance_words(plan: Plan) -> str:
    figure = "under 1%" if plan.score.chance < 0.01 else f"{plan.score.chance:.0%}"
    return f"{figure} as far as can be assessed" if plan.score.unassessed else figure


def _delay_words(plan: Plan) -> str:
    hours = round(plan.delay_h)
    if hours == 0:
        return "on time"
    return f"{hours} h later" if hours > 0 else f"{-hours} h sooner"


def _place_text(place: Place) -> str:
    return " ".join(place.name.split())[:MAX_NAME_CHARACTERS] or position_text(place.latitude, place.longitude)


def _percent(chance: float) -> str:
    return f"{100 * chance:.3g}%"


def _time_text(time: datetime) -> str:
    return f"{nearest_minute(time):%d %b %H:%M}"


def _iso_minute(time: datetime) -> str:
    return f"{nearest_minute(time):%Y-%m-%dT%H:%M:%S}Z"
