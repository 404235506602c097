"""A voyage's answer as tables, for the terminal and the briefing alike. Each is narrow enough for a phone."""

import math
from collections.abc import Sequence
from dataclasses import replace

from schemas.geo import BASIN_NAMES, position_text
from schemas.units import KM_PER_NMI
from tasks.console import Section
from tasks.risk.doubt import UncoveredBasin
from tasks.risk.weather import FLOOR_KT, FLOOR_SEAS_M, GALE_KT, HIGH_SEAS_M
from tasks.voyage.advice import advice_table
from tasks.voyage.answer import LIMIT_NAME, Answer
from tasks.voyage.assess import Assessment
from tasks.voyage.conditions import Point
from tasks.voyage.labels import shortened
from tasks.voyage.storm_facts import inputs_of, time_text
from tasks.voyage.words import chance_cell

MAX_ARRIVALS = 30
MAX_NAME_CHARACTERS = 48
WORST_NAME = "Worst point"
COMPASS_LETTERS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")


def chances_table(answer: Answer) -> Section | None:
    if answer.conditions is None:
        return None
    planned = answer.planned
    is_assessed = answer.status == "assessed"
    rows: list[tuple] = []
    for name, wind_kt in answer.thresholds_kt.items():
        chance = chance_cell(planned.chance(wind_kt), is_assessed)
        rows.append((_threshold_label(name, wind_kt), chance, _onset_cell(answer, planned, wind_kt)))
    rows.append((f"{HIGH_SEAS_M:g} m seas", chance_cell(answer.high_seas_chance, is_assessed), None))
    unformed = chance_cell(planned.unformed_chance, is_assessed)
    rows.append((f"{GALE_KT} kt from storms not yet formed, counted above", unformed, None))

    if origin := answer.origin:
        subject = f"{answer.wind_kt:g} kt at the first point, in the {origin.hours} h before leaving"
        rows.append((subject, chance_cell(origin.chance, origin.is_known), None))
    destination = answer.destination
    hours = f"in the {destination.hours} h " if destination else ""
    chance = chance_cell(destination.chance, destination.is_known) if destination else "unknown"
    rows.append((f"{answer.wind_kt:g} kt at the destination, {hours}after arrival", chance, None))
    return _without_blank_end(Section("Chances on the passage", ["of meeting", "chance", "from, UTC"], rows))


def _without_blank_end(table: Section) -> Section:
    if any(row[-1] for row in table.rows):
        return table
    return Section(table.title, table.headers[:-1], [row[:-1] for row in table.rows])


def plans_table(answer: Answer) -> Section | None:
    """None if no advice is needed, or there is no plan to show."""
    return advice_table(answer.advice) if answer.advice and answer.advice.plans else None


def departures_table(answer: Answer) -> Section | None:
    """A row for each departure that has not already passed. None where the advice has weighed them, or none is left."""
    if answer.conditions is None or answer.is_under_way or plans_table(answer):
        return None
    assessments = {**answer.shifted, 0: answer.planned}
    rows = []
    for shift_h in sorted(assessments):
        assessment = assessments[shift_h]
        if assessment.passage.departs_at < answer.issued_at:
            continue
        is_assessed = assessment.status == "assessed"
        chances = [chance_cell(assessment.chance(wind_kt), is_assessed) for wind_kt in answer.thresholds_kt.values()]
        rows.append((_shift_label(shift_h), *chances, _closest_cell(answer, assessment)))
    thresholds = [_threshold_label(name, wind_kt) for name, wind_kt in answer.thresholds_kt.items()]
    title = "Leaving at other times, not counting the wait in port"
    says_anything = any(cell != "unknown" for row in rows for cell in row[1:-1])
    return _without_blank_end(Section(title, ["leaving", *thresholds, "nearest"], rows)) if says_anything else None


def _closest_cell(answer: Answer, assessment: Assessment) -> str | None:
    """Of the storms that concern the passage."""
    near = {threat.storm for threat in answer.threats}
    distances_km = [approach.distance_km for approach in assessment.approaches if approach.storm in near]
    return f"{min(distances_km) / KM_PER_NMI:,.0f} nmi" if distances_km else None


def _threshold_label(name: str, wind_kt: float) -> str:
    return f"{wind_kt:g} kt (limit)" if name == LIMIT_NAME else f"{wind_kt:g} kt"


def _onset_cell(answer: Answer, assessment: Assessment, wind_kt: float) -> str | None:
    onset = answer.onset(assessment, wind_kt)
    return time_text(onset) if onset else None


def _shift_label(shift_h: int) -> str:
    if shift_h == 0:
        return "as planned"
    return f"{shift_h} h later" if shift_h > 0 else f"{-shift_h} h earlier"


