"""Features of shapes and of their points."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gsir.inference.dense import carry_to_points
from gsir.inference.embeddings import Embeddings
from gsir.inference.inputs import Inputs, Shape
from gsir.inference.loaded import LoadedModel
from gsir.saved.model import Model
from gsir.saved.subsets import joined, point_means


def embed_shapes(loaded: LoadedModel, inputs: Inputs) -> Embeddings:
    """Return one row a shape."""
    blocks = (block.features for block in shape_blocks(loaded, inputs))
    return _embeddings(loaded, inputs, 0, joined(blocks, loaded.width))


def shape_blocks(loaded: LoadedModel, inputs: Inputs) -> Iterator[Embeddings]:
    """Yield a few shapes at a time, with one row each."""
    model, done = loaded.model_for(inputs.fixed_up), 0
    clouds = inputs.map(lambda shape: model.prepare(shape.scan, shape.up))
    for features in model.embed_blocks(clouds):
        yield _embeddings(loaded, inputs, done, features)
        done += len(features)


def point_blocks(loaded: LoadedModel, inputs: Inputs) -> Iterator[Embeddings]:
    """Yield one shape at a time, with a row for each point."""
    describe = partial(point_features, loaded.model_for(inputs.fixed_up))
    for done, features in enumerate(inputs.map(describe)):
        yield _embeddings(loaded, inputs, done, features, [len(features)])


def point_features(model: Model, shape: Shape) -> np.ndarray:
    encoder, settings = model.encoder, model.preprocessing

    def describe(cloud: np.ndarray) -> np.ndarray:
        return point_means(encoder, encoder, cloud, settings.points, settings.passes).numpy()

    return carry_to_points(shape, settings.seed, describe, np.nan)


def _embeddings(
    loaded: LoadedModel,
    inputs: Inputs,
    first: int,
    features: np.ndarray,
    counts: list[int] | None = None,
) -> Embeddings:
    names = inputs.names[first : first + len(counts or features)]
    return Embeddings(
        names, features, loaded.fingerprint, counts, model_name=loaded.name, up=inputs.up
    )
