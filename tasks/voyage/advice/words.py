"""Advice as sentences, a table and JSON."""

import math
from dataclasses import asdict
from datetime import datetime

from schemas.geo import position_text
from schemas.tables.tracks import THRESHOLDS_KT
from tasks.console import Section
from tasks.risk.weather import HIGH_SEAS_M
from tasks.voyage.advice.drafting import DRAFT_NOTE
from tasks.voyage.advice.judge import AFTER_ARRIVAL_H
from tasks.voyage.advice.plan import AS_SAFE_RATIO, KINDS, Advice, Place, Plan
from tasks.voyage.passage import nearest_minute

MAX_NAME_CHARACTERS = 40
# The chance that would admit a plan is given to the next whole step, since another draw gives another figure.
ACCEPT_STEP_PERCENT = 5
# Over this chance, the wind is better taken as certain.
HOPELESS_CHANCE = 0.5
# A chance this near to the accepted one keeps its tenths, so that it can be seen to be over or under.
NEAR_ACCEPTED = 0.005


def advice_sentences(advice: Advice) -> list[str]:
    """The best plan and what it leaves unchecked, or that there is none. The first sentence can stand alone."""
    if not advice.is_needed:
        return []
    best = advice.best
    if best is None:
        return _no_plan_sentences(advice)
    outcome = (
        f"The ship then arrives {_delay_words(best)}, on {_time_text(best.passage.arrives_at)} UTC. "
        f"Its chance of {advice.wind_kt:g} kt is {_chance_words(advice, best)}."
    )
    opening = " ".join([f"Advice: {plan_text(best)}.", outcome, *_side_risk_sentences(advice, best)])
    has_detour = any(plan.detour for plan in advice.plans)
    return [opening, *best.score.unassessed, *([DRAFT_NOTE] if has_detour else [])]


def _side_risk_sentences(advice: Advice, plan: Plan) -> list[str]:
    sentences = [
        f"It crosses ahead of {crossing.storm_name} in {crossing.share:.0%} of the scenarios, "
        f"about {crossing.ahead_h:.0f} h before the centre."
        for crossing in plan.crossings
    ]
    if plan.high_seas_chance > advice.accepted_chance:
        sentences.append(f"Its chance of {HIGH_SEAS_M:g} m seas is {_figure(advice, plan.high_seas_chance)}.")
    return sentences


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
    if plan.kept_range_kt and not (plan.speed and plan.speed.until is None):
        slowest_kt, fastest_kt = plan.kept_range_kt
        steps.append(f"keep within {slowest_kt:g} to {fastest_kt:g} kt")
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
    headers = ["Plan", "Delay", "Extra nmi", f"{advice.wind_kt:g} kt", f"{HIGH_SEAS_M:g} m seas"]
    rows = [_row(advice, plan) for plan in advice.plans]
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
        f"{advice.wind_kt:g} kt down to {_percent(advice.accepted_chance)}."
    )
    sentences = [opening]
    plan = advice.least_dangerous
    if plan:
        sentences.append(
            f"The least dangerous is still over that, at {_chance_words(advice, plan)}: {plan_text(plan)}. "
            f"The ship would arrive {_delay_words(plan)}."
        )
        if plan.score.chance > advice.planned_chance / AS_SAFE_RATIO:
            sentences.append("It only puts the danger off, to leave time for later warnings. Take advice after each.")
        sentences += [
            *_side_risk_sentences(advice, plan),
            *plan.score.unassessed,
            *([DRAFT_NOTE] if plan.detour else []),
        ]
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


def _row(advice: Advice, plan: Plan) -> tuple:
    text = plan_text(plan)
    sentences = [f"{text[0].upper()}{text[1:]}."]
    sentences += [f"Crosses ahead of {crossing.storm_name} ({crossing.share:.0%})." for crossing in plan.crossings]
    if plan.detour:
        sentences.append("A draft for the navigator.")
    if plan.score.assessed_until:
        sentences.append(f"Not assessed after {_time_text(plan.score.assessed_until)} UTC.")
    return (
        " ".join(sentences),
        f"{round(plan.delay_h):+d} h",
        f"{round(plan.extra_nmi):,}",
        _chance_cell(advice, plan, plan.score.chance),
        _chance_cell(advice, plan, plan.high_seas_chance),
    )


def _chance_cell(advice: Advice, plan: Plan, chance: float) -> str:
    figure = _figure(advice, chance)
    if not plan.score.unassessed:
        return figure.replace("under ", "<").replace("over ", ">")
    # A lower bound of nothing would read as a calm.
    return "none known" if chance < 0.01 else "≥" + figure.removeprefix("over ")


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
        "p_seas4": round(plan.high_seas_chance, 4),
        "crosses_ahead": [asdict(crossing) for crossing in plan.crossings],
        "status": plan.score.status,
        "assessed_until": plan.score.assessed_until and _iso_minute(plan.score.assessed_until),
        "reasons": plan.score.unassessed,
        "is_draft": plan.detour is not None,
        "wait": wait,
        "speed": plan.speed and asdict(plan.speed),
        "detour": plan.detour and asdict(plan.detour),
    }


def _chance_words(advice: Advice, plan: Plan) -> str:
    caveat = " as far as can be assessed" if plan.score.unassessed else ""
    arrival = f" and {AFTER_ARRIVAL_H} h after arrival" if plan.score.counts_arrival else ""
    return f"{_figure(advice, plan.score.chance)}{caveat}, counting any wait{arrival}"


def _figure(advice: Advice, chance: float) -> str:
    is_near_accepted = abs(chance - advice.accepted_chance) <= NEAR_ACCEPTED
    if chance > 0 and (is_near_accepted or max(chance, advice.accepted_chance) < 0.02):
        return f"{chance:.1%}"
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"{chance:.0%}"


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
