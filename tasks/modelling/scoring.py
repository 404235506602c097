"""Rows of the scores table, for several methods on the same samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pandas as pd

from model.core.samples import Ensemble, Samples
from model.evaluation import resampling, scores
from schemas.units import KNOTS_PER_MS
from tasks.modelling.spec import Event, ModelSpec, Span
from tasks.modelling.splits import Split
from tasks.modelling.subsets import ALL, Subsets

# By name, arrays that are sample by lead. Their means give the metrics.
Statistics = dict[str, np.ndarray]
# By metric, its value and the two ends of its 95% interval, which are NaN if it has none.
Estimates = dict[str, tuple[float, float, float]]

# Each loss on which a baseline is compared with the model, and the statistic behind it.
COMPARED_LOSSES = {"mae": "absolute", "rmse": "square", "crps": "crps"}
# Each of these metrics is simply the mean of one statistic.
GAP_METRICS = {"mae_gap_kt": itemgetter("mae_gap"), "crps_gap_kt": itemgetter("crps_gap")}
COVERAGE_METRICS = {f"coverage{level}": itemgetter(f"within{level}") for level in scores.LEVELS}


@dataclass(frozen=True)
class EvaluationSet:
    """Labelled samples, and all that is needed to score a forecast of them."""

    spec: ModelSpec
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


def base_rates(spec: ModelSpec, training: Samples) -> dict[str, float]:
    """How often each event happened, among the samples whose outcome is known."""
    return {event.name: pd.Series(event.outcome(training)).mean() for event in spec.events}


def statistics_kt(ensemble: Ensemble, samples: Samples, leads: slice = slice(None)) -> Statistics:
    """The ensemble's errors and other statistics against the samples' labels, in knots."""
    members_kt = ensemble.members_ms[:, leads] * KNOTS_PER_MS
    truth_kt = samples.target_ms[:, leads] * KNOTS_PER_MS
    point_kt = None if ensemble.point_ms is None else ensemble.point_ms[:, leads] * KNOTS_PER_MS
    return scores.statistics(members_kt, truth_kt, point_kt)


def score_rows(evaluation_set: EvaluationSet, ensembles: dict[str, Ensemble]) -> pd.DataFrame:
    """Scores each method's ensemble. One of them is the model's own, and each of the others is compared with it."""
    spec = evaluation_set.spec
    model_statistics = statistics_kt(ensembles[spec.name], evaluation_set.samples)
    rows = []
    for method, ensemble in ensembles.items():
        if method == spec.name:
            statistics = model_statistics
        else:
            statistics = statistics_kt(ensemble, evaluation_set.samples)
            statistics |= _gaps(statistics, model_statistics)
        method_rows = list(_wind_rows(evaluation_set, statistics))
        for event in spec.events:
            method_rows += _event_rows(evaluation_set, event, ensemble)
        rows += [row | {"method": method} for row in method_rows]
    period = evaluation_set.split.period
    return pd.DataFrame(rows).assign(split=evaluation_set.name, start_at=period.start, end_at=period.end)


def select_scores(rows: pd.DataFrame, span_h: Span, subset: str = ALL) -> pd.DataFrame:
    """One span and subset's rows of the scores table, indexed by method and metric."""
    first_h, last_h = span_h
    is_chosen = (rows["first_lead_h"] == first_h) & (rows["last_lead_h"] == last_h) & (rows["subset"] == subset)
    return rows[is_chosen].set_index(["method", "metric"])


def _gaps(baseline: Statistics, model: Statistics) -> Statistics:
    """By how much each of a baseline's losses exceeds the model's."""
    return {f"{loss}_gap": baseline[statistic] - model[statistic] for loss, statistic in COMPARED_LOSSES.items()}


