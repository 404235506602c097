"""Scores of the chance of an event. Cases are tallied as they come, since a grid has millions of them."""

from typing import NamedTuple

import numpy as np

from model.evaluation.resampling import storm_counts

# Where each bin of a reliability diagram starts. The first holds only chances that no scenario in a thousand reaches.
BIN_STARTS = np.array([0, 0.0005, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])


class Sums(NamedTuple):
    """Sums over some cases. All four are arrays of one shape."""

    cases: np.ndarray
    # The sum of the chances, and the number of events.
    expected: np.ndarray
    seen: np.ndarray
    squared_error: np.ndarray

    @property
    def brier(self) -> np.ndarray:
        """The mean squared error of the chances (Brier 1950)."""
        return self.squared_error / self.cases

    @property
    def brier_skill(self) -> np.ndarray:
        """Against always giving these cases' own rate. 0 is as good as that, and 1 is perfect."""
        rate = self.seen / self.cases
        return 1 - self.brier / (rate * (1 - rate))


def tally(chances: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """Each of the Sums by lead by bin, from arrays that are lead by place. A NaN chance is no case."""
    leads, places = np.nonzero(~np.isnan(chances))
    chance = chances[leads, places]
    seen = is_seen[leads, places]
    bins = np.searchsorted(BIN_STARTS, chance, side="right") - 1
    cells = leads * len(BIN_STARTS) + bins
    by_case = (np.ones(len(chance)), chance, seen, (chance - seen) ** 2)
    sums = [np.bincount(cells, values, minlength=len(chances) * len(BIN_STARTS)) for values in by_case]
    return np.reshape(sums, (len(sums), len(chances), len(BIN_STARTS)))


def resampled_sums(by_storm: np.ndarray) -> Sums:
    """Sums over resampled storms, from an array that is storm by Sums by any other axes.

    Each sum is resample by those axes, and its first row is the data as it is.
    """
    totals = np.tensordot(storm_counts(len(by_storm)), by_storm, axes=1)
    return Sums(*np.moveaxis(totals, 1, 0))
