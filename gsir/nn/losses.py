"""The losses, and the rule that weighs Chamfer against the contrastive ones."""

import torch
from torch import Tensor
from torch.nn import functional

from gsir.nn.ranks import gather_over_ranks, own_share


def info_nce(queries: Tensor, keys: Tensor, temperature: float) -> Tensor:
    """Eq. 3, with the exponential and cosine similarity of InfoNCE.

    Each of shape i's queries (B, Q, D) must pick key i among the keys (B, D) of all ranks.
    """
    keys = gather_over_ranks(functional.normalize(keys, dim=1))
    logits = functional.normalize(queries, dim=2) @ keys.T / temperature
    targets = own_share(torch.arange(len(keys), device=keys.device))
    return functional.cross_entropy(
        logits.flatten(0, 1), targets.repeat_interleave(logits.shape[1])
    )


def cross_view(queries: Tensor, keys: Tensor, temperature: float) -> Tensor:
    """Average `info_nce` both ways between two views, stacked along the first axis."""
    pairs = zip(queries.chunk(2), reversed(keys.chunk(2)), strict=True)
    return torch.stack([info_nce(*pair, temperature) for pair in pairs]).mean()


def soft_iou_loss(chances: Tensor, parts: Tensor, own_parts: Tensor) -> Tensor:
    """One minus a smooth form of the score, so that a small part counts as much as a large one.

    `chances` is (B, N, P), `parts` is (B, N), and `own_parts` (B,) counts each category's parts.
    """
    zeros, hits = torch.zeros_like(chances[:, 0]), chances.gather(2, parts[..., None])[..., 0]
    common = zeros.scatter_add(1, parts, hits)
    union = chances.sum(1) + zeros.scatter_add(1, parts, 1 - hits)
    return ((1 - (common + 1) / (union + 1)).sum(1) / own_parts).mean()


def next_alpha(alpha: float, chamfer: float, contrast: float) -> float:
    """Halve α of Eq. 5 after an epoch in which the weighted Chamfer term was the larger one."""
    return alpha / 2 if alpha * chamfer > contrast else alpha
