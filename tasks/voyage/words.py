"""A voyage's answer as sentences, for the terminal, the briefing and the ship's mail alike."""

from typing import NamedTuple

from model.risk.exposure import HORIZON_H
from schemas.geo import BASIN_NAMES, position_text
from schemas.tables.tracks import THRESHOLDS_KT
from schemas.units import KM_PER_NMI
from tasks.reports.bulletin import chance_text
from tasks.risk.doubt import Doubt, UncoveredBasin
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import HIGH_SEAS_M
from tasks.voyage import storm_facts
from tasks.voyage.advice import advice_sentences
from tasks.voyage.answer import CONCERN_CHANCE, CONCERN_KM, Answer, Threat
from tasks.voyage.conditions import Berth, Conditions, Worst
from tasks.voyage.encounter import Approach, Spread, compass_point
from tasks.voyage.passage import ROUNDING_H
from tasks.voyage.storm_facts import time_text
from tasks.voyage.verdict import CAUTION_SHARE, Verdict

# A side is named if this share of the scenarios pass on it, and the track is further off than a day's error.
SIDE_AGREEMENT = 0.95
SIDE_IS_UNSURE_KM = 100
# Further off than a large storm's gales and seas reach, neither side is the dangerous one.
SIDE_MATTERS_KM = 400 * KM_PER_NMI
# Crossing ahead is told if this share of the scenarios have it.
CROSSING_SHARE = 0.1
# A storm that brings less than this share of the whole chance is not its only cause.
SOLE_CAUSE_SHARE = 0.9


class StormWords(NamedTuple):
    name: str
    # How the ship meets it, and then the storm itself.
    encounter: list[str]
    facts: list[str]


def title(answer: Answer) -> str:
    name = answer.passage.route.name
    return f"Simulated: {name}" if answer.is_simulated else name


def timing(answer: Answer) -> str:
    """When the answer was issued, when the ship leaves and arrives, and how far and how fast it sails."""
    passage = answer.passage
    issued = "Replayed as known at" if answer.is_replay else "Issued"
    if answer.is_under_way:
        start = passage.route.points.iloc[0]
        leaves = f"Under way at {position_text(start['latitude'], start['longitude'])},"
    else:
        leaves = f"Leaves {time_text(passage.departs_at)} UTC"
    to_go = " to go" if answer.is_under_way else ""
    return (
        f"{issued} {answer.issued_at:%Y-%m-%d %H:%M} UTC. {leaves} and arrives {time_text(passage.arrives_at)} UTC: "
        f"{passage.distance_nmi:,.0f} nmi{to_go} at {round(answer.speed_kt, 1):g} kt."
    )


def headline(answer: Answer) -> str:
    """The line that every form of the answer opens with."""
    return f"{answer.verdict.upper()}: {grounds(answer)}"


def grounds(answer: Answer) -> str:
    """The headline after its verdict."""
    if answer.conditions is None or answer.verdict is Verdict.UNKNOWN:
        return _unknown_grounds(answer)
    return _known_grounds(answer, answer.conditions)


def _known_grounds(answer: Answer, conditions: Conditions) -> str:
    """The gravest thing that is known."""
    chance = _chance_of_wind(answer, answer.chance or 0, is_lower_bound=answer.status != "assessed")
    if conditions.worst and answer.is_wind_near_limit:
        return (
            f"{chance} {_cause(answer, conditions, conditions.worst)}, worst {_moment(answer, conditions.worst.step)}."
        )
    if risks := _risks_at_ends(answer):
        return f"{risks[0]}. The passage itself has {_article(chance)}."
    if answer.has_high_seas and conditions.highest_seas_step is not None:
        least = "" if answer.status == "assessed" else "at least "
        seas = f"{least}{_percent(answer, conditions.high_seas_chance)} chance of {HIGH_SEAS_M:g} m seas"
        near = f" near {answer.threats[0].storm.name}" if answer.threats else ""
        return f"{seas}{near}, worst {_moment(answer, conditions.highest_seas_step)}, with {_article(chance)}."
    if answer.has_unread_alert:
        return f"a storm may be forming within reach, so the risk may be more than {_article(chance)}."
    if conditions.worst and answer.is_wind_a_concern:
        return f"{chance} on this passage, {_cause(answer, conditions, conditions.worst)}."
    return f"{chance} on this passage."


