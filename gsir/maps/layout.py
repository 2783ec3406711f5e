"""Gives each shape its nearest neighbours, a cluster and a place in the plane."""

from typing import NamedTuple

import networkx as nx
import numpy as np
from openTSNE import TSNE, affinity, initialization, nearest_neighbors
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from gsir.errors import GsirError

FEWEST_SHAPES, MOST_SHAPES = 2, 200_000
NEIGHBOURS = 10
PERPLEXITY = 30


class Layout(NamedTuple):
    places: np.ndarray  # (S, 2)
    clusters: np.ndarray  # (S,), numbered from the largest
    neighbours: np.ndarray  # (S, up to NEIGHBOURS), the nearest first
    similarities: np.ndarray  # the cosine to each of them


def check_size(shapes: int) -> None:
    if shapes > MOST_SHAPES:
        raise GsirError(f"a map holds at most {MOST_SHAPES:,} shapes, not {shapes:,}")


def _places(directions: np.ndarray, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Run t-SNE from the principal axes, on neighbours that are already known."""
    affinities = affinity.PerplexityBasedNN(
        knn_index=nearest_neighbors.PrecomputedNeighbors(neighbours, distances),
        perplexity=neighbours.shape[1] / 3,
    )
    # Without noise, a collection of copies has no principal axes.
    noise = np.random.default_rng(0).standard_normal(directions.shape, np.float32)
    start = initialization.pca(directions + 1e-5 * noise, random_state=0)
    tsne = TSNE(early_exaggeration_iter=125, n_iter=250, random_state=0)  # half the usual steps
    return np.array(tsne.fit(affinities=affinities, initialization=start))


def _clusters(neighbours: np.ndarray, resolution: float) -> np.ndarray:
    """Find Louvain communities, which need no count and leave no shape out."""
    graph = nx.from_dict_of_lists(dict(enumerate(neighbours.tolist())))
    communities = nx.community.louvain_communities(graph, resolution=resolution, seed=0)
    clusters = np.empty(len(neighbours), int)
    for number, rows in enumerate(sorted(communities, key=len, reverse=True)):
        clusters[list(rows)] = number
    return clusters


def lay_out(features: np.ndarray, resolution: float = 1) -> Layout:
    """Arrange rows of features by their cosines. A higher `resolution` gives more clusters."""
    check_size(count := len(features))
    if count < FEWEST_SHAPES:
        raise GsirError(f"a map needs at least {FEWEST_SHAPES} shapes, not {count}")
    directions = normalize(features)
    search = NearestNeighbors(n_neighbors=min(3 * PERPLEXITY, count - 1), algorithm="brute")
    distances, neighbours = search.fit(directions).kneighbors()
    nearest = neighbours[:, :NEIGHBOURS]
    return Layout(
        _places(directions, neighbours, distances),
        _clusters(nearest, resolution),
        nearest,
        1 - distances[:, :NEIGHBOURS] ** 2 / 2,
    )
