"""Fills a model's table of forecasts."""

import json
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from model.evaluation import scores
from schemas.errors import NotEnoughDataError
from schemas.period import ALL_TIME, HOUR, Period
from schemas.units import KNOTS_PER_MS, utc_now
from tasks.console import log, progress_bar
from tasks.modelling.spec import ModelSpec
from tasks.modelling.stored import StoredModel
from tasks.modelling.windows import locate
from warehouse.commit import upsert
from warehouse.home import Home
from warehouse.query import Connection, connect

CASES_PER_COMMIT = 4096
RECENT = timedelta(days=183)


@dataclass(frozen=True)
class Issued:
    """The cases for which a model has just stored forecasts."""

    model: StoredModel
    cases: pd.DataFrame
    is_live: bool


def forecast_model(
    home: Home, model_id: str, period: Period | None, is_live: bool = False, only_if_new: bool = False
) -> Issued:
    """Stores forecasts from every 6-hourly time in the period, or without one from the latest time that has inputs.

    A live run forecasts only from each subject's latest time. `only_if_new` refuses to repeat stored hindcasts.
    """
    model = StoredModel(home, model_id)
    spec = model.spec
    with connect(home) as connection:
        cases = model.find_cases(connection, period) if period else _latest_cases(connection, model)
        if cases.empty:
            raise NotEnoughDataError(spec.why_no_forecast(connection, model.source, period or ALL_TIME))
        if only_if_new and _are_all_stored(connection, model, cases):
            raise NotEnoughDataError(f"{model_id} has no inputs newer than {cases['time'].max():%Y-%m-%d %H:%M} UTC.")
        if is_live:
            cases = cases.drop_duplicates(spec.subject, keep="last")
        with progress_bar(f"Forecasting with {spec.title}", len(cases)) as advance:
            for start in range(0, len(cases), CASES_PER_COMMIT):
                batch = cases.iloc[start : start + CASES_PER_COMMIT]
                rows = forecast_rows(connection, model, batch)
                inputs = _describe_inputs(connection, model, batch, is_live).repeat(len(spec.network.leads_h))
                upsert(home, spec.forecast_table, rows.assign(is_hindcast=not is_live, inputs=inputs))
                advance(len(batch))
    if cases["time"].between(model.training_period.start, model.training_period.end, inclusive="left").any():
        log.warning("%s was trained on some of these days, so it looks better than it is.", model_id)
    return Issued(model, cases, is_live)


def _are_all_stored(connection: Connection, model: StoredModel, cases: pd.DataFrame) -> bool:
    """True if the model has already hindcast every case."""
    spec = model.spec
    stored = connection.execute(
        f"SELECT DISTINCT {spec.subject}, issued_at FROM {spec.forecast_table.name} "
        "WHERE model_id = ? AND is_hindcast AND issued_at >= ?",
        [model.id, cases["time"].min().to_pydatetime()],
    ).fetchall()
    return set(zip(cases[spec.subject], cases["time"], strict=True)) <= set(stored)


def _latest_cases(connection: Connection, model: StoredModel) -> pd.DataFrame:
    # The latest time is nearly always recent, and looking there first spares a night the whole history.
    cases = model.find_cases(connection, Period(utc_now() - RECENT, ALL_TIME.end))
    if cases.empty:
        cases = model.find_cases(connection, ALL_TIME)
    return cases[cases["time"] == cases["time"].max()]


def forecast_rows(connection: Connection, model: StoredModel, cases: pd.DataFrame) -> pd.DataFrame:
    """Runs the model, and returns a row of its forecast table for each case and lead."""
    spec = model.spec
    samples = model.inputs(connection, cases)
    ensemble = model.draw(cases, samples)
    case_count, lead_count, member_count = ensemble.members_ms.shape

    columns = {spec.subject: cases[spec.subject].to_numpy(), "issued_at": cases["time"].to_numpy()}
    columns |= spec.extra_columns(cases, samples, ensemble)
    rows = pd.DataFrame({name: _for_each_lead(values, lead_count) for name, values in columns.items()})
    rows["model_id"] = model.id
    rows["lead_h"] = np.tile(spec.network.leads_h, case_count)
    rows["valid_at"] = rows["issued_at"] + pd.to_timedelta(rows["lead_h"], "h")

    members_ms = ensemble.members_ms.reshape(-1, member_count).astype(float)
    # A hundredth of a knot is far below any error, and rounded members compress to half the size.
    members_kt = (members_ms * KNOTS_PER_MS).round(2)
    lower_kt, upper_kt = scores.interval(members_kt)
    return rows.assign(
        mean_kt=members_kt.mean(axis=1).round(3),
        median_kt=np.median(members_kt, axis=1).round(3),
        lower95_kt=lower_kt.round(3),
        upper95_kt=upper_kt.round(3),
        members_kt=list(members_kt.astype(np.float32)),
    )


def _for_each_lead(values: np.ndarray, lead_count: int) -> np.ndarray:
    """One value for each case and lead, from values that are case by lead or one for each case."""
    return values.ravel() if values.ndim > 1 else values.repeat(lead_count)


def _describe_inputs(connection: Connection, model: StoredModel, cases: pd.DataFrame, is_live: bool) -> np.ndarray:
    """For each case, JSON that gives the source and age of each input's latest record."""
    made_at = np.datetime64(utc_now()) if is_live else cases["time"].to_numpy()
    descriptions: list[dict] = [{} for _ in range(len(cases))]
    for name, records in model.spec.input_records(connection, model.source, cases).items():
        if name != "track" and name not in model.network.channels:
            continue
        latest = _latest_records(model.spec, records, cases)
        ages = made_at - latest.get("made_at", latest["time"]).to_numpy()
        ages_h = (ages / np.timedelta64(1, "h")).round(1)
        for description, source, age_h in zip(descriptions, latest["source"], ages_h.tolist(), strict=True):
            description[name] = None if np.isnan(age_h) else {"source": source, "age_h": age_h}
    return np.array([json.dumps(description) for description in descriptions], object)


def _latest_records(spec: ModelSpec, records: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    """For each case, the latest record within its look-back, or a row of missing values."""
    records = records.sort_values("time", ignore_index=True)
    look_back_h = spec.look_back // HOUR
    positions = locate(records, cases, spec.subject, np.arange(-look_back_h, 1))
    return records.reindex(positions.max(axis=1))
