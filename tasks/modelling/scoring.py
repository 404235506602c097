"""Rows of the scores table, for several methods on the same samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pandas as pd

from model.core.samples import Ensemble, Samples
from model.evaluation import resampling, scores
from schemas.units import KNOTS_PER_MS
from tasks.modelling.spec import Event, ModelSpec, Span, Subsets
from tasks.modelling.splits import Split

ALL = "all"
# Each loss that a baseline is compared on, and the statistic behind it.
COMPARED = {"mae": "absolute", "rmse": "square", "crps": "crps"}
GAPS = {"mae_gap_kt": itemgetter("mae_gap"), "crps_gap_kt": itemgetter("crps_gap")}
RELIABILITY = {f"coverage{level}": itemgetter(f"within{level}") for level in scores.LEVELS}


@dataclass(frozen=True)
class EvaluationSet:
    """Labelled samples, and all that is needed to score a forecast of them."""

    kind: ModelSpec
    # "validate" or "test".
    name: str
    split: Split
    samples: Samples
    subsets: Subsets
    # How often each event happened in training.
    base_rates: dict[str, float]

    @property
    def storm_ids(self) -> np.ndarray:
        return self.split.cases["storm_id"].to_numpy()


def base_rates(kind: ModelSpec, training: Samples) -> dict[str, float]:
    return {event.name: pd.Series(event.outcome(training)).mean() for event in kind.events}


def statistics_kt(ensemble: Ensemble, samples: Samples, leads: slice = slice(None)) -> dict[str, np.ndarray]:
    point_kt = None if ensemble.point_ms is None else ensemble.point_ms[:, leads] * KNOTS_PER_MS
    members_kt, truth_kt = ensemble.members_ms[:, leads] * KNOTS_PER_MS, samples.target_ms[:, leads] * KNOTS_PER_MS
    return scores.statistics(members_kt, truth_kt, point_kt)


def score_rows(trial: EvaluationSet, ensembles: dict[str, Ensemble]) -> pd.DataFrame:
    """The model's own ensemble comes first, and each of the others is compared with it."""
    own, rows = statistics_kt(ensembles[trial.kind.name], trial.samples), []
    for method, ensemble in ensembles.items():
        statistics = own
        if method != trial.kind.name:
            statistics = statistics_kt(ensemble, trial.samples)
            statistics |= {f"{loss}_gap": statistics[name] - own[name] for loss, name in COMPARED.items()}
        found = [
            *_wind_rows(trial, statistics),
            *(row for each in trial.kind.events for row in _event_rows(trial, each, ensemble)),
        ]
        rows += [row | {"method": method} for row in found]
    period = trial.split.period
    return pd.DataFrame(rows).assign(split=trial.name, start_at=period.start, end_at=period.end)


def _wind_rows(trial: EvaluationSet, statistics: dict[str, np.ndarray]) -> Iterator[dict]:
    """Every subset over the kind's spans, and all the samples at each lead."""
    kind, everything = trial.kind, {ALL: np.ones(len(trial.samples), bool)}
    for span in dict.fromkeys([*kind.spans_h, *((lead, lead) for lead in kind.network.leads_h)]):
        sums = pd.DataFrame({name: np.nansum(each[:, kind.leads(span)], axis=1) for name, each in statistics.items()})
        counts = (~np.isnan(statistics["truth"][:, kind.leads(span)])).sum(axis=1)
        sums["sample_rmse"] = np.sqrt(sums["square"] * counts)
        for subset, is_in in (everything | trial.subsets if span in kind.spans_h else everything).items():
            if (rows := is_in & (counts > 0)).any():
                is_headline = subset == ALL and span == kind.spans_h[0]
                found = _estimates(sums[rows], counts[rows], trial.storm_ids[rows], is_headline)
                yield from _rows(found, subset, span, trial.storm_ids[rows])


def _estimates(sums: pd.DataFrame, counts: np.ndarray, storm_ids: np.ndarray, is_headline: bool) -> dict[str, tuple]:
    is_compared = "mae_gap" in sums
    metrics = scores.METRICS | (GAPS if is_compared else {}) | (RELIABILITY if is_headline else {})
    found: dict[str, tuple] = resampling.bootstrap(sums, counts, storm_ids, metrics)
    for loss in COMPARED if is_compared and is_headline else ():
        p_value = resampling.diebold_mariano_p(sums[f"{loss}_gap"].to_numpy() / counts, storm_ids)
        found[f"{loss}_dm_p"] = p_value, np.nan, np.nan
    return found


def _event_rows(trial: EvaluationSet, event: Event, ensemble: Ensemble) -> Iterator[dict]:
    outcome, chance = event.outcome(trial.samples), event.chance(trial.samples, ensemble)
    if chance is None or not (rows := ~np.isnan(outcome)).any():
        return
    outcome, chance, storm_ids = outcome[rows], chance[rows], trial.storm_ids[rows]
    sums = pd.DataFrame(scores.event_statistics(chance, outcome, trial.base_rates[event.name]))
    found = resampling.bootstrap(sums, np.ones(len(sums)), storm_ids, scores.EVENT_METRICS)
    found |= {"roc_area": resampling.roc_area(chance, outcome, storm_ids), "cases": (outcome.sum(), np.nan, np.nan)}
    yield from _rows(
        {f"{event.name}_{name}": each for name, each in found.items()}, ALL, (event.lead_h,) * 2, storm_ids
    )


def _rows(found: dict[str, tuple], subset: str, span: Span, storm_ids: np.ndarray) -> Iterator[dict]:
    shared = {"subset": subset, "first_lead_h": span[0], "last_lead_h": span[1]}
    shared |= {"samples": len(storm_ids), "storms": len(set(storm_ids))}
    for metric, (value, lower, upper) in found.items():
        if np.isfinite(value):
            yield shared | {"metric": metric, "value": value, "lower95": lower, "upper95": upper}


def within(rows: pd.DataFrame, span: Span, subset: str = ALL) -> pd.DataFrame:
    """One span and subset's rows, by method and metric."""
    is_chosen = (rows["first_lead_h"] == span[0]) & (rows["last_lead_h"] == span[1]) & (rows["subset"] == subset)
    return rows[is_chosen].set_index(["method", "metric"])
