"""What one forecast scores against its truth, and the metrics that follow from means of those statistics."""

from collections.abc import Callable, Mapping

import numpy as np

# The central intervals of the reliability diagram, in percent.
LEVELS = (10, 20, 30, 40, 50, 60, 70, 80, 90, 95)
# An event is forecast when its chance reaches this.
ALARM_CHANCE = 0.25

Means = Mapping[str, np.ndarray]


def _crps_by(estimator: str, members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    # Imported here because it brings in SciPy, and a forecast needs neither.
    import scoringrules

    return scoringrules.crps_ensemble(truth, members, estimator=estimator)


def crps(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Eq. 23 of the MADiff paper. The quantile decomposition is the same sum, without the pairs."""
    return _crps_by("qd", members, truth)


def fair_crps(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Ferro (2014): what an endless ensemble would score. It needs independent members, so pairs are split."""
    if members.shape[-1] < 4:
        return crps(members, truth)
    return np.mean([_crps_by("pwm", members[..., half::2], truth) for half in (0, 1)], 0)


def interval(members: np.ndarray, percent: float | np.ndarray = 95) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.percentile(members, [50 - percent / 2, 50 + percent / 2], axis=-1)
    return lower, upper


def statistics(members: np.ndarray, truth: np.ndarray, point: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Each is NaN where the truth is. Absolute errors are the median's and squared ones the mean's, or `point`'s."""
    median, mean = (np.median(members, axis=-1), members.mean(axis=-1)) if point is None else (point, point)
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
    values |= {
        f"within{level}": (low <= truth) & (truth <= high)
        for level, low, high in zip(LEVELS, lower, upper, strict=True)
    }
    return {name: np.where(np.isnan(truth), np.nan, each) for name, each in values.items()}


def calibration_error(means: Means) -> np.ndarray:
    """Section 5.7's ECE: the mean gap between the central intervals' coverage and what they claim."""
    return np.mean([np.abs(means[f"within{level}"] - level / 100) for level in LEVELS], axis=0)


METRICS: dict[str, Callable[[Means], np.ndarray]] = {
    # Eq. 21 and 22 of the MADiff paper, and Eq. 8 of TCDM's.
    "mae_kt": lambda means: means["absolute"],
    "rmse_kt": lambda means: np.sqrt(means["square"]),
    "r2": lambda means: 1 - means["square"] / (means["truth_square"] - means["truth"] ** 2),
    "sample_rmse_kt": lambda means: means["sample_rmse"],
    "bias_kt": lambda means: means["error"],
    "crps_kt": lambda means: means["crps"],
    "fair_crps_kt": lambda means: means["fair_crps"],
    "coverage95": lambda means: means["within95"],
    "width95_kt": lambda means: means["width95"],
    "calibration_error": calibration_error,
}


def event_statistics(chance: np.ndarray, outcome: np.ndarray, base_rate: float | np.ndarray) -> dict[str, np.ndarray]:
    """`outcome` is 1 or 0, and `base_rate` the chance that the training samples would give."""
    alarm = chance >= ALARM_CHANCE
    brier, base_brier = (chance - outcome) ** 2, (base_rate - outcome) ** 2
    return {"event": outcome, "alarm": alarm, "hit": alarm * outcome, "brier": brier, "base_brier": base_brier}


EVENT_METRICS: dict[str, Callable[[Means], np.ndarray]] = {
    "brier_skill": lambda means: 1 - means["brier"] / means["base_brier"],
    # Section 3.2 of the TCDM paper.
    "hit_rate": lambda means: means["hit"] / means["event"],
    "precision": lambda means: means["hit"] / means["alarm"],
    "false_alarm_rate": lambda means: (means["alarm"] - means["hit"]) / (1 - means["event"]),
}


def rank_shares(members: np.ndarray, truth: np.ndarray, bins: int) -> np.ndarray:
    """The rank histogram. Ranks are spread evenly over their own width and over ties, so any bins are fair."""
    is_known = ~np.isnan(truth)
    members, truth = members[is_known], truth[is_known][:, None]
    below, ties = (members < truth).sum(axis=-1), (members == truth).sum(axis=-1)
    ranks = (below + np.random.default_rng(0).random(len(below)) * (ties + 1)) / (members.shape[-1] + 1)
    return np.histogram(ranks, bins, (0, 1))[0] / len(ranks)
