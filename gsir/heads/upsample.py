"""The network that adds points to a cloud."""

from typing import Any

import torch
from torch import Tensor, nn

from gsir.nn.base import Backbone, Headed
from gsir.nn.layers import PatchDecoder, Pointwise, Rectifier, fixed_patch
from gsir.ops import gather_points, knn


class Refiner(nn.Module):
    """Moves new points into the gaps between their neighbours, which an EdgeConv cannot see.

    It reads the dot products of the steps to each neighbour, which no rotation or change of scale
    alters, and moves by a weighted sum of those steps, which keeps to the surface.
    """

    NEIGHBOURS, WIDTH, DAMPING = 16, 128, 0.1

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Sequential(
            Pointwise(self.NEIGHBOURS * (self.NEIGHBOURS + 1), self.WIDTH),
            Rectifier(),
            Pointwise(self.WIDTH, self.WIDTH),
            Rectifier(),
            Pointwise(self.WIDTH, self.NEIGHBOURS),
        )

    def forward(self, given: Tensor, new: Tensor) -> Tensor:
        """(B, N, 3) and (B, M, 3) → the new points, moved."""
        with torch.no_grad():
            points = torch.cat([given, new], dim=1)
            near = knn(points, 1 + self.NEIGHBOURS)[:, given.shape[1] :, 1:]
            if near.shape[2] < self.NEIGHBOURS:  # a tiny cloud repeats its points
                near = near.repeat(1, 1, self.NEIGHBOURS)[..., : self.NEIGHBOURS]
            steps = gather_points(points, near.flatten(1)).view(*near.shape, 3) - new[:, :, None]
            scaled = steps * (steps.square().sum(3).mean(2) + 1e-12).rsqrt()[..., None, None]
            is_given = torch.where(near < given.shape[1], 1.0, -1.0)
            seen = torch.cat([(scaled @ scaled.mT).flatten(2), is_given], dim=2)
        return new + self.DAMPING * (self.weights(seen)[..., None] * steps).sum(2)


class Upsampler(Headed):
    """Returns the input points, followed by `rate` − 1 new ones from the patch of each."""

    task = "upsample"
    uv: Tensor

    def __init__(self, encoder: Backbone, rate: int, refinements: int = 0) -> None:
        super().__init__()
        self.encoder, self.rate = encoder, rate
        self.decoder = PatchDecoder(encoder.channels)
        self.refiners = nn.ModuleList(Refiner() for _ in range(refinements))
        self.register_buffer("uv", fixed_patch(rate - 1), persistent=False)

    def settings(self) -> dict[str, Any]:
        return {"rate": self.rate, "refinements": len(self.refiners)}

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3) → (B, rate · N, 3)."""
        new = self.decoder(points, self.encoder(points), self.uv)
        for refiner in self.refiners:
            new = refiner(points, new)
        return torch.cat([points, new], dim=1)


def build(encoder: Backbone, _parts: list[list[int]], **settings: Any) -> Upsampler:
    return Upsampler(encoder, **settings)
