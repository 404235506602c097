"""A voyage's answer as JSON."""

from dataclasses import asdict
from datetime import datetime

from tasks.risk.known import Disturbance
from tasks.risk.storm import KnownStorm
from tasks.voyage.answer import SCOPE, Answer
from tasks.voyage.assess import Assessment
from tasks.voyage.passage import nearest_minute


def iso_minute(time: datetime) -> str:
    """Such as 2018-09-13T15:00:00Z."""
    return f"{nearest_minute(time):%Y-%m-%dT%H:%M:%S}Z"


def as_json(answer: Answer) -> dict:
    """What `voyage --json` prints, less the paths of the briefing's files."""
    route = answer.passage.route
    departures = [
        {"shift_h": shift_h, **_assessment_json(answer, assessment)} for shift_h, assessment in answer.shifted.items()
    ]
    return {
        **_assessment_json(answer, answer.planned),
        "route": route.name,
        "distance_nmi": round(answer.passage.distance_nmi),
        "issued_at": iso_minute(answer.issued_at),
        "is_replay": answer.is_replay,
        "is_simulated": answer.is_simulated,
        "limit_kt": answer.limit_kt,
        "departures": departures,
        "waypoints": _waypoints_json(answer),
        "storms": [_storm_json(storm) for storm in answer.storms],
        "basins": _basins_json(answer),
        "disturbances": [_disturbance_json(disturbance) for disturbance in answer.planned.disturbances],
        "notes": [*route.notes, *answer.hindsight_notes, SCOPE],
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


def _waypoints_json(answer: Answer) -> list[dict]:
    arrivals = answer.arrivals()
    arrivals["eta"] = arrivals["eta"].map(iso_minute)
    # JSON has no NaN, and only a column of objects can hold None in its place.
    with_nulls = arrivals.astype(object).where(arrivals.notna(), None)
    return with_nulls.to_dict("records")


def _storm_json(storm: KnownStorm) -> dict:
    return {
        "storm_id": storm.storm_id,
        "name": storm.name,
        "state": str(storm.state),
        "inputs": {name: asdict(origin) for name, origin in storm.inputs.items()},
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
