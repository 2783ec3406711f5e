"""The network that moves points onto the surface which a sparse cloud was sampled from.

It sees lengths and angles within neighbourhoods alone, so no pose or unit changes its answer.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu

from gsir.nn.base import Backbone, Headed
from gsir.nn.layers import Pointwise
from gsir.ops import gather_points, knn, max_over_points

PATCH, SUPPORT = 20, 10  # given points that are read for a given point, and for a new one
WIDTH, FEATURES = 64, 24
TINY = 1e-30


class Surfels(NamedTuple):
    """The surface at each given point. All are (..., C)."""

    points: Tensor
    normals: Tensor  # of either sign
    shifts: Tensor  # from the point to the surface, against noise
    features: Tensor

    def take(self, rows: Tensor) -> "Surfels":
        """(N, C) and rows (M, K) → (M, K, C)."""
        return Surfels(*(x.index_select(0, rows.flatten()).unflatten(0, rows.shape) for x in self))


def dot(a: Tensor, b: Tensor) -> Tensor:
    """(..., 3) → (..., 1). Torch's sum over so short an axis is several times as slow."""
    x, y, z = (a * b).split(1, dim=-1)
    return x + y + z


def _sign(x: Tensor) -> Tensor:
    return torch.where(x < 0, -1.0, 1.0)


def _in_units(steps: Tensor) -> tuple[Tensor, Tensor]:
    """Divide steps (M, K, 3) by half their root mean square, and return that unit (M, 1) too."""
    unit = (dot(steps, steps).mean(1) + TINY).sqrt() / 2
    return steps / unit[:, None], unit


def local_frames(steps: Tensor) -> Tensor:
    """Return the principal axes of steps (M, K, 3) as columns, the normal first.

    Each axis points to the side where the steps' mean lies.
    """
    weights = (-0.4 * dot(steps, steps)).softmax(1)
    centred = steps - (mean := weights.mT @ steps)
    axes = torch.linalg.eigh((weights * centred).mT @ centred).eigenvectors
    return axes * _sign(mean @ axes)


def _fit_quadric(local: Tensor, weights: Tensor) -> Tensor:
    """Fit heights over (u, v) by weighted least squares; return the height and slopes at 0."""
    heights, u, v = local.unbind(2)
    basis = torch.stack([torch.ones_like(u), u, v, u * u, u * v, v * v], dim=2)
    weighted = (weights * basis).mT
    ridge = torch.diag(local.new_tensor([1e-6, 1e-4, 1e-4, 1e-3, 1e-3, 1e-3]))
    solved = torch.linalg.solve_ex(weighted @ basis + ridge, weighted @ heights[..., None])[0]
    return solved[:, :3, 0]


class Exchange(nn.Module):
    """A residual layer on (M, K, WIDTH) in which each neighbour hears the maximum of all."""

    def __init__(self) -> None:
        super().__init__()
        self.each = Pointwise(WIDTH, WIDTH)
        self.shared = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return x + relu(_each(self.each, x) + self.shared(max_over_points(x)[0])[:, None])


def _each(layer: nn.Module, x: Tensor) -> Tensor:
    """Apply a pointwise layer to (M, K, C) as one long cloud, which is faster."""
    return layer(x.flatten(0, 1)[None]).view(*x.shape[:2], -1)


