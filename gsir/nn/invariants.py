"""Describes a cloud by numbers that no rotation, reflection, shift or change of scale alters.

There is no canonical frame, which would flip on a symmetric shape. Each of a few centres gets
vectors and tensors that turn with the cloud, and only their contractions are kept.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from gsir.ops import (
    farthest_point_sample,
    gather_points,
    knn_around,
    lesser,
    outer,
    step_invariants,
    window_moments,
)

# The deviations of windows on a plane, in units of the cloud's root-mean-square radius.
RADII = (0.12, 0.25, 0.5)
REACH = 12**0.5  # of a window, in deviations
VECTORS, TENSORS = 2 + len(RADII), 2 + 2 * len(RADII)
STEP_CHANNELS = 1 + VECTORS + TENSORS
MATCHED = [0, 1, 5, 6]  # the tensors that are compared between centres: normals, and tangents
PAIR_CHANNELS = 2 * STEP_CHANNELS + len(MATCHED)
CENTRE_CHANNELS = VECTORS**2 + TENSORS * (VECTORS + TENSORS) + 2 * len(RADII) + 1
THINNEST = 0.02  # variance added across a surface, as a share of the window's
FAR = 1e3  # beyond every standardised point


class Invariants(NamedTuple):
    centres: Tensor  # (B, M), indices of points
    centre: Tensor  # (B, M, CENTRE_CHANNELS)
    neighbours: Tensor  # (B, M, k, STEP_CHANNELS), of the steps to the nearest points
    between: Tensor  # (B, M, M, STEP_CHANNELS), of the steps to the other centres
    alike: Tensor  # (B, len(MATCHED), M, M)


def _standardise(points: Tensor, shares: Tensor) -> Tensor:
    points = points - (shares * points).sum(1, keepdim=True)
    return points * ((shares * points.square()).sum((1, 2), keepdim=True) + 1e-20).rsqrt()


def _spread_centres(points: Tensor, count: int) -> Tensor:
    """Sample from the outermost point on, so that the points' order does not matter."""
    outermost = points.square().sum(2).argmax(1, keepdim=True)
    most = lesser(count, points.shape[1])
    steps = count if torch.compiler.is_exporting() else most  # a graph unrolls a fixed number
    chosen = farthest_point_sample(torch.cat([gather_points(points, outermost), points], 1), steps)
    chosen = chosen[:, torch.arange(most, device=points.device)]
    return torch.where(chosen == 0, outermost, chosen - 1)


def _normals_and_tangents(covariances: Tensor) -> Tensor:
    """(..., S, 9) → (..., 2S, 9), of unit trace: n nᵀ for a plane, and then t tᵀ for a line."""
    identity = torch.eye(3, device=covariances.device)
    spread = covariances.unflatten(-1, (3, 3)) + THINNEST * identity
    adjugate = torch.linalg.cross(spread.roll(-1, -2), spread.roll(-2, -2))
    both = torch.cat([adjugate, spread], -3).flatten(-2)
    return both / both[..., ::4].sum(-1, keepdim=True)


@torch.no_grad()
def invariants(
    points: Tensor, up: Tensor, counts: Tensor, centres: int, k: int, dtype: torch.dtype
) -> Invariants:
    """Describe clouds (B, N, 3) whose first `counts` points are real and whose others repeat them.

    `up` (B, 3) is each cloud's up direction, or zero where it is not known.
    """
    is_real = torch.arange(points.shape[1], device=points.device) < counts[:, None]
    shares = (is_real / counts[:, None])[..., None]
    points = _standardise(points, shares)
    chosen = _spread_centres(points, centres)
    places = gather_points(points, chosen)
    windows = [window_moments(places, points, counts, REACH * radius) for radius in RADII]
    sums = torch.stack(windows, 2) / counts[:, None, None, None]
    radii = torch.stack([torch.full_like(sums[:, :, 0, :1], radius) for radius in RADII], 2)
    mass = sums[..., :1]
    mean, second = sums[..., 1:4] / mass, sums[..., 4:] / mass
    local = (second - outer(mean, mean)) / radii.square()
    overall = 3 * ((shares * points).mT @ points).flatten(1)[:, None, None].expand_as(
        local[:, :, :1]
    )
    tensors = _normals_and_tangents(torch.cat([local, overall], 2))
    here = places[:, :, None]
    vectors = torch.cat([here, up[:, None, None].expand_as(here), 2 * mean / radii], 2)

    alone = [
        vectors @ vectors.mT,
        2 * outer(vectors, vectors) @ tensors.mT,
        4 * tensors @ tensors.mT - 1.5,
        (2 * mass / radii.square()).log(),
        local[..., ::4].sum(3) - 1.5,
        (counts / 512).log()[:, None, None].expand_as(places[..., :1]),
    ]
    # Only a cloud with under k points reaches its repeats, which then stand for real points.
    real = chosen.where(chosen < counts[:, None], 0)
    near = knn_around(points.where(is_real[..., None], FAR), real, k) % counts[:, None, None]
    steps = gather_points(points, near.flatten(1)).view(*near.shape, 3) - here
    neighbours = step_invariants(steps.mT.contiguous() / RADII[1], vectors, tensors)
    seen = step_invariants(places.mT.contiguous()[:, None] - here.mT, vectors, tensors).to(dtype)
    matched = torch.stack([tensors[:, :, i] for i in MATCHED], 1)
    alike = (4 * matched @ matched.mT - 1.5).to(dtype)
    centre = torch.cat([each.flatten(2) for each in alone], 2)
    return Invariants(chosen, centre.to(dtype), neighbours.to(dtype), seen, alike)
