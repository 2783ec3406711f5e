"""Dense operations on (B, N, C) tensors, each routed to the fastest code there is for it.

Without gradients, a linear layer on the CPU takes gsir's own kernel. Otherwise torch sends matrix
products to MKL and convolutions to oneDNN. MKL leaves an AMD processor's AVX-512 unused and oneDNN
does not, so with AVX-512 products are posed as 1×1 convolutions. Without it they gain nothing, and
their backward pass takes twice as long.
"""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from gsir.ops.backend import fused_kernels

PREFERS_CONVOLUTIONS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def _is_eager_cpu(x: Tensor) -> bool:
    return x.is_cpu and not torch.compiler.is_exporting()


def _as_image(x: Tensor) -> Tensor:
    """View (B, N, C) as B channels-last images of N × 1 pixels."""
    return x.contiguous().unsqueeze(2).permute(0, 3, 1, 2)


def pointwise_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply an (out, C) matrix to each point of (B, N, C)."""
    if kernels := fused_kernels(x, weight, weight if bias is None else bias):
        return kernels.linear(x, weight, bias)
    if not (PREFERS_CONVOLUTIONS and _is_eager_cpu(x)):
        return functional.linear(x, weight, bias)
    image = functional.conv2d(_as_image(x), weight[:, :, None, None], bias)
    return image.permute(0, 2, 3, 1).squeeze(2)


class _Gram(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        channels = x.shape[2]
        if not (x.is_cpu and PREFERS_CONVOLUTIONS):
            return x.flatten(0, 1).T @ x.flatten(0, 1)
        image = _as_image(x)
        return conv2d_weight(image, (channels, channels, 1, 1), image).flatten(1)

    @staticmethod
    def backward(ctx: Any, d_gram: Tensor) -> Tensor:
        return pointwise_linear(ctx.saved_tensors[0], d_gram + d_gram.T)


def gram(x: Tensor) -> Tensor:
    """Sum x xᵀ over all points of (B, N, C), giving (C, C)."""
    return _Gram.apply(x)


def max_over_points(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return each channel's maximum over the points of (B, N, C) and its index, both (B, C)."""
    if not _is_eager_cpu(x):
        values, indices = x.max(1)
    else:  # vectorised over channels, which `Tensor.max` is not
        values, indices = functional.max_pool2d(_as_image(x), (x.shape[1], 1), return_indices=True)
    return values.flatten(1), indices.flatten(1)


def max_in_groups(x: Tensor, size: int) -> Tensor:
    """Return the maximum of each `size` consecutive points: (B, M · size, C) → (B, M, C)."""
    if not x.requires_grad or torch.compiler.is_exporting():  # no need to find the winners
        return x.unflatten(1, (-1, size)).amax(2)
    return functional.max_pool2d(_as_image(x), (size, 1)).permute(0, 2, 3, 1).squeeze(2)


def sort_rows(x: Tensor) -> Tensor:
    """Sort each row of (B, N). NumPy's sort is vectorised, and ten times as fast on the CPU."""
    return torch.from_numpy(np.sort(x.numpy())) if x.is_cpu else x.sort(1).values


def lesser(a: int, b: int) -> int:
    """As `min`, which `torch.export` can follow for a size that is left free."""
    return cast(int, torch.sym_min(a, b))


def outer(a: Tensor, b: Tensor) -> Tensor:
    """Return the flattened outer products of two (..., 3), giving (..., 9)."""
    return (a[..., :, None] * b[..., None, :]).flatten(-2)


def gather_points(x: Tensor, indices: Tensor) -> Tensor:
    """Take the rows (B, M) of each cloud of (B, N, ...), giving (B, M, ...)."""
    first_rows = torch.arange(x.shape[0], device=x.device)[:, None] * x.shape[1]
    rows = x.flatten(0, 1).index_select(0, (indices + first_rows).flatten())
    return rows.unflatten(0, tuple(indices.shape))
