"""A voyage's whole answer, and that answer as JSON."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H
from schemas.errors import CyclaneError
from schemas.period import HOUR, Period
from schemas.tables.live import THRESHOLDS_KT
from schemas.units import KM_PER_NMI
from tasks.reports.bulletin import BEST_TRACK_NOTE
from tasks.risk.history import StormHistory, Viewpoint
from tasks.risk.known import Disturbance, KnownStorms
from tasks.risk.storm import KnownStorm
from tasks.voyage.assess import SHIFTS_H, Assessment, assess, winds_along_kt
from tasks.voyage.passage import Passage
from warehouse.home import Home
from warehouse.query import basins_of, connect

SCOPE = (
    "This covers the 1-minute sustained wind of cyclones that have already formed, not waves or other weather, "
    "and does not replace official warnings."
)
RANGE_PERCENTS = (5, 50, 95)


@dataclass(frozen=True)
class Answer:
    known: KnownStorms
    planned: Assessment
    # By hours later than planned.
    shifted: dict[int, Assessment]
    # The ship's own.
    limit_kt: float | None
    is_replay: bool
    is_simulated: bool

    @property
    def winds_kt(self) -> dict[str, float]:
        """Each wind that has a chance, by its name in the JSON."""
        return {str(kt): kt for kt in THRESHOLDS_KT} | ({"_limit": self.limit_kt} if self.limit_kt else {})

    def time(self, hours: float) -> datetime:
        return self.known.at + hours * HOUR

    def onset(self, assessment: Assessment, wind_kt: float) -> datetime | None:
        """Taken back to the hour, since its minutes mean nothing, but not to before the ship leaves."""
        if (hours := assessment.onset_h(wind_kt)) is None:
            return None
        return max(self.time(hours).replace(minute=0, second=0, microsecond=0), assessment.passage.departs_at)

    def arrivals(self) -> pd.DataFrame:
        """Each point of the route, with the wind's percentiles at its time; NaN where those are unknown."""
        passage = self.planned.passage
        points = passage.route.points[["name", "latitude", "longitude"]].assign(
            eta=passage.departs_at + pd.to_timedelta(passage.arrivals_h, "h")
        )
        hours = ((points["eta"] - self.known.at) / HOUR).to_numpy()
        ranges_kt, is_within = np.full((len(points), len(RANGE_PERCENTS)), np.nan), hours <= HORIZON_H + 1e-6
        winds_kt = winds_along_kt(
            self.known.storms, hours[is_within], *points[is_within][["latitude", "longitude"]].to_numpy().T
        )
        ranges_kt[is_within] = np.percentile(winds_kt, RANGE_PERCENTS, axis=0).T
        places = points["latitude"].to_numpy(), points["longitude"].to_numpy()
        doubt_from_h = np.min([np.full(len(points), np.inf), *self.known.doubts_at(*places).values()], axis=0)
        # In doubt, a wind is still worth giving as the least to expect. A calm is not.
        ranges_kt[(doubt_from_h <= hours) & ~(ranges_kt[:, -1] > 0)] = np.nan
        return points.assign(**dict(zip(("low_kt", "median_kt", "high_kt"), ranges_kt.T.round(), strict=True)))

    @cached_property
    def basins(self) -> list[str]:
        return passage_basins(self.planned.passage, self.known.at)

    @cached_property
    def storms(self) -> list[KnownStorm]:
        """Those in the passage's basins, or that may reach it."""
        near_ids = {each.storm.storm_id for plan in (self.planned, *self.shifted.values()) for each in plan.approaches}
        return [storm for storm in self.known.storms if storm.storm_id in near_ids or storm.basin in self.basins]

    @property
    def hindsight_notes(self) -> list[str]:
        """What makes a replay better than the answer could have been at the time."""
        notes = []
        if any(storm.is_best_track for storm in self.storms):
            notes.append(BEST_TRACK_NOTE)
        if any(storm.modelled and storm.modelled.is_seen for storm in self.storms):
            notes.append("TCDM learnt from these very days, so its forecast looks better than it is.")
        return notes


