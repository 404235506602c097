"""Reliability diagrams: how often a wind came, against the chance that it was given."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from model.evaluation.chances import Sums
from schemas.tables.tracks import THRESHOLDS_KT
from tasks.reports.bulletin import BLACK, BLUE
from tasks.reports.page import Picture
from tasks.reports.proof.tables import basin_label, basins_shown
from tasks.risk.proof.replay import Proof
from tasks.risk.proof.tallies import LEADS_H, NHC, NHC_ROWS, Series, Tallies
from tasks.risk.proof.truth import MEAN_RADII

# By lead. Colour-blind readers can tell them apart.
COLOURS = {24: "#009e73", 72: "#e69f00", 120: BLUE}
# A bin of fewer cases shows only luck.
MIN_CASES_PER_BIN = 20
TICKS_PERCENT = (0, 1, 5, 10, 25, 50, 75, 100)


def reliability_diagrams(proof: Proof, places: str) -> list[Picture]:
    """One for each basin and wind that has cases, with a line for each of some leads."""
    pictures = []
    for basin in basins_shown(proof, places):
        for wind_kt in THRESHOLDS_KT:
            series = Series(places, MEAN_RADII, f"p{wind_kt}")
            if len(proof.tallies.by_storm(series, basin)):
                pictures.append(_diagram(proof.tallies, series, basin, f"{wind_kt} kt in {basin_label(basin)}"))
    return pictures


def _diagram(tallies: Tallies, series: Series, basin: str | None, title: str) -> Picture:
    figure = Figure(figsize=(3.9, 4.1), layout="constrained")
    axes = _square_root_axes(figure, title)
    for lead_h, colour in COLOURS.items():
        curve = _curve_percent(tallies.by_storm(series, basin), lead_h)
        label = f"Cyclane, {lead_h} h"
        axes.plot(*curve, ".-", color=colour, linewidth=1.6, label=label, zorder=3, clip_on=False, in_layout=False)
        if series.places == NHC_ROWS:
            curve = _curve_percent(tallies.by_storm(series._replace(method=NHC), basin), lead_h)
            axes.plot(*curve, "--", color=colour, linewidth=1, label=f"NHC, {lead_h} h")
    figure.legend(loc="outside lower center", ncols=len(COLOURS), frameon=False, fontsize=7.5, columnspacing=1)
    return Picture.of(f"Reliability of {title}", figure)


def _square_root_axes(figure: Figure, title: str) -> Axes:
    """Such a scale gives room to the small chances, on which a ship's decision turns."""
    axes = figure.add_subplot()
    for set_scale in (axes.set_xscale, axes.set_yscale):
        set_scale("function", functions=(lambda percent: np.sqrt(np.maximum(percent, 0)), np.square))
    axes.set(xlim=(0, 100), ylim=(0, 100), xticks=TICKS_PERCENT, yticks=TICKS_PERCENT)
    axes.set_title(title, loc="left", fontsize=10)
    axes.set_xlabel("chance given, %", fontsize=9)
    axes.set_ylabel("how often it came, %", fontsize=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.plot([0, 100], [0, 100], color=BLACK, linewidth=0.7, linestyle=":")
    return axes


def _curve_percent(by_storm: np.ndarray, lead_h: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean chance and the rate of events, in each bin that has enough cases at that lead."""
    sums = Sums(*by_storm.sum(axis=0)[:, list(LEADS_H).index(lead_h)])
    is_shown = sums.cases >= MIN_CASES_PER_BIN
    cases = sums.cases[is_shown]
    return 100 * sums.expected[is_shown] / cases, 100 * sums.seen[is_shown] / cases
