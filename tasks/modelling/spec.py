"""The shape of a model on the warehouse. Training, scoring and forecasting know nothing else of it."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from model.core.forecaster import Forecaster
from model.core.samples import Ensemble, Samples
from model.evaluation.baselines.common import Baseline
from model.evaluation.studies import Study
from schemas.definition import Table
from schemas.period import Period
from tasks.modelling.features import Features
from warehouse.query import Connection

# The first and last lead, in hours.
Span = tuple[int, int]
# Each subset's name, as "grouping: class", and which cases are in it.
Subsets = dict[str, np.ndarray]


@dataclass(frozen=True)
class Event:
    """Something that happens or not, at one lead."""

    name: str
    title: str
    lead_h: int
    # 1 or 0 for each sample, NaN where unknown.
    outcome: Callable[[Samples], np.ndarray]
    # None from a method that does not forecast it.
    chance: Callable[[Samples, Ensemble], np.ndarray | None]


@dataclass(frozen=True)
class ModelSpec:
    name: str
    title: str
    network: type[Forecaster]
    presets: dict[str, Any]
    studies: Callable[[Any], dict[str, Study]]
    # Persistence is always the first.
    baselines: dict[str, Baseline]
    # The leads that are pooled for every subset. The first span is the headline.
    spans_h: tuple[Span, ...]
    # How far before and after its issue time a case reaches into what other cases use.
    look_back: timedelta
    horizon: timedelta
    # The column that names what is forecast, and the table that forecasts go to.
    subject: str
    table: Table
    tables_read: tuple[str, ...]
    # The named target source, checked, or the one with most data.
    choose_target: Callable[[Connection, str | None], str]
    # In time order: subject, storm_id, time, place, is_trainable and is_scored, and whatever the rest here need.
    find_cases: Callable[[Connection, str, Period], pd.DataFrame]
    # What makes a case trainable and what makes one scored, in words. `{source}` is filled in.
    trainable_rule: str
    scored_rule: str
    why_no_forecast: Callable[[Connection, str, Period], str]
    # Reads nothing stamped after each case's issue time.
    inputs: Callable[[Connection, str, pd.DataFrame, Features, Collection[str]], Samples]
    # For "track" and each optional input: its records' subject, time and source.
    input_records: Callable[[Connection, str, pd.DataFrame], dict[str, pd.DataFrame]]
    with_labels: Callable[[Samples, Connection, str, pd.DataFrame], Samples]
    subsets: Callable[[Connection, pd.DataFrame, Samples], Subsets]
    events: tuple[Event, ...] = ()
    # Whether it forecasts only in the places that it learnt.
    stays_in_place: bool = False
    # Sample by lead, or one for each sample: the table's columns beside the ensemble's.
    more_columns: Callable[[pd.DataFrame, Samples, Ensemble], dict[str, np.ndarray]] = lambda *_: {}

    def leads(self, span: Span) -> slice:
        return slice(self.network.leads_h.index(span[0]), self.network.leads_h.index(span[1]) + 1)

    def seeds(self, cases: pd.DataFrame) -> list[int]:
        names = cases[self.subject] + cases["time"].dt.strftime(" %Y%m%d%H")
        return [zlib.crc32(name.encode()) for name in names]


def classes(grouping: str, values: np.ndarray | pd.Series, edges: list[float], names: list[str]) -> Subsets:
    """Each class starts at the edge before it. A NaN is in none."""
    values = np.asarray(values, float)
    places = np.where(np.isnan(values), -1, np.digitize(values, edges))
    return {f"{grouping}: {name}": places == place for place, name in enumerate(names)}


def locate(records: pd.DataFrame, cases: pd.DataFrame, subject: str, offsets_h: np.ndarray) -> np.ndarray:
    """Case by offset: the position of that subject's record at that hour, or -1."""
    subjects = pd.Index(pd.concat([records[subject], cases[subject]]).unique())

    def keys(rows: pd.DataFrame) -> np.ndarray:
        return subjects.get_indexer(rows[subject]) * 2**32 + hours(rows["time"])

    wanted = keys(cases)[:, None] + offsets_h
    return pd.Index(keys(records)).get_indexer(wanted.ravel()).reshape(wanted.shape)


def windows_over(
    records: pd.DataFrame, cases: pd.DataFrame, subject: str, offsets_h: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """The records that some case's window holds, and each window as indices into them."""
    records = records.sort_values(["time", subject])
    found = locate(records, cases, subject, offsets_h)
    used = np.unique(found[found >= 0])
    return records.iloc[used], np.where(found >= 0, np.searchsorted(used, found), -1)


def values_at(records: pd.DataFrame, column: str, places: np.ndarray) -> np.ndarray:
    """The column at places from `locate`, NaN where there is no record."""
    return np.append(records[column].to_numpy(np.float32), np.float32("nan"))[places]


def hours(times: pd.Series) -> np.ndarray:
    return times.to_numpy().astype("datetime64[h]").astype(np.int64)
