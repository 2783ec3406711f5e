"""The small networks on top of the encoder."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from gsir.nn.norm import SummedNorm
from gsir.ops import gather_points, gram, max_over_points, pointwise_linear, scale_relu


class Pointwise(nn.Linear):
    """A linear layer on (B, N, C)."""

    def forward(self, x: Tensor) -> Tensor:
        return pointwise_linear(x, self.weight, self.bias)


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
        self.rest = nn.Sequential(*(m for layer in layers for m in (nn.ReLU(inplace=True), layer)))

    def forward(self, points: Tensor, features: Tensor, uv: Tensor) -> Tensor:
        """Eqs. 8 and 9: (B, N, 3), (B, N, C) and (u, v) as (B, N, r, 2) or (r, 2) → (B, N·r, 3)."""
        hidden = self.from_features(features)[:, :, None] + self.from_patch(uv)
        offsets = self.rest(hidden.flatten(1, 2))
        return points.repeat_interleave(uv.shape[-2], dim=1) + self.DAMPING * offsets


def fixed_patch(count: int) -> Tensor:
    """Return `count` places (u, v) spread evenly on the unit circle."""
    angles = torch.arange(count) * (2 * math.pi / count)
    return torch.stack([angles.cos(), angles.sin()], dim=1)


class GlobalFeature(nn.Module):
    """Linear, batch norm, ReLU and the maximum over points, without keeping the wide tensor.

    The norm's statistics follow from the input's mean and covariance, and only the point that wins
    a channel has any other gradient. So the wide product is run once, to find the winners.
    """

    POINTS_AT_ONCE = 2048

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels, bias=False)
        self.norm = SummedNorm(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        """(B, N, in) → (B, out)."""
        weight, signs = self.linear.weight, self.norm.signs()
        centre = x.detach().mean((0, 1)) if self.training else x.new_zeros(x.shape[2])
        x = x - centre
        with torch.no_grad():
            rising = weight * signs[:, None]
            groups = x.split(max(1, self.POINTS_AT_ONCE // x.shape[1]))
            winners = torch.cat([max_over_points(pointwise_linear(g, rising))[1] for g in groups])
        peak = (gather_points(x, winners) * weight).sum(2)
        pivot, sums = weight.detach() @ centre, None
        # The gradient of weight @ centre is left out of both peak and sums, where it would cancel.
        if self.training:
            sums = torch.stack([weight @ x.sum((0, 1)), (weight @ gram(x) * weight).sum(1)])
        return scale_relu(peak, *self.norm.scale_and_shift(pivot, sums, x.shape[0] * x.shape[1]))


class PartHead(nn.Module):
    """DGCNN's part head: a global maximum, joined with the category and the point features.

    Its layers are 4, 1, 1 and ½ times `width` wide.
    """

    def __init__(self, channels: int, categories: int, parts: int, width: int = 256) -> None:
        super().__init__()
        self.summary = GlobalFeature(channels, 4 * width)
        self.category = nn.Embedding(categories, 64)
        self.from_shape = nn.Linear(4 * width + 64, width, bias=False)
        self.from_point = Pointwise(channels, width, bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm1d(own) for own in (width, width, width // 2))
        self.layers = nn.ModuleList(
            [
                Pointwise(width, width, bias=False),
                Pointwise(width, width // 2, bias=False),
                Pointwise(width // 2, parts),
            ]
        )

    def forward(self, features: Tensor, categories: Tensor) -> Tensor:
        """(B, N, C) and (B,) → logits (B, N, parts)."""
        shape = torch.cat([self.summary(features), self.category(categories)], dim=1)
        x = self.from_point(features) + self.from_shape(shape)[:, None]
        for norm, layer in zip(self.norms, self.layers, strict=True):
            x = layer(norm(x.flatten(0, 1)).relu_().view(x.shape))
        return x
