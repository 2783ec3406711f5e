"""A network with all that is needed to use it."""

from collections import deque
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gsir.data.clouds import sample
from gsir.data.scan import Scan
from gsir.nn.base import Backbone, Headed
from gsir.saved import size
from gsir.saved.classifier import Classifier
from gsir.saved.subsets import embed_blocks, joined

Network = Backbone | Headed


@dataclass(frozen=True)
class Preprocessing:
    """How a cloud must be prepared for a model."""

    points: int  # the density it was trained at
    sample: int = 2048  # the points taken of a shape, which subsets of that density cover
    passes: int = 1  # how many times they cover them
    seed: int = 0  # chooses the sample
    doublings: int = 0  # further subset sizes for a shape's features, each twice the last
    size: bool = False  # clouds keep their units, and their radius joins the features
    centre: str = "centroid"
    scale: str = "unit sphere"
    up: str = "y"  # of the frame that the network works in, not of anyone's files


class Projection(NamedTuple):
    """A fixed linear map from an encoder's pooled features to a model's."""

    mean: np.ndarray  # (2C,)
    matrix: np.ndarray  # (2C, D)

    def __call__(self, pooled: np.ndarray) -> np.ndarray:
        # Row by row, so that a shape's features do not depend on the others in its call.
        return np.asarray(np.einsum("sc,cd->sd", pooled - self.mean, self.matrix))


@dataclass(frozen=True)
class Model:
    network: Network
    preprocessing: Preprocessing
    classes: list[str]
    parts: list[list[int]]  # of each class; empty without part labels
    part_labels: list[int] = field(default_factory=list)  # the training data's label for each part
    classifier: Classifier | None = None  # on the features that `embed` gives
    data_up: str | None = None  # the training files' up axis, unless it was only assumed
    projection: Projection | None = None
    fingerprint: str | None = None  # set by loading; equal where features can be compared
    part_names: list[str] = field(default_factory=list)  # of each part, if the data named them

    @property
    def encoder(self) -> Backbone:
        if isinstance(self.network, Headed):
            return self.network.encoder
        return self.network

    @property
    def width(self) -> int:
        """Features a shape."""
        learnt = self.projection.matrix.shape[1] if self.projection else 2 * self.encoder.channels
        return int(learnt) + size.WIDTH * self.preprocessing.size

    def upright(self) -> "Model":
        """Return the model for shapes whose up axis is known, which only one for any pose lacks."""
        if self.encoder.pose != "any":
            return self
        told = replace(self, network=deepcopy(self.network))
        told.encoder.pose = "upright"
        return told

    def prepare(self, scan: Scan, up: str) -> np.ndarray:
        """Return the points that `embed` takes for a shape."""
        points, _, frame = sample(scan, up, self.preprocessing.sample, self.preprocessing.seed)
        return self.at_size(points, frame.radius.item())

    def at_size(self, cloud: np.ndarray, radius: float) -> np.ndarray:
        """Prepare a cloud in the unit sphere that had `radius` in its file."""
        return cloud.astype(float) * radius if self.preprocessing.size else cloud

    def embed(self, clouds: Iterable[np.ndarray], exact: bool = False) -> np.ndarray:
        """Return one row of features for each prepared cloud."""
        return joined(self.embed_blocks(clouds, exact), self.width)

    def embed_blocks(
        self, clouds: Iterable[np.ndarray], exact: bool = False
    ) -> Iterator[np.ndarray]:
        """Yield the rows of `embed` a few at a time. `exact` keeps all products in float32."""
        settings = self.preprocessing
        radii: deque[float] = deque()

        def in_unit_sphere() -> Iterator[np.ndarray]:
            for cloud in clouds:
                radii.append(np.linalg.norm(cloud, axis=1).max())
                yield (cloud / radii[-1]).astype(np.float32)

        subsets = settings.points, settings.passes, settings.doublings
        scaled = in_unit_sphere() if settings.size else clouds
        for pooled in embed_blocks(self.encoder, scaled, *subsets, exact):
            features = self.projection(pooled) if self.projection else pooled
            if settings.size:
                features = size.with_size(features, np.array([radii.popleft() for _ in features]))
            yield features
