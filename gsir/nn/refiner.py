"""Moves an upsampler's new points into the gaps between their neighbours."""

import torch
from torch import Tensor, nn

from gsir.nn.heads import Pointwise
from gsir.ops import gather_points, knn


class Refiner(nn.Module):
    """An EdgeConv's maximum sees only a neighbourhood's outline, and so not the gaps inside it.

    This layer reads the dot products of the steps to each neighbour, which no rotation or change
    of scale alters, and moves by a weighted sum of those steps, which keeps to the surface.
    """

    NEIGHBOURS, WIDTH, DAMPING = 16, 128, 0.1

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Sequential(
            Pointwise(self.NEIGHBOURS * (self.NEIGHBOURS + 1), self.WIDTH),
            nn.ReLU(inplace=True),
            Pointwise(self.WIDTH, self.WIDTH),
            nn.ReLU(inplace=True),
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
