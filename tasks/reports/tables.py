"""Rows of the scores table, arranged for reading."""

from collections.abc import Sequence

import pandas as pd

from schemas.period import Period
from tasks.console import Section
from tasks.modelling.scoring import within
from tasks.modelling.spec import ModelSpec, Span

# Each metric's heading and format.
METRICS = {
    "mae_kt": ("MAE", ".2f"),
    "rmse_kt": ("RMSE", ".2f"),
    "sample_rmse_kt": ("RMSE per sample", ".2f"),
    "r2": ("R²", ".2f"),
    "bias_kt": ("bias", "+.2f"),
    "crps_kt": ("CRPS", ".2f"),
    "fair_crps_kt": ("fair CRPS", ".2f"),
    "coverage95": ("95% coverage", ".1%"),
    "width95_kt": ("95% width", ".1f"),
    "calibration_error": ("calibration error", ".3f"),
    "mae_gap_kt": ("MAE less the model's", "+.2f"),
    "crps_gap_kt": ("CRPS less the model's", "+.2f"),
    **{f"{loss}_dm_p": (f"p, {loss.upper()}", ".2g") for loss in ("mae", "rmse", "crps")},
    "ri_brier_skill": ("RI Brier skill", ".2f"),
    "ri_roc_area": ("ROC area", ".2f"),
    "ri_hit_rate": ("hit rate", ".0%"),
    "ri_precision": ("precision", ".0%"),
    "ri_false_alarm_rate": ("false-alarm rate", ".1%"),
    "dissipation_brier_skill": ("Brier skill", ".2f"),
    "dissipation_roc_area": ("ROC area", ".2f"),
}
BRIEF = ("mae_kt", "rmse_kt", "crps_kt", "coverage95", "ri_brier_skill")


def span_label(span: Span) -> str:
    return f"{span[0]} h" if span[0] == span[1] else f"{span[0]}-{span[1]} h"


def cell(chosen: pd.DataFrame, method: str, metric: str, has_interval: bool = True) -> str | None:
    """`chosen` is one span and subset's rows."""
    if (method, metric) not in chosen.index:
        return None
    row, form = chosen.loc[(method, metric)], METRICS[metric][1]
    between = " to " if row["lower95"] < 0 else "–"
    is_shown = has_interval and pd.notna(row["lower95"])
    interval = f"\n{row['lower95']:{form}}{between}{row['upper95']:{form}}" if is_shown else ""
    return f"{row['value']:{form}}{interval}"


def methods_table(title: str, chosen: pd.DataFrame, metrics: Sequence[str], has_intervals: bool = True) -> Section:
    """A row for each method that has any of the metrics."""
    metrics = [metric for metric in metrics if metric in chosen.index.unique("metric")]
    rows = [
        (method, *(cell(chosen, method, metric, has_intervals) for metric in metrics))
        for method in chosen.index.unique("method")
    ]
    return Section(
        title, ["method", *(METRICS[metric][0] for metric in metrics)], [row for row in rows if any(row[1:])]
    )


def brief_table(kind: ModelSpec, scores: pd.DataFrame, is_simulated: bool) -> Section:
    """The headline scores, for the terminal and the Prefect UI."""
    chosen, first = within(scores, kind.spans_h[0]), scores.iloc[0]
    count = chosen["samples"].max() if len(chosen) else 0
    samples = f"{count:,} {'simulated ' if is_simulated else ''}{first['split']} samples"
    title = (
        f"{first['model_id']} on {samples}, {Period(first['start_at'], first['end_at'])}, {span_label(kind.spans_h[0])}"
    )
    return methods_table(
        f"{title}, knots{' (not a measure of skill)' * is_simulated}", chosen, BRIEF, has_intervals=False
    )


def subsets_table(kind: ModelSpec, scores: pd.DataFrame, grouping: str, span: Span) -> Section:
    """Each class's MAE by every method, and the model's other scores."""
    methods, others, rows = list(scores["method"].unique()), ("rmse_kt", "crps_kt", "coverage95"), []
    for subset in (name for name in scores["subset"].unique() if name.startswith(f"{grouping}: ")):
        if len(chosen := within(scores, span, subset)):
            counts = f"{chosen['samples'].iloc[0]:,}\n{chosen['storms'].iloc[0]:,} storms"
            maes = (cell(chosen, method, "mae_kt") for method in methods)
            rows.append((subset.partition(": ")[2], counts, *maes, *(cell(chosen, kind.name, each) for each in others)))
    headers = [grouping, "samples", *methods, *(f"{kind.name} {METRICS[each][0]}" for each in others)]
    return Section(f"MAE by {grouping}, {span_label(span)}", headers, rows)
