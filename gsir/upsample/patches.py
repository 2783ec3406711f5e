"""Runs a patch decoder on a cloud, one patch of its training density at a time."""

import numpy as np

from gsir.data.clouds import TO_Y_UP, Frame, canonical_order
from gsir.heads.upsample import Upsampler
from gsir.saved.subsets import in_batches
from gsir.upsample.cells import split_into_cells


def _patches(points: np.ndarray, size: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return patches of `size` points, and the cell with which each begins.

    The cells share out the cloud. The rest of a patch surrounds its cell, to hide the cut.
    """
    rows = np.arange(len(points))
    if len(points) <= size:
        return rows[None], [rows]
    from scipy.spatial import KDTree  # slow to import

    cells = list(split_into_cells(points, rows, max(1, size // 2)))
    centres = [points[cell].mean(0) for cell in cells]
    around = KDTree(points, balanced_tree=False).query(centres, size, workers=-1)[1]
    patches = [
        np.r_[cell, near[~np.isin(near, cell)]][:size]
        for cell, near in zip(cells, around, strict=True)
    ]
    return np.stack(patches), cells


def _new_points(network: Upsampler, points: np.ndarray, up: str, size: int) -> np.ndarray:
    """Return the network's new points beside each given one: (n, rate − 1, 3)."""
    order, first = canonical_order(points, up)
    distinct = points[order[first]]
    patches, cells = _patches(distinct @ TO_Y_UP[up], size)  # the same cuts for any up axis
    frames = [Frame.around(distinct[patch], up) for patch in patches]
    # A sparse cloud shrinks until its points lie as close as those that the network knows.
    shrink = np.sqrt(patches.shape[1] / size, dtype=np.float32)
    stacks = (
        frame.enter(distinct[patch])[None] * shrink
        for frame, patch in zip(frames, patches, strict=True)
    )
    new = np.empty((len(distinct), network.rate - 1, 3))
    outputs = in_batches(network, network, stacks)
    for frame, cell, output in zip(frames, cells, outputs, strict=True):
        added = output[0, patches.shape[1] :].unflatten(0, (-1, network.rate - 1))
        new[cell] = frame.leave(added[: len(cell)].numpy() / shrink)
    twins = np.empty(len(points), int)
    twins[order] = np.cumsum(first) - 1
    return new[twins]


def decode(network: Upsampler, points: np.ndarray, up: str, size: int, rate: int) -> np.ndarray:
    """Return `points` followed by new ones. A rate other than the network's takes more passes."""
    wanted = rate * len(points)
    while len(points) < wanted:
        new = _new_points(network, points, up, size).reshape(-1, 3)
        if len(new) > wanted - len(points):
            order = canonical_order(new, up)[0]
            new = new[np.random.default_rng(0).permutation(order)[: wanted - len(points)]]
        points = np.vstack([points, new])
    return points
