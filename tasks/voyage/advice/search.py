"""Finds the plan of each kind that arrives soonest, among those that pass on scenarios which did not choose them."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter, itemgetter

import numpy as np

from model.risk.exposure import HORIZON_H
from tasks.voyage.advice.drafting import draft_plan
from tasks.voyage.advice.judge import LAST_LEAD_H, Judge
from tasks.voyage.advice.options import MAX_DELAY_H, Option, Options
from tasks.voyage.advice.plan import AS_SAFE_RATIO, Advice, Plan
from tasks.voyage.advice.screen import Screened, screen
from tasks.voyage.advice.track import track_of
from tasks.voyage.passage import Passage

# A ship whose range is not given is taken to go no faster than planned, and down to this share of that.
SLOWEST_SHARE = 0.6
# Each try is another chance for a plan to pass by luck, so there are few.
MAX_TRIES = 5
# After a failure the next try is at least this much safer in the choosing scenarios, as a share of the accepted chance.
SAFER_BY = 0.1
# If it cannot be safer there, it is later by this share of the delay, and at least by these hours.
LATER_BY = 0.2
LATER_BY_H = 3
KEPT_DETOURS = 100
# The screen seldom overstates a plan's chance by more than this ratio.
SCREEN_ERROR_RATIO = 3
# A combination is worth its trouble only if it saves this much over every simpler plan.
WORTHWHILE_H = 1


def search(judge: Judge, planned: Passage, speed_range_kt: tuple[float, float] | None, is_under_way: bool) -> Advice:
    planned_chance, danger_h = judge.danger()
    advice = Advice(judge.wind_kt, judge.accepted_chance, speed_range_kt or _usual_range_kt(planned), planned_chance)
    if not advice.is_needed:
        return advice

    track = track_of(planned, hourly_until_h=LAST_LEAD_H)
    options = Options(
        track,
        planned.cruising_kt,
        danger_h,
        advice.speed_range_kt,
        is_under_way,
        forecast_h=HORIZON_H - judge.departure_h,
    )
    if speed_range_kt:
        options = options.within_range()
    longest_h = planned.duration_h + MAX_DELAY_H
    screens = [
        screen(judge, options.waits(), longest_h),
        screen(judge, options.speeds(), longest_h),
        _screen_detours(judge, options, longest_h),
    ]
    found = [_soonest_that_passes(judge, planned, each, is_under_way) for each in screens]

    sooner_than_h = min((planned.duration_h + plan.delay_h - WORTHWHILE_H for plan in found if plan), default=longest_h)
    screens.append(screen(judge, options.combinations(sooner_than_h), sooner_than_h))
    found.append(_soonest_that_passes(judge, planned, screens[-1], is_under_way))

    if not any(found):
        screens.append(screen(judge, options.retreats(), longest_h))
        found.append(_soonest_that_passes(judge, planned, screens[-1], is_under_way))

    plans = sorted(filter(None, found), key=lambda plan: plan.delay_h)
    if plans:
        return replace(advice, plans=plans)
    as_planned = screen(judge, [Option(track)], longest_h)
    return _without_plans(advice, judge, planned, screens, as_planned, is_under_way)


def _usual_range_kt(planned: Passage) -> tuple[float, float]:
    return round(SLOWEST_SHARE * planned.cruising_kt, 1), round(planned.cruising_kt, 1)


def _screen_detours(judge: Judge, options: Options, longest_h: float) -> Screened:
    """Screens them widely, and then the most promising again with others close to the best."""
    widely = screen(judge, options.detours(), longest_h)
    promising = np.flatnonzero(widely.seems_safe(judge.accepted_chance))
    if not len(promising):
        return widely
    near_best = options.detours_near(widely.option(promising[0]))
    return screen(judge, [*map(widely.option, promising[:KEPT_DETOURS]), *near_best], longest_h)


def _soonest_that_passes(judge: Judge, planned: Passage, screened: Screened, is_under_way: bool) -> Plan | None:
    """Scores the soonest plan that seems safe enough. After each failure, it asks more of the next."""
    is_left = screened.seems_safe(judge.accepted_chance)
    for _ in range(MAX_TRIES):
        if not is_left.any():
            return None
        soonest = int(is_left.argmax())
        plan = draft_plan(judge, planned, screened.option(soonest), is_under_way)
        if plan.score.passes:
            return plan
        is_left[soonest] = False
        is_safer = screened.chances <= _stricter_chance(screened.chances[soonest], plan.score.chance, judge)
        later_h = screened.durations_h[soonest] + max(LATER_BY * plan.delay_h, LATER_BY_H)
        is_later = (screened.durations_h >= later_h) & (screened.chances <= screened.chances[soonest])
        is_left &= is_safer | is_later
    return None


def _stricter_chance(screened_chance: float, scored_chance: float, judge: Judge) -> float:
    """What the screen must give the next plan, now that it has been seen to flatter this one. It may be negative."""
    excess = scored_chance - judge.accepted_chance
    return screened_chance - max(excess, SAFER_BY * judge.accepted_chance, 0.5 / judge.choosing_count)


def _without_plans(
    advice: Advice, judge: Judge, planned: Passage, screens: list[Screened], as_planned: Screened, is_under_way: bool
) -> Advice:
    """The advice with the least dangerous plan, or with one that is offered after all since the screen wronged it."""
    least_urgent = _least_urgent(screens, as_planned)
    # With that one to name, the safest in the end is worth scoring only if it may pass.
    worth_scoring_under = SCREEN_ERROR_RATIO * judge.accepted_chance if least_urgent else np.inf
    safest = _soonest_of_the_safest(screens, attrgetter("chances"), worth_scoring_under)
    plan = None
    for option in filter(None, (safest, least_urgent)):
        plan = draft_plan(judge, planned, option, is_under_way)
        if plan.score.passes:
            return replace(advice, plans=[plan])

    is_barred = any((each.is_too_far_in_doubt & (each.chances <= judge.accepted_chance)).any() for each in screens)
    advice = replace(advice, is_barred_by_doubt=is_barred)
    if plan is None or plan.score.chance <= judge.accepted_chance:
        return advice
    is_clearly_safer = plan.score.chance < advice.planned_chance / AS_SAFE_RATIO
    return replace(advice, least_dangerous=plan) if least_urgent or is_clearly_safer else advice


def _least_urgent(screens: list[Screened], as_planned: Screened) -> Option | None:
    """It must be clearly less urgent than the passage as planned, and no likelier to meet the wind in the end."""

    def urgencies(screened: Screened) -> np.ndarray:
        return np.where(screened.chances <= as_planned.chances[0], screened.urgencies, np.inf)

    return _soonest_of_the_safest(screens, urgencies, as_planned.urgencies[0] / AS_SAFE_RATIO)


def _soonest_of_the_safest(
    screens: list[Screened], danger_of: Callable[[Screened], np.ndarray], under: float
) -> Option | None:
    """Of those whose danger is under that. Days of delay would otherwise be spent on a difference that is only luck."""
    dangers = [np.where(each.is_too_far_in_doubt, np.inf, danger_of(each)) for each in screens]
    least = min(each.min(initial=np.inf) for each in dangers)
    soonest = []
    for screened, danger in zip(screens, dangers, strict=True):
        as_safe = np.flatnonzero((danger <= AS_SAFE_RATIO * least) & (danger < under))
        if len(as_safe):
            soonest.append((screened.durations_h[as_safe[0]], screened.option(as_safe[0])))
    return min(soonest, key=itemgetter(0))[1] if soonest else None
