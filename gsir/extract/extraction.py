"""Embeds a data set's shapes, and stressed copies of its held-out ones, with several models."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, tee

import numpy as np

from gsir.data.clouds import normalise
from gsir.data.decoys import decoy_clouds
from gsir.data.scan import Scan
from gsir.errors import BadShape
from gsir.extract.descriptors import descriptors
from gsir.extract.projection import fit_projection
from gsir.extract.stress import stresses, upright_stresses
from gsir.params.extract import Extract
from gsir.progress import track
from gsir.saved.model import Model
from gsir.saved.processes import own_part
from gsir.saved.threads import map_in_threads
from gsir.store.blocks import DESCRIPTORS, ROWS, Block, plain_key, stressed_key
from gsir.store.features import UPRIGHT
from gsir.store.shapes import Shapes

SHAPES_AT_ONCE = 128
Features = dict[str, np.ndarray]  # by the name of a model


def _radii(shapes: Shapes) -> np.ndarray:
    return np.ones(len(shapes.counts)) if shapes.index.radii is None else shapes.index.radii


def finish_model(model: Model, shapes: Shapes, params: Extract) -> Model:
    """Add what `params` puts after the encoder."""
    if params.dimensions:
        projection = fit_projection(model, shapes, params.dimensions, params.nuisance)
        model = replace(model, projection=projection)
    return replace(model, preprocessing=replace(model.preprocessing, size=params.size))


def embed_decoys(shapes: Shapes, model: Model) -> np.ndarray:
    """Decoys take the training shapes' sizes, so that size gives none away."""
    rows = shapes.index.rows("train")
    radii = cycle(np.random.default_rng(0).permutation(_radii(shapes)[rows]))
    return model.embed(map(model.at_size, decoy_clouds(shapes.counts[rows]), radii))


def _prepared(model: Model, points: np.ndarray, radius: float) -> np.ndarray:
    try:
        cloud = model.prepare(Scan(points.astype(float)), "y")
    except BadShape:  # too few points for a user's cloud, but leaving it out would flatter
        cloud = normalise(points)
    return model.at_size(cloud, radius)


def _digest(clouds: list[np.ndarray]) -> bytes:
    return hashlib.sha256(b"".join(cloud.tobytes() for cloud in clouds)).digest()


def _embed_copies(
    clouds: list[np.ndarray],
    radii: np.ndarray,
    first_place: int,
    stored_points: int,
    models: dict[str, Model],
    plain: Features,
) -> Iterator[tuple[str, Features]]:
    """Yield each stress's features. Copies that equal earlier ones are not embedded again.

    Only the first model is also told the up axis, which a control has never learnt to use.
    """
    name, first = next(iter(models.items()))
    upright = {name + UPRIGHT: first.upright()} if first.encoder.pose == "any" else {}
    whole = list(map(first.at_size, clouds, radii))
    yield "plain", {name: model.embed(whole) for name, model in upright.items()}
    done = {_digest(clouds): dict(plain)}
    for kind, stress in stresses(stored_points).items():
        rng = np.random.default_rng([first_place, *kind.encode()])
        copies = [stress(cloud, rng, place) for place, cloud in enumerate(clouds, first_place)]
        asked = models | upright if kind in upright_stresses() else models
        features = done.setdefault(_digest(copies), {})
        missing = [name for name in asked if name not in features]
        # Prepared as the first model asks, so that its threads work meanwhile.
        prepared = tee(map(partial(_prepared, first), copies, radii), len(missing))
        for name, stream in zip(missing, prepared, strict=True):
            features[name] = asked[name].embed(stream)
        yield kind, {name: features[name] for name in asked}


def _embed_block(
    shapes: Shapes, rows: np.ndarray, models: dict[str, Model], split: str | None, first_place: int
) -> Block:
    clouds, radii = list(shapes.clouds(rows)), _radii(shapes)[rows]
    plain = {name: model.embed(map(model.at_size, clouds, radii)) for name, model in models.items()}
    describe = partial(descriptors, is_up_known=bool(shapes.index.up))
    described = map_in_threads(lambda shape: describe(*shape), zip(clouds, radii, strict=True))
    block = {ROWS: rows, DESCRIPTORS: np.stack(list(described))}
    block |= {plain_key(name): features for name, features in plain.items()}
    if split:
        copies = _embed_copies(clouds, radii, first_place, shapes.most_points, models, plain)
        for kind, features in copies:
            block |= {stressed_key(name, split, kind): each for name, each in features.items()}
    return block


def embed_shapes(shapes: Shapes, models: dict[str, Model], split: str | None) -> Iterator[Block]:
    """Yield this process's share of all shapes' features, with stressed copies of a split's.

    The models must prepare shapes alike.
    """
    held_out = shapes.index.rows(split) if split else np.zeros(0, int)
    others = np.setdiff1d(np.arange(len(shapes.counts)), held_out)
    for rows, stressed, what in ((others, None, "embedding"), (held_out, split, "stressing")):
        for start in track(own_part(range(0, len(rows), SHAPES_AT_ONCE)), what):
            yield _embed_block(
                shapes, rows[start : start + SHAPES_AT_ONCE], models, stressed, start
            )
