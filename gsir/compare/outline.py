"""A shape's points in a frame of its own, which its pose, units and sampling barely move."""

from dataclasses import dataclass

import numpy as np
import torch

from gsir import ops
from gsir.data.strays import lengths

FRAME_POINTS = 1024
LANDMARKS = 128
DENSITY_REACH = 0.6  # in radii
QUANTILES = (np.arange(24) + 0.5) / 24
PROPORTIONS_SLACK = 0.065  # 400 pairs of 512-point samples of one surface stayed under 0.06


@dataclass(frozen=True, eq=False)
class Outline:
    """Centred, on its principal axes, and with a root-mean-square radius of 1."""

    stored: np.ndarray  # (n, 3) in random order; float16, as a whole collection is held
    landmarks: np.ndarray  # (LANDMARKS, 3); any first few are evenly spread, and reach every tip
    extents: np.ndarray  # the deviation along each axis, ascending
    radii: np.ndarray  # QUANTILES of the distance from the centre

    def __len__(self) -> int:
        return len(self.stored)

    def points(self, count: int | None = None) -> np.ndarray:
        return self.stored[:count].astype(np.float32)

    def resembles(self, other: "Outline") -> bool:
        """Rule most pairs out by their proportions, with no alignment."""
        radial = np.abs(self.radii - other.radii).mean()
        return bool(radial + lengths(self.extents - other.extents) / 2 <= PROPORTIONS_SLACK)


def as_batch(points: np.ndarray) -> torch.Tensor:
    """Make (..., 3) one cloud for `ops`."""
    return torch.from_numpy(np.ascontiguousarray(points, np.float32).reshape(1, -1, 3))


def nearest(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Index the point nearest to each of (..., 3)."""
    return ops.nearest(as_batch(queries), as_batch(points)).numpy().reshape(queries.shape[:-1])


def _even_weights(points: np.ndarray) -> np.ndarray:
    """Weigh each point against the density around it, so that dense patches do not pull a frame."""
    cloud, reach = as_batch(points), DENSITY_REACH * float(np.sqrt(points.var(0).sum()))
    density = ops.window_moments(cloud, cloud, torch.tensor([len(points)]), reach)[0, :, 0]
    weights = 1 / density.double().numpy()
    return np.asarray(weights / weights.sum())


def outline(points: np.ndarray) -> Outline:
    """`points` are distinct, in random order, and about the unit sphere."""
    first = points[:FRAME_POINTS]
    weights = _even_weights(first)
    centre = weights @ first
    variances, axes = np.linalg.eigh((first - centre).T * weights @ (first - centre))
    axes[:, 0] *= np.sign(np.linalg.det(axes))  # never a mirror
    framed = (points - centre) @ axes / np.sqrt(variances.sum())
    first = framed[:FRAME_POINTS].astype(np.float32)
    spread = ops.farthest_point_sample(as_batch(first), min(LANDMARKS, len(first)))[0].numpy()
    extents = np.sqrt(variances.clip(0) / variances.sum())
    radii = np.quantile(lengths(first), QUANTILES, weights=weights, method="inverted_cdf")
    return Outline(framed.astype(np.float16), first[spread], extents, radii)
