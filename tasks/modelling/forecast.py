"""Fills a model's table of forecasts."""

import json
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from model.core.samples import Ensemble, Samples
from model.evaluation import scores
from schemas.errors import NotEnoughDataError
from schemas.period import ALL_TIME, Period
from schemas.units import KNOTS_PER_MS, utc_now
from tasks.console import log, progress_bar
from tasks.modelling.spec import locate
from tasks.modelling.stored import StoredModel
from warehouse.catalog import refresh_catalog
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect

CASES_PER_COMMIT = 4096
RECENT = timedelta(days=183)


@dataclass(frozen=True)
class Issued:
    model: StoredModel
    cases: pd.DataFrame
    is_live: bool


def forecast_model(home: Home, model_id: str, period: Period | None, is_live: bool = False) -> Issued:
    """From every 6-hourly time in the period, or the latest time that has inputs. Live, from each subject's latest."""
    model = StoredModel(home, model_id)
    with connect(home) as connection:
        cases = _cases(connection, model, period)
        if is_live:
            cases = cases.drop_duplicates(model.kind.subject, keep="last")
        with progress_bar(f"Forecasting with {model.kind.title}", len(cases)) as advance:
            for _, part in cases.groupby(np.arange(len(cases)) // CASES_PER_COMMIT):
                samples = model.inputs(connection, part)
                rows = forecast_rows(model, part, samples, model.draw(part, samples))
                inputs = _inputs(connection, model, part, is_live).repeat(len(model.network.leads_h))
                upsert(home, model.kind.table, rows.assign(is_hindcast=not is_live, inputs=inputs))
                advance(len(part))
    refresh_catalog(home)
    if cases["time"].between(model.seen[0].start, model.seen[0].end, inclusive="left").any():
        log.warning("%s was trained on some of these days, so it looks better than it is.", model_id)
    return Issued(model, cases, is_live)


def _cases(connection: Connection, model: StoredModel, period: Period | None) -> pd.DataFrame:
    # The latest time is nearly always recent, and looking there first spares a night the whole history.
    for searched in [period] if period else [Period(utc_now() - RECENT, ALL_TIME.end), ALL_TIME]:
        cases = model.kind.find_cases(connection, model.source, searched)
        if model.kind.stays_in_place:
            cases = cases[cases["place"].isin(model.network.scaling.places)]
        if len(cases):
            break
    if cases.empty:
        raise NotEnoughDataError(model.kind.why_no_forecast(connection, model.source, period or ALL_TIME))
    return cases if period else cases[cases["time"] == cases["time"].max()]


def _inputs(connection: Connection, model: StoredModel, cases: pd.DataFrame, is_live: bool) -> np.ndarray:
    """For each case, the source and age of each input's latest record, or null where its window has none."""
    kind, described = model.kind, {}
    offsets_h = np.arange(-(kind.look_back // pd.Timedelta(hours=1)), 1)
    made_at = np.datetime64(utc_now()) if is_live else cases["time"].to_numpy()
    for name, records in kind.input_records(connection, model.source, cases).items():
        if name == "track" or name in model.network.channels:
            records = records.sort_values("time", ignore_index=True)
            latest = records.reindex(locate(records, cases, kind.subject, offsets_h).max(axis=1))
            ages_h = ((made_at - latest["time"].to_numpy()) / np.timedelta64(1, "h")).round(1)
            pairs = zip(latest["source"], ages_h.tolist(), strict=True)
            described[name] = [
                None if np.isnan(age_h) else {"source": source, "age_h": age_h} for source, age_h in pairs
            ]
    return np.array(
        [json.dumps(dict(zip(described, each, strict=True))) for each in zip(*described.values(), strict=True)], object
    )


def forecast_rows(model: StoredModel, cases: pd.DataFrame, samples: Samples, ensemble: Ensemble) -> pd.DataFrame:
    kind, (count, leads, size) = model.kind, ensemble.members_ms.shape
    # A hundredth of a knot is far below any error, and rounded members compress to half the size.
    members = (ensemble.members_ms.reshape(-1, size).astype(float) * KNOTS_PER_MS).round(2)
    lower, upper = scores.interval(members)
    given = {kind.subject: cases[kind.subject].to_numpy(), "issued_at": cases["time"].to_numpy()}
    given |= kind.more_columns(cases, samples, ensemble)
    rows = pd.DataFrame({name: each.ravel() if each.ndim > 1 else each.repeat(leads) for name, each in given.items()})
    return rows.assign(
        model_id=model.id,
        lead_h=np.tile(kind.network.leads_h, count),
        valid_at=lambda rows: rows["issued_at"] + pd.to_timedelta(rows["lead_h"], "h"),
        mean_kt=members.mean(axis=1).round(3),
        median_kt=np.median(members, axis=1).round(3),
        lower95_kt=lower.round(3),
        upper95_kt=upper.round(3),
        members_kt=list(members.astype(np.float32)),
    )
