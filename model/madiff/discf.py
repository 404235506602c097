"""DisCF: cross-attention that keeps the strongest links and the weakest that are not noise (section 4.3)."""

import math

import torch
from torch import Tensor, nn

from model.madiff.config import MadiffConfig

# Stands for minus infinity, which would give NaN on a row with no key at all.
EXCLUDED = -1e9


def similarity(queries: Tensor, keys: Tensor) -> Tensor:
    """Each query's scaled dot product with each key: Eq. 13."""
    return queries @ keys.transpose(-1, -2) / math.sqrt(queries.shape[-1])


def row_entropy(similarities: Tensor, is_key: Tensor) -> Tensor:
    """How evenly each query attends to the keys that are present: H of Eq. 14."""
    log_share = similarities.masked_fill(~is_key, EXCLUDED).log_softmax(dim=-1)
    return -(log_share.exp() * log_share).sum(dim=-1, keepdim=True)


def combined_scores(similarities: Tensor, entropy: Tensor, similarity_weight: float) -> Tensor:
    """Each link's score: Eq. 14. The entropy is the same along a row, so it acts only through Eq. 16 and 17."""
    return similarity_weight * similarities.abs() + (1 - similarity_weight) * entropy


def keep_count(entropy: Tensor, k_base: int, k_min: int) -> Tensor:
    """How many links each query keeps at either end: Eq. 17."""
    return (k_base * entropy).floor().clamp(min=k_min).long()


def selection(scores: Tensor, is_key: Tensor, count: Tensor, noise_threshold: float) -> Tensor:
    """Eq. 16: true for each row's `count` highest scores, and its `count` lowest that reach the threshold."""
    rank = _descending_rank(scores.masked_fill(~is_key, EXCLUDED))
    is_top = rank < count
    is_signal = is_key & (scores >= noise_threshold)
    signal_count = is_signal.sum(dim=-1, keepdim=True)
    is_bottom = is_signal & (rank >= signal_count - count)
    return is_key & (is_top | is_bottom)


def _descending_rank(scores: Tensor) -> Tensor:
    """0 for the highest of each row, 1 for the next, and so on."""
    highest_first = scores.argsort(dim=-1, descending=True, stable=True)
    ranks = torch.arange(scores.shape[-1], device=scores.device).expand_as(highest_first)
    return torch.empty_like(highest_first).scatter_(-1, highest_first, ranks)


def attend(scores: Tensor, is_kept: Tensor, values: Tensor) -> Tensor:
    """The values, weighted by the softmax of the scores that are kept: Eq. 15 and 18."""
    is_dropped = ~is_kept
    weights = scores.masked_fill(is_dropped, EXCLUDED).softmax(dim=-1)
    # A row with no key at all would otherwise weigh them all alike. It gives zeros.
    return weights.masked_fill(is_dropped, 0.0) @ values


def fuse_timescales(fused: Tensor, local: Tensor, overall: Tensor) -> Tensor:
    """Sums over the timescales, which are the first axis of `fused`: Eq. 20, with alpha `local` and beta `overall`."""
    weighted = torch.einsum("m,m...->m...", local, fused)
    if len(weighted) == 1:
        return weighted[0]
    neighbour_sums = weighted[:-1] + weighted[1:]
    return torch.einsum("m,m...->...", overall, neighbour_sums)


class Branch(nn.Module):
    """Attends to one sequence with queries from another. The paper says that it mines the one, guided by the other."""

    def __init__(self, config: MadiffConfig) -> None:
        super().__init__()
        self.config = config
        self.query = nn.Linear(config.width, config.width, bias=False)
        self.key = nn.Linear(config.width, config.width, bias=False)
        self.value = nn.Linear(config.width, config.width, bias=False)

    def forward(self, mined: Tensor, is_present: Tensor, guide: Tensor) -> Tensor:
        """Returns a row for each step of `guide`. `is_present` says which steps `mined` has."""
        config = self.config
        is_key = is_present[..., None, :]
        # Half precision would tie the ranks, and cannot hold EXCLUDED.
        similarities = similarity(self.query(guide), self.key(mined)).float()
        if not config.has_discf:
            return attend(similarities, is_key, self.value(mined))
        # A row's softmax ignores a constant, so no gradient passes through the entropy.
        entropy = row_entropy(similarities.detach(), is_key)
        scores = combined_scores(similarities, entropy, config.similarity_weight)
        count = keep_count(entropy, config.k_base, config.k_min)
        is_kept = selection(scores.detach(), is_key, count, config.noise_threshold)
        return attend(scores, is_kept, self.value(mined))


class DisCF(nn.Module):
    """Fuses two sequences, A and B, by mining each with the other as its guide."""

    def __init__(self, config: MadiffConfig) -> None:
        super().__init__()
        self.mine_a = Branch(config)
        self.mine_b = Branch(config)

    def forward(self, a: Tensor, has_a: Tensor, b: Tensor, has_b: Tensor) -> tuple[Tensor, Tensor]:
        """Returns both branches joined along time, and which of those rows hold anything."""
        from_a = self.mine_a(a, has_a, guide=b)
        from_b = self.mine_b(b, has_b, guide=a)
        # What is mined from A has a row for each of B's steps, and all of them hold something if A has any step.
        holds_a = has_a.any(dim=-1, keepdim=True).expand_as(has_b)
        holds_b = has_b.any(dim=-1, keepdim=True).expand_as(has_a)
        return torch.cat([from_a, from_b], dim=-2), torch.cat([holds_a, holds_b], dim=-1)
