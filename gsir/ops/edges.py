"""The differentiable steps of an EdgeConv that touch every point."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from gsir.ops.backend import fused_kernels, kernels_for
from gsir.ops.dense import pointwise_linear


class _EdgeMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ab: Tensor, neighbours: Tensor, pivot: Tensor) -> tuple[Tensor, Tensor]:
        peak, sums = kernels_for(ab).edge_max(ab, neighbours, pivot)
        ctx.save_for_backward(ab, neighbours, pivot, peak)
        return peak, sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_peak: Tensor, d_sums: Tensor) -> tuple[Tensor, None, None]:
        backward = kernels_for(d_peak).edge_max_backward
        return backward(*ctx.saved_tensors, d_peak.contiguous(), d_sums.contiguous()), None, None


class _ProjectedEdgeMax(torch.autograd.Function):
    """On the CPU, whose kernels take the matrix products in too."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, neighbours: Tensor, pivot: Tensor
    ) -> tuple[Tensor, Tensor]:
        ab, peak, sums = kernels_for(x).projected_edge_max(x, weight, neighbours, pivot)
        ctx.save_for_backward(x, weight, neighbours, ab, peak)
        return peak, sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_peak: Tensor, d_sums: Tensor) -> tuple[Tensor | None, ...]:
        backward = kernels_for(d_peak).projected_edge_max_backward
        return *backward(*ctx.saved_tensors, d_peak, d_sums, ctx.needs_input_grad[0]), None, None


def _check_edges(x: Tensor, weight: Tensor, neighbours: Tensor) -> None:
    if neighbours.ndim != 3 or neighbours.shape[:2] != x.shape[:2] or not neighbours.shape[2]:
        expected = f"({x.shape[0]}, {x.shape[1]}, k)"
        raise ValueError(f"neighbours must be {expected}, not {tuple(neighbours.shape)}")
    if x.shape[2:] != weight.shape[1:]:
        raise ValueError(f"x must be (B, N, {weight.shape[1]}), not {tuple(x.shape)}")


def edge_max(x: Tensor, weight: Tensor, neighbours: Tensor, pivot: Tensor) -> tuple[Tensor, Tensor]:
    """Reduce the edges e_ij = A_j + B_i − pivot without storing them.

    `weight` (2C, in) gives A and then B from x (B, N, in). `neighbours` is (B, N, k), and `pivot`
    is a constant (C,). Returns max_j e_ij as (B, N, C), and Σe and Σe² over all edges as (2, C).
    """
    _check_edges(x, weight, neighbours)
    graph = neighbours.long().contiguous(), pivot.contiguous()
    if fused_kernels(x.detach(), weight.detach()):
        return _ProjectedEdgeMax.apply(x.contiguous(), weight, *graph)
    return _EdgeMax.apply(pointwise_linear(x, weight).contiguous(), *graph)


def edge_conv(
    x: Tensor, weight: Tensor, neighbours: Tensor, shift: Tensor, pooled_only: bool = False
) -> tuple[Tensor, Tensor]:
    """Return ReLU(max_j A_j + B_i + shift), and its maximum and mean over points as (B, 2, C).

    With `pooled_only`, the first of them may be left empty.
    """
    _check_edges(x, weight, neighbours)
    if kernels := fused_kernels(x, weight, shift):
        return kernels.edge_conv(x, weight, neighbours.long(), shift, pooled_only)
    if torch.compiler.is_exporting():  # in as few nodes as can be
        a, b = (x @ half.T for half in weight.chunk(2))
        rows = neighbours + torch.arange(x.shape[0], device=x.device)[:, None, None] * x.shape[1]
        a = a.flatten(0, 1)
        peak = reduce(torch.maximum, (functional.embedding(row, a) for row in rows.unbind(2))) + b
    else:
        peak = edge_max(x, weight, neighbours, torch.zeros_like(shift))[0]
    y = (peak + shift).relu_()
    return y, torch.stack([y.amax(1), y.mean(1)], 1)


class _ScaleRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        ctx.save_for_backward(x, scale, shift)
        return kernels_for(x).scale_relu(x, scale, shift)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        d_x, sums = kernels_for(d_y).scale_relu_backward(*ctx.saved_tensors, d_y.contiguous())
        return d_x, sums[0], sums[1]


def scale_relu(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Return ReLU(x · scale + shift) in one pass, for (..., C) and two (C,)."""
    rows = x.reshape(-1, x.shape[-1]).contiguous()
    return _ScaleRelu.apply(rows, scale.contiguous(), shift.contiguous()).view(x.shape)


class _ScaleReluPool(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, count: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        y, pooled = kernels_for(x).scale_relu_pool(x, scale, shift)
        ctx.save_for_backward(x, scale, shift, pooled)
        ctx.set_materialize_grads(False)  # the last layer's y has none, and is large
        return y, y[:, :count].clone(), pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor, Tensor, Tensor, None]:
        x, *_, pooled = saved = ctx.saved_tensors
        stand_ins = x[:, :0], x[:, :0], torch.zeros_like(pooled)
        given = [other if d is None else d for d, other in zip(gradients, stand_ins, strict=True)]
        d_x, sums = kernels_for(x).scale_relu_pool_backward(*saved, *given)
        return d_x, sums[0], sums[1], None


def scale_relu_pool(
    x: Tensor, scale: Tensor, shift: Tensor, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return `scale_relu` of (B, N, C), its first `count` points, and its pool as in `edge_conv`.

    Only `fused_kernels` have it.
    """
    return _ScaleReluPool.apply(x, scale, shift, count)
