"""Scores upsampling against the full cloud, beside the baseline of repeating the input."""

import numpy as np
import torch
from torch import Tensor

from gsir.data.clouds import normalise
from gsir.heads.projector import Projector
from gsir.heads.upsample import Upsampler
from gsir.ops import chamfer_distance, nearest_squared
from gsir.progress import track
from gsir.saved.subsets import POINTS_AT_ONCE, evaluating
from gsir.store.shapes import Shapes
from gsir.upsample.densify import densify


def full_rows(shapes: Shapes, split: str, points: int) -> np.ndarray:
    """The shapes that have enough distinct points: repeats would flatter every method."""
    rows = shapes.index.rows(split)
    return np.asarray(rows[shapes.counts[rows] >= points])


def upsample_rows(
    network: Upsampler | Projector, shapes: Shapes, rows: np.ndarray, points: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the input, the output and the target, whose first points are the input."""
    with evaluating(network) as device:
        target = torch.from_numpy(normalise(shapes.points(rows)[:, :points])).to(device)
        sparse = target[:, : points // network.rate].contiguous()
        if isinstance(network, Upsampler):
            return sparse, network(sparse), target
        dense = [densify(network, x, "y", len(x), network.rate) for x in sparse.cpu().numpy()]
        return sparse, torch.from_numpy(np.stack(dense)).to(target), target


def distances(sparse: Tensor, dense: Tensor, target: Tensor) -> dict[str, Tensor]:
    """Return one value a shape for each score."""
    to_target, to_output = nearest_squared(dense, target), nearest_squared(target, dense)
    return {
        "chamfer_x1e4": 1e4 * (to_target.mean(1) + to_output.mean(1)),
        "repeat_chamfer_x1e4": 1e4 * chamfer_distance(sparse, target),
        "held_out_x1e4": 1e4 * to_output[:, sparse.shape[1] :].mean(1),
        "hausdorff_x1e2": 1e2 * to_target.amax(1).maximum(to_output.amax(1)).sqrt(),
    }


def score_upsampling(
    network: Upsampler | Projector, shapes: Shapes, rows: np.ndarray, points: int
) -> dict[str, float]:
    step = max(1, POINTS_AT_ONCE * network.rate // points)
    batches = [
        distances(*upsample_rows(network, shapes, rows[start : start + step], points))
        for start in track(range(0, len(rows), step), "scoring")
    ]
    return {
        name: round(float(torch.cat([b[name] for b in batches]).mean()), 3) for name in batches[0]
    }
