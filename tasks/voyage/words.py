"""A voyage's answer as sentences and tables, for the terminal and the briefing alike."""

import math
from datetime import datetime

import pandas as pd

from schemas.geo import BASIN_NAMES, position_text
from schemas.units import KM_PER_NMI
from tasks.console import Section
from tasks.reports.bulletin import chance_text
from tasks.risk.state import State
from tasks.voyage.answer import LIMIT_NAME, Answer
from tasks.voyage.assess import FLOOR_KT, Approach, Assessment
from tasks.voyage.passage import nearest_minute

MAX_ARRIVALS = 40
# About a day's track error. Any nearer, "navigable" would be false comfort.
SIDE_IS_UNSURE_KM = 100
STATUS_WARNINGS = {"unknown": "Unknown.", "partial": "Partly assessed, so the chances are lower bounds."}


def title(answer: Answer) -> str:
    name = answer.passage.route.name
    return f"Simulated: {name}" if answer.is_simulated else name


def timing(answer: Answer) -> str:
    """When the answer was issued, when the ship leaves and arrives, and how far it sails."""
    passage = answer.passage
    issued = "Replayed as known at" if answer.is_replay else "Issued"
    return (
        f"{issued} {answer.issued_at:%Y-%m-%d %H:%M} UTC. Leaves {_time_text(passage.departs_at)} UTC "
        f"and arrives {_time_text(passage.arrives_at)} UTC, {passage.distance_nmi:,.0f} nmi."
    )


def findings(answer: Answer) -> list[str]:
    """The lines that open the briefing. If the passage is not wholly assessed, the first says so."""
    planned = answer.planned
    lines = []
    if planned.status in STATUS_WARNINGS:
        lines.append(" ".join([STATUS_WARNINGS[planned.status], *planned.reasons]))
    if planned.closest:
        lines.append(_approach_sentence(planned.closest))
    elif planned.status == "assessed":
        lines.append("No storm that is active now is expected near this passage.")
    for storm in answer.storms:
        if storm.state is State.CLOSED:
            lines.append(
                f"{storm.name} is under no warning, but can still bring a gale. It was last at {storm.last_seen}."
            )
    lines += [disturbance.sentence for disturbance in planned.disturbances]
    return [*lines, *answer.passage.route.notes, *answer.hindsight_notes]


def tables(answer: Answer) -> list[Section]:
    """The chances, the other departures, the winds on arrival and the inputs; if it is unknown, the inputs alone."""
    if answer.planned.status == "unknown":
        return [_inputs_table(answer)]
    return [_chances_table(answer), _departures_table(answer), _arrivals_table(answer), _inputs_table(answer)]


def _time_text(time: datetime) -> str:
    return f"{nearest_minute(time):%d %b %H:%M}"


def _approach_sentence(approach: Approach) -> str:
    if approach.distance_km < SIDE_IS_UNSURE_KM:
        where = f"{approach.side} of it, but so near that the centre may pass on either side or over the ship"
    else:
        semicircle = "dangerous" if approach.is_dangerous_side else "navigable"
        where = f"{approach.bearing} of the centre, {approach.side} of the track, in the {semicircle} semicircle"
    return (
        f"Closest approach to {approach.storm.name}'s forecast track: {approach.distance_km:,.0f} km "
        f"({approach.distance_km / KM_PER_NMI:,.0f} nmi) at {_time_text(approach.time)} UTC, {where}."
    )


def _threshold_label(name: str, wind_kt: float) -> str:
    return f"{wind_kt:g} kt (limit)" if name == LIMIT_NAME else f"{wind_kt:g} kt"


def _chance_cell(assessment: Assessment, wind_kt: float) -> str:
    return chance_text(assessment.chance(wind_kt), assessment.status)


def _onset_cell(answer: Answer, assessment: Assessment, wind_kt: float) -> str | None:
    onset = answer.onset(assessment, wind_kt)
    return _time_text(onset) if onset else None


def _chances_table(answer: Answer) -> Section:
    rows = []
    for name, wind_kt in answer.thresholds_kt.items():
        chance = _chance_cell(answer.planned, wind_kt)
        onset = _onset_cell(answer, answer.planned, wind_kt)
        rows.append((_threshold_label(name, wind_kt), chance, onset))
    return Section("Chance of meeting it anywhere on the passage", ["wind", "chance", "earliest onset, UTC"], rows)


def _departures_table(answer: Answer) -> Section:
    """A row for each departure that has not already passed."""
    assessments = {**answer.shifted, 0: answer.planned}
    rows = []
    for shift_h in sorted(assessments):
        assessment = assessments[shift_h]
        if assessment.passage.departs_at < answer.issued_at:
            continue
        chances = [_chance_cell(assessment, wind_kt) for wind_kt in answer.thresholds_kt.values()]
        approach = assessment.closest
        closest = f"{approach.distance_km:,.0f} km {approach.side}" if approach else None
        rows.append((_shift_label(shift_h), *chances, closest, _onset_cell(answer, assessment, 34)))
    thresholds = [_threshold_label(name, wind_kt) for name, wind_kt in answer.thresholds_kt.items()]
    return Section("Leaving at other times", ["leaving", *thresholds, "closest", "34 kt from"], rows)


def _shift_label(shift_h: int) -> str:
    if shift_h == 0:
        return "as planned"
    return f"{shift_h} h later" if shift_h > 0 else f"{-shift_h} h earlier"


def _arrivals_table(answer: Answer) -> Section:
    """A row for each point of the route. Of a long route, every so many points and the last."""
    arrivals = answer.arrivals()
    stride = math.ceil(len(arrivals) / MAX_ARRIVALS)
    is_shown = (arrivals.index % stride == 0) | (arrivals.index == len(arrivals) - 1)
    rows = []
    for point in arrivals[is_shown].itertuples():
        name = point.name or str(point.Index + 1)
        position = position_text(point.latitude, point.longitude)
        wind = _wind_range_text(point.low_kt, point.median_kt, point.high_kt)
        rows.append((name, position, _time_text(point.eta), wind))
    thinning = f", one point in {stride}" if stride > 1 else ""
    heading = f"Cyclone wind on arrival{thinning}: knots, median (90% range)"
    return Section(heading, ["point", "position", "UTC", "wind"], rows)


def _wind_range_text(low_kt: float, median_kt: float, high_kt: float) -> str:
    if pd.isna(high_kt):
        return "unknown"
    if high_kt < FLOOR_KT:
        return _wind_text(high_kt)
    return f"{_wind_text(median_kt)} ({_wind_text(low_kt)} to {_wind_text(high_kt)})"


def _wind_text(wind_kt: float) -> str:
    return f"{wind_kt:.0f}" if wind_kt >= FLOOR_KT else f"<{FLOOR_KT}"


def _inputs_table(answer: Answer) -> Section:
    rows = []
    for basin in answer.basins:
        subject = f"Storms in the {BASIN_NAMES[basin]}"
        voucher = answer.known.vouchers.get(basin)
        if voucher:
            rows.append((subject, voucher.source, _age_cell(voucher.age_h)))
        else:
            rows.append((subject, "not known", None))
    for storm in answer.storms:
        for name, origin in storm.inputs.items():
            rows.append((f"{storm.name}: {name}", origin.source, _age_cell(origin.age_h)))
    return Section("Inputs", ["what", "from", "age"], rows)


def _age_cell(age_h: float | None) -> str | None:
    return None if age_h is None else f"{age_h:g} h"
