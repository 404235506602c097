"""A voyage's answer as JSON."""

from dataclasses import asdict
from datetime import datetime

from schemas.units import KNOTS_PER_MS
from tasks.risk.known import Disturbance
from tasks.risk.storm import KnownStorm
from tasks.voyage import words
from tasks.voyage.advice import advice_json
from tasks.voyage.answer import SCOPE, Answer
from tasks.voyage.assess import Assessment
from tasks.voyage.conditions import Berth
from tasks.voyage.passage import nearest_minute
from tasks.voyage.storm_facts import inputs_of, motion_of, next_warning_at, radii_nmi


def iso_minute(time: datetime) -> str:
    """Such as 2018-09-13T15:00:00Z."""
    return f"{nearest_minute(time):%Y-%m-%dT%H:%M:%S}Z"


def as_json(answer: Answer) -> dict:
    """What `voyage --json` prints, less the paths of the files that it writes."""
    departures = [
        {"shift_h": shift_h, **_assessment_json(answer, assessment)} for shift_h, assessment in answer.shifted.items()
    ]
    return {
        **planned_json(answer),
        "worst": _worst_json(answer),
        "origin": _berth_json(answer.origin),
        "destination": _berth_json(answer.destination),
        "advice": advice_json(answer.advice) if answer.advice else None,
        "departures": departures,
        "waypoints": waypoints_json(answer),
        "storms": [_storm_json(answer, storm) for storm in answer.storms],
        "basins": _basins_json(answer),
        "unformed": asdict(answer.known.unformed.input),
        "disturbances": [_disturbance_json(disturbance) for disturbance in answer.planned.steps.disturbances],
        "notes": [*answer.passage.route.notes, *answer.hindsight_notes, *answer.known.unformed.notes, SCOPE],
    }


def planned_json(answer: Answer) -> dict:
    """The part of it that needs no more work than the verdict."""
    closest = answer.planned.closest
    last_known_step = answer.last_known_step
    return {
        "verdict": str(answer.verdict),
        "headline": words.headline(answer),
        **_assessment_json(answer, answer.planned),
        "p_seas4": answer.high_seas_chance,
        "closest_side_share": answer.spread(closest).side_share if closest else None,
        "assessed_until": None if last_known_step is None else iso_minute(answer.moment(last_known_step)[0]),
        "route": answer.passage.route.name,
        "distance_nmi": round(answer.passage.distance_nmi),
        "speed_kt": round(answer.speed_kt, 1),
        "issued_at": iso_minute(answer.issued_at),
        "is_under_way": answer.is_under_way,
        "is_replay": answer.is_replay,
        "is_simulated": answer.is_simulated,
        "limit_kt": answer.limit_kt,
        "accepted_chance": answer.request.accepted_chance,
    }


def _worst_json(answer: Answer) -> dict | None:
    conditions = answer.conditions
    if not conditions or not conditions.worst:
        return None
    worst = conditions.worst
    time, latitude, longitude = answer.moment(worst.step)
    _, median_kt, high_kt = conditions.winds_kt[:, worst.step].round().tolist()
    _, median_seas_m, high_seas_m = conditions.seas_m[:, worst.step].round(1).tolist()
    return {
        "storm": worst.storm.name if worst.storm else None,
        "at": iso_minute(time),
        "latitude": round(latitude, 2),
        "longitude": round(longitude, 2),
        "median_kt": median_kt,
        "high_kt": high_kt,
        "wind_from_deg": None if worst.wind_from_deg is None else round(worst.wind_from_deg),
        "median_seas_m": median_seas_m,
        "high_seas_m": high_seas_m,
    }


def _berth_json(berth: Berth | None) -> dict | None:
    if not berth:
        return None
    return {
        "hours": berth.hours,
        "chance": berth.chance,
        "is_assessed": berth.is_known,
        "storm": berth.storm.name if berth.storm else None,
    }


def _assessment_json(answer: Answer, assessment: Assessment) -> dict:
    chances = {}
    onsets = {}
    for name, wind_kt in answer.thresholds_kt.items():
        chances[f"p{name}"] = assessment.chance(wind_kt)
        onset = answer.onset(assessment, wind_kt)
        onsets[f"onset{name}_at"] = iso_minute(onset) if onset else None
    closest = assessment.closest
    return {
        "status": assessment.status,
        **chances,
        "p34_unformed": assessment.unformed_chance,
        "closest_km": round(closest.distance_km) if closest else None,
        "closest_at": iso_minute(closest.time) if closest else None,
        "closest_storm": closest.storm.name if closest else None,
        "closest_side": closest.side if closest else None,
        "closest_bearing": closest.bearing if closest else None,
        "is_dangerous_side": closest.is_dangerous_side if closest else None,
        **onsets,
        "departs_at": iso_minute(assessment.passage.departs_at),
        "arrives_at": iso_minute(assessment.passage.arrives_at),
        "reasons": assessment.reasons,
    }


def waypoints_json(answer: Answer) -> list[dict]:
    return [
        {
            "name": point.name,
            "latitude": point.latitude,
            "longitude": point.longitude,
            "eta": iso_minute(point.time),
            **_range_json("kt", point.winds_kt, point.is_assessed, decimals=0),
            "wind_from_deg": None if point.wind_from_deg is None else round(point.wind_from_deg),
            **_range_json("seas_m", point.seas_m, point.is_assessed, decimals=1),
            "is_assessed": point.is_assessed,
        }
        for point in answer.arrivals
    ]


def _range_json(suffix: str, values: list[float], is_assessed: bool, decimals: int) -> dict:
    """In doubt, a wind is still worth giving as the least to expect. A calm is not."""
    is_given = is_assessed or any(values)
    names = [f"{part}_{suffix}" for part in ("low", "median", "high")]
    return {name: round(value, decimals) if is_given else None for name, value in zip(names, values, strict=True)}


def _storm_json(answer: Answer, storm: KnownStorm) -> dict:
    fix = storm.merged.fix
    motion = motion_of(storm)
    due_at = next_warning_at(storm)
    return {
        "storm_id": storm.storm_id,
        "name": storm.name,
        "state": str(storm.state),
        "chance": answer.conditions.storm_chances.get(storm, 0.0) if answer.conditions else None,
        "fix_at": iso_minute(fix.time),
        "latitude": fix.latitude,
        "longitude": fix.longitude,
        "wind_kt": round((fix.wind_ms or 0) * KNOTS_PER_MS),
        "course_deg": round(motion.course_deg) % 360 if motion else None,
        "speed_kt": round(motion.speed_kt) if motion else None,
        "radii_nmi": {str(wind_kt): radii for wind_kt, radii in radii_nmi(storm).items()},
        "next_warning_at": iso_minute(due_at) if due_at else None,
        "inputs": {name: asdict(origin) for name, origin in inputs_of(storm).items()},
    }


def _basins_json(answer: Answer) -> dict:
    """For each of the passage's basins whose storms are known, what shows that they are."""
    basins = {}
    for basin in answer.basins:
        voucher = answer.known.vouchers.get(basin)
        if voucher:
            basins[basin] = {"source": voucher.source, "age_h": voucher.age_h}
    return basins


def _disturbance_json(disturbance: Disturbance) -> dict:
    fix = disturbance.fix
    return {
        "track_id": disturbance.track_id,
        "kind": disturbance.kind,
        "latitude": fix.latitude if fix else None,
        "longitude": fix.longitude if fix else None,
        "fix_at": iso_minute(fix.time) if fix else None,
    }
