"""The report of one model's test."""

from pathlib import Path

from model.evaluation.resampling import RESAMPLES
from model.evaluation.scores import ALARM_CHANCE
from tasks.modelling.evaluate import Evaluation
from tasks.modelling.scoring import ALL, within
from tasks.modelling.spec import Event
from tasks.reports import curves
from tasks.reports.page import Part, write_page
from tasks.reports.tables import METRICS, methods_table, span_label, subsets_table
from warehouse.home import Home

SCORES = list(METRICS)[: list(METRICS).index("calibration_error") + 1]
COMPARISONS = [metric for metric in METRICS if "_gap_" in metric or "_dm_" in metric]


def write_evaluation(home: Home, evaluation: Evaluation) -> Path:
    kind, model = evaluation.trial.kind, evaluation.model
    parts = [describe(evaluation), *_score_parts(evaluation), *(_event_part(evaluation, each) for each in kind.events)]
    parts += [_subsets_part(evaluation), _size_part(evaluation)]
    return write_page(home, model.id, f"{kind.title} on {evaluation.trial.split.period}", parts)


def describe(evaluation: Evaluation) -> Part:
    model, cases = evaluation.model, evaluation.trial.split.cases
    settings = "" if model.row["settings"] == "{}" else f" with {model.row['settings']}"
    return Part(
        "",
        [
            f"{model.id} ({model.row['preset']} preset{settings}, seed {model.card.seed}) learnt "
            f"{model.source} wind from {', '.join(model.network.channels)}. "
            f"It was trained on {model.seen[0]} and validated on {model.seen[1]}.",
            f"The test has {len(cases):,} samples from {cases['storm_id'].nunique():,} storms. Each has "
            f"{model.kind.scored_rule.format(source=model.source)}. They are hindcasts: archives know more than a "
            "forecaster did at the time.",
            f"Winds are in knots. Under each score is its 95% interval, from resampling whole storms {RESAMPLES:,} "
            "times, if there are at least five.",
        ],
    )


def _score_parts(evaluation: Evaluation) -> list[Part]:
    span = evaluation.trial.kind.spans_h[0]
    headline = within(evaluation.scores, span)
    scores = Part(
        f"Scores at {span_label(span)}",
        [
            "MAE is the median's, and RMSE the mean's. The baselines learn from the same training period, without "
            "imagery or text. One that gives a single number is spread by its own validation errors.",
        ],
        [
            methods_table(
                "Every method on the same samples",
                headline,
                [m for m in SCORES if span[0] < span[1] or m != "sample_rmse_kt"],
            ),
            methods_table(
                "Against the model (positive: the model is better; p: Diebold-Mariano)",
                headline,
                COMPARISONS,
            ),
        ],
        [curves.by_lead(evaluation, metric) for metric in ("mae_kt", "rmse_kt", "crps_kt")],
    )
    calibration = Part(
        "Calibration",
        ["A calibrated method follows the dotted lines. One whose ranks pile up at the ends is too sure."],
        pictures=[
            curves.reliability(evaluation),
            curves.rank_histogram(evaluation),
            curves.by_lead(evaluation, "coverage95"),
        ],
    )
    return [scores, calibration]


def _event_part(evaluation: Evaluation, event: Event) -> Part:
    chosen, name = within(evaluation.scores, (event.lead_h,) * 2), evaluation.trial.kind.name
    cases = chosen.loc[(name, f"{event.name}_cases")]
    metrics = [metric for metric in METRICS if metric.startswith(f"{event.name}_")]
    facts = (
        f"It happened in {cases['value']:,.0f} of {cases['samples']:,} samples. Brier skill is against its rate in "
        f"training, {evaluation.trial.base_rates[event.name]:.1%}."
    )
    alarm = f" It counts as forecast when its chance reaches {ALARM_CHANCE:.0%}." * (
        f"{event.name}_hit_rate" in metrics
    )
    return Part(
        event.title, [facts + alarm], [methods_table("", chosen, metrics)], curves.event_curves(evaluation, event)
    )


def _subsets_part(evaluation: Evaluation) -> Part:
    kind, scores = evaluation.trial.kind, evaluation.scores
    groupings = dict.fromkeys(name.partition(": ")[0] for name in scores["subset"].unique() if name != ALL)
    # Transfer to other basins is judged over every span.
    spans = {grouping: kind.spans_h if grouping == "basin" else kind.spans_h[:1] for grouping in groupings}
    tables = [subsets_table(kind, scores, grouping, span) for grouping in groupings for span in spans[grouping]]
    return Part("Subsets", ["A class with no sample is left out. The scores table has every metric for each."], tables)


def _size_part(evaluation: Evaluation) -> Part:
    curve = curves.size_curve(evaluation)
    pictures = [
        curves.by_size(curve, "Errors by ensemble size", ["mae_kt", "rmse_kt", "crps_kt"]),
        curves.by_size(curve, "Coverage by ensemble size", ["coverage95"]),
        curves.learning_curve(evaluation),
    ]
    return Part(
        "Ensemble size and training",
        ["Each smaller ensemble is drawn from the model's own members."],
        pictures=pictures,
    )
