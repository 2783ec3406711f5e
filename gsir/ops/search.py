"""Neighbour search, sampling and the Chamfer distance."""

import torch
from torch import Tensor

from gsir.ops.backend import fused_kernels, kernels_for
from gsir.ops.dense import gather_points, lesser


def _check_clouds(name: str, x: Tensor, channels: int | None = None) -> None:
    if torch.compiler.is_exporting():  # a check of a free size would bind it
        return
    if x.ndim != 3 or 0 in x.shape or channels not in (None, x.shape[2]):
        expected = f"(B, N, {channels or 'C'})"
        raise ValueError(f"{name} must be a non-empty {expected} tensor, not {tuple(x.shape)}")


def knn(x: Tensor, k: int) -> Tensor:
    """Index each point's nearest neighbours in its own cloud, itself first and then by distance.

    (B, N, C) → (B, N, min(k, N)), int64.
    """
    _check_clouds("x", x)
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    return kernels_for(x).knn(x.detach(), lesser(k, x.shape[1]))


def knn_around(x: Tensor, centres: Tensor, k: int) -> Tensor:
    """As `knn` for the points that `centres` (B, M) indexes, in any order: (B, M, min(k, N))."""
    _check_clouds("x", x, 3)
    k = lesser(k, x.shape[1])
    if kernels := fused_kernels(x):
        return kernels.knn_around(x, centres, k)
    places = gather_points(x, centres)
    scores = torch.baddbmm(x.square().sum(2)[:, None], places, x.mT, alpha=-2)
    return scores.topk(k, largest=False, sorted=False).indices


def nearest(queries: Tensor, points: Tensor) -> Tensor:
    """Index the point nearest to each query: (B, M, 3), (B, N, 3) → (B, M)."""
    _check_clouds("the first cloud", queries, 3)
    _check_clouds("the second cloud", points, 3)
    if (len(queries), queries.dtype, queries.device) != (len(points), points.dtype, points.device):
        raise ValueError("both clouds must have the same batch size, dtype and device")
    return kernels_for(points).nearest(queries.detach(), points.detach())


def nearest_squared(queries: Tensor, points: Tensor) -> Tensor:
    """Return the differentiable squared distance from each query to its nearest point: (B, M)."""
    return (queries - gather_points(points, nearest(queries, points))).square().sum(2)


def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    """Eq. 4, one value a pair of clouds: (B, M, 3), (B, N, 3) → (B,)."""
    return nearest_squared(a, b).mean(1) + nearest_squared(b, a).mean(1)


def farthest_point_sample(x: Tensor, n: int) -> Tensor:
    """Index n points, from point 0 on, each the farthest from those before: (B, N, 3) → (B, n)."""
    _check_clouds("x", x, 3)
    if not torch.compiler.is_exporting() and not 1 <= n <= x.shape[1]:
        raise ValueError(f"n must be between 1 and the {x.shape[1]} points of a cloud, not {n}")
    with torch.no_grad():
        return kernels_for(x).farthest(x.detach(), n)


def window_moments(centres: Tensor, points: Tensor, counts: Tensor, reach: float) -> Tensor:
    """Sum w, w d and w d dᵀ over the steps d from each centre to a cloud's first `counts` points.

    (B, M, 3), (B, N, 3) and (B,) → (B, M, 13). The weight w is (1 − |d|² / reach²)⁴ within reach.
    """
    _check_clouds("centres", centres, 3)
    _check_clouds("points", points, 3)
    if not centres.shape[0] == points.shape[0] == counts.shape[0]:
        raise ValueError("centres, points and counts must have the same batch size")
    return kernels_for(points).window_moments(centres.detach(), points.detach(), counts, reach)
