"""The small networks that several tasks put on top of an encoder."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from gsir.nn.norm import SummedNorm
from gsir.ops import pointwise_linear


class Pointwise(nn.Linear):
    """A linear layer on (B, N, C)."""

    def forward(self, x: Tensor) -> Tensor:
        return pointwise_linear(x, self.weight, self.bias)


class Rectifier(nn.Module):
    """A ReLU that works in place, except on a view, whose gradient autograd would copy thrice."""

    def forward(self, x: Tensor) -> Tensor:
        return x.relu() if x.requires_grad and x._is_view() else x.relu_()


def projection_head(channels: int, width: int) -> nn.Module:
    """Map (B, N, channels) to where the contrast is taken; width 0 leaves features as they are."""
    if not width:
        return nn.Identity()
    hidden = 2 * width
    return nn.Sequential(
        Pointwise(channels, hidden, bias=False), SummedNorm(hidden), Pointwise(hidden, width)
    )


class PatchDecoder(nn.Module):
    """Patch manifold reconstruction (PMR): an MLP of widths 128, 128, 64, 3 over [u, v, f]."""

    # Neighbours lie hundredths apart; undamped, the first steps throw points off the shape.
    DAMPING = 0.1

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_features = Pointwise(channels, 128)
        self.from_patch = nn.Linear(2, 128, bias=False)
        layers = (Pointwise(*pair) for pair in pairwise((128, 128, 64, 3)))
        self.rest = nn.Sequential(*(m for layer in layers for m in (Rectifier(), layer)))

    def forward(self, points: Tensor, features: Tensor, uv: Tensor) -> Tensor:
        """Eqs. 8 and 9: (B, N, 3), (B, N, C) and (u, v) as (B, N, r, 2) or (r, 2) → (B, N·r, 3)."""
        hidden = self.from_features(features)[:, :, None] + self.from_patch(uv)
        offsets = self.rest(hidden.flatten(1, 2))
        return points.repeat_interleave(uv.shape[-2], dim=1) + self.DAMPING * offsets


def fixed_patch(count: int) -> Tensor:
    """Return `count` places (u, v) spread evenly on the unit circle."""
    angles = torch.arange(count) * (2 * math.pi / count)
    return torch.stack([angles.cos(), angles.sin()], dim=1)