def points_table(answer: Answer) -> Section | None:
    """The route's points and the worst between them. Of a long route, every so many points and the last."""
    if answer.conditions is None:
        return None
    arrivals = answer.arrivals
    stride = math.ceil(len(arrivals) / MAX_ARRIVALS)
    last = len(arrivals) - 1
    shown = [index for index in range(len(arrivals)) if index % stride == 0 or index == last]
    points = [replace(arrivals[index], name=arrivals[index].name or str(index + 1)) for index in shown]
    rows = [_point_row(point) for point in sorted([*points, *_worst_point(answer)], key=lambda point: point.time)]
    thinning = f", one point in {stride}" if stride > 1 else ""
    heading = f"Cyclone wind and seas along the way{thinning}: median (90% range)"
    return Section(heading, ["point", "position", "UTC", "wind, kt", "seas, m"], rows)


def _worst_point(answer: Answer) -> list[Point]:
    conditions = answer.conditions
    if not conditions or not conditions.worst or not conditions.winds_kt[-1, conditions.worst.step]:
        return []
    step = conditions.worst.step
    if not answer.is_wind_near_limit and not conditions.winds_kt[1, step]:
        return []
    time, latitude, longitude = answer.moment(step)
    winds_kt = conditions.winds_kt[:, step].tolist()
    seas_m = conditions.seas_m[:, step].tolist()
    is_assessed = bool(answer.planned.steps.is_known[step])
    return [Point(WORST_NAME, time, latitude, longitude, winds_kt, seas_m, conditions.worst.wind_from_deg, is_assessed)]


def _point_row(point: Point) -> tuple:
    wind = _range_cell(point.winds_kt, FLOOR_KT, point.is_assessed)
    if point.wind_from_deg is not None and point.winds_kt[1] > 0:
        wind = f"{COMPASS_LETTERS[round(point.wind_from_deg / 45) % len(COMPASS_LETTERS)]} {wind}"
    seas = _range_cell(point.seas_m, FLOOR_SEAS_M, point.is_assessed)
    name = shortened(point.name, MAX_NAME_CHARACTERS)
    return name, position_text(point.latitude, point.longitude), time_text(point.time), wind, seas


def _range_cell(values: Sequence[float], floor: float, is_assessed: bool) -> str:
    low, median, high = values
    if not is_assessed:
        return f"{median:.0f} or more" if median > 0 else "unknown"
    if not high:
        return f"under {floor:g}"
    if not median:
        return f"up to {high:.0f}"
    return f"{median:.0f} ({low:.0f}–{high:.0f})" if low else f"{median:.0f} (up to {high:.0f})"


def inputs_table(answer: Answer) -> Section:
    rows = []
    for basin in answer.basins:
        subject = f"Storms in the {BASIN_NAMES[basin]}"
        voucher = answer.known.vouchers.get(basin)
        if voucher:
            rows.append((subject, voucher.source, _age_cell(voucher.age_h)))
        else:
            rows.append((subject, "not known", None))
    for threat in answer.threats:
        for name, origin in inputs_of(threat.storm).items():
            rows.append((f"{threat.storm.name}: {name}", origin.source, _age_cell(origin.age_h)))
    unformed = answer.known.unformed.input
    rows.append(("Storms not yet formed", unformed.source, _age_cell(unformed.age_h)))
    return Section("Inputs", ["what", "from", "age"], rows)


def _age_cell(age_h: float | None) -> str | None:
    return None if age_h is None else f"{age_h:g} h"


def input_notes(answer: Answer) -> list[str]:
    """Why a sea is not known, in the feeds' own words, and where the storms not yet formed come from."""
    causes = [doubt.reason for doubt in answer.planned.steps.doubts if isinstance(doubt, UncoveredBasin)]
    return [*causes, *answer.known.unformed.notes]


def comparison_table(answers: Sequence[Answer]) -> Section:
    """A row for each of several routes."""
    rows = []
    for answer in answers:
        is_assessed = answer.status == "assessed"
        chance = f"{chance_cell(answer.chance, is_assessed)} of {answer.wind_kt:g} kt"
        name = shortened(answer.passage.route.name, MAX_NAME_CHARACTERS)
        seas = chance_cell(answer.high_seas_chance, is_assessed)
        arrives = time_text(answer.passage.arrives_at)
        rows.append((name, answer.verdict.upper(), chance, seas, arrives, round(answer.passage.distance_nmi)))
    headers = ["route", "verdict", "chance", f"{HIGH_SEAS_M:g} m seas", "arrives, UTC", "nmi"]
    return Section("The routes, in the same scenarios", headers, rows)
