"""The terms of the pretraining loss.

Each is a module here with a subclass of `Term` named `Loss`, and a weight of the module's name
under `pretrain.loss` in gsir/params/defaults.yaml.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from gsir.params.pretrain import LossSettings
from gsir.training.draws import Draws


class Batch(NamedTuple):
    """Two views of each of B shapes, stacked along the first axis."""

    clouds: Tensor  # (2B, N, 3): the whole augmented clouds
    views: Tensor  # (2B, n, 3): their subsamples
    parts: Sequence[Tensor]  # of `features`, which few terms need joined
    pooled: Tensor  # (2B, 2C)
    some_features: Tensor  # the first few rows of `features`
    keys: Tensor  # (2B, D): `pooled`, projected for the contrast
    labels: Tensor  # (2B,): the shapes' classes
    draws: Draws

    @property
    def features(self) -> Tensor:
        """(2B, n, C); an invariant encoder has fewer rows, for its centres."""
        return torch.cat(list(self.parts), 2)


class Term(nn.Module):
    is_contrastive: ClassVar[bool] = False  # it reads `Batch.keys`
    needs_frame: ClassVar[bool] = False  # it predicts coordinates, which need an aligned encoder

    def __init__(self, channels: int, classes: int, settings: LossSettings) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, batch: Batch) -> Tensor:
        """Return the term's value, before its weight."""
        raise NotImplementedError

    def factor(self) -> Tensor | float:
        """A further weight, which may change between epochs."""
        return 1.0

    def logged(self, name: str, value: Tensor) -> dict[str, Tensor]:
        """Return the columns that the loss curve shows for this term."""
        return {name: value}

    def end_epoch(self, means: Mapping[str, float], contrast: float) -> None:
        """React to an epoch's mean columns, and to its weighted contrastive terms' sum."""
