"""The network that moves points onto the surface which a sparse cloud was sampled from.

It sees lengths and angles within neighbourhoods alone, so no pose or unit changes its answer.
Vectors are (3, K, M), for K neighbours of M points: torch is slow along a last axis of three.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gsir.nn.base import Backbone, Headed
from gsir.nn.layers import Pointwise
from gsir.ops import knn

PATCH, SUPPORT = 20, 10  # given points that are read for a given point, and for a new one
WIDTH = 64
TINY = 1e-30


class Surfels(NamedTuple):
    """The surface at each given point."""

    points: Tensor  # (3, N)
    normals: Tensor  # (3, N), of either sign
    shifts: Tensor  # (3, N), from the point to the surface, against noise
    features: Tensor  # (N, WIDTH)


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(0)


def _unit_length(vectors: Tensor) -> Tensor:
    return vectors * (dot(vectors, vectors) + 1e-12).rsqrt()


def _sign(x: Tensor) -> Tensor:
    return torch.ones_like(x).copysign(x.detach())


def _take(vectors: Tensor, near: Tensor) -> Tensor:
    """(3, N) and indices (K, M) → (3, K, M)."""
    return vectors.gather(1, near.flatten().expand(3, -1)).unflatten(1, near.shape)


def _in_units(steps: Tensor) -> tuple[Tensor, Tensor]:
    """Divide steps by half their root mean square, and return that unit (M,) too."""
    unit = (dot(steps, steps).mean(0) + TINY).sqrt() / 2
    return steps / unit, unit


def local_frames(steps: Tensor) -> Tensor:
    """Return the principal axes of steps as (3, 3, M): coordinate, axis, point.

    The normal comes first. Each axis points to the side where the steps' mean lies.
    """
    weights = (-0.4 * dot(steps, steps)).softmax(0)
    centred = steps - (mean := (weights * steps).sum(1, keepdim=True))
    covariances = ((weights * centred)[:, None] * centred).sum(2).permute(2, 0, 1)
    axes = torch.linalg.eigh(covariances).eigenvectors.permute(1, 2, 0).contiguous()
    return axes * _sign(dot(mean, axes))


def _fit_quadric(local: Tensor, weights: Tensor) -> Tensor:
    """Fit heights over (u, v) by weighted least squares; return the height and slopes at 0."""
    heights, u, v = local
    terms = torch.stack([torch.ones_like(u), u, v, u * u, u * v, v * v, heights])
    terms = terms.permute(2, 1, 0).contiguous()
    moments = ((weights.T[..., None] * terms).mT @ terms)[:, :6]
    ridge = torch.diag(local.new_tensor([1e-6, 1e-4, 1e-4, 1e-3, 1e-3, 1e-3]))
    return torch.linalg.solve_ex(moments[..., :6] + ridge, moments[..., 6:])[0][:, :3, 0].T


class Exchange(nn.Module):
    """A residual layer on (K, M, WIDTH) in which each neighbour hears the maximum of all."""

    def __init__(self) -> None:
        super().__init__()
        self.each = Pointwise(WIDTH, WIDTH, bias=False)
        self.shared = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return x + (self.each(x) + self.shared(x.amax(0))).relu_()


class Scalars(Pointwise):
    """(K, M, WIDTH) → (count, K, M). They start at zero, which gives the plain geometric fit."""

    def __init__(self, count: int) -> None:
        super().__init__(WIDTH, count)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).permute(2, 0, 1).contiguous()


class Projector(Headed):
    """Its encoder reads each given point's neighbourhood as a tiny cloud in its own frame."""

    task = "projector"

    def __init__(self, encoder: Backbone, rate: int) -> None:
        super().__init__()
        self.encoder, self.rate = encoder, rate  # any rate works; this one is the default
        self.patch_input = Pointwise(encoder.channels + 5, WIDTH)
        self.patch_layer = Exchange()
        self.fit_weights = Scalars(1)
        self.summary = nn.Sequential(nn.Linear(2 * WIDTH + 3, WIDTH), nn.ReLU())
        self.features, self.correction = nn.Linear(WIDTH, WIDTH), Scalars(4)
        self.support_input = Pointwise(16, WIDTH, bias=False)
        self.support_layers = nn.Sequential(Exchange(), Exchange())
        self.votes = Scalars(6)

    def settings(self) -> dict[str, Any]:
        return {"rate": self.rate}

    def fit(self, points: Tensor, near: Tensor) -> Surfels:
        """Describe the surface at some of `points` (3, N), by a quadric with learnt weights.

        `near` (PATCH, M) indexes each of them, and then its neighbours.
        """
        patches = _take(points, near)
        steps, unit = _in_units(patches - patches[:, :1])
        frames, squares = local_frames(steps), dot(steps, steps)
        local = dot(steps[:, None], frames[:, :, None])
        heights = (4 * local[0]).tanh()  # small ones tell noise from curvature
        places = torch.stack([*local, squares / 4, heights], dim=2)
        encoded = self.encoder(local.permute(2, 1, 0).contiguous()).transpose(0, 1)
        x = self.patch_layer(self.patch_input(torch.cat([encoded, places], dim=2)).relu())
        weights = (self.fit_weights(x)[0] - squares).softmax(0)
        fitted = _fit_quadric(local, weights)
        pooled = [x.amax(0), (weights[..., None] * x).sum(0), (4 * fitted.T).tanh()]
        summary = self.summary(torch.cat(pooled, dim=1))
        trust, turn = self.correction(summary[None])[:, 0].split([1, 3])
        upward = _unit_length(torch.cat([torch.ones_like(trust), -fitted[1:]]))
        normals = _unit_length((frames * (upward + turn)).sum(1))
        shifts = fitted[0] * (1 + trust) * unit * frames[:, 0]
        return Surfels(patches[:, 0], normals, shifts, self.features(summary))

    def project(self, queries: Tensor, surfels: Surfels, near: Tensor) -> tuple[Tensor, Tensor]:
        """Return the surface's point and normal beside each query, all (3, M).

        `near` (SUPPORT, M) indexes the nearest surfels in order. Each votes for a move.
        """
        steps, unit = _in_units(_take(surfels.points, near) - queries[:, None])
        normals, shifts = _take(surfels.normals, near), _take(surfels.shifts, near) / unit
        squares = dot(steps, steps)
        closeness = (-squares).softmax(0)
        centre = (closeness * steps).sum(1, keepdim=True)
        steps = steps + shifts
        # Normals are turned to agree with their mean, which points from the query to the points.
        mean = (closeness * dot(normals, normals[:, :1]) * normals).sum(1, keepdim=True)
        mean = _unit_length(mean) * _sign(dot(mean, centre))
        normals = normals * _sign(dot(normals, mean))
        # On a circle, the mean of these two heights is the way from the query to the arc.
        heights, own_heights = dot(steps, mean), dot(steps, normals)
        arcs, first = (heights + own_heights) / 2, normals[:, :1]
        small = [arcs, arcs - dot(closeness, arcs), heights - own_heights, dot(shifts, normals)]
        small += [1 - dot(normals, mean), 1 - dot(normals, first)]
        large = [heights, own_heights, squares / 4, closeness, dot(steps, first)]
        large += [dot(a, b) for a in (steps, normals) for b in (centre, steps[:, :1])]
        large += [dot(centre, centre).expand_as(heights)]
        seen = torch.cat([(4 * torch.stack(small)).tanh(), torch.stack(large)]).permute(1, 2, 0)
        features = surfels.features.index_select(0, near.flatten()).unflatten(0, near.shape)
        x = self.support_layers((self.support_input(seen.contiguous()) + features).relu_())
        score, own, shared, offset, pull, facing = self.votes(x)
        moves = ((0.5 + own) * own_heights + 0.1 * offset) * normals + 0.3 * pull * steps
        moves = moves + (0.5 + shared) * heights * mean
        move = ((score - squares).softmax(0) * moves).sum(1)
        normal = ((score + facing - squares).softmax(0) * normals).sum(1)
        return queries + move * unit, _unit_length(normal)

    def forward(self, points: Tensor, queries: Tensor) -> tuple[Surfels, Tensor, Tensor]:
        """Fit small clouds (B, N, 3) and project their queries (B, M, 3), as one long cloud."""
        starts = points.shape[1] * torch.arange(len(points), device=points.device)[:, None, None]
        patches = knn(points, PATCH) + starts
        near = torch.cdist(queries, points).topk(SUPPORT, largest=False).indices + starts
        points, queries, patches, near = (
            x.flatten(0, 1).T.contiguous() for x in (points, queries, patches, near)
        )
        surfels = self.fit(points, patches)
        return surfels, *self.project(queries, surfels, near)

    def probe(self, points: Tensor) -> Tensor:
        _, moved, normals = self(points, 0.9 * points[:, -16:])
        return torch.cat([moved, normals]).T.unflatten(0, (len(points), -1))


def build(encoder: Backbone, _parts: list[list[int]], **settings: Any) -> Projector:
    return Projector(encoder, **settings)
