"""What one forecast scores against its truth, and the metrics that follow from means of those statistics.

Members lie along the last axis.
"""

from collections.abc import Callable, Mapping

import numpy as np

# The central intervals of the reliability diagram, in percent.
LEVELS = (10, 20, 30, 40, 50, 60, 70, 80, 90, 95)
# An event is forecast when its chance reaches this.
ALARM_CHANCE = 0.25

# Each half of the members needs two for the fair CRPS.
MIN_FAIR_MEMBERS = 4

# The mean of each statistic over some cases, by its name.
Means = Mapping[str, np.ndarray]


def _crps_by(estimator: str, members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    # Imported here because it brings in SciPy, and a forecast needs neither.
    import scoringrules

    return scoringrules.crps_ensemble(truth, members, estimator=estimator)


def crps(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score: Eq. 23 of the MADiff paper."""
    # The quantile decomposition is the same sum, without the pairs.
    return _crps_by("qd", members, truth)


def fair_crps(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The CRPS that an endless ensemble would score (Ferro 2014)."""
    if members.shape[-1] < MIN_FAIR_MEMBERS:
        return crps(members, truth)
    # It needs independent members, so the two of each mirrored pair are scored apart.
    of_even_members = _crps_by("pwm", members[..., 0::2], truth)
    of_odd_members = _crps_by("pwm", members[..., 1::2], truth)
    return np.mean([of_even_members, of_odd_members], axis=0)


def interval(members: np.ndarray, percent: float | np.ndarray = 95) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lower and upper ends of the members' central interval."""
    lower, upper = np.percentile(members, [50 - percent / 2, 50 + percent / 2], axis=-1)
    return lower, upper


def statistics(members: np.ndarray, truth: np.ndarray, point: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Returns each forecast's statistics by name, NaN where the truth is unknown.

    Absolute errors are the median's and squared ones the mean's. Where there is a `point` forecast, both are its own.
    """
    median = np.median(members, axis=-1) if point is None else point
    mean = members.mean(axis=-1) if point is None else point
    lower, upper = interval(members, np.array(LEVELS))
    values = {
        "error": median - truth,
        "absolute": np.abs(median - truth),
        "square": (mean - truth) ** 2,
        "truth": truth,
        "truth_square": truth.astype(float) ** 2,
        "crps": crps(members, truth),
        "fair_crps": fair_crps(members, truth),
        "width95": upper[-1] - lower[-1],
    }
    for level, low, high in zip(LEVELS, lower, upper, strict=True):
        values[f"within{level}"] = (low <= truth) & (truth <= high)
    is_unknown = np.isnan(truth)
    return {name: np.where(is_unknown, np.nan, statistic) for name, statistic in values.items()}


def calibration_error(means: Means) -> np.ndarray:
    """Section 5.7's ECE: the mean gap between the central intervals' coverage and what they claim."""
    gaps = [np.abs(means[f"within{level}"] - level / 100) for level in LEVELS]
    return np.mean(gaps, axis=0)


def r_squared(means: Means) -> np.ndarray:
    """The share of the truth's variance that the forecast explains."""
    variance = means["truth_square"] - means["truth"] ** 2
    return 1 - means["square"] / variance


METRICS: dict[str, Callable[[Means], np.ndarray]] = {
    # Eq. 21 and 22 of the MADiff paper, and Eq. 8 of TCDM's.
    "mae_kt": lambda means: means["absolute"],
    "rmse_kt": lambda means: np.sqrt(means["square"]),
    "r2": r_squared,
    "sample_rmse_kt": lambda means: means["sample_rmse"],
    "bias_kt": lambda means: means["error"],
    "crps_kt": lambda means: means["crps"],
    "fair_crps_kt": lambda means: means["fair_crps"],
    "coverage95": lambda means: means["within95"],
    "width95_kt": lambda means: means["width95"],
    "calibration_error": calibration_error,
}


def event_statistics(chance: np.ndarray, outcome: np.ndarray, base_rate: float | np.ndarray) -> dict[str, np.ndarray]:
    """Returns the statistics of each forecast of an event, by name.

    `outcome` is 1 or 0, and `base_rate` the chance that the training samples would give.
    """
    is_alarm = chance >= ALARM_CHANCE
    return {
        "event": outcome,
        "alarm": is_alarm,
        "hit": np.where(is_alarm, outcome, 0),
        "brier": (chance - outcome) ** 2,
        "base_brier": (base_rate - outcome) ** 2,
    }


EVENT_METRICS: dict[str, Callable[[Means], np.ndarray]] = {
    "brier_skill": lambda means: 1 - means["brier"] / means["base_brier"],
    # Section 3.2 of the TCDM paper.
    "hit_rate": lambda means: means["hit"] / means["event"],
    "precision": lambda means: means["hit"] / means["alarm"],
    "false_alarm_rate": lambda means: (means["alarm"] - means["hit"]) / (1 - means["event"]),
}


def rank_shares(members: np.ndarray, truth: np.ndarray, bins: int) -> np.ndarray:
    """Returns the rank histogram: the share of the truths that fall in each bin of the members' ranks."""
    is_known = ~np.isnan(truth)
    members = members[is_known]
    truth = truth[is_known][:, None]
    below = (members < truth).sum(axis=-1)
    ties = (members == truth).sum(axis=-1)
    # Each rank is spread evenly over its own width and over its ties, so that any number of bins is fair.
    offsets = np.random.default_rng(0).random(len(below)) * (ties + 1)
    relative_ranks = (below + offsets) / (members.shape[-1] + 1)
    counts, _ = np.histogram(relative_ranks, bins, range=(0, 1))
    return counts / len(relative_ranks)
