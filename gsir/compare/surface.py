"""Measures how far points lie from a surface that is known only by a sample of it.

The surface near a point is the convex hull of a few neighbouring samples. That holds for sheets,
wires and foliage alike, and leaves far less sampling noise than the nearest sample does.
"""

from functools import cached_property

import numpy as np
from numba import prange

from gsir import ops
from gsir.compare.outline import as_batch, nearest
from gsir.data.strays import lengths
from gsir.ops.cpu.kernel import Kernel

# Samples in a patch. More leave fewer holes, but in a sparse cloud they would fill in its details.
LEAST_PATCH, PATCH_SHARE = 10, 0.005
HULL_STEPS = 12


@Kernel
def _hull_offsets(
    queries: np.ndarray, points: np.ndarray, patches: np.ndarray, out: np.ndarray
) -> None:
    """Step from each query to the hull of its patch, by Gilbert's algorithm (1966)."""
    for i in prange(len(queries)):
        qx, qy, qz = queries[i, 0], queries[i, 1], queries[i, 2]
        at = patches[i, 0]
        x, y, z = points[at, 0] - qx, points[at, 1] - qy, points[at, 2] - qz
        for _ in range(HULL_STEPS):
            least = np.float32(np.inf)
            for j in range(patches.shape[1]):
                corner = patches[i, j]
                along = points[corner, 0] * x + points[corner, 1] * y + points[corner, 2] * z
                if along < least:
                    least, at = along, corner
            dx, dy, dz = points[at, 0] - qx - x, points[at, 1] - qy - y, points[at, 2] - qz - z
            gain, square = -(x * dx + y * dy + z * dz), dx * dx + dy * dy + dz * dz
            if gain <= 1e-9:
                break
            share = min(gain, square) / square
            x, y, z = x + share * dx, y + share * dy, z + share * dz
        out[i, 0], out[i, 1], out[i, 2] = x, y, z


class Surface:
    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        patch = max(LEAST_PATCH, int(PATCH_SHARE * len(points)))
        # Each point first, and one spare neighbour last.
        self._neighbours = ops.knn(as_batch(points), patch + 1)[0].numpy().astype(np.int32)

    def _offsets(self, queries: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        queries = np.ascontiguousarray(queries, np.float32)
        offsets = np.empty_like(queries)
        _hull_offsets(queries, self.points, np.ascontiguousarray(neighbours[:, :-1]), offsets)
        return offsets

    def offsets(self, queries: np.ndarray) -> np.ndarray:
        """Return the step from each query to the surface."""
        return self._offsets(queries, self._neighbours[nearest(queries, self.points)])

    @cached_property
    def own_gaps(self) -> np.ndarray:
        """Each sample's distance to the surface of the others: what sampling alone leaves."""
        neighbours = self._neighbours[self._neighbours[:, 1]]
        is_itself = neighbours == np.arange(len(neighbours))[:, None]
        others = np.where(is_itself, neighbours[:, -1:], neighbours)
        return lengths(self._offsets(self.points, others))
