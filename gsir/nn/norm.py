"""Batch norm for layers that know their batch's sums without ever holding the batch."""

import torch
from torch import Tensor, nn

from gsir.nn.ranks import sum_over_ranks, world_size
from gsir.ops import scale_relu


class SummedNorm(nn.BatchNorm1d):
    """A `BatchNorm1d` and the ReLU after it, with statistics shared by all ranks."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def signs(self) -> Tensor:
        """±1 for each channel: the norm and ReLU never fall as sign · input rises."""
        return torch.ones_like(self.weight).masked_fill(self.weight < 0, -1)

    def scale_and_shift(
        self, pivot: Tensor, sums: Tensor | None, count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the scale and shift that normalise x − pivot.

        In training, `sums` holds Σ(x − pivot) and Σ(x − pivot)² over `count` values. A pivot near
        the values keeps float32 sums precise however far from zero they lie.
        """
        if self.training:
            assert sums is not None
            offset, variance = self._track(pivot, sums / count, count)
        else:
            offset, variance = pivot - self.running_mean, self.running_var
        scale = self.weight * (variance + self.eps).rsqrt()
        return scale, torch.addcmul(self.bias, offset, scale)

    def _track(self, pivot: Tensor, moments: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Return pivot − mean and the variance, given this rank's moments about its pivot."""
        first, second = moments
        offset, variance = -first, (second - first.square()).clamp_min(0)
        if (ranks := world_size()) > 1:  # the spread within ranks, plus that between them
            # Pivots and moments are averaged apart, so that no small term meets a large one.
            mean_pivot, mean_first = sum_over_ranks(torch.stack([pivot, first])) / ranks
            offset = (pivot - mean_pivot) - mean_first
            variance = sum_over_ranks(variance + (offset + first).square()) / ranks
        count *= ranks
        with torch.no_grad():
            self.running_mean.lerp_(pivot - offset, self.momentum)
            self.running_var.lerp_(variance * (count / max(count - 1, 1)), self.momentum)
            self.num_batches_tracked += 1
        return offset, variance

    def forward(self, x: Tensor) -> Tensor:
        """Normalise and rectify (..., C)."""
        rows = x.flatten(0, -2)
        pivot = rows[0].detach()
        rows = rows - pivot
        sums = torch.stack([rows.sum(0), rows.square().sum(0)])
        return scale_relu(rows, *self.scale_and_shift(pivot, sums, len(rows))).view(x.shape)
