"""Adds evenly spaced points to a cloud, on the surface that a projector finds in it."""

import numpy as np
import torch
from scipy.spatial import KDTree

from gsir.heads.projector import PATCH, SUPPORT, Projector, Surfels
from gsir.ops.cpu.spacing import cell_centroids, thin
from gsir.saved.subsets import evaluating

ROWS_AT_ONCE = 512  # keeps a layer's output in the processor's cache
ROWS_AT_ONCE_ON_GPU = 65_536
CANDIDATES, NEIGHBOURS = 14, 20
CELL_NEIGHBOURS = 12
SMOOTHINGS = 20
REACH, OVERSHOOT, STEPS = 1.0, 1.7, 5
LAST = 2
FLAT = 1.0


def _near(tree: KDTree, queries: np.ndarray, count: int) -> np.ndarray:
    """Index each query's nearest points, in order. A tiny cloud repeats its farthest."""
    ranks = np.arange(1, count + 1).clip(max=tree.n)
    found = tree.query(queries, int(ranks[-1]), workers=torch.get_num_threads())[1]
    return np.asarray(found if count <= tree.n else found[:, ranks - 1])


def _tree(points: np.ndarray) -> KDTree:
    return KDTree(points, balanced_tree=False, compact_nodes=False)


class Surface:
    """What a projector makes of distinct float32 points."""

    def __init__(self, network: Projector, points: np.ndarray, device: torch.device) -> None:
        self._network, self._device, self._tree = network, device, _tree(points)
        self._rows = ROWS_AT_ONCE if device.type == "cpu" else ROWS_AT_ONCE_ON_GPU
        self.near = _near(self._tree, points, PATCH)
        fits = [network.fit(patches) for patches in self._batches(points[self.near])]
        self._surfels = Surfels(*map(torch.cat, zip(*fits, strict=True)))
        self.normals = self._surfels.normals.cpu().numpy()

    def _batches(self, array: np.ndarray) -> tuple[torch.Tensor, ...]:
        return torch.from_numpy(array).to(self._device).split(self._rows)

    def project(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the surface's point and normal beside each query."""
        near = self._batches(_near(self._tree, queries, SUPPORT))
        results = [
            self._network.project(batch, self._surfels.take(rows))
            for batch, rows in zip(self._batches(queries), near, strict=True)
        ]
        points, normals = (torch.cat(each).cpu().numpy() for each in zip(*results, strict=True))
        return points, normals


def _spacing(points: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Estimate the side of the square that each point has to itself.

    It is averaged over a few hundred points: chance gaps are to be filled, while a scan that
    thins out with range is to get denser everywhere.
    """
    radii = np.linalg.norm(points[near[:, 6]] - points, axis=1)
    logs = np.log(radii.clip(1e-12))
    for _ in range(SMOOTHINGS):
        logs = logs[near].mean(1)
    return np.asarray(np.exp(logs) * np.sqrt(np.pi / 6), np.float32)


def _candidates(points: np.ndarray, normals: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Go nearly half way to each neighbour, within the tangent plane: (N, 3, CANDIDATES)."""
    steps = (points[near[:, 1 : 1 + CANDIDATES]] - points[:, None]).mT
    steps = steps - FLAT * normals[..., None] * (normals[:, None] @ steps)
    return np.ascontiguousarray(points[..., None] + 0.47 * steps)


def _relax(
    fixed: np.ndarray, new: np.ndarray, normals: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """Even out the new points by Lloyd's steps within their tangent planes."""
    points = np.vstack([fixed, new])
    near = np.ascontiguousarray(_near(_tree(points), new, 1 + CELL_NEIGHBOURS)[:, 1:])
    across = np.cross(normals, points[near[:, 0]] - new)
    across /= np.linalg.norm(across, axis=1, keepdims=True).clip(1e-20)
    axes, moves = np.stack([across, np.cross(normals, across)], axis=1), np.empty_like(new)
    for _ in range(STEPS):
        cell_centroids(points, near, axes, REACH * spacing, moves)
        points[len(fixed) :] += OVERSHOOT * moves
    return points[len(fixed) :]


def grow(network: Projector, given: np.ndarray, counted: int, count: int) -> np.ndarray:
    """Return `count` new points among the first `counted` of distinct float32 points.

    The others surround these, and get new points too so that no cut shows.
    """
    with evaluating(network) as device:
        surface = Surface(network, given, device)
        spacing = _spacing(given, surface.near)
        points, normals, parents = given, surface.normals, np.arange(len(given))
        made = 0
        while made < count:  # each round at most doubles the points
            near = _near(_tree(points), points, NEIGHBOURS) if made else surface.near
            candidates, more = _candidates(points, normals, near), min(counted + made, count - made)
            chosen = np.full(more + CANDIDATES * np.count_nonzero(parents >= counted), -1)
            thin.serial(points, near, candidates, spacing[parents], parents < counted, more, chosen)
            rows, columns = np.divmod(chosen[chosen >= 0], CANDIDATES)
            added, added_normals = surface.project(candidates[rows, :, columns])
            parents, made = np.r_[parents, parents[rows]], made + more
            new = np.vstack([points[len(given) :], added])
            new_normals = np.vstack([normals[len(given) :], added_normals])
            wanted = spacing[parents[len(given) :]] * (counted / (counted + made)) ** 0.5
            for _ in range(LAST if made == count else 1):
                new, new_normals = surface.project(_relax(given, new, new_normals, wanted))
            points, normals = np.vstack([given, new]), np.vstack([surface.normals, new_normals])
    return new[parents[len(given) :] < counted]
