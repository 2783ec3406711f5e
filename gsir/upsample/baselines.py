"""Upsamplers that learn nothing. Each thins candidates and the input by farthest point."""

import numpy as np
import torch
from torch import Tensor

from gsir.ops import farthest_point_sample, knn

NEIGHBOURS = 8


def evenly(points: np.ndarray, count: int) -> np.ndarray:
    """Thin float32 points to `count` by farthest-point sampling."""
    return np.asarray(points[farthest_point_sample(torch.from_numpy(points)[None], count)[0]])


def _steps(points: np.ndarray, rate: int) -> Tensor:
    """Return the steps from each point to itself and its neighbours, (N, 1 + k, 3)."""
    cloud = torch.from_numpy(points)
    return cloud[knn(cloud[None], 1 + max(NEIGHBOURS, 2 * rate))[0]] - cloud[:, None]


def _half_way(points: np.ndarray, steps: Tensor, rate: int) -> np.ndarray:
    candidates = (points[:, None] + steps.numpy() / 2).reshape(-1, 3)
    return evenly(candidates, min(rate * len(points), len(candidates)))


def midpoints(points: np.ndarray, rate: int) -> np.ndarray:
    """The candidates lie half way to each neighbour."""
    return _half_way(points, _steps(points, rate), rate)


def tangent_planes(points: np.ndarray, rate: int) -> np.ndarray:
    """The midpoints are first moved onto their point's tangent plane, from principal axes."""
    steps = _steps(points, rate)
    centred = steps - steps.mean(1, keepdim=True)
    normals = torch.linalg.eigh(centred.mT @ centred).eigenvectors[..., :1]
    return _half_way(points, steps - steps @ normals @ normals.mT, rate)


BASELINES = {"midpoints": midpoints, "tangent_planes": tangent_planes}
