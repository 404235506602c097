"""The plots of an evaluation. Each is its own small figure, so that they wrap on a narrow screen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from model.evaluation import scores
from tasks.modelling.evaluate import Evaluation
from tasks.modelling.scoring import ALL, statistics_kt, within
from tasks.modelling.spec import Event
from tasks.reports.page import Picture
from tasks.reports.tables import METRICS

# The model's own colour first. The rest are Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#1763a6", "#777777", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
GUIDE: dict = {"color": "#222222", "linewidth": 0.7, "linestyle": ":"}
RANK_BINS = 20
CHANCE_EDGES = (0, 0.05, 0.15, 0.3, 0.5, 0.75, 1)


def new_axes(title: str, xlabel: str, ylabel: str) -> Axes:
    axes = Figure(figsize=(3.65, 3.1), layout="constrained").add_subplot()
    axes.set_title(title, loc="left", fontsize=10)
    axes.set_xlabel(xlabel, fontsize=9)
    axes.set_ylabel(ylabel, fontsize=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def finished(axes: Axes) -> Picture:
    figure = axes.get_figure(root=True)
    assert figure
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=7.5, columnspacing=1)
    return Picture.of(axes.get_title("left"), figure)


def _styles(evaluation: Evaluation) -> Iterator[tuple[str, dict]]:
    for number, method in enumerate(evaluation.ensembles):
        yield (
            method,
            {"label": method, "color": COLOURS[number], "linewidth": 1 if number else 2.2, "zorder": 9 - number},
        )


def by_lead(evaluation: Evaluation, metric: str) -> Picture:
    """The band is the model's 95% confidence interval."""
    rows, is_share = evaluation.scores, metric == "coverage95"
    rows = rows[(rows["subset"] == ALL) & (rows["metric"] == metric) & (rows["first_lead_h"] == rows["last_lead_h"])]
    axes = new_axes(f"{METRICS[metric][0]} by lead", "hours", "share" if is_share else "knots")
    for method, style in _styles(evaluation):
        path = rows[rows["method"] == method].sort_values("last_lead_h")
        axes.plot(path["last_lead_h"], path["value"], **style)
        if method == evaluation.trial.kind.name:
            axes.fill_between(
                path["last_lead_h"], path["lower95"], path["upper95"], color=COLOURS[0], alpha=0.15, linewidth=0
            )
    axes.axhline(0.95, **GUIDE) if is_share else axes.set_ylim(bottom=0)
    last_h = evaluation.trial.kind.network.leads_h[-1]
    axes.set_xticks(range(0, last_h + 1, 6 if last_h <= 48 else 24))
    return finished(axes)


def reliability(evaluation: Evaluation) -> Picture:
    values = within(evaluation.scores, evaluation.trial.kind.spans_h[0])["value"]
    axes = new_axes("Reliability", "the central interval's claim, %", "what it held, %")
    axes.plot([0, 100], [0, 100], **GUIDE)
    for method, style in _styles(evaluation):
        axes.plot(scores.LEVELS, [100 * values[method, f"coverage{level}"] for level in scores.LEVELS], **style)
    return finished(axes)


def rank_histogram(evaluation: Evaluation) -> Picture:
    kind, truth_ms = evaluation.trial.kind, evaluation.trial.samples.target_ms
    leads, edges = kind.leads(kind.spans_h[0]), np.linspace(0, 100, RANK_BINS + 1)
    axes = new_axes("Rank histogram", "members below the truth, %", "share of cases")
    for method, style in _styles(evaluation):
        shares = scores.rank_shares(evaluation.ensembles[method].members_ms[:, leads], truth_ms[:, leads], RANK_BINS)
        axes.stairs(shares, edges, baseline=None, **style)
    axes.axhline(1 / RANK_BINS, **GUIDE)
    axes.set_ylim(bottom=0)
    return finished(axes)


def size_curve(evaluation: Evaluation) -> pd.DataFrame:
    """The headline scores of a random few of the model's members, by their number."""
    kind, rows = evaluation.trial.kind, {}
    whole, leads = evaluation.ensembles[kind.name], kind.leads(kind.spans_h[0])
    total = whole.members_ms.shape[-1]
    order = np.random.default_rng(0).permutation(total)
    for size in (*(size for size in (2, 4, 8, 16, 32, 64) if size < total), total):
        fewer = replace(whole, members_ms=whole.members_ms[..., np.sort(order[:size])])
        means = {name: np.nanmean(each) for name, each in statistics_kt(fewer, evaluation.trial.samples, leads).items()}
        rows[size] = {
            metric: scores.METRICS[metric](means) for metric in ("mae_kt", "rmse_kt", "crps_kt", "coverage95")
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def by_size(curve: pd.DataFrame, title: str, metrics: list[str]) -> Picture:
    axes = new_axes(title, "members", "share" if metrics == ["coverage95"] else "knots")
    for metric, colour in zip(metrics, COLOURS, strict=False):
        axes.semilogx(curve.index, curve[metric], ".-", color=colour, label=METRICS[metric][0])
    axes.set_xticks(curve.index, curve.index.map(str))
    axes.minorticks_off()
    return finished(axes)


def event_curves(evaluation: Evaluation, event: Event) -> list[Picture]:
    """None unless it both happened and failed to."""
    samples = evaluation.trial.samples
    is_known = ~np.isnan(event.outcome(samples))
    outcome = pd.Series(event.outcome(samples)[is_known])
    if outcome.nunique() < 2:
        return []
    roc, kept = (
        new_axes("ROC", "false-alarm rate", "hit rate"),
        new_axes("Reliability of the chance", "forecast", "observed"),
    )
    for method, style in _styles(evaluation):
        if (chance := event.chance(samples, evaluation.ensembles[method])) is not None:
            roc.plot(*roc_curve(outcome, chance[is_known])[:2], **style)
            cases = pd.DataFrame({"chance": chance[is_known], "outcome": outcome})
            bins = cases.groupby(pd.cut(cases["chance"], CHANCE_EDGES, include_lowest=True))
            # A bin of a few cases shows only luck.
            means = bins.mean()[bins.size() >= 10]
            kept.plot(means["chance"], means["outcome"], marker=".", **style)
    for axes in (roc, kept):
        axes.plot([0, 1], [0, 1], **GUIDE)
    return [finished(roc), finished(kept)]


def learning_curve(evaluation: Evaluation) -> Picture:
    history = pd.DataFrame(evaluation.model.card.history)
    axes = new_axes("Training", "epoch", "loss")
    axes.plot(history["number"], history["validation_loss"], color=COLOURS[0], label="held out")
    axes.plot(history["number"], history["train_loss"], color=COLOURS[1], label="training, with its penalties")
    axes.locator_params("x", integer=True)
    return finished(axes)
