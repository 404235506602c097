"""The rows of wind_risk for one issue time: each waypoint's chances and status by lead, and what they rest on."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cache, partial

import numpy as np
import pandas as pd

from model.risk.exposure import HORIZON_H, NEVER, SCENARIOS
from schemas.period import HOUR
from schemas.tables.tracks import THRESHOLDS_KT
from tasks.risk.known import Disturbance, KnownStorms
from tasks.risk.seas import seas_input
from tasks.risk.state import State
from tasks.risk.storm import KnownStorm
from tasks.risk.weather import GALE_KT, PLACES_AT_ONCE, Weather, shares_by

# Hourly as far as MADiff goes, so that each of its leads has one.
LEADS_H = np.array([*range(1, 25), *range(30, HORIZON_H + 1, 6)])
NO_MEMBERS = pd.DataFrame(columns=["model_id", "waypoint_id", "issued_at", "valid_at", "members_kt"])

# By waypoint, then by model.
Forecasts = dict[str, dict[str, pd.DataFrame]]


@dataclass(frozen=True)
class _WithinReach:
    """What may reach one waypoint within the forecast."""

    storms: tuple[KnownStorm, ...]
    # Each doubt's reason.
    doubts: tuple[str, ...]
    disturbances: tuple[Disturbance, ...]


def risk_rows(weather: Weather, waypoints: pd.DataFrame, members: pd.DataFrame = NO_MEMBERS) -> pd.DataFrame:
    """A row of wind_risk for each waypoint and lead. `members` has MADiff's forecasts, if there are any."""
    forecasts = _forecasts_by_waypoint_and_model(members)
    starts = range(0, max(len(waypoints), 1), PLACES_AT_ONCE)
    parts = [_rows(weather, waypoints[start : start + PLACES_AT_ONCE], forecasts) for start in starts]
    return pd.concat(parts, ignore_index=True)


def _rows(weather: Weather, waypoints: pd.DataFrame, forecasts: Forecasts) -> pd.DataFrame:
    known = weather.known
    places = waypoints["latitude"].to_numpy(), waypoints["longitude"].to_numpy()
    own_forecasts = [forecasts.get(waypoint_id, {}) for waypoint_id in waypoints["waypoint_id"]]
    chances = _chances(weather, *places, own_forecasts)
    doubts_h = known.doubts_at(*places)
    statuses = _statuses(known, waypoints["basin"], doubts_h, chances)

    # Neighbours mostly rest on the same things, and then share one text.
    inputs_json = cache(partial(_inputs_json, known))
    within_reach = _within_reach(known, *places, doubts_h)
    inputs = [inputs_json(basin, nearby) for basin, nearby in zip(waypoints["basin"], within_reach, strict=True)]
    model_ids = [_model_ids_text(own, nearby.storms) for own, nearby in zip(own_forecasts, within_reach, strict=True)]

    texts = pd.DataFrame({"waypoint_id": list(waypoints["waypoint_id"]), "model_ids": model_ids}, dtype=object)
    texts["inputs"] = pd.Series(inputs, dtype=object)
    rows = texts.loc[texts.index.repeat(len(LEADS_H))].reset_index(drop=True)
    rows["lead_h"] = np.tile(LEADS_H, len(waypoints))
    rows["status"] = statuses.T.ravel()
    for name, values in chances.items():
        rows[name] = np.where(statuses == "unknown", np.nan, values).T.ravel()
    return rows.assign(issued_at=known.at, valid_at=known.at + pd.to_timedelta(rows["lead_h"], "h"))


def _chances(
    weather: Weather, latitudes: np.ndarray, longitudes: np.ndarray, forecasts: list[dict[str, pd.DataFrame]]
) -> dict[str, np.ndarray]:
    """By name, lead by place. Each scenario takes one member of each MADiff, and reaches a wind if either does."""
    onsets = weather.onsets(latitudes, longitudes)
    least = {wind_kt: np.zeros((len(LEADS_H), len(latitudes))) for wind_kt in THRESHOLDS_KT}
    for place, own_forecasts in enumerate(forecasts):
        for forecast in own_forecasts.values():
            for wind_kt, member_hours in _member_first_hours(forecast, weather.known.at).items():
                onsets.add_wind(place, wind_kt, member_hours[np.arange(SCENARIOS) % len(member_hours)])
                own_chances = shares_by(LEADS_H, member_hours[:, None])[:, 0]
                least[wind_kt][:, place] = np.maximum(least[wind_kt][:, place], own_chances)
    chances = onsets.chances(LEADS_H)
    # Members that do not divide the scenarios evenly must not let the result fall below their own.
    for wind_kt in THRESHOLDS_KT:
        chances[f"p{wind_kt}"] = np.maximum(chances[f"p{wind_kt}"], least[wind_kt])
    return {**chances, "p_seas4": shares_by(LEADS_H, weather.first_seas_hours(latitudes, longitudes))}


