"""A model as one torch module, for users' own loops and for export."""

import os

import numpy as np
import torch
from torch import Tensor, nn

from gsir.data.clouds import TO_Y_UP, thin
from gsir.inference.loaded import LoadedModel
from gsir.inference.reading import Axis, Reading
from gsir.inference.shipped import DEFAULT_MODEL
from gsir.nn import Backbone
from gsir.ops import gather_points, lesser
from gsir.saved import size
from gsir.saved.model import Model

MOST_POINTS = 2048  # taken of a cloud; the tables of random draws grow with their square


def _shuffles(seeds: list[int], most: int) -> Tensor:
    """Tabulate NumPy's permutation of each count from 1 to `most`, which no graph can draw."""
    counts = range(1, most + 1)
    rows = [[np.random.default_rng(seed).permutation(n) for n in counts] for seed in seeds]
    return torch.from_numpy(np.stack([np.concatenate(row, dtype=np.int16) for row in rows]))


def _choices(seed: int, count: int) -> Tensor:
    """Tabulate which `count` points are kept of `count`, of `count` + 1, and so on to twice it."""
    rows = [thin(np.arange(total), count, seed) for total in range(count, 2 * count + 1)]
    return torch.from_numpy(np.stack(rows, dtype=np.int16))


def _in_canonical_order(points: Tensor) -> Tensor:
    for axis in range(3):
        points = gather_points(points, points[..., axis].sort(dim=1, stable=True).indices)
    return points


class FeatureModule(nn.Module):
    """Gives clouds (B, N, 3) in any units and position the features (B, D) that `embed` does.

    It keeps strays and repeated points, and takes another sample of a large cloud.
    `encoder` describes each point of a prepared cloud, and `network` adds the task's head, if any.
    """

    shuffles: Tensor
    choices: Tensor
    turn: Tensor
    mean: Tensor | None
    matrix: Tensor | None
    frequencies: Tensor

    def __init__(self, model: Model, up: str) -> None:
        super().__init__()
        self.network, self.settings = model.network, model.preprocessing
        self.most_points = min(self.settings.sample, MOST_POINTS)
        seeds = [self.settings.seed, *range(1, self.settings.passes)]
        self.register_buffer("shuffles", _shuffles(seeds, self.most_points), persistent=False)
        self.register_buffer("choices", _choices(seeds[0], self.most_points), persistent=False)
        mean, matrix = model.projection or (None, None)
        constants = {"turn": TO_Y_UP[up], "frequencies": size.FREQUENCIES}
        for name, array in (constants | {"mean": mean, "matrix": matrix}).items():
            self.register_buffer(name, None if array is None else torch.tensor(array).float())

    @property
    def encoder(self) -> Backbone:
        return self.network if isinstance(self.network, Backbone) else self.network.encoder

    def forward(self, points: Tensor) -> Tensor:
        if points.ndim != 3 or points.shape[2] != 3:
            raise ValueError(f"points must be (B, N, 3), not {tuple(points.shape)}")
        total = points.shape[1]
        count = lesser(total, self.most_points)
        places = torch.arange(count, device=points.device)
        orders = self.shuffles[:, count * (count - 1) // 2 + places].long()
        # Not a matrix product, which a host may have allowed to round.
        points = _in_canonical_order((points[..., None] * self.turn).sum(2))
        spaced = lesser(total, 2 * self.most_points)  # more are first thinned evenly
        chosen = self.choices.flatten()[(spaced - count) * self.most_points + orders[0]]
        points = points[:, chosen.long() * total // spaced]
        points = points - points[:, :1]  # so that a far cloud's mean is precise
        points = points - points.mean(1, keepdim=True)
        radii = points.square().sum(2, keepdim=True).amax(1, keepdim=True).sqrt()
        passes = torch.cat([places[None], orders[1:]])
        sizes = [self.settings.points << i for i in range(1 + self.settings.doublings)]
        features = torch.stack([self._pooled(points / radii, passes, n) for n in sizes]).mean(0)
        if self.mean is not None and self.matrix is not None:
            features = (features - self.mean) @ self.matrix
        if not self.settings.size:
            return features
        logs = radii[:, 0].log()
        phases = logs * self.frequencies
        return torch.cat([features, phases.sin(), phases.cos(), logs], 1)

    def _pooled(self, points: Tensor, passes: Tensor, usual: int) -> Tensor:
        """Average over the subsets of `gsir.saved.subsets.cover`."""
        batch, count, _ = points.shape
        length = lesser(count, usual)
        starts = torch.arange((count + usual - 1) // usual, device=points.device) * length
        places = starts[:, None] + torch.arange(length, device=points.device)
        subsets = passes.repeat(1, 2)[:, places].flatten(0, 1)
        features = self.encoder.describe(points[:, subsets].flatten(0, 1), length / usual)
        return features.unflatten(0, (batch, subsets.shape[0])).mean(1)


def load_module(
    name_or_path: str | os.PathLike[str] = DEFAULT_MODEL, up: Axis | None = None
) -> FeatureModule:
    """Load a model as a torch module, on the CPU and in evaluation mode. `up` is as for `embed`."""
    up_axis = Reading(up).up  # checks it
    loaded = LoadedModel.find(name_or_path)
    model = loaded.model_for(up_axis)
    return FeatureModule(model, up_axis or model.data_up or "y").cpu().eval()
