"""Fills wind_forecasts from a trained MADiff."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from model import scores
from model.madiff import files, run
from model.madiff.config import LEADS, STEP_H
from model.madiff.samples import Samples
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period
from schemas.tables import WIND_FORECASTS
from schemas.units import KNOTS_PER_MS
from tasks.features import Features, device_of
from tasks.madiff.samples import ALL_TIME, MIN_PAST_HOURS, build_inputs, find_issues, sample_seeds, with_empty_streams
from tasks.progress import progress_bar
from tasks.registry import model_folder
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect

ISSUES_PER_COMMIT = 4096


@dataclass(frozen=True)
class Issued:
    model_id: str
    forecasts: int
    first_at: datetime
    last_at: datetime


class StoredModel:
    """A trained model, with the encoders that it learnt with."""

    def __init__(self, home: Home, model_id: str) -> None:
        folder = model_folder(home, model_id)
        if not (folder / files.WEIGHTS_FILE).exists():
            raise CyclaneError(f"The files of {model_id} are gone from {folder}; restore them, or train again.")
        self.network, card = files.load(folder, device_of(home))
        self.source, self.features = card.target_source, Features(home, card.encoders)
        self.channels = {name: len(scale.centre) for name, scale in card.scales.items() if name in STEP_H}

    def inputs(self, connection: Connection, issues: pd.DataFrame) -> Samples:
        samples = build_inputs(connection, self.source, issues, self.features, self.channels)
        return with_empty_streams(samples, self.channels)


def forecast_madiff(home: Home, model_id: str, period: Period | None) -> Issued:
    """Forecasts from every 6-hourly time in the period, or from the latest time that has inputs."""
    model = StoredModel(home, model_id)
    with connect(home) as connection:
        issues = _issues(connection, model.source, period)
        with progress_bar("Forecasting", len(issues)) as advance:
            for _, part in issues.groupby(np.arange(len(issues)) // ISSUES_PER_COMMIT):
                members_ms = run.draw_members_ms(model.network, model.inputs(connection, part), sample_seeds(part))
                upsert(home, WIND_FORECASTS, forecast_rows(model_id, part, members_ms * KNOTS_PER_MS))
                advance(len(part))
    refresh_catalog(home)
    return Issued(model_id, len(issues), issues["time"].min(), issues["time"].max())


def _issues(connection: Connection, source: str, period: Period | None) -> pd.DataFrame:
    issues = find_issues(connection, source, period or ALL_TIME)
    if issues.empty:
        raise NotEnoughDataError(_why_not(connection, source, period or ALL_TIME))
    return issues if period else issues[issues["time"] == issues["time"].max()]


def _why_not(connection: Connection, source: str, period: Period) -> str:
    fixes = connection.execute("SELECT count(*) FROM fixes WHERE time >= ? AND time < ?", [period.start, period.end])
    if not fixes.fetchall()[0][0]:
        return (
            "The wind is unknown: no storm has a stored fix then, and MADiff forecasts only while one is active; "
            "check the tracks with `cyclane status`, or choose another time."
        )
    return (
        f"The wind is unknown: no waypoint in the storm's basin has {source} wind at the issue time and in "
        f"{MIN_PAST_HOURS} hours of the day up to it; load it, or choose another time."
    )


def forecast_rows(model_id: str, issues: pd.DataFrame, members_kt: np.ndarray) -> pd.DataFrame:
    # A hundredth of a knot is far below any error, and rounded members compress to half the size.
    members = members_kt.reshape(-1, members_kt.shape[-1]).astype(float).round(2)
    lower, upper = scores.interval95(members)
    lead_h = np.tile(np.arange(1, LEADS + 1), len(issues))
    issued_at = np.repeat(issues["time"].to_numpy(), LEADS)
    return pd.DataFrame(
        {
            "model_id": model_id,
            "waypoint_id": np.repeat(issues["waypoint_id"].to_numpy(), LEADS),
            "issued_at": issued_at,
            "lead_h": lead_h,
            # Every source of tracks, ERA5 and imagery so far is an archive, made with hindsight.
            "is_hindcast": True,
            "valid_at": issued_at + lead_h * np.timedelta64(1, "h"),
            "mean_kt": members.mean(axis=1).round(3),
            "median_kt": np.median(members, axis=1).round(3),
            "lower95_kt": lower.round(3),
            "upper95_kt": upper.round(3),
            "members_kt": list(members.astype(np.float32)),
        }
    )
