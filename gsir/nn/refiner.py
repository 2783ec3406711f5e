"""Moves an upsampler's new points into the gaps between their neighbours."""

import torch
from torch import Tensor, nn

from gsir.nn.heads import Pointwise
from gsir.ops import gather_points, knn

GIVEN, NEW = 6, 6  # neighbours of each kind: the given show the surface, and the new the crowding
NEIGHBOURS, WIDTH, DAMPING = GIVEN + NEW, 64, 0.1
USUAL_REACH = 1 / 12  # of the unit sphere's radius; centres the scale's logarithm


def _nearest(points: Tensor, count: int) -> Tensor:
    """`knn`, where a tiny cloud repeats its farthest point."""
    near = knn(points, count)
    return torch.cat([near, near[..., -1:].expand(-1, -1, count - near.shape[2])], dim=2)


def _take(points: Tensor, near: Tensor) -> Tensor:
    return gather_points(points, near.flatten(1)).view(*near.shape, 3)


def _steps(surface: Tensor, new: Tensor) -> Tensor:
    """From each new point to its given neighbours and then its new ones, each kind by distance."""
    to_given = surface - new[:, :, None]
    order = to_given.square().sum(3).argsort(dim=2, stable=True)
    to_given = to_given.gather(2, order[..., None].expand_as(to_given))
    return torch.cat([to_given, _take(new, _nearest(new, 1 + NEW)[..., 1:]) - new[:, :, None]], 2)


class Refiner(nn.Module):
    """An EdgeConv's maximum sees only a neighbourhood's outline, and so not the gaps inside it.

    This layer reads the lengths and dot products of the steps to each neighbour, which no rotation
    alters, and moves by a weighted sum of those steps, which keeps to the surface.
    """

    pairs: Tensor

    def __init__(self) -> None:
        super().__init__()
        rows, columns = torch.triu_indices(NEIGHBOURS, NEIGHBOURS)
        self.register_buffer("pairs", rows * NEIGHBOURS + columns, persistent=False)
        self.from_steps = Pointwise(NEIGHBOURS + 1 + len(rows), WIDTH)
        self.from_state = Pointwise(WIDTH, WIDTH, bias=False)
        self.hidden = Pointwise(WIDTH, WIDTH)
        self.pulls = Pointwise(WIDTH, NEIGHBOURS)

    def _describe(self, steps: Tensor) -> Tensor:
        products = (steps @ steps.mT).flatten(2)
        squares = products[..., :: NEIGHBOURS + 1]
        scale = squares[..., :GIVEN].mean(2, keepdim=True) + 1e-12
        lengths, reach = (squares / scale + 1e-4).sqrt() - 1, (scale.sqrt() / USUAL_REACH).log()
        pairs = products.gather(2, self.pairs.expand(*products.shape[:2], -1))
        return torch.cat([lengths, reach, pairs.div_(scale)], dim=2)

    def forward(self, surface: Tensor, new: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(B, M, GIVEN, 3), (B, M, 3) and (B, M, WIDTH) → the points, moved, and their state."""
        with torch.no_grad():
            seen = self._describe(steps := _steps(surface, new))
        hidden = self.hidden((self.from_steps(seen) + self.from_state(state)).relu_()).relu()
        return new + DAMPING * (self.pulls(hidden)[..., None] * steps).sum(2), state + hidden


class Refiners(nn.Module):
    """A chain of refiners. Each new point carries a state, which starts from its parent's features.

    The points that one parent gave lie together, in their parents' order.
    """

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.start = Pointwise(channels, WIDTH)
        self.layers = nn.ModuleList(Refiner() for _ in range(count))

    def forward(self, given: Tensor, features: Tensor, new: Tensor) -> Tensor:
        """(B, N, 3), (B, N, C) and (B, r·N, 3) → the new points, moved."""
        children = new.shape[1] // given.shape[1]
        # A point stays near its parent, so that one search serves every layer.
        surface = _take(given, _nearest(given, GIVEN)).repeat_interleave(children, dim=1)
        state = self.start(features).repeat_interleave(children, dim=1)
        for layer in self.layers:
            new, state = layer(surface, new, state)
        return new
