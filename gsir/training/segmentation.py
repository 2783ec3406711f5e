"""Fine-tuning for part segmentation from few labels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gsir.data.store import Index, Shapes
from gsir.data.views import Draws, augmented, stretch_parts
from gsir.nn import Encoder
from gsir.nn.losses import soft_iou_loss
from gsir.nn.models import Segmenter
from gsir.params.segment import Segment
from gsir.seeds import derive_seed
from gsir.training.loop import Task


class Batch(NamedTuple):
    points: Tensor
    categories: Tensor
    parts: Tensor


def draw_labelled(index: Index, percent: float, draw: str, seed: int) -> np.ndarray:
    """Choose the training shapes whose labels may be used: at least one from each group drawn."""
    rows = np.random.default_rng(derive_seed(seed, "labels")).permutation(index.rows("train"))
    groups = [rows]
    if draw == "per_category":
        groups = [rows[index.labels[rows] == label] for label in range(len(index.classes))]
    chosen = [group[: max(1, round(len(group) * percent / 100))] for group in groups]
    return np.sort(np.concatenate(chosen))


class Segmentation(Task):
    def __init__(
        self, shapes: Shapes, rows: np.ndarray, encoder: Encoder, params: Segment, seed: int
    ) -> None:
        super().__init__(shapes, rows)
        torch.manual_seed(seed)
        self.params = params
        self.network = Segmenter(encoder, shapes.index.parts, params.head_width)

    def labelled_views(self, rows: np.ndarray, draws: Draws) -> Batch:
        params, size = self.params, self.params.points
        points, order = augmented(*self.clouds(rows), params.augment, size, draws)
        points, parts = points[:, :size], self.tensor(self.shapes.parts(rows))
        parts = parts.gather(1, order[:, :size])
        if params.part_scale > 1:
            count = self.network.foreign.shape[1]
            points = stretch_parts(points, parts, count, params.part_scale, draws)
        return Batch(points, self.tensor(self.shapes.index.labels[rows]), parts)

    def losses(self, *batches: Batch) -> Tensor:
        """Return each batch's loss, from one pass so that they share the norms' statistics."""
        points, categories, _ = map(torch.cat, zip(*batches, strict=True))
        all_logs = self.network(points, categories).log_softmax(2)
        losses = []
        for logs, batch in zip(all_logs.chunk(len(batches)), batches, strict=True):
            loss = functional.nll_loss(logs.flatten(0, 1), batch.parts.flatten())
            if weight := self.params.iou_loss:
                own_parts = (~self.network.foreign[batch.categories]).sum(1)
                loss = loss + weight * soft_iou_loss(logs.exp(), batch.parts, own_parts)
            losses.append(loss)
        return torch.stack(losses)

    def forward(self, rows: np.ndarray, draws: Draws) -> Tensor:
        return self.losses(self.labelled_views(rows, draws))
