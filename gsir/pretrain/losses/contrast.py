"""Each view of a shape must pick out the other view among all shapes."""

import torch
from torch import Tensor
from torch.nn import functional

from gsir.nn.ranks import gather_over_ranks, own_share
from gsir.pretrain.losses import Batch, Term


def info_nce(queries: Tensor, keys: Tensor, temperature: float, cosine: bool = True) -> Tensor:
    """Eq. 3, with the exponential of InfoNCE, on cosines or on plain dot products.

    Each of shape i's queries (B, Q, D) must pick key i among the keys (B, D) of all ranks.
    """
    if cosine:
        queries, keys = functional.normalize(queries, dim=2), functional.normalize(keys, dim=1)
    keys = gather_over_ranks(keys)
    logits = queries @ keys.T / temperature
    targets = own_share(torch.arange(len(keys), device=keys.device))
    return functional.cross_entropy(
        logits.flatten(0, 1), targets.repeat_interleave(logits.shape[1])
    )


def cross_view(queries: Tensor, keys: Tensor, temperature: float, cosine: bool = True) -> Tensor:
    """Average `info_nce` both ways between two views, stacked along the first axis."""
    pairs = zip(queries.chunk(2), reversed(keys.chunk(2)), strict=True)
    return torch.stack([info_nce(*pair, temperature, cosine) for pair in pairs]).mean()


class Loss(Term):
    is_contrastive = True

    def forward(self, batch: Batch) -> Tensor:
        queries = batch.keys[:, None]
        return cross_view(queries, batch.keys, self.settings.temperature, self.settings.cosine)
