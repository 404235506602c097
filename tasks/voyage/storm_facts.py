"""What a ship's master plots of a storm: where it is, how strong and how large, how it moves, and who says so."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from schemas.geo import position_text
from schemas.period import CYCLE, NEXT_WARNING_AFTER_CYCLE
from schemas.units import KM_PER_NMI, KNOTS_PER_MS
from tasks.risk.seas import seas_input
from tasks.risk.state import State
from tasks.risk.storm import Input, KnownStorm
from tasks.voyage.encounter import compass_point
from tasks.voyage.passage import nearest_minute

QUADRANTS = ("NE", "SE", "SW", "NW")
# Slower than this, a storm has no course worth giving.
STATIONARY_KT = 2


class Motion(NamedTuple):
    course_deg: float
    speed_kt: float


def time_text(time: datetime) -> str:
    return f"{nearest_minute(time):%d %b %H:%M}"


def motion_of(storm: KnownStorm) -> Motion | None:
    """That of its central track at the issue time."""
    if not storm.has_known_motion:
        return None
    north_ms = float(storm.central.vortex.north_ms[0, 0])
    east_ms = float(storm.central.vortex.east_ms[0, 0])
    return Motion(
        float(np.degrees(np.arctan2(east_ms, north_ms)) % 360), float(np.hypot(north_ms, east_ms)) * KNOTS_PER_MS
    )


def radii_nmi(storm: KnownStorm) -> dict[int, list[int | None]]:
    """By 1-minute wind in knots, the reported radius in each of QUADRANTS. A wind that has none is left out."""
    report = storm.merged.size_report
    radii = report.fixes[0].radii if report else None
    if radii is None:
        return {}
    return {
        round(float(wind_ms) * KNOTS_PER_MS): [
            None if np.isnan(km) else round(km / KM_PER_NMI) for km in radii_km.tolist()
        ]
        for wind_ms, radii_km in zip(radii.winds_ms, radii.radii_km, strict=True)
        if (radii_km > 0).any()
    }


def next_warning_at(storm: KnownStorm) -> datetime | None:
    """When the first of its agencies should next warn on it, which is past if it is overdue. None if it is closed."""
    if storm.state is State.CLOSED:
        return None
    usual_at = storm.merged.fix.time + NEXT_WARNING_AFTER_CYCLE
    earliest_at = storm.merged.fix.time - CYCLE
    warnings = [each for each in storm.merged.warnings if not each.is_final and each.issued_at >= earliest_at]
    due_times = [warning.next_due_at or warning.issued_at + NEXT_WARNING_AFTER_CYCLE for warning in warnings]
    # An agency that is late does not make a storm overdue while another's warning is current.
    return min((time for time in due_times if time >= storm.at), default=max(due_times, default=usual_at))


def inputs_of(storm: KnownStorm) -> dict[str, Input]:
    return {**storm.inputs, "seas": seas_input(storm)}


def state_sentence(storm: KnownStorm) -> str:
    """Its last fix and its motion."""
    fix = storm.merged.fix
    wind = f"{'an estimated ' if fix.is_wind_estimated else ''}{(fix.wind_ms or 0) * KNOTS_PER_MS:.0f} kt"
    pressure = f" and {fix.pressure_hpa:.0f} hPa" if fix.pressure_hpa else ""
    verb = "was" if storm.state is State.ACTIVE else "was last seen"
    return (
        f"{storm.name} {verb} at {position_text(fix.latitude, fix.longitude)} on {time_text(fix.time)} UTC, "
        f"with {wind}{pressure}. {_motion_sentence(motion_of(storm))}"
    )


def _motion_sentence(motion: Motion | None) -> str:
    if motion is None:
        return "Its motion is not known."
    if motion.speed_kt < STATIONARY_KT:
        return "It is almost stationary."
    course_deg = round(motion.course_deg / 5) * 5 % 360
    return f"It is moving {compass_point(motion.course_deg)} ({course_deg:03d}°) at {motion.speed_kt:.0f} kt."


def radii_sentences(storm: KnownStorm) -> list[str]:
    """One for each wind, the weakest first."""
    sentences = []
    for wind_kt, radii in radii_nmi(storm).items():
        reported = [f"{nmi} {quadrant}" for nmi, quadrant in zip(radii, QUADRANTS, strict=True) if nmi is not None]
        sentences.append(f"Radii of {wind_kt} kt, in nmi: {', '.join(reported)}.")
    return sentences or ["No wind radii are reported, so an average storm's are used."]


def track_sentence(storm: KnownStorm) -> str:
    """Whose forecast its track is."""
    agencies = sorted(forecast.agency for forecast in storm.merged.forecasts)
    if not agencies:
        return f"No official forecast of {storm.name} is to hand, so its track is Cyclane's own, and less sure."
    return f"Its track is the official forecast of {' and '.join(agencies)}."


def warning_sentence(storm: KnownStorm) -> str:
    due_at = next_warning_at(storm)
    if due_at is None:
        return f"{storm.name} is under no warning, but can still bring a gale."
    if due_at < storm.at:
        return f"The next warning was due on {time_text(due_at)} UTC, and has not been read."
    return f"The next warning is due on {time_text(due_at)} UTC."