def _member_first_hours(forecast: pd.DataFrame, at: datetime) -> dict[int, np.ndarray]:
    """By threshold: the first whole hour by which each member of one MADiff forecast has reached it, or NEVER."""
    winds_kt = np.stack(list(forecast["members_kt"]))
    hours = np.ceil((forecast["valid_at"] - at) / HOUR).to_numpy()[:, None]
    return {kt: np.where(winds_kt >= kt, hours, NEVER).min(axis=0).astype(np.uint8) for kt in THRESHOLDS_KT}


def _statuses(
    known: KnownStorms, basins: pd.Series, doubts_h: dict[str, np.ndarray], chances: dict[str, np.ndarray]
) -> np.ndarray:
    """Lead by place."""
    doubt_from_h = np.min([np.full(len(basins), np.inf), *doubts_h.values()], axis=0)
    # What may yet form shows nothing about what has, so it does not make an unknown sea partly known.
    are_reached = chances[f"p{GALE_KT}"][-1] > chances["p34_unformed"][-1]
    statuses_in_doubt = [
        known.status({basin}, is_in_doubt=True, is_reached=is_reached)
        for basin, is_reached in zip(basins, are_reached, strict=True)
    ]
    return np.where(LEADS_H[:, None] < doubt_from_h, "assessed", np.array(statuses_in_doubt, str))


def _within_reach(
    known: KnownStorms, latitudes: np.ndarray, longitudes: np.ndarray, doubts_h: dict[str, np.ndarray]
) -> list[_WithinReach]:
    """For each place, the storms, doubts and disturbances that may reach it."""
    is_reached_by = {storm: storm.scenarios.may_reach(latitudes, longitudes) for storm in known.storms}
    disturbances_h = known.disturbances_at(latitudes, longitudes)
    by_place = []
    for place in range(len(latitudes)):
        storms = [storm for storm, is_reached in is_reached_by.items() if is_reached[place]]
        doubts = [reason for reason, leads_h in doubts_h.items() if leads_h[place] <= HORIZON_H]
        disturbances = [disturbance for disturbance, leads_h in disturbances_h.items() if leads_h[place] <= HORIZON_H]
        by_place.append(_WithinReach(tuple(storms), tuple(doubts), tuple(disturbances)))
    return by_place


def _forecasts_by_waypoint_and_model(members: pd.DataFrame) -> Forecasts:
    forecasts: Forecasts = {}
    for (waypoint_id, model_id), forecast in members.groupby(["waypoint_id", "model_id"]):
        forecasts.setdefault(waypoint_id, {})[model_id] = forecast
    return forecasts


def _model_ids_text(madiff_ids: Collection[str], storms: Collection[KnownStorm]) -> str:
    tcdm_ids = [storm.modelled.model_id for storm in storms if storm.modelled]
    return ",".join(sorted({*madiff_ids, *tcdm_ids}))


def _inputs_json(known: KnownStorms, basin: str, nearby: _WithinReach) -> str:
    """What vouches for the basin, each storm's inputs, and a sentence on each thing within reach."""
    described: dict[str, object] = {}
    voucher = known.vouchers.get(basin)
    if voucher:
        described["basin"] = {"source": voucher.source, "age_h": voucher.age_h}
    else:
        described["basin"] = {"problem": known.gaps[basin]}
    described["unformed"] = asdict(known.unformed.input)
    for storm in nearby.storms:
        inputs = {**storm.inputs, "seas": seas_input(storm)}
        described[storm.storm_id] = {name: asdict(origin) for name, origin in inputs.items()}
    sentences_by_subject = {
        # An overdue storm is described among the doubts.
        "storms": [storm.sentence for storm in nearby.storms if storm.state is not State.OVERDUE],
        "doubts": list(nearby.doubts),
        "disturbances": [disturbance.sentence for disturbance in nearby.disturbances],
        "notes": known.unformed.notes,
    }
    for subject, sentences in sentences_by_subject.items():
        if sentences:
            described[subject] = sentences
    return json.dumps(described)
