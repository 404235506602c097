"""How long a storm lasts, and its members at each lead if it lasts that long.

A lifetime is the number of leads at which the storm still exists. The denoiser is told each path's lifetime, so
that leaving the later leads out of the loss does not teach it that every storm goes on.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

# Shares of the members that live to the last lead, and that are spread evenly over lifetimes, whatever the forecast.
# They leave a dying storm enough members at late leads, and the members' weights take them out again.
LASTING_SHARE = 0.15
EVEN_SHARE = 0.1


def lifetime_log_chances(hazard_logits: Tensor) -> Tensor:
    """Returns the log chance of each lifetime, from 0 to all the leads.

    A lead's hazard is the chance that the storm ends before it, given that it existed at the lead before.
    """
    # Every storm reaches a lifetime of 0, and the longest lifetime needs no ending: both are padded with log 1.
    log_reaches = pad(logsigmoid(-hazard_logits).cumsum(dim=-1), (1, 0))
    log_ends_there = pad(logsigmoid(hazard_logits), (0, 1))
    return log_reaches + log_ends_there


def member_lifetimes(chances: Tensor, members: int) -> tuple[Tensor, Tensor]:
    """Returns each member's lifetime and its weight, both sample by member, from the chance of each lifetime.

    A lifetime is at least one lead, and is the same within a pair of members. This is importance sampling: the
    lifetimes follow a proposal that favours long ones, and the weights restore the forecast's chances.
    """
    forecast = chances[:, 1:].clamp(min=1e-12)
    forecast = forecast / forecast.sum(dim=1, keepdim=True)
    sample_count, lead_count = forecast.shape
    proposal = (1 - LASTING_SHARE - EVEN_SHARE) * forecast + EVEN_SHARE / lead_count
    proposal[:, -1] += LASTING_SHARE

    pair = torch.arange(members, device=chances.device) // 2
    pair_count = (members + 1) // 2
    # From the top, so that even a lone member lives to the last lead; and a little lower, to allow for rounding.
    levels = 1 - pair / pair_count - 1e-4
    last_lead = torch.searchsorted(proposal.cumsum(dim=1), levels.expand(sample_count, -1).contiguous())
    last_lead = last_lead.clamp(max=lead_count - 1)
    weights = (forecast / proposal).gather(1, last_lead)
    return last_lead + 1, weights


def survivors(winds_ms: np.ndarray, lifetimes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns equally likely members of a storm that still exists. They and `winds_ms` are sample by lead by member.

    At each lead, the living members' weighted quantiles are handed out in the members' own order, a member that has
    ended keeping its last wind's place. So each is still one path (ensemble copula coupling, Schefzik et al. 2013).
    """
    leads = np.arange(winds_ms.shape[1])[:, None]
    last_lead = lifetimes[:, None] - 1
    latest_ms = np.take_along_axis(winds_ms, np.minimum(leads, last_lead), axis=1)
    living_weights = np.where(leads <= last_lead, weights[:, None], 0)

    ascending = latest_ms.argsort(axis=-1, kind="stable")
    ranked_ms = np.take_along_axis(latest_ms, ascending, axis=-1)
    ranked_weights = np.take_along_axis(living_weights, ascending, axis=-1)
    quantiles_ms = _weighted_quantiles(ranked_ms, ranked_weights)

    members_ms = np.empty_like(winds_ms)
    np.put_along_axis(members_ms, ascending, quantiles_ms, axis=-1)
    return members_ms


def _weighted_quantiles(ranked: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As many evenly spaced quantiles as there are values, which ascend along the last axis."""
    count = ranked.shape[-1]
    # Unlike NumPy's, torch's searchsorted takes many rows at once.
    cumulative = torch.from_numpy(weights.astype(float).cumsum(axis=-1))
    levels = torch.linspace(0.5, count - 0.5, count).double() / count
    ranks = torch.searchsorted(cumulative, levels * cumulative[..., -1:])
    return np.take_along_axis(ranked, ranks.numpy(), axis=-1)
