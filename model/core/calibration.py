"""Widens or narrows an ensemble round its median, so that its quantiles hold on storms that it never learnt."""

import numpy as np

# The quantiles that are fitted. A member between two of them takes a factor between theirs.
LEVELS = np.array([0.025, 0.1, 0.25, 0.75, 0.9, 0.975])
MIN_FACTOR, MAX_FACTOR = 0.5, 4.0
# A lead borrows from its neighbours until it has this many cases: 100 beyond each end of the 95% interval.
WANTED_CASES = 4000


def fit_factors(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Lead by level: how far the truth's quantile lies from the median, in units of the members' own."""
    median, *quantiles = np.quantile(members, [0.5, *LEVELS], axis=-1)
    sides = np.sign(LEVELS - 0.5)[:, None, None]
    reaches = sides * (truth - median) / np.maximum(np.abs(np.array(quantiles) - median), 1e-3)
    leads, counts = np.arange(truth.shape[1]), (~np.isnan(truth)).sum(axis=0)
    factors = np.ones((len(leads), len(LEVELS)), np.float32)
    for lead in leads if counts.any() else ():
        nearest = np.argsort(np.abs(leads - lead), kind="stable")
        pooled = nearest[: np.searchsorted(counts[nearest].cumsum(), WANTED_CASES) + 1]
        for place, level in enumerate(LEVELS):
            factors[lead, place] = np.nanquantile(reaches[place][:, pooled], max(level, 1 - level))
    # A few cases may show that the members are too narrow, but are not trusted to narrow them.
    return factors.clip(MIN_FACTOR if counts.sum() >= WANTED_CASES else 1, MAX_FACTOR)


def apply_factors(members: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each member keeps its rank at every lead, so it is still one path. None is negative."""
    order = members.argsort(axis=-1, kind="stable")
    ranked, median = np.take_along_axis(members, order, axis=-1), np.median(members, axis=-1, keepdims=True)
    by_rank = np.array([np.interp(np.linspace(0, 1, members.shape[-1]), LEVELS, row) for row in factors], np.float32)
    calibrated = np.empty_like(members)
    np.put_along_axis(calibrated, order, np.sort(median + by_rank * (ranked - median), axis=-1), axis=-1)
    return calibrated.clip(min=0)