def _wind_rows(evaluation_set: EvaluationSet, statistics: Statistics) -> Iterator[dict]:
    """Every subset over the model's spans, and all the samples together at each lead."""
    spec = evaluation_set.spec
    all_samples = {ALL: np.ones(len(evaluation_set.samples), bool)}
    subsets_by_span = dict.fromkeys(spec.spans_h, all_samples | evaluation_set.subsets)
    for lead_h in spec.network.leads_h:
        subsets_by_span.setdefault((lead_h, lead_h), all_samples)

    for span_h, subsets in subsets_by_span.items():
        sums, lead_counts = _sums_over(statistics, spec.leads(span_h))
        for subset, is_member in subsets.items():
            is_scored = is_member & (lead_counts > 0)
            if not is_scored.any():
                continue
            storm_ids = evaluation_set.storm_ids[is_scored]
            is_headline = subset == ALL and span_h == spec.headline_span_h
            estimates = _wind_estimates(sums[is_scored], lead_counts[is_scored], storm_ids, is_headline)
            yield from _rows(estimates, subset, span_h, storm_ids)


def _sums_over(statistics: Statistics, leads: slice) -> tuple[pd.DataFrame, np.ndarray]:
    """Each sample's statistics summed over the leads, and at how many of those leads its truth is known."""
    sums = pd.DataFrame({name: np.nansum(values[:, leads], axis=1) for name, values in statistics.items()})
    is_known = ~np.isnan(statistics["truth"][:, leads])
    lead_counts = is_known.sum(axis=1)
    # The sample's own RMSE, once for each of its leads like the other sums.
    sums["sample_rmse"] = np.sqrt(sums["square"] * lead_counts)
    return sums, lead_counts


def _wind_estimates(sums: pd.DataFrame, lead_counts: np.ndarray, storm_ids: np.ndarray, is_headline: bool) -> Estimates:
    is_baseline = "mae_gap" in sums
    metrics = dict(scores.METRICS)
    if is_baseline:
        metrics.update(GAP_METRICS)
    if is_headline:
        metrics.update(COVERAGE_METRICS)
    estimates = resampling.bootstrap(sums, lead_counts, storm_ids, metrics)
    if is_baseline and is_headline:
        for loss in COMPARED_LOSSES:
            mean_gaps = sums[f"{loss}_gap"].to_numpy() / lead_counts
            p_value = resampling.diebold_mariano_p(mean_gaps, storm_ids)
            estimates[f"{loss}_dm_p"] = p_value, np.nan, np.nan
    return estimates


def _event_rows(evaluation_set: EvaluationSet, event: Event, ensemble: Ensemble) -> Iterator[dict]:
    outcome = event.outcome(evaluation_set.samples)
    chance = event.chance(evaluation_set.samples, ensemble)
    is_known = ~np.isnan(outcome)
    if chance is None or not is_known.any():
        return
    outcome = outcome[is_known]
    chance = chance[is_known]
    storm_ids = evaluation_set.storm_ids[is_known]
    statistics = pd.DataFrame(scores.event_statistics(chance, outcome, evaluation_set.base_rates[event.name]))
    estimates = resampling.bootstrap(statistics, np.ones(len(statistics)), storm_ids, scores.EVENT_METRICS)
    estimates["roc_area"] = resampling.roc_area(chance, outcome, storm_ids)
    estimates["cases"] = outcome.sum(), np.nan, np.nan
    named_estimates = {f"{event.name}_{metric}": estimate for metric, estimate in estimates.items()}
    yield from _rows(named_estimates, ALL, event.span_h, storm_ids)


def _rows(estimates: Estimates, subset: str, span_h: Span, storm_ids: np.ndarray) -> Iterator[dict]:
    first_h, last_h = span_h
    shared = {
        "subset": subset,
        "first_lead_h": first_h,
        "last_lead_h": last_h,
        "samples": len(storm_ids),
        "storms": len(set(storm_ids)),
    }
    for metric, (value, lower, upper) in estimates.items():
        if np.isfinite(value):
            yield shared | {"metric": metric, "value": value, "lower95": lower, "upper95": upper}