def _silent(inputs: int, outputs: int) -> Pointwise:
    """A layer that starts at zero, so that training starts from the plain geometric fit."""
    layer = Pointwise(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Projector(Headed):
    """Its encoder reads each given point's neighbourhood as a tiny cloud in its own frame."""

    task = "projector"

    def __init__(self, encoder: Backbone, rate: int) -> None:
        super().__init__()
        self.encoder, self.rate = encoder, rate  # any rate works; this one is the default
        self.patch_input = Pointwise(encoder.channels + 5, WIDTH)
        self.patch_layers = Exchange()
        self.fit_weights = _silent(WIDTH, 1)
        self.summary = nn.Sequential(nn.Linear(2 * WIDTH + 3, WIDTH), nn.ReLU())
        self.features, self.correction = nn.Linear(WIDTH, FEATURES), _silent(WIDTH, 4)
        self.support_input = Pointwise(FEATURES + 16, WIDTH)
        self.support_layers = nn.Sequential(Exchange(), Exchange())
        self.votes = _silent(WIDTH, 6)

    def settings(self) -> dict[str, Any]:
        return {"rate": self.rate}

    def fit(self, patches: Tensor) -> Surfels:
        """Describe the surface at the first point of each patch (N, PATCH, 3)."""
        with torch.no_grad():
            steps, unit = _in_units(patches - patches[:, :1])
            frames = local_frames(steps)
            local, squares = steps @ frames, dot(steps, steps)
            heights = (4 * local[..., :1]).tanh()  # small ones tell noise from curvature
        seen = torch.cat([self.encoder(local), local, squares / 4, heights], dim=2)
        x = self.patch_layers(relu(_each(self.patch_input, seen)))
        weights = (_each(self.fit_weights, x) - squares).softmax(1)
        fitted = _fit_quadric(local, weights)
        pooled = [max_over_points(x)[0], (weights * x).sum(1), (4 * fitted).tanh()]
        summary = self.summary(torch.cat(pooled, dim=1))
        trust, turn = self.correction(summary[None])[0].split([1, 3], dim=1)
        upward = torch.cat([torch.ones_like(trust), -fitted[:, 1:]], dim=1)
        normals = normalize(dot(frames, (normalize(upward) + turn)[:, None])[..., 0])
        shifts = fitted[:, :1] * (1 + trust) * unit * frames[..., 0]
        return Surfels(patches[:, 0], normals, shifts, self.features(summary))

    def project(self, queries: Tensor, near: Surfels) -> tuple[Tensor, Tensor]:
        """Return the surface's point and normal beside each of (M, 3).

        `near` holds a query's SUPPORT nearest surfels, the nearest first. Each votes for a move.
        """
        steps, unit = _in_units(near.points - queries[:, None])
        squares = dot(steps, steps)
        closeness = (-squares).softmax(1)
        centre = (closeness * steps).sum(1, keepdim=True)
        shifts = near.shifts / unit[:, None]
        steps = steps + shifts
        first = near.normals[:, :1]
        mean = normalize((closeness * dot(near.normals, first) * near.normals).sum(1))[:, None]
        mean = mean * _sign(dot(mean, centre))
        normals = near.normals * _sign(dot(near.normals, mean))
        first = normals[:, :1]
        # On a circle, the mean of these two heights is the way from the query to the arc.
        heights, own_heights = dot(steps, mean), dot(steps, normals)
        plain = (heights + own_heights) / 2
        small = [heights - own_heights, plain - (closeness * plain).sum(1, keepdim=True)]
        small += [plain, dot(shifts, normals), 1 - dot(normals, mean), 1 - dot(normals, first)]
        large = [heights, own_heights, squares / 4, closeness, dot(steps, first)]
        large += [dot(x, y) for x in (steps, normals) for y in (centre, steps[:, :1])]
        large += [dot(centre, centre).expand_as(heights)]
        seen = torch.cat([near.features, (4 * torch.cat(small, dim=2)).tanh(), *large], dim=2)
        x = self.support_layers(relu(_each(self.support_input, seen)))
        score, own, shared, offset, pull, facing = _each(self.votes, x).split(1, dim=2)
        moves = (
            ((0.5 + own) * own_heights + 0.1 * offset) * normals
            + (0.5 + shared) * heights * mean
            + 0.3 * pull * steps
        )
        move = ((score - squares).softmax(1) * moves).sum(1)
        normal = ((score + facing - squares).softmax(1) * normals).sum(1)
        return queries + move * unit, normalize(normal)

    def forward(self, points: Tensor, queries: Tensor) -> tuple[Surfels, Tensor, Tensor]:
        """Fit small clouds (B, N, 3) and project their queries (B, M, 3). Outputs are flat."""
        patches = gather_points(points, knn(points, PATCH).flatten(1)).view(-1, PATCH, 3)
        surfels = self.fit(patches)
        near = torch.cdist(queries, points).topk(SUPPORT, largest=False).indices
        near += points.shape[1] * torch.arange(len(points), device=points.device)[:, None, None]
        return surfels, *self.project(queries.flatten(0, 1), surfels.take(near.flatten(0, 1)))

    def probe(self, points: Tensor) -> Tensor:
        _, moved, normals = self(points, 0.9 * points[:, -16:])
        return torch.cat([moved, normals], dim=1).unflatten(0, (len(points), -1))


def build(encoder: Backbone, _parts: list[list[int]], **settings: Any) -> Projector:
    return Projector(encoder, **settings)
