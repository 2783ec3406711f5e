"""Teaches a patch decoder on the shapes of a data set."""

import numpy as np
import torch
from torch import Tensor

from gsir.errors import GsirError
from gsir.heads.upsample import Upsampler
from gsir.nn import Backbone
from gsir.ops import chamfer_distance
from gsir.params.upsample import Upsample
from gsir.store.shapes import Shapes
from gsir.training.draws import Draws
from gsir.training.loop import Task
from gsir.training.views import augmented


def check_encoder(encoder: Backbone) -> None:
    if encoder.pose != "aligned":  # its features could not say which way to move a point
        raise GsirError("upsample.encoder must name an encoder whose pose is aligned")


class Upsampling(Task):
    def __init__(
        self,
        shapes: Shapes,
        rows: np.ndarray,
        encoder: Backbone,
        params: Upsample,
        rate: int,
        seed: int,
    ) -> None:
        super().__init__(shapes, rows)
        check_encoder(encoder)
        torch.manual_seed(seed)
        self.params, self.network = params, Upsampler(encoder, rate, params.refinements)

    def forward(self, rows: np.ndarray, draws: Draws) -> dict[str, Tensor]:
        size = self.params.points
        target = augmented(*self.clouds(rows), self.params.augment, size, draws).points[:, :size]
        dense = self.network(target[:, : size // self.network.rate])
        return {"loss": 1e4 * chamfer_distance(dense, target).mean()}
