"""Segmentation that also learns from a teacher's guesses on the shapes without part labels."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from gsir.data.store import Shapes
from gsir.data.views import Draws, augmented
from gsir.nn import Encoder
from gsir.ops import gather_points
from gsir.params.segment import Segment
from gsir.training.segmentation import Batch, Segmentation

WAIT = 0.3  # the share of steps before the teacher's guesses are worth learning
FOLLOW = 0.01  # how far the teacher moves towards the network in a step


class SelfTraining(Segmentation):
    """The teacher is a running mean of the network, and sees each shape as it is stored."""

    done: Tensor

    def __init__(
        self, shapes: Shapes, rows: np.ndarray, encoder: Encoder, params: Segment, seed: int
    ) -> None:
        super().__init__(shapes, rows, encoder, params, seed)
        self.unlabelled = np.setdiff1d(shapes.index.rows("train"), rows)
        # Twice the stretch, so that the network has something to learn from the teacher's view.
        self.harder = params.augment.model_copy(update={"scale": 2 * params.augment.scale - 1})
        self.teacher = deepcopy(self.network).requires_grad_(False)
        self.register_buffer("done", torch.tensor(0))

    @torch.no_grad()
    def guessed_views(self, draws: Draws) -> Batch:
        rows, size = (
            self.unlabelled[draws.choice(len(self.unlabelled)).tolist()],
            self.params.points,
        )
        clouds, counts = (
            self.tensor(self.shapes.points(rows)),
            self.tensor(self.shapes.counts[rows]),
        )
        points, order = augmented(clouds, counts, self.harder, size, draws)
        categories = self.tensor(self.shapes.index.labels[rows])
        logits = self.teacher.eval()(gather_points(clouds, order[:, :size]), categories)
        return Batch(points[:, :size], categories, logits.argmax(2))

    def forward(self, rows: np.ndarray, draws: Draws) -> Tensor:
        states = self.teacher.state_dict().values(), self.network.state_dict().values()
        for mean, latest in zip(*states, strict=True):
            if mean.is_floating_point():
                mean.lerp_(latest, FOLLOW)
        self.done += 1
        if self.done < WAIT * self.params.steps or not len(self.unlabelled):
            return super().forward(rows, draws)
        labelled, guessed = self.losses(self.labelled_views(rows, draws), self.guessed_views(draws))
        return (labelled + self.params.self_training * guessed)[None]
