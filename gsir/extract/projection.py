"""Finds the directions of pooled features that tell shapes apart and that defects move least.

It reads no labels. The result suits any linear tool or distance, standardised or not.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.linalg import eigh

from gsir.errors import GsirError
from gsir.progress import track
from gsir.saved.model import Model, Projection
from gsir.saved.processes import own_part, summed
from gsir.store.shapes import Shapes
from gsir.training.defects import with_defects
from gsir.training.draws import Draws

MOST_SHAPES, SHAPES_AT_ONCE = 6000, 250
DEFECTS = 0.25
RESAMPLING = 4  # its weight beside the defects, which move features far more


def projection_from(
    clean: np.ndarray, spoilt: np.ndarray, halved: np.ndarray, dimensions: int, nuisance: float
) -> Projection:
    """Whiten by the covariance plus `nuisance` times that of the copies' changes, and truncate."""
    mean, spread = clean.mean(0), clean.std(0, dtype=float)
    spread += 0.01 * spread.mean() + 1e-9  # a channel that hardly fires says little

    def moments(steps: np.ndarray) -> np.ndarray:
        steps = steps / spread
        return np.asarray(steps.T @ steps / len(steps))

    signal = moments(clean - mean)
    noise = moments(spoilt - clean) + RESAMPLING * moments(halved - clean)
    total = signal + nuisance * noise + np.eye(len(mean))  # so that faint directions stay faint
    shares, directions = eigh(signal, total)
    shares, directions = shares[-dimensions:], directions[:, -dimensions:]
    # A random turn evens out the variances, so that standardising keeps the directions' weights.
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(dimensions, dimensions)))[0]
    matrix = directions @ turn / spread[:, None] / np.sqrt(max(shares.mean(), 1e-12))
    return Projection(mean, matrix.astype(np.float32))


def _spoilt(shapes: Shapes, rows: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    draws = Draws(seed, len(rows), slice(None), torch.device("cpu"))
    stored = torch.from_numpy(shapes.points(rows)), torch.from_numpy(shapes.counts[rows])
    points, _, counts = with_defects(*stored, DEFECTS, draws)
    return (cloud[:count].numpy() for cloud, count in zip(points, counts, strict=True))


def fit_projection(model: Model, shapes: Shapes, dimensions: int, nuisance: float) -> Projection:
    """Fit to training shapes. Each process embeds a share of them, and all get the result."""
    if dimensions > model.width:
        raise GsirError(f"extract.dimensions must be at most the encoder's {model.width} features")
    rows = np.sort(np.random.default_rng(0).permutation(shapes.index.rows("train"))[:MOST_SHAPES])
    features = np.zeros((3, len(rows), model.width), np.float32)
    for start in track(own_part(range(0, len(rows), SHAPES_AT_ONCE)), "projecting"):
        block = slice(start, start + SHAPES_AT_ONCE)
        clean = list(shapes.clouds(rows[block]))
        halved = (cloud[: len(cloud) // 2] for cloud in clean)
        copies = clean, _spoilt(shapes, rows[block], start), halved
        features[:, block] = [model.embed(clouds) for clouds in copies]
    clean_features, spoilt_features, halved_features = summed(features)
    return projection_from(clean_features, spoilt_features, halved_features, dimensions, nuisance)
