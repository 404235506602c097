"""The report of an experiment: each study as a table of means and deviations over the seeds."""

from pathlib import Path

import pandas as pd

from tasks.console import Section
from tasks.modelling.experiment import SEEDS, Findings
from tasks.modelling.scoring import ALL
from tasks.modelling.spec import Span
from tasks.reports.evaluation import describe
from tasks.reports.page import Part, write_page
from tasks.reports.tables import BRIEF, METRICS, span_label
from warehouse.home import Home


def _summary(rows: pd.DataFrame, subset: str, metric: str, span: Span) -> str | None:
    is_span = (rows["first_lead_h"] == span[0]) & (rows["last_lead_h"] == span[1])
    values, form = rows["value"][is_span & (rows["subset"] == subset) & (rows["metric"] == metric)], METRICS[metric][1]
    if values.empty:
        return None
    return f"{values.mean():{form}}" + (f" ± {values.std():{form}}" if len(values) > 1 else "")


def _table(title: str, groups: dict[str, pd.DataFrame], columns: dict[str, tuple[str, str, Span]]) -> Section:
    """Columns that nothing has are left out."""
    cells = {header: [_summary(rows, *column) for rows in groups.values()] for header, column in columns.items()}
    cells = {header: column for header, column in cells.items() if any(column)}
    if any("parameters" in rows for rows in groups.values()):
        cells["parameters"] = [
            f"{rows['parameters'].iloc[0]:,}" if "parameters" in rows else None for rows in groups.values()
        ]
    return Section(title, ["", *cells], list(zip(groups, *cells.values(), strict=True)))


def study_tables(findings: Findings) -> dict[str, Section]:
    """The whole model's seeds stand beside the baselines."""
    kind, first, tables = findings.first.trial.kind, findings.first.scores, {}
    span, subsets = kind.spans_h[0], list(first["subset"].unique())
    columns = {METRICS[metric][0]: (ALL, metric, span) for metric in BRIEF}
    datasets = [name for name in subsets if name.startswith(("waypoints: ", "distance: within"))]
    columns |= {f"MAE, {name.partition(': ')[2]}": (name, "mae_kt", span) for name in datasets}
    for name, study in findings.studies.items():
        groups = dict(iter(findings.scores[findings.scores["study"] == name].groupby("variant", sort=False)))
        if name == SEEDS:
            groups |= dict(iter(first[first["method"] != kind.name].groupby("method", sort=False)))
        tables[name] = _table(
            f"{study.title}: {'test' if study.is_tested else 'validation'}, {span_label(span)}, knots", groups, columns
        )
    return tables


def _subsets_table(findings: Findings) -> Section:
    kind, rows, cells = findings.first.trial.kind, findings.scores[findings.scores["study"] == SEEDS], []
    columns = [(metric, span) for span in kind.spans_h for metric in ("mae_kt", "rmse_kt", "coverage95")]
    for subset in rows["subset"].unique():
        cells.append((subset, *(_summary(rows, subset, *column) for column in columns)))
    return Section("", ["subset", *(f"{METRICS[metric][0]}, {span_label(span)}" for metric, span in columns)], cells)


def write_experiment(home: Home, findings: Findings) -> Path:
    model, seeds = findings.first.model, findings.scores["seed"].nunique()
    notes = [
        *describe(findings.first).paragraphs[:2],
        f"Each variant was trained with {seeds} seed{'s' * (seeds > 1)} on the same samples. A cell is the mean over "
        f"them ± their standard deviation. {model.id}.html, beside this file, is the first seed's full report.",
    ]
    parts = [Part("", notes + findings.remarks), Part("Studies", tables=list(study_tables(findings).values()))]
    parts.append(Part("The whole model by subset", tables=[_subsets_table(findings)]))
    return write_page(home, f"{model.id}-experiment", f"{model.kind.title} experiment", parts)
