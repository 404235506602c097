"""Scores MADiff beside persistence."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from model import scores
from model.madiff import run
from model.madiff.config import LEADS, LOOK_BACK_H
from model.madiff.network import Madiff
from model.madiff.samples import Samples
from schemas.errors import CyclaneError, NotEnoughDataError
from schemas.period import Period
from schemas.tables import SCORES
from schemas.units import KNOTS_PER_MS
from tasks.madiff.forecast import StoredModel
from tasks.madiff.samples import ALL_TIME, MIN_TARGET_HOURS, find_issues, sample_seeds, with_labels
from tasks.splits import clear_of_straddlers
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import connect

HEADLINE_LEADS = (1, 12)


@dataclass(frozen=True)
class Scored:
    model_id: str
    period: Period
    # Rows of the scores table.
    scores: pd.DataFrame


def evaluate_madiff(home: Home, model: pd.Series, period: Period | None) -> Scored:
    """On the given period, or on everything after the model's own. Held-out waypoints count too."""
    seen = [Period(model[f"{split}_start"], model[f"{split}_end"]) for split in ("train", "validate")]
    period = period or Period(max(each.end for each in seen), ALL_TIME.end)
    if overlap := next((each for each in seen if each.overlaps(period)), None):
        raise CyclaneError(f"{model['model_id']} was fitted on {overlap}; test it on other years.")
    with connect(home) as connection:
        clear = clear_of_straddlers(period, connection.sql("SELECT first_fix_at, last_fix_at FROM storms").df())
        issued = Period(clear.start + timedelta(hours=LOOK_BACK_H), clear.end - timedelta(hours=LEADS))
        issues = find_issues(connection, model["target_source"], issued).query(f"target_hours >= {MIN_TARGET_HOURS}")
        if issues.empty:
            raise NotEnoughDataError(f"No sample to test on is stored from {period.first_day}; load later days.")
        stored = StoredModel(home, model["model_id"])
        samples = with_labels(stored.inputs(connection, issues), connection, stored.source, issues)
    period = Period(period.start, min(period.end, issues["time"].max() + timedelta(hours=LEADS + 1)))
    rows = score_rows(stored.network, samples, issues, "test", period).assign(model_id=model["model_id"])
    upsert(home, SCORES, rows, replacing={"model_id": [model["model_id"]], "split": ["test"]})
    refresh_catalog(home)
    return Scored(model["model_id"], period, rows)


def score_rows(network: Madiff, samples: Samples, issues: pd.DataFrame, split: str, period: Period) -> pd.DataFrame:
    """Each lead, and leads 1-12 pooled."""
    assert samples.target_ms is not None
    members_kt = run.draw_members_ms(network, samples, sample_seeds(issues)) * KNOTS_PER_MS
    current_kt = samples.current_ms[:, None] * KNOTS_PER_MS
    rows = []
    for first, last in (HEADLINE_LEADS, *((lead, lead) for lead in range(1, LEADS + 1))):
        members, truth = members_kt[:, first - 1 : last], samples.target_ms[:, first - 1 : last] * KNOTS_PER_MS
        if count := int((~np.isnan(truth)).any(axis=1).sum()):
            shared = {"first_lead_h": first, "last_lead_h": last, "samples": count}
            rows += [shared | score for score in _scores(members, current_kt, truth)]
    return pd.DataFrame(rows).assign(split=split, start_at=period.start, end_at=period.end)


def _scores(members_kt: np.ndarray, current_kt: np.ndarray, truth_kt: np.ndarray) -> list[dict]:
    values = {
        ("madiff", "mae_kt"): scores.mae(np.median(members_kt, axis=-1), truth_kt),
        ("madiff", "rmse_kt"): scores.rmse(members_kt.mean(axis=-1), truth_kt),
        ("madiff", "crps_kt"): scores.crps(members_kt, truth_kt),
        ("madiff", "coverage95"): scores.coverage95(members_kt, truth_kt),
        ("persistence", "mae_kt"): scores.mae(current_kt, truth_kt),
        ("persistence", "rmse_kt"): scores.rmse(current_kt, truth_kt),
    }
    return [{"method": method, "metric": metric, "value": value} for (method, metric), value in values.items()]
