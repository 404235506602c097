"""The cases of a replay, summed storm by storm, and the rows of the scores table that follow from them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from model.evaluation.chances import Sums, resampled_sums, tally
from model.evaluation.resampling import estimate

# Those of NHC's own probabilities.
LEADS_H = np.array([12, 24, 36, 48, 72, 96, 120])
# Each lead alone, and then all of them pooled.
SPANS_H = [*((int(lead_h), int(lead_h)) for lead_h in LEADS_H), (int(LEADS_H[0]), int(LEADS_H[-1]))]
NHC_ROWS = "nhc rows"
GRID = "grid"
OURS = "cyclane"
NHC = "nhc"


class Series(NamedTuple):
    """One method's chances of one event, against one truth."""

    # NHC_ROWS or GRID.
    places: str
    truth: str
    # Such as p34, or p34_unformed.
    event: str
    method: str = OURS


class Tallies:
    def __init__(self) -> None:
        # By series, then by storm id and basin: each of the Sums by lead by bin.
        self._sums: dict[Series, dict[tuple[str, str], np.ndarray]] = defaultdict(dict)

    def add(self, series: Series, storm_id: str, basin: str, chances: np.ndarray, is_seen: np.ndarray) -> None:
        """Takes in cases that are lead by place. They are resampled with that storm."""
        sums = self._sums[series]
        sums[storm_id, basin] = sums.get((storm_id, basin), 0) + tally(chances, is_seen)

    @property
    def series(self) -> list[Series]:
        return list(self._sums)

    def basins(self, series: Series) -> list[str]:
        return sorted({basin for _, basin in self._sums.get(series, ())})

    def by_storm(self, series: Series, basin: str | None = None) -> np.ndarray:
        """Storm by Sums by lead by bin, in one basin or in all. The storms are in the order of their ids."""
        by_storm: dict[str, np.ndarray] = {}
        for (storm_id, own_basin), sums in sorted(self._sums.get(series, {}).items()):
            if basin in (None, own_basin):
                by_storm[storm_id] = by_storm.get(storm_id, 0) + sums
        return np.array(list(by_storm.values()))


def subset_name(places: str, truth: str, basin: str | None = None) -> str:
    """As the scores table has it, such as `grid: mean radii, NA`."""
    return f"{places}: {truth}, {basin}" if basin else f"{places}: {truth}"


def score_rows(tallies: Tallies) -> pd.DataFrame:
    """Every metric of every series, at each span of leads, in all basins and in each."""
    rows = []
    for series in tallies.series:
        for basin in (None, *tallies.basins(series)):
            rows += _series_rows(tallies, series, basin)
    return pd.DataFrame(rows)


def _series_rows(tallies: Tallies, series: Series, basin: str | None) -> list[dict]:
    """A metric that is undefined, such as a ratio to no events, has no row."""
    by_storm = tallies.by_storm(series, basin)
    sums = _sums_by_span(by_storm)
    with np.errstate(divide="ignore", invalid="ignore"):
        metrics = {
            "expected": sums.expected,
            "seen": sums.seen,
            "expected_over_seen": sums.expected / sums.seen,
            "brier": sums.brier,
            "brier_skill": sums.brier_skill,
        }
        if (series.places, series.method) == (NHC_ROWS, OURS):
            # The same storms are drawn for both methods, so the interval is that of the pair.
            nhc_sums = _sums_by_span(tallies.by_storm(series._replace(method=NHC), basin))
            metrics["brier_over_nhc"] = sums.brier / nhc_sums.brier
    identity = {"subset": subset_name(series.places, series.truth, basin), "method": series.method}
    rows = []
    for span, (first_lead_h, last_lead_h) in enumerate(SPANS_H):
        counts = {"samples": int(sums.cases[0, span]), "storms": len(by_storm)}
        for name, values in metrics.items():
            value, lower95, upper95 = estimate(values[:, span])
            scored = {"metric": f"{series.event}_{name}", "first_lead_h": first_lead_h, "last_lead_h": last_lead_h}
            if np.isfinite(value):
                rows.append(identity | scored | counts | {"value": value, "lower95": lower95, "upper95": upper95})
    return rows


def _sums_by_span(by_storm: np.ndarray) -> Sums:
    """Each sum is resample by span of SPANS_H."""
    by_lead = by_storm.sum(axis=-1)
    pooled = by_lead.sum(axis=-1, keepdims=True)
    return resampled_sums(np.concatenate([by_lead, pooled], axis=-1))