def _unknown_grounds(answer: Answer) -> str:
    """Where the assessment ends, and then any danger that is known all the same."""
    last_known_step = answer.last_known_step
    conditions = answer.conditions
    if conditions and last_known_step is not None:
        ends = f"the assessment ends {_moment(answer, last_known_step)}."
        rest = f"Until then there is {_article(_chance_of_wind(answer, conditions.chance_before_doubt))}."
    elif answer.lead_h(answer.passage.departs_at) >= HORIZON_H:
        ends = "the ship leaves after the forecast ends."
        rest = "Ask again nearer the day."
    else:
        ends = "the storms along this passage are not all known, from its very start."
        rest = "This is not an all-clear."
    if conditions and answer.calls_for_caution:
        return f"{ends} Known so far: {_known_grounds(answer, conditions)}"
    if risks := _risks_at_ends(answer):
        return f"{ends} Known so far: {risks[0]}."
    return f"{ends} {rest}"


def _chance_of_wind(answer: Answer, chance: float, is_lower_bound: bool = False) -> str:
    percent = _percent(answer, chance)
    if is_lower_bound and percent == "less than 1%":
        return f"no known chance of {answer.wind_kt:g} kt"
    least = "at least " if is_lower_bound and percent[0].isdigit() else ""
    return f"{least}{percent} chance of {answer.wind_kt:g} kt"


def _percent(answer: Answer, chance: float) -> str:
    """A chance close to the accepted one keeps its tenths, so that it can be seen to be over or under."""
    accept_percent = answer.request.accept_percent
    if chance > 0 and (abs(100 * chance - accept_percent) <= 0.5 or (chance < 0.01 and accept_percent < 2)):
        return f"{chance:.1%}"
    if chance < 0.01:
        return "less than 1%"
    return "over 99%" if chance > 0.99 and answer.status == "assessed" else f"{min(chance, 0.99):.0%}"


def _article(chance: str) -> str:
    """Such as "a 3% chance", "an 8% chance" or "less than 1% chance"."""
    if not chance[0].isdigit():
        return chance
    return f"an {chance}" if chance.startswith(("8", "11", "18")) else f"a {chance}"


def _cause(answer: Answer, conditions: Conditions, worst: Worst) -> str:
    is_sole_cause = conditions.storm_chances[worst.storm] >= SOLE_CAUSE_SHARE * (answer.chance or 0)
    return f"{'from' if is_sole_cause else 'chiefly from'} {_storm_name(worst.storm)}"


def _storm_name(storm: KnownStorm | None) -> str:
    return storm.name if storm else "a storm not yet formed"


def _moment(answer: Answer, step: int) -> str:
    time, latitude, longitude = answer.moment(step)
    return f"on {time_text(time)} UTC at {position_text(latitude, longitude)}"


def expectation(answer: Answer) -> list[str]:
    """What follows the headline: what the worst would be like, when it may begin, and what the verdict is judged by."""
    conditions = answer.conditions
    if conditions is None:
        return []
    sentences = []
    if conditions.worst and conditions.winds_kt[-1, conditions.worst.step] and answer.verdict is not Verdict.UNKNOWN:
        sentences.append(_worst_sentence(conditions, conditions.worst))
    sentences += _strongest_sentences(answer)
    onset = answer.onset(answer.planned, answer.wind_kt)
    if onset and answer.is_wind_near_limit:
        sentences.append(f"Be ready for {answer.wind_kt:g} kt from {time_text(onset)} UTC.")
    return [*sentences, f"The accepted chance of {answer.wind_kt:g} kt is {answer.request.accept_percent:g}%."]