def passage_basins(passage: Passage, at: datetime) -> list[str]:
    """Those that it may be in within the forecast, even if it leaves a day early."""
    sailed_h = min(passage.arrivals_h[-1], max(HORIZON_H - (passage.departs_at - at) / HOUR - min(SHIFTS_H), 0))
    return sorted(set(basins_of(*map(pd.Series, passage.places(np.linspace(0, sailed_h, 400))))))


def require_future(passage: Passage, at: datetime) -> None:
    if passage.departs_at < at:
        raise CyclaneError(
            f"The departure ({passage.departs_at:%Y-%m-%d %H:%M} UTC) is before the issue time "
            f"({at:%Y-%m-%d %H:%M} UTC); "
            "give a later --depart, such as now, or replay that day with --at."
        )


def answer_voyage(home: Home, passage: Passage, at: datetime, limit_kt: float | None, is_replay: bool) -> Answer:
    viewpoint = Viewpoint.replay(at) if is_replay else Viewpoint.live(at)
    with connect(home) as connection:
        known = StormHistory(home, connection, Period(at, viewpoint.judged_at)).known(viewpoint)
    shifted = {hours: assess(known, passage.shifted(hours)) for hours in SHIFTS_H}
    return Answer(
        known, assess(known, passage), shifted, limit_kt or passage.route.limit_kt, is_replay, home.is_simulated
    )


def iso(time: datetime) -> str:
    return f"{time + timedelta(seconds=30):%Y-%m-%dT%H:%M}:00Z"


def _assessment_json(answer: Answer, assessment: Assessment) -> dict:
    closest, onsets = assessment.closest, {name: answer.onset(assessment, kt) for name, kt in answer.winds_kt.items()}
    return {
        "status": assessment.status,
        **{f"p{name}": assessment.chance(kt) for name, kt in answer.winds_kt.items()},
        "closest_km": closest and round(closest.distance_km),
        "closest_at": closest and iso(closest.time),
        "closest_storm": closest and closest.storm.name,
        "closest_side": closest and closest.side,
        "closest_bearing": closest and closest.bearing,
        "is_dangerous_side": closest and closest.is_dangerous_side,
        **{f"onset{name}_at": time and iso(time) for name, time in onsets.items()},
        "departs_at": iso(assessment.passage.departs_at),
        "arrives_at": iso(assessment.passage.arrives_at),
        "reasons": assessment.reasons,
    }


def as_json(answer: Answer) -> dict:
    known, passage, arrivals = answer.known, answer.planned.passage, answer.arrivals()
    arrivals = arrivals.assign(eta=arrivals["eta"].map(iso)).astype(object).where(arrivals.notna(), None)
    storms = [
        {
            "storm_id": storm.storm_id,
            "name": storm.name,
            "state": str(storm.state),
            "inputs": {name: asdict(each) for name, each in storm.inputs.items()},
        }
        for storm in answer.storms
    ]
    return _assessment_json(answer, answer.planned) | {
        "route": passage.route.name,
        "distance_nmi": round(passage.legs_km.sum() / KM_PER_NMI),
        "issued_at": iso(known.at),
        "is_replay": answer.is_replay,
        "is_simulated": answer.is_simulated,
        "limit_kt": answer.limit_kt,
        "departures": [{"shift_h": hours} | _assessment_json(answer, each) for hours, each in answer.shifted.items()],
        "waypoints": arrivals.to_dict("records"),
        "storms": storms,
        "basins": {
            basin: {"source": voucher.source, "age_h": voucher.age_h}
            for basin in answer.basins
            if (voucher := known.vouchers.get(basin))
        },
        "disturbances": [_disturbance_json(each) for each in answer.planned.disturbances],
        "notes": [*passage.route.notes, *answer.hindsight_notes, SCOPE],
    }


def _disturbance_json(disturbance: Disturbance) -> dict:
    fix = disturbance.fix
    return {
        "track_id": disturbance.track_id,
        "kind": disturbance.kind,
        "latitude": fix and fix.latitude,
        "longitude": fix and fix.longitude,
        "fix_at": fix and iso(fix.time),
    }
