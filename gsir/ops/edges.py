"""The two differentiable steps of an EdgeConv that touch every point."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from gsir.ops.backend import kernels_for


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


def edge_max(ab: Tensor, neighbours: Tensor, pivot: Tensor) -> tuple[Tensor, Tensor]:
    """Reduce the edges e_ij = A_j + B_i − pivot without storing them.

    `ab` is (B, N, 2C), holding A and then B; `neighbours` is (B, N, k); `pivot` is a constant (C,).
    Returns max_j e_ij as (B, N, C), and Σe and Σe² over all edges as (2, C).
    """
    if neighbours.ndim != 3 or neighbours.shape[:2] != ab.shape[:2] or not neighbours.shape[2]:
        expected = f"({ab.shape[0]}, {ab.shape[1]}, k)"
        raise ValueError(f"neighbours must be {expected}, not {tuple(neighbours.shape)}")
    return _EdgeMax.apply(ab.contiguous(), neighbours.long().contiguous(), pivot.contiguous())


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