def _worst_sentence(conditions: Conditions, worst: Worst) -> str:
    _, median_kt, high_kt = conditions.winds_kt[:, worst.step]
    _, median_m, high_m = conditions.seas_m[:, worst.step]
    if worst.wind_from_deg is None:
        direction = ", from any direction"
    else:
        direction = f", from the {compass_point(worst.wind_from_deg)}"
    sentence = f"At the worst point the wind is {_likely_and_high(median_kt, high_kt, 'kt')}{direction}."
    if not high_m:
        return sentence
    return f"{sentence} The seas there are {_likely_and_high(median_m, high_m, 'm')}."


def _likely_and_high(median: float, high: float, unit: str) -> str:
    """The high value is no ceiling, and must not read as one."""
    likely = f"about {median:.0f} {unit}" if median else "most likely slight"
    return f"{likely}, and over {high:.0f} {unit} one time in twenty"


def _strongest_sentences(answer: Answer) -> list[str]:
    """The chance of the strongest wind that has one. A small storm can bring it without moving any percentile."""
    for wind_kt in reversed(THRESHOLDS_KT):
        chance = answer.planned.chance(wind_kt) or 0
        if wind_kt > answer.wind_kt and chance >= CONCERN_CHANCE:
            return [f"The passage's chance of {wind_kt} kt is {chance_cell(chance, answer.status == 'assessed')}."]
    return []


def unknowns(answer: Answer) -> list[str]:
    """What is not assessed and why, with none of the feeds' own messages. `Assessment.reasons` has those."""
    if answer.status == "assessed":
        return []
    sentences = []
    if answer.verdict is Verdict.AVOID:
        step = answer.last_known_step
        where = "starts in doubt" if step is None else f"ends {_moment(answer, step)}"
        sentences.append(f"The assessment {where}, so the danger may be greater.")
    sentences += map(_doubt_sentence, answer.planned.steps.doubts)
    beyond_h = min(answer.lead_h(answer.passage.arrives_at) - HORIZON_H, answer.passage.duration_h)
    if beyond_h > ROUNDING_H:
        ends_at = time_text(answer.time_at(HORIZON_H))
        sentences.append(f"The forecast ends on {ends_at} UTC, which leaves {_span(beyond_h)} of the passage unknown.")
    return sentences


def _span(hours: float) -> str:
    return f"{hours / 24:,.0f} days" if hours >= 72 else f"{max(hours, 1):.0f} h"


def _doubt_sentence(doubt: Doubt) -> str:
    if isinstance(doubt, UncoveredBasin):
        return f"Storms in the {BASIN_NAMES[doubt.basin]} are not ruled out, as no current word of them is to hand."
    return doubt.reason


def alarms(answer: Answer) -> list[str]:
    """Dangers that the headline leaves out: at either end of the route, and where a storm may be forming."""
    opening = grounds(answer)
    ends = [f"There is {_article(risk)}." for risk in _risks_at_ends(answer) if risk not in opening]
    return [*ends, *(_disturbance_sentences(answer) if _fears_new_storm(answer) else [])]


def _disturbance_sentences(answer: Answer) -> list[str]:
    return [disturbance.sentence for disturbance in answer.planned.steps.disturbances]


def _fears_new_storm(answer: Answer) -> bool:
    chance = answer.conditions.storm_chances[None] if answer.conditions else 0
    return answer.has_unread_alert or chance > CAUTION_SHARE * answer.request.accepted_chance


def _risks_at_ends(answer: Answer) -> list[str]:
    """A clause for each end of the route whose chance is over the accepted one."""
    risks = []
    if answer.origin and answer.is_origin_at_risk:
        risks.append(f"{_berth_risk(answer, answer.origin)} at the first point, before the ship leaves")
    if answer.destination and answer.is_destination_at_risk:
        hours = answer.destination.hours
        risks.append(f"{_berth_risk(answer, answer.destination)} at the destination, within {hours} h of arrival")
    return risks


