"""Algorithm 1: learning the encoder from two views of each shape."""

import logging
from importlib import import_module

import numpy as np
import torch
from torch import Tensor, nn

from gsir.errors import GsirError
from gsir.nn.layers import projection_head
from gsir.params.pretrain import Recipe
from gsir.pretrain.encoders import make_encoders
from gsir.pretrain.losses import Batch, Term
from gsir.seeds import derive_seed
from gsir.store.shapes import Shapes
from gsir.training.draws import Draws
from gsir.training.loop import Schedule, Task, fit_batch
from gsir.training.probe import can_probe, probe_accuracy
from gsir.training.views import augmented, subsample, up_directions

logger = logging.getLogger(__name__)

SCORED_POINTS = 32  # a view; neighbouring points say much the same, and each costs a head's pass


class Pretraining(Task):
    probes: Tensor

    def __init__(self, shapes: Shapes, recipe: Recipe, seed: int) -> None:
        splits = ["train", "val"] if recipe.use_val else ["train"]
        super().__init__(shapes, shapes.index.rows(*splits))
        if len(self.rows) < 2:
            raise GsirError(f"{shapes.path} has one training shape; pretraining needs at least two")
        self.recipe, self.view_points = recipe, recipe.encoder.view_points
        steps = recipe.epochs * (len(self.rows) // fit_batch(recipe.batch_size, len(self.rows)))
        self.schedule = Schedule("pretrain", derive_seed(seed, "pretrain"), steps, recipe)
        torch.manual_seed(self.schedule.seed)
        self.encoder, control = make_encoders(recipe.encoder, bool(shapes.index.up), recipe.key)
        self.encoders = {"scratch": control, "pretrained": self.encoder}
        self.weights = {name: weight for name, weight in recipe.loss.weights.items() if weight}
        self._add_losses()
        self.register_buffer("probes", torch.full((recipe.epochs,), torch.nan))

    def _add_losses(self) -> None:
        kinds: dict[str, type[Term]] = {
            name: import_module(f"gsir.pretrain.losses.{name}").Loss for name in self.weights
        }
        for name, kind in kinds.items():
            if kind.needs_frame and self.encoder.pose != "aligned":
                raise GsirError(
                    f"{self.recipe.key}: the weight of {name} must be 0, since that loss predicts "
                    f"coordinates and the pose is {self.encoder.pose}"
                )
        channels, settings = self.encoder.channels, self.recipe.loss
        self._contrastive = [name for name, kind in kinds.items() if kind.is_contrastive]
        width = settings.projection if self._contrastive else 0
        self.shape_head = projection_head(2 * channels, width)
        classes = len(self.shapes.index.classes)
        self.losses = {name: kind(channels, classes, settings) for name, kind in kinds.items()}
        self._registered = nn.ModuleDict(self.losses)
        self.terms = ("loss", *self._columns(dict.fromkeys(self.losses, torch.zeros(()))))

    def _columns(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        logged = (self.losses[name].logged(name, value) for name, value in values.items())
        return {column: value for columns in logged for column, value in columns.items()}

    def _encode(self, rows: np.ndarray, draws: Draws) -> Batch:
        augment, stored = self.recipe.augment, self.clouds(rows)
        pair = [augmented(*stored, augment, self.view_points, draws) for _ in range(2)]
        clouds, _, counts = map(torch.cat, zip(*pair, strict=True))
        views = subsample(clouds, self.view_points, self.recipe.sampler)
        first, second = (up_directions(self.encoder.pose, augment, draws) for _ in range(2))
        up = None if first is None or second is None else torch.cat([first, second])
        counts = counts.clamp_max(self.view_points)
        parts, pooled, some_features = self.encoder.summary(views, up, counts, SCORED_POINTS)
        keys = self.shape_head(pooled[:, None])[:, 0]
        labels = self.tensor(self.shapes.index.labels[rows]).repeat(2)
        return Batch(clouds, views, parts, pooled, some_features, keys, labels, draws)

    def forward(self, rows: np.ndarray, draws: Draws) -> dict[str, Tensor]:
        batch = self._encode(rows, draws)
        values = {name: term(batch) for name, term in self.losses.items()}
        weighted = [self.losses[n].factor() * self.weights[n] * values[n] for n in values]
        return {"loss": torch.stack(weighted).sum(), **self._columns(values)}  # Eq. 5

    def end_epoch(self, epoch: int, means: dict[str, float]) -> None:
        contrast = sum(self.weights[name] * means[name] for name in self._contrastive)
        for term in self.losses.values():
            term.end_epoch(means, contrast)
        every, is_last = self.recipe.probe_every, epoch == self.recipe.epochs
        if every and (epoch % every == 0 or is_last) and can_probe(self.shapes):
            self.probes[epoch - 1] = probe_accuracy(self.encoder, self.shapes, self.view_points)
            logger.info(f"epoch {epoch}  validation probe {self.probes[epoch - 1]:.2f}%")

    def probe_curve(self) -> list[dict[str, float]]:
        probed = self.probes.isfinite().nonzero().flatten().tolist()
        return [{"epoch": i + 1, "val_accuracy": round(float(self.probes[i]), 2)} for i in probed]
