"""Operations on pairs of points, for the invariant encoder. The CPU has a kernel for each."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from gsir.ops.backend import fused_kernels, kernels_for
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


def _has_kernels(width: int, *tensors: Tensor) -> bool:
    """The kernels, which have gradients too, want pairs with whole vectors of channels."""
    kernels = fused_kernels(*(x.detach() for x in tensors))
    return kernels is not None and width % kernels.LANES == 0


class _PairLayers(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        seen: Tensor,
        alike: Tensor,
        weight: Tensor,
        shift: Tensor,
        to_biases: Tensor,
        heads: int,
    ) -> tuple[Tensor, Tensor]:
        pairs, biases = kernels_for(seen).pair_layers(seen, alike, weight, shift, to_biases, heads)
        ctx.save_for_backward(seen, alike, to_biases, pairs)
        return pairs, biases

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pairs: Tensor, d_biases: Tensor) -> tuple[Tensor | None, ...]:
        backward = kernels_for(d_pairs).pair_layers_backward
        return None, None, *backward(*ctx.saved_tensors, d_pairs, d_biases), None


def pair_layers(
    seen: Tensor, alike: Tensor, weight: Tensor, shift: Tensor, to_biases: Tensor, heads: int
) -> tuple[Tensor, Sequence[Tensor]]:
    """Pass each pair's channels, from both ends (B, M, M, C) and (B, D, M, M), through a layer.

    Returns the result (B, M, M, P), and its product with `to_biases` as several (B, heads, M, M).
    """
    if fused_kernels(seen, alike) and _has_kernels(len(weight), weight, shift, to_biases):
        pairs, biases = _PairLayers.apply(seen, alike, weight, shift, to_biases, heads)
        return pairs, biases.unbind()
    joined = torch.cat([seen, seen.transpose(1, 2), alike.permute(0, 2, 3, 1)], 3)
    pairs = pointwise_linear(joined.flatten(1, 2), weight, shift).relu()
    biases = pointwise_linear(pairs, to_biases).mT.contiguous().unflatten(2, seen.shape[1:3])
    return pairs.unflatten(1, seen.shape[1:3]), biases.split(heads, 1)


class _PairAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(qkv, pairs, bias)
        return kernels_for(qkv).pair_attention(qkv, pairs, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return kernels_for(d_out).pair_attention_backward(*ctx.saved_tensors, d_out)


def pair_attention(qkv: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
    """Attend with H heads, each of which gathers the pairs' channels as well as its values.

    (B, M, 3C), (B, M, M, P) and the logits' bias (B, H, M, M) → (B, M, C + H · P).
    """
    if _has_kernels(pairs.shape[3], qkv, pairs, bias):
        return _PairAttention.apply(qkv, pairs, bias)
    q, k, v = qkv.unflatten(2, (3, bias.shape[1], -1)).permute(2, 0, 3, 1, 4)
    logits = (q * q.shape[3] ** -0.5) @ k.mT + bias
    weights = logits.softmax(3, dtype=logits.dtype)
    gathered = (weights @ v).transpose(1, 2), weights.transpose(1, 2) @ pairs
    return torch.cat([each.flatten(2) for each in gathered], 2)
