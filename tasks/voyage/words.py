"""A voyage's answer as sentences and tables, for the terminal and the briefing alike."""

from datetime import datetime, timedelta

import pandas as pd

from schemas.geo import BASIN_NAMES, position_text
from schemas.units import KM_PER_NMI
from tasks.console import Section
from tasks.reports.bulletin import chance_text
from tasks.risk.state import State
from tasks.voyage.answer import Answer
from tasks.voyage.assess import FLOOR_KT, Assessment

MAX_ARRIVALS = 40
# About a day's track error. Any nearer, "navigable" would be false comfort.
SIDE_IS_OPEN_KM = 100


def when(time: datetime) -> str:
    return f"{time + timedelta(seconds=30):%d %b %H:%M}"


def title(answer: Answer) -> str:
    return f"{'Simulated: ' * answer.is_simulated}{answer.planned.passage.route.name}"


def timing(answer: Answer) -> str:
    passage, at = answer.planned.passage, answer.known.at
    issued = f"Replayed as known at {at:%Y-%m-%d %H:%M} UTC" if answer.is_replay else f"Issued {at:%Y-%m-%d %H:%M} UTC"
    return (
        f"{issued}. Leaves {when(passage.departs_at)} UTC and arrives {when(passage.arrives_at)} UTC, "
        f"{passage.legs_km.sum() / KM_PER_NMI:,.0f} nmi."
    )


def chance(assessment: Assessment, wind_kt: float) -> str:
    return chance_text(assessment.chance(wind_kt), assessment.status)


def findings(answer: Answer) -> list[str]:
    planned, closest = answer.planned, answer.planned.closest
    verdicts = {"unknown": "Unknown.", "partial": "Partly assessed, so the chances are lower bounds."}
    lines = [" ".join([verdicts[planned.status], *planned.reasons])] if planned.status in verdicts else []
    if closest:
        half = "dangerous" if closest.is_dangerous_side else "navigable"
        side = f"{closest.bearing} of the centre, {closest.side} of the track, in the {half} semicircle"
        if closest.distance_km < SIDE_IS_OPEN_KM:
            side = f"{closest.side} of it, but so near that the centre may pass on either side or over the ship"
        lines.append(
            f"Closest approach to {closest.storm.name}'s forecast track: {closest.distance_km:,.0f} km "
            f"({closest.distance_km / KM_PER_NMI:,.0f} nmi) at {when(closest.time)} UTC, {side}."
        )
    elif planned.status == "assessed":
        lines.append("No storm that is active now is expected near this passage.")
    closed = [storm for storm in answer.storms if storm.state is State.CLOSED]
    lines += [
        f"{each.name} is under no warning, but can still bring a gale. It was last at {each.last_seen}."
        for each in closed
    ]
    lines += [disturbance.sentence for disturbance in planned.disturbances]
    return [*lines, *planned.passage.route.notes, *answer.hindsight_notes]


def wind_label(answer: Answer, name: str) -> str:
    return f"{answer.winds_kt[name]:g} kt{' (limit)' * (name == '_limit')}"


def chances_table(answer: Answer) -> Section:
    rows = []
    for name, wind_kt in answer.winds_kt.items():
        onset = answer.onset(answer.planned, wind_kt)
        rows.append(
            (
                wind_label(answer, name),
                chance(answer.planned, wind_kt),
                onset and when(onset),
            )
        )
    return Section("Chance of meeting it anywhere on the passage", ["wind", "chance", "earliest onset, UTC"], rows)


def departures_table(answer: Answer) -> Section:
    """Departures that have already passed are left out."""
    rows = []
    for hours, each in sorted((answer.shifted | {0: answer.planned}).items()):
        if each.passage.departs_at >= answer.known.at:
            label = f"{abs(hours)} h {'later' if hours > 0 else 'earlier'}" if hours else "as planned"
            closest = each.closest and f"{each.closest.distance_km:,.0f} km {each.closest.side}"
            onset = answer.onset(each, 34)
            rows.append((label, *(chance(each, kt) for kt in answer.winds_kt.values()), closest, onset and when(onset)))
    winds = (wind_label(answer, name) for name in answer.winds_kt)
    return Section("Leaving at other times", ["leaving", *winds, "closest", "34 kt from"], rows)


def arrivals_table(answer: Answer) -> Section:
    arrivals = answer.arrivals()
    step, rows = -(-len(arrivals) // MAX_ARRIVALS), []
    for point in arrivals[(arrivals.index % step == 0) | (arrivals.index == len(arrivals) - 1)].itertuples():
        place = position_text(point.latitude, point.longitude)
        low, median, high = (
            f"{kt:.0f}" if kt >= FLOOR_KT else f"<{FLOOR_KT}" for kt in (point.low_kt, point.median_kt, point.high_kt)
        )
        wind = (
            "unknown" if pd.isna(point.high_kt) else high if point.high_kt < FLOOR_KT else f"{median} ({low} to {high})"
        )
        rows.append((point.name or str(point.Index + 1), place, when(point.eta), wind))
    thinned = f", one point in {step}" * (step > 1)
    return Section(
        f"Cyclone wind on arrival{thinned}: knots, median (90% range)", ["point", "position", "UTC", "wind"], rows
    )


def inputs_table(answer: Answer) -> Section:
    rows: list[tuple] = []
    for basin in answer.basins:
        voucher = answer.known.vouchers.get(basin)
        evidence = (voucher.source, voucher.age_h) if voucher else ("not known", None)
        rows.append((f"Storms in the {BASIN_NAMES[basin]}", *evidence))
    rows += [
        (f"{storm.name}: {name}", each.source, each.age_h)
        for storm in answer.storms
        for name, each in storm.inputs.items()
    ]
    return Section(
        "Inputs",
        ["what", "from", "age"],
        [(what, source, None if age_h is None else f"{age_h:g} h") for what, source, age_h in rows],
    )


def tables(answer: Answer) -> list[Section]:
    if answer.planned.status == "unknown":
        return [inputs_table(answer)]
    return [chances_table(answer), departures_table(answer), arrivals_table(answer), inputs_table(answer)]
