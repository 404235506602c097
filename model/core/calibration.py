"""Widens or narrows an ensemble round its median, so that its quantiles hold on storms that it never learnt.

Members are sample by lead by member, and the truth is sample by lead, NaN where unknown.
"""

import numpy as np

# The quantiles that are fitted. A member between two of them takes a factor between theirs.
LEVELS = np.array([0.025, 0.1, 0.25, 0.75, 0.9, 0.975])
MIN_FACTOR = 0.5
MAX_FACTOR = 4.0
# A lead borrows from its neighbours until it has this many cases: 100 beyond each end of the 95% interval.
WANTED_CASES = 4000
# Keeps members that all agree from causing a division by zero.
MIN_DISTANCE_MS = 1e-3


def fit_factors(members_ms: np.ndarray, truth_ms: np.ndarray) -> np.ndarray:
    """Returns, lead by level, the factor on a quantile's distance from the median that makes the quantile hold."""
    cases_by_lead = (~np.isnan(truth_ms)).sum(axis=0)
    factors = np.ones((len(cases_by_lead), len(LEVELS)), np.float32)
    if not cases_by_lead.any():
        return factors
    needed = _factors_to_reach_truth(members_ms, truth_ms)
    for lead in range(len(cases_by_lead)):
        pooled_leads = _leads_to_pool(lead, cases_by_lead)
        for index, level in enumerate(LEVELS):
            share_inside = max(level, 1 - level)
            factors[lead, index] = np.nanquantile(needed[index][:, pooled_leads], share_inside)
    # A few cases may show that the members are too narrow, but are not trusted to narrow them.
    lowest = MIN_FACTOR if cases_by_lead.sum() >= WANTED_CASES else 1
    return factors.clip(lowest, MAX_FACTOR)


def _factors_to_reach_truth(members_ms: np.ndarray, truth_ms: np.ndarray) -> np.ndarray:
    """Level by sample by lead: the factor that would move that quantile onto the truth."""
    quantiles_ms = np.quantile(members_ms, [0.5, *LEVELS], axis=-1)
    median_ms = quantiles_ms[0]
    distance_ms = np.maximum(np.abs(quantiles_ms[1:] - median_ms), MIN_DISTANCE_MS)
    side = np.sign(LEVELS - 0.5)[:, None, None]
    return side * (truth_ms - median_ms) / distance_ms


def _leads_to_pool(lead: int, cases_by_lead: np.ndarray) -> np.ndarray:
    """The lead itself, and as many of its nearest neighbours as make up WANTED_CASES."""
    separation = np.abs(np.arange(len(cases_by_lead)) - lead)
    nearest_first = np.argsort(separation, kind="stable")
    last = np.searchsorted(cases_by_lead[nearest_first].cumsum(), WANTED_CASES)
    return nearest_first[: last + 1]


def apply_factors(members_ms: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Returns the calibrated members, none negative. Each keeps its rank at every lead, so it is still one path."""
    ascending = members_ms.argsort(axis=-1, kind="stable")
    ranked_ms = np.take_along_axis(members_ms, ascending, axis=-1)
    median_ms = np.median(members_ms, axis=-1, keepdims=True)

    rank_levels = np.linspace(0, 1, members_ms.shape[-1])
    rank_factors = np.array([np.interp(rank_levels, LEVELS, lead_factors) for lead_factors in factors], np.float32)
    stretched_ms = median_ms + rank_factors * (ranked_ms - median_ms)

    # Unequal factors can make neighbours cross, so they are sorted again.
    calibrated_ms = np.empty_like(members_ms)
    np.put_along_axis(calibrated_ms, ascending, np.sort(stretched_ms, axis=-1), axis=-1)
    return calibrated_ms.clip(min=0)
