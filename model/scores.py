"""Scores of ensembles. Members are on the last axis, and a NaN truth is left out."""

import numpy as np


def mae(forecast: np.ndarray, truth: np.ndarray) -> float:
    """Eq. 21 of the MADiff paper."""
    return float(np.nanmean(np.abs(forecast - truth)))


def rmse(forecast: np.ndarray, truth: np.ndarray) -> float:
    """Eq. 22, pooled over samples and leads."""
    return float(np.sqrt(np.nanmean((forecast - truth) ** 2)))


def crps(members: np.ndarray, truth: np.ndarray) -> float:
    """Eq. 23. Sorting turns its sum over pairs of members into a weighted sum."""
    count = members.shape[-1]
    error = np.abs(members - truth[..., None]).mean(axis=-1)
    spread = np.sort(members, axis=-1) @ (2 * np.arange(count) - count + 1) / count**2
    return float(np.nanmean(error - spread))


def interval95(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.quantile(members, [0.025, 0.975], axis=-1)
    return lower, upper


def coverage95(members: np.ndarray, truth: np.ndarray) -> float:
    lower, upper = interval95(members)
    return float(((lower <= truth) & (truth <= upper))[~np.isnan(truth)].mean())
