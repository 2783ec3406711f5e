"""A cheap check on features during pretraining: ridge regression on a few labelled shapes."""

import numpy as np
import torch
from torch.nn import functional

from gsir.data.store import Shapes
from gsir.evaluation.subsets import embed_shapes
from gsir.nn import Encoder

MOST_SHAPES = {"train": 3000, "val": 1000}
RIDGE = 0.003  # a shape, on standardised features


def can_probe(shapes: Shapes) -> bool:
    index = shapes.index
    return len(index.rows("val")) > 0 and len(set(index.labels[index.rows("train")])) > 1


def probe_accuracy(encoder: Encoder, shapes: Shapes, points: int) -> float:
    """Return validation accuracy in percent. Nothing is learnt from it."""
    features, labels = [], []
    for split, most in MOST_SHAPES.items():
        rows = np.sort(np.random.default_rng(0).permutation(shapes.index.rows(split))[:most])
        features.append(torch.from_numpy(embed_shapes(encoder, shapes, rows, points, passes=0)))
        labels.append(torch.from_numpy(shapes.index.labels[rows]))
    spread, mean = torch.std_mean(features[0], dim=0)
    train, val = ((x - mean) / (spread + 1e-6) for x in features)
    targets = functional.one_hot(labels[0]).float()
    normal = train.T @ train + RIDGE * len(train) * torch.eye(train.shape[1])
    scores = val @ torch.linalg.solve(normal, train.T @ targets) + targets.mean(0)
    return 100 * float((scores.argmax(1) == labels[1]).float().mean())
