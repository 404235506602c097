"""The scores of the chances, arranged for reading. Every table has a column for each lead."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from model.evaluation.chances import BIN_STARTS, resampled_sums
from model.evaluation.resampling import estimate
from schemas.geo import BASIN_NAMES
from schemas.tables.tracks import THRESHOLDS_KT
from tasks.console import Section
from tasks.risk.proof.replay import Proof
from tasks.risk.proof.tallies import GRID, LEADS_H, NHC, NHC_ROWS, OURS, SPANS_H, Series, subset_name
from tasks.risk.proof.truth import MEAN_RADII, TRUTHS

LEAD_HEADERS = [f"{lead_h} h" for lead_h in LEADS_H]
# By event, the storms whose gales it counts.
GALE_PARTS = {"p34": "All storms", "p34_formed": "Formed", "p34_unformed": "Not yet formed"}


class Line(NamedTuple):
    """One row of a table: a metric at each span of leads."""

    label: str
    subset: str
    metric: str
    number_format: str = ".2f"
    method: str = OURS
    has_interval: bool = True


def scores_of(proof: Proof, subset: str, metric: str, method: str = OURS) -> pd.DataFrame:
    """The rows of the scores table for one metric, indexed by their first and last lead."""
    scores = proof.scores
    is_chosen = (scores["subset"] == subset) & (scores["metric"] == metric) & (scores["method"] == method)
    return scores[is_chosen].set_index(["first_lead_h", "last_lead_h"])


def _table(proof: Proof, title: str, lines: Sequence[Line], has_pooled: bool = True) -> Section:
    """A line with no score at all is left out."""
    spans_h = SPANS_H if has_pooled else SPANS_H[:-1]
    rows = []
    for line in lines:
        scores = scores_of(proof, line.subset, line.metric, line.method)
        if len(scores):
            cells = [_score_cell(scores.loc[span_h], line) if span_h in scores.index else None for span_h in spans_h]
            rows.append((line.label, *cells))
    return Section(title, ["", *LEAD_HEADERS, "all leads"][: len(spans_h) + 1], rows)


def _score_cell(score: pd.Series, line: Line) -> str:
    if not line.has_interval:
        return format(score["value"], line.number_format)
    return _cell(score["value"], score["lower95"], score["upper95"], line.number_format)


def _cell(value: float, lower95: float, upper95: float, number_format: str) -> str:
    """The value, with its interval on a second line if it has one."""
    if np.isnan(lower95):
        return format(value, number_format)
    # A dash would be hard to tell from a minus sign.
    separator = " to " if lower95 < 0 else "–"
    return f"{value:{number_format}}\n{lower95:{number_format}}{separator}{upper95:{number_format}}"


def brief_table(proof: Proof, is_simulated: bool) -> Section:
    """The headline scores, for the terminal."""
    lines = [
        Line(f"Brier score over NHC's, {truth}", subset_name(NHC_ROWS, truth), "p34_brier_over_nhc") for truth in TRUTHS
    ]
    lines += [
        Line(f"Grid, expected over seen: {part.lower()}", subset_name(GRID, MEAN_RADII), f"{event}_expected_over_seen")
        for event, part in GALE_PARTS.items()
    ]
    title = f"The chances of 34 kt, {proof.period}"
    if is_simulated:
        title += " (simulated, and not a measure of skill)"
    return _table(proof, title, [line._replace(has_interval=False) for line in lines])


def over_nhc_table(proof: Proof, truth: str) -> Section:
    """By wind, in all basins and then in each."""
    lines = []
    for wind_kt in THRESHOLDS_KT:
        for basin in basins_shown(proof, NHC_ROWS):
            label = f"{wind_kt} kt, {BASIN_NAMES[basin]}" if basin else f"{wind_kt} kt"
            lines.append(Line(label, subset_name(NHC_ROWS, truth, basin), f"p{wind_kt}_brier_over_nhc"))
    return _table(proof, f"Our Brier score over NHC's, against {truth} (under 1: ours is better)", lines)


def both_methods_table(proof: Proof) -> Section:
    subset = subset_name(NHC_ROWS, MEAN_RADII)
    lines = []
    for wind_kt in THRESHOLDS_KT:
        lines += [
            Line(f"{wind_kt} kt: seen", subset, f"p{wind_kt}_seen", ",.0f"),
            Line("Expected by Cyclane", subset, f"p{wind_kt}_expected", ",.0f"),
            Line("Expected by NHC", subset, f"p{wind_kt}_expected", ",.0f", NHC),
            Line("Cyclane's Brier score", subset, f"p{wind_kt}_brier", ".4f"),
            Line("NHC's Brier score", subset, f"p{wind_kt}_brier", ".4f", NHC),
        ]
    lines = [line._replace(has_interval=False) for line in lines]
    return _table(proof, f"What lies behind the ratios, against {MEAN_RADII}", lines, has_pooled=False)


def gales_table(proof: Proof, basin: str | None) -> Section:
    """Gales expected and seen on the grid, from all storms, formed ones and the rest."""
    subset = subset_name(GRID, MEAN_RADII, basin)
    lines = []
    for event, part in GALE_PARTS.items():
        lines += [
            Line(f"{part}: expected over seen", subset, f"{event}_expected_over_seen"),
            Line("Expected", subset, f"{event}_expected", ",.0f", has_interval=False),
            Line("Seen", subset, f"{event}_seen", ",.0f", has_interval=False),
        ]
    return _table(proof, f"Gales in {basin_label(basin)}, against {MEAN_RADII}", lines, has_pooled=False)


def grid_winds_table(proof: Proof, truth: str) -> Section:
    subset = subset_name(GRID, truth)
    lines = []
    for wind_kt in THRESHOLDS_KT:
        lines += [
            Line(f"{wind_kt} kt: expected over seen", subset, f"p{wind_kt}_expected_over_seen"),
            Line("Brier skill", subset, f"p{wind_kt}_brier_skill"),
        ]
    return _table(proof, f"Each wind on the whole grid, against {truth}", lines, has_pooled=False)


def followed_table(proof: Proof) -> Section:
    """How often a gale followed each range of chances on the grid."""
    sums = resampled_sums(proof.tallies.by_storm(Series(GRID, MEAN_RADII, "p34")))
    with np.errstate(invalid="ignore"):
        # Resample by lead by bin.
        percents = 100 * sums.seen / sums.cases
    rows = []
    for number, label in enumerate(_bin_labels()):
        number_format = ".2f" if BIN_STARTS[number] < 0.01 else ".0f"
        estimates = [estimate(percents[:, lead, number]) for lead in range(len(LEADS_H))]
        rows.append((label, *(None if np.isnan(each[0]) else _cell(*each, number_format) for each in estimates)))
    return Section(f"How often a gale followed, %, against {MEAN_RADII}", ["chance given", *LEAD_HEADERS], rows)


def _bin_labels() -> list[str]:
    edges = [*BIN_STARTS[2:], 1]
    return ["0", "under 1%", *(f"{100 * start:.0f}–{end:.0%}" for start, end in pairwise(edges))]


def times_table(proof: Proof) -> Section:
    rows = []
    for times in proof.basin_times:
        if not times.is_judged:
            continue
        counts = proof.point_counts[times.basin], len(times.stormy), len(times.quiet), times.gap_count
        rows.append((BASIN_NAMES[times.basin], *(f"{count:,}" for count in counts)))
    return Section(
        "What was judged", ["basin", "points", "stormy times", "quiet times", "times left out as gaps"], rows
    )


def basins_shown(proof: Proof, places: str) -> list[str | None]:
    """None for all together, and then each if there are several."""
    basins = proof.tallies.basins(Series(places, MEAN_RADII, "p34"))
    return [None, *basins] if len(basins) > 1 else [None]


def basin_label(basin: str | None) -> str:
    return f"the {BASIN_NAMES[basin]}" if basin else "all basins"
