"""Brings one cloud into the frame and order that models expect."""

import numpy as np


def normalise(points: np.ndarray) -> np.ndarray:
    """Centre (..., N, 3) on its centroid and scale it to the unit sphere."""
    points = points - points.mean(-2, keepdims=True)
    return np.asarray(
        points / np.linalg.norm(points, axis=-1, keepdims=True).max(-2, keepdims=True)
    )


def to_y_up(points: np.ndarray, up: str) -> np.ndarray:
    """Rotate, never mirror, so that the axis `up` becomes y."""
    return np.roll(points, 1 - "xyz".index(up), axis=-1)


def shuffled_distinct(points: np.ndarray, seed: int) -> np.ndarray:
    """Index the distinct points in a random order that does not depend on the order given."""
    order = np.lexsort(points.T)
    differs = np.r_[True, np.diff(points[order], axis=0).any(1)]
    return np.random.default_rng(seed).permutation(order[differs])
