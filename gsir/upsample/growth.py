"""Adds evenly spaced points to a cloud, on the surface that a projector finds in it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from gsir.data.clouds import Frame
from gsir.heads.projector import PATCH, SUPPORT, Projector, Surfels
from gsir.ops.cpu.spacing import cell_centroids, thin
from gsir.saved.subsets import evaluating
from gsir.upsample.cells import split_into_cells

ROWS_AT_ONCE = 1024  # keeps a layer's output in the processor's cache
ROWS_AT_ONCE_ON_GPU = 65_536
CELL_OUTPUT, SMALLEST_CELL = 131_072, 512  # points; the first bounds each thread's memory
CANDIDATES, NEIGHBOURS, CELL_NEIGHBOURS = 10, 16, 9  # of a point
SMOOTHINGS = 20
# More of Lloyd's steps, or a longer reach in spacings, carry points over edges and rims.
LLOYD_STEPS, OVERSHOOT, REACH = 3, 1.7, 0.9


def _tree(points: np.ndarray) -> KDTree:
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def _near(tree: KDTree, queries: np.ndarray, count: int) -> np.ndarray:
    """Index each query's nearest points, in order. A tiny cloud repeats its farthest."""
    ranks = np.arange(1, count + 1).clip(max=tree.n)
    return np.asarray(tree.query(queries, ranks, workers=torch.get_num_threads())[1])


def _rows(columns: Tensor) -> np.ndarray:
    return columns.T.contiguous().cpu().numpy()


class Surface:
    """What a projector makes of distinct float32 points."""

    def __init__(self, network: Projector, points: np.ndarray, device: torch.device) -> None:
        self._network, self._device, self._tree = network, device, _tree(points)
        self._at_once = ROWS_AT_ONCE if device.type == "cpu" else ROWS_AT_ONCE_ON_GPU
        self.near = _near(self._tree, points, PATCH)
        columns = self._columns(points)
        fits = [network.fit(columns, near) for near in self._batches(self.near)]
        *vectors, features = zip(*fits, strict=True)
        self._surfels = Surfels._make([*(torch.cat(x, 1) for x in vectors), torch.cat(features)])

    def _columns(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(rows.T).to(self._device).contiguous()

    def _batches(self, rows: np.ndarray) -> Iterator[Tensor]:
        return map(self._columns, np.array_split(rows, -(-len(rows) // self._at_once)))

    def project(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the surface's point and normal beside each query."""
        near = self._batches(_near(self._tree, queries, SUPPORT))
        results = [
            self._network.project(batch, self._surfels, rows)
            for batch, rows in zip(self._batches(queries), near, strict=True)
        ]
        points, normals = (_rows(torch.cat(each, 1)) for each in zip(*results, strict=True))
        return points, normals


def _spacing(points: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Estimate the side of the square that each point has to itself.

    It is averaged over a few hundred points: chance gaps are to be filled, while a scan that
    thins out with range is to get denser everywhere.
    """
    logs = np.log(np.linalg.norm(points[near[:, 6]] - points, axis=1).clip(1e-9))
    for _ in range(SMOOTHINGS):
        logs = logs[near].mean(1)
    return np.asarray(np.exp(logs) * np.sqrt(np.pi / 6), np.float32)


def _widest_gaps(
    points: np.ndarray, near: np.ndarray, spacing: np.ndarray, is_counted: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Choose places between neighbours, `count` of them beside points that are counted.

    Returns them, and the row of the point that each lies beside.
    """
    # Just short of half way, so that a pair of points offers two places.
    candidates = 0.53 * points[:, None] + 0.47 * points[near[:, 1 : 1 + CANDIDATES]]
    chosen = np.full(count + CANDIDATES * np.count_nonzero(~is_counted), -1)
    thin.serial(points, near, candidates.mT.copy(), spacing, is_counted, count, chosen)
    chosen = chosen[chosen >= 0]
    return candidates.reshape(-1, 3)[chosen], chosen // CANDIDATES


def _relax(
    fixed: np.ndarray, new: np.ndarray, normals: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """Even out the new points by Lloyd's steps within their tangent planes."""
    points = np.vstack([fixed, new])
    near = _near(_tree(points), new, 1 + CELL_NEIGHBOURS)[:, 1:].copy()
    across = np.cross(normals, points[near[:, 0]] - new)
    across /= np.linalg.norm(across, axis=1, keepdims=True).clip(1e-20)
    axes, moves = np.stack([across, np.cross(normals, across)], axis=1), np.empty_like(new)
    for _ in range(LLOYD_STEPS):
        cell_centroids.serial(points, near, axes, REACH * spacing, moves)
        points[len(fixed) :] += OVERSHOOT * moves
    return points[len(fixed) :]


def grow(network: Projector, given: np.ndarray, counted: int, count: int) -> np.ndarray:
    """Return `count` new points among the first `counted` of distinct float32 points.

    The others surround these, and get new points too, so that no cut shows.
    """
    with evaluating(network) as device:
        surface = Surface(network, given, device)
        spacing, parents = _spacing(given, surface.near), np.arange(len(given))
        new, normals, made = given[:0], given[:0], 0
        while made < count:  # each round at most doubles the points
            points, more = np.vstack([given, new]), min(counted + made, count - made)
            near = _near(_tree(points), points, NEIGHBOURS) if made else surface.near
            places, rows = _widest_gaps(points, near, spacing[parents], parents < counted, more)
            parents, made = np.r_[parents, parents[rows]], made + more
            added, added_normals = surface.project(places)
            new, normals = np.vstack([new, added]), np.vstack([normals, added_normals])
            narrowed = spacing[parents[len(given) :]] * (counted / (counted + made)) ** 0.5
            new, normals = surface.project(_relax(given, new, normals, narrowed))
    return new[parents[len(given) :] < counted]


def grow_cloud(network: Projector, points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` new points for distinct ones of any number, unit and origin."""
    most = max(CELL_OUTPUT * len(points) // (len(points) + count), SMALLEST_CELL)
    cells = list(split_into_cells(points, np.arange(len(points)), most))
    shares = np.diff(np.cumsum([0, *map(len, cells)]) * count // len(points))
    tree = _tree(points) if len(cells) > 1 else None

    def grow_cell(cell: np.ndarray, share: int) -> np.ndarray:
        around = np.setdiff1d(_near(tree, points[cell], PATCH), cell) if tree else cell[:0]
        frame = Frame.around(members := points[np.r_[cell, around]])
        return frame.leave(grow(network, frame.enter(members), len(cell), int(share)))

    if len(cells) == 1:
        return grow_cell(cells[0], count)
    # The layers are too small to share out, so each of torch's threads takes whole cells.
    threads = torch.get_num_threads()
    try:
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        with evaluating(network), pool:
            return np.vstack(list(pool.map(grow_cell, cells, shares)))
    finally:
        torch.set_num_threads(threads)
