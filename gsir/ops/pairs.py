"""Operations on pairs of points, for the invariant encoder. The CPU has a kernel for each."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gsir.ops.backend import fused_kernels
from gsir.ops.dense import pointwise_linear


def step_invariants(steps: Tensor, vectors: Tensor, tensors: Tensor) -> Tensor:
    """Return each step's length, and its direction as its centre's vectors and tensors see it.

    (B, M, 3, K), (B, M, V, 3) and (B, M, T, 9) → (B, M, K, 1 + V + T).
    """
    if kernels := fused_kernels(steps, vectors, tensors):
        return kernels.step_invariants(steps, vectors, tensors)
    lengths = (steps.square().sum(2, keepdim=True) + 1e-6).sqrt()
    directions = steps / lengths
    squares = (directions[:, :, None] * directions[:, :, :, None]).flatten(2, 3)
    along = (tensors @ squares).add_(1e-3).sqrt_().mul_(3).sub_(1.5)
    return torch.cat([lengths, vectors @ directions, along], 2).mT


def pair_layers(
    seen: Tensor, alike: Tensor, weight: Tensor, shift: Tensor, to_biases: Tensor, heads: int
) -> tuple[Tensor, Sequence[Tensor]]:
    """Pass each pair's channels, from both ends (B, M, M, C) and (B, D, M, M), through a layer.

    Returns the result (B, M, M, P), and its product with `to_biases` as several (B, heads, M, M).
    """
    if kernels := fused_kernels(seen, alike, weight, shift, to_biases):
        pairs, biases = kernels.pair_layers(seen, alike, weight, shift, to_biases, heads)
        return pairs, biases.unbind()
    joined = torch.cat([seen, seen.transpose(1, 2), alike.permute(0, 2, 3, 1)], 3)
    pairs = pointwise_linear(joined.flatten(1, 2), weight, shift).relu()
    biases = pointwise_linear(pairs, to_biases).mT.contiguous().unflatten(2, seen.shape[1:3])
    return pairs.unflatten(1, seen.shape[1:3]), biases.split(heads, 1)


def pair_attention(qkv: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
    """Attend with H heads, each of which gathers the pairs' channels as well as its values.

    (B, M, 3C), (B, M, M, P) and the logits' bias (B, H, M, M) → (B, M, C + H · P).
    """
    if (kernels := fused_kernels(qkv, pairs, bias)) and pairs.shape[3] % kernels.LANES == 0:
        return kernels.pair_attention(qkv, pairs, bias)
    q, k, v = qkv.unflatten(2, (3, bias.shape[1], -1)).permute(2, 0, 3, 1, 4)
    logits = (q * q.shape[3] ** -0.5) @ k.mT + bias
    weights = logits.softmax(3, dtype=logits.dtype)
    gathered = (weights @ v).transpose(1, 2), weights.transpose(1, 2) @ pairs
    return torch.cat([each.flatten(2) for each in gathered], 2)
