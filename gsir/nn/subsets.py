"""Runs a network on whole shapes, one subset of the training density at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gsir.data.store import Shapes
from gsir.nn import Encoder, pool

POINTS_AT_ONCE = 8192  # keeps a layer's output in the processor's cache


class Subsets(NamedTuple):
    rows: np.ndarray  # (S,) the shape of each subset
    indices: np.ndarray  # (S, size) its points' places in that shape
    points: Tensor  # (S, size, 3)


@contextmanager
def evaluating(network: nn.Module) -> Iterator[torch.device]:
    was_training = network.training
    try:
        with torch.no_grad():
            yield next(network.eval().parameters()).device
    finally:
        network.train(was_training)


def cover(count: int, size: int, passes: int) -> np.ndarray:
    """Index subsets of min(size, count) distinct points that cover a shape `passes` times.

    Points are stored in random order, so the first pass takes them as they come. With no passes,
    only its first subset is returned.
    """
    size = min(size, count)
    places = np.arange(-(-count // size) * size).reshape(-1, size) % count
    orders = (np.random.default_rng(seed).permutation(count) for seed in range(1, passes))
    return np.vstack([places, *(order[places] for order in orders)]) if passes else places[:1]


def subset_batches(shapes: Shapes, rows: np.ndarray, size: int, passes: int) -> Iterator[Subsets]:
    """Yield whole shapes' subsets. A short shape goes in at its own size, never padded."""
    sizes = np.minimum(shapes.counts[rows], size)
    for own_size in np.unique(sizes):
        group, pending = rows[sizes == own_size], []
        for row in group:
            indices = cover(int(shapes.counts[row]), size, passes)
            pending.append((np.full(len(indices), row), indices, shapes.points([row])[0][indices]))
            if row == group[-1] or sum(item[1].size for item in pending) >= POINTS_AT_ONCE:
                owners, places, points = map(np.concatenate, zip(*pending, strict=True))
                yield Subsets(owners, places, torch.from_numpy(points))
                pending = []


def embed_shapes(
    encoder: Encoder, shapes: Shapes, rows: np.ndarray, size: int, passes: int
) -> np.ndarray:
    """Return the pooled features of the ascending `rows`, each averaged over its subsets."""
    features = np.empty((len(rows), 2 * encoder.channels), np.float32)
    with evaluating(encoder) as device:
        for batch in subset_batches(shapes, rows, size, passes):
            pooled = pool(encoder(batch.points.to(device))).cpu().numpy()
            for row in np.unique(batch.rows):
                features[np.searchsorted(rows, row)] = pooled[batch.rows == row].mean(0)
    return features