def _berth_risk(answer: Answer, berth: Berth) -> str:
    return f"{_chance_of_wind(answer, berth.chance, is_lower_bound=not berth.is_known)} from {_storm_name(berth.storm)}"


def advice(answer: Answer) -> list[str]:
    return advice_sentences(answer.advice) if answer.advice else []


def storms(answer: Answer) -> list[StormWords]:
    """Each storm that concerns the passage, the most dangerous first."""
    return [_storm_words(answer, threat) for threat in answer.threats]


def _storm_words(answer: Answer, threat: Threat) -> StormWords:
    storm = threat.storm
    encounter = []
    if len(answer.threats) > 1 and answer.conditions:
        chance = chance_cell(threat.chance, answer.status == "assessed")
        encounter.append(f"The chance of {answer.wind_kt:g} kt from {storm.name} alone is {chance}.")
    if threat.approach:
        encounter += _approach_sentences(threat.approach, answer.spread(threat.approach))
    track = storm_facts.track_sentence(storm)
    facts = [
        storm_facts.state_sentence(storm),
        *storm_facts.radii_sentences(storm),
        storm_facts.warning_sentence(storm),
    ]
    if storm.merged.forecast:
        return StormWords(storm.name, encounter, [*facts, track])
    return StormWords(storm.name, [*encounter, track], facts)


def _approach_sentences(approach: Approach, spread: Spread) -> list[str]:
    name = approach.storm.name
    sentences = []
    is_crossing = spread.crossing_share >= CROSSING_SHARE
    if is_crossing and spread.ahead_h is not None:
        crosses = "crosses" if spread.crossing_share > 0.5 else "may cross"
        sentences.append(
            f"The route {crosses} ahead of {name} ({chance_text(spread.crossing_share, 'assessed')} of the scenarios), "
            f"about {_span(spread.ahead_h)} before the centre."
        )
    distance = (
        f"{name}'s forecast centre is nearest on {time_text(approach.time)} UTC, "
        f"at {approach.distance_km / KM_PER_NMI:,.0f} nmi"
    )
    if spread.near_pass_km < approach.distance_km:
        distance += f", but one scenario in ten brings it within {max(spread.near_pass_km / KM_PER_NMI, 1):,.0f} nmi"
    sentences.append(f"{distance}.")
    if approach.distance_km > SIDE_MATTERS_KM:
        return sentences
    if is_crossing or spread.side_share < SIDE_AGREEMENT or approach.distance_km < SIDE_IS_UNSURE_KM:
        return [*sentences, "It may pass on either side of the ship, or over it."]
    semicircle = "dangerous" if approach.is_dangerous_side else "navigable"
    return [*sentences, f"The ship is then {approach.bearing} of the centre, in the {semicircle} semicircle."]


def other_storms(answer: Answer) -> list[str]:
    """The storms and disturbances that do not concern the passage, or that there is none."""
    near = {threat.storm for threat in answer.threats}
    far = [storm for storm in answer.storms if storm not in near]
    sentences = []
    if not near and answer.status == "assessed":
        sentences.append(
            f"No storm that is active now is expected within {CONCERN_KM / KM_PER_NMI:.0f} nmi of the ship."
        )
    if far:
        sentences.append(f"Further off: {'; '.join(map(_far_storm_text, far))}.")
    return sentences if _fears_new_storm(answer) else [*sentences, *_disturbance_sentences(answer)]


def _far_storm_text(storm: KnownStorm) -> str:
    state = {State.OVERDUE: ", overdue,", State.CLOSED: ", under no warning,"}.get(storm.state, "")
    return f"{storm.name}{state} at {storm.last_seen}"


def notes(answer: Answer) -> list[str]:
    """What the reader must know of the route's file and of any hindsight."""
    return [*answer.passage.route.notes, *answer.hindsight_notes]


def chance_cell(chance: float | None, is_assessed: bool) -> str:
    return chance_text(chance, "assessed" if is_assessed else "partial")
