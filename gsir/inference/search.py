"""Finds the shapes most like a query, among other shapes or their saved embeddings."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gsir.errors import GsirError
from gsir.inference.embed import embed_shapes
from gsir.inference.embeddings import Embeddings
from gsir.inference.inputs import Sources
from gsir.inference.loaded import LoadedModel
from gsir.inference.makers import check_maker
from gsir.inference.origins import could_name, origin
from gsir.inference.reading import Reading
from gsir.leftovers import holds_features

logger = logging.getLogger(__name__)

ROWS_AT_ONCE, SIMILARITIES_AT_ONCE = 2048, 1 << 22
SAME_FEATURES = 0.9999

Scale = Callable[[np.ndarray], np.ndarray]


class Match(NamedTuple):
    name: str
    row: int  # among the shapes searched
    similarity: float  # a cosine


def most_similar(
    queries: np.ndarray, library: np.ndarray, top_k: int, scale: Scale
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's best rows and their cosines after `scale`, never copying the library."""

    def directions(rows: np.ndarray) -> np.ndarray:
        rows = scale(rows)
        return np.asarray(rows / np.sqrt(np.vecdot(rows, rows)).clip(1e-30)[:, None])

    queries = directions(queries)
    step = max(top_k, min(ROWS_AT_ONCE, SIMILARITIES_AT_ONCE // max(1, len(queries))))
    rows, cosines = np.empty((len(queries), 0), int), np.empty((len(queries), 0), np.float32)
    for start in range(0, len(library), step):
        block = queries @ directions(library[start : start + step]).T
        rows = np.hstack([rows, np.broadcast_to(start + np.arange(block.shape[1]), block.shape)])
        cosines = np.hstack([cosines, block])
        if cosines.shape[1] > top_k:
            best = np.argpartition(cosines, -top_k)[:, -top_k:]
            rows, cosines = np.take_along_axis(rows, best, 1), np.take_along_axis(cosines, best, 1)
    order = np.lexsort([rows, -cosines])
    return np.take_along_axis(rows, order, 1), np.take_along_axis(cosines, order, 1)


def _ignores_up(loaded: LoadedModel, embeddings: Embeddings) -> bool:
    """Tell whether shapes were described without an up axis. A .npy or .csv file cannot show it."""
    return loaded.takes_any_pose and embeddings.model is not None and embeddings.up is None


def _embed_like(
    loaded: LoadedModel, other: Embeddings, clouds: Sources, reading: Reading
) -> Embeddings:
    """Describe `clouds` as `other` was described, so that the two can be compared."""
    if reading.up and _ignores_up(loaded, other):
        logger.warning(f"note: {other.origin} was made with no up axis, so the search uses none")
        reading = replace(reading, up=None)
    return embed_shapes(loaded, loaded.inputs(clouds, reading, other.up))


def _embed_both(
    loaded: LoadedModel,
    queries: Sources | Embeddings,
    among: Sources | Embeddings,
    reading: Reading,
) -> tuple[Embeddings, Embeddings]:
    for given in (queries, among):
        if isinstance(given, Embeddings):
            check_maker(loaded, given)
    if not isinstance(queries, Embeddings):
        if isinstance(among, Embeddings):
            return _embed_like(loaded, among, queries, reading), among
        queries = embed_shapes(loaded, loaded.inputs(queries, reading))
    if not isinstance(among, Embeddings):
        if loaded.takes_any_pose:
            return queries, _embed_like(loaded, queries, among, reading)
        return queries, embed_shapes(loaded, loaded.inputs(among, reading))
    if (queries.up or among.up) and (_ignores_up(loaded, queries) or _ignores_up(loaded, among)):
        raise GsirError(
            f"only one of the queries and {among.origin} was made with an up axis: "
            "embed both with `up`, or both without"
        )
    return queries, among


def _matches(queries: np.ndarray, among: Embeddings, top_k: int, scale: Scale) -> list[list[Match]]:
    rows, cosines = most_similar(queries, among.features, top_k, scale)
    return [
        [Match(among.names[row], row, cosine) for row, cosine in zip(*own, strict=True)]
        for own in zip(rows.tolist(), cosines.tolist(), strict=True)
    ]


def _other_matches(
    queries: Embeddings, among: Embeddings, top_k: int, scale: Scale
) -> list[list[Match]]:
    """As `_matches`, without each query itself, which links may bring in many times."""
    locate = cache(origin)

    def is_self(query: int, match: Match) -> bool:
        if queries is among and match.row == query:
            return True
        if not (source := locate(queries.names[query])):
            return False
        if found := locate(match.name):
            return found == source
        # A library's names start from the folder that it was made in, which it does not record.
        return match.similarity > SAME_FEATURES and could_name(match.name, queries.names[query])

    others: list[list[Match]] = [[] for _ in queries.names]
    pending, asked = list(range(len(others))), top_k + 1
    while pending:
        ranked = _matches(queries.features[pending], among, asked, scale)
        for query, matches in zip(pending, ranked, strict=True):
            others[query] = [match for match in matches if not is_self(query, match)][:top_k]
        if asked >= len(among.names):
            break
        pending, asked = [query for query in pending if len(others[query]) < top_k], 2 * asked
    return others


def search(
    loaded: LoadedModel,
    queries: Sources | Embeddings,
    among: Sources | Embeddings,
    top_k: int,
    reading: Reading,
    exclude_self: bool = False,
) -> tuple[list[str], list[list[Match]]]:
    """Return the queries' names, and each one's matches, best first."""
    reading = replace(reading, by_is_optional=True)  # one side may be tiles, and the other not
    if isinstance(among, str | os.PathLike) and holds_features(Path(among), loaded.width):
        among = Embeddings.read(among)
    if exclude_self and isinstance(among, Embeddings) and among.origin.lower().endswith(".npy"):
        raise GsirError(
            f"{among.origin} holds no names, so a query's own file cannot be left out: "
            "embed to .h5 or .csv"
        )
    queries, among = _embed_both(loaded, queries, among, reading)
    classifier = loaded.model_for(queries.up).classifier
    scale = classifier.standardise if classifier else np.asarray
    if exclude_self:
        return queries.names, _other_matches(queries, among, top_k, scale)
    return queries.names, _matches(queries.features, among, top_k, scale)
