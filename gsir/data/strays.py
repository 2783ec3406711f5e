"""Finds the points and faces that lie apart from a shape's body.

Lengths are in bulk radii: the distance from the centre within which most of the points lie.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

PROBE = 1024  # points that outline the body, so that a denser cloud is judged alike
BULK = 0.75  # this share of the probe is never stray
# Points are linked across LINK radii, or across SPACINGS times the spacing of a sparse cloud.
# Chosen on ModelNet40's training shapes and on aerial LiDAR, whose sparse parts must stay.
LINK = 0.35
SPACINGS = 4
SHARE_REACH = 8  # a piece with a tenth of the points may lie another 0.8 radii away
CORD = 5  # links that a gap in a thinly sampled cord may span
CORD_POINTS = 3  # besides those of its largest piece
SPIKE = 1.5  # times as far from the centre as the rest of a mesh reaches
SPIKE_FACES = 0.1  # the largest share of the faces that spikes can have
ROWS_AT_ONCE = 128
# OpenBLAS shares out a larger product, and on a busy machine its threads take 20 times as long.
PAIRS_AT_ONCE = 1 << 15
CHAIN_STARTS = 1 << 16


def _quantile(values: np.ndarray, share: float) -> float:
    """np.quantile takes ten times as long."""
    place = int(share * (len(values) - 1))
    return float(np.partition(values, place)[place])


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Of (..., 3), three times as fast as np.linalg.norm."""
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def _bulk(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a centre and a radius that far points do not move."""
    points = points.clip(-1e150, 1e150)  # so that squares stay finite
    inside = np.ones(len(points), bool)
    while True:
        centre = inside / np.count_nonzero(inside) @ points
        distances = lengths(points - centre)
        radius = _quantile(distances, BULK)
        far = inside & (distances > 2.5 * radius)
        if not far.any():
            return centre, radius
        inside &= ~far


def _scaled(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    """Return points in bulk radii, with far ones drawn in to where float32 is exact enough."""
    offsets = points - centre
    offsets.clip(-50 * radius, 50 * radius, out=offsets)
    offsets /= radius
    return np.ascontiguousarray(offsets, np.float32)


def _squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(len(points), len(others)), by matrix products."""
    left, right = np.ones((5, len(points)), np.float32), np.ones((5, len(others)), np.float32)
    left[:3], right[:3] = -2 * points.T, others.T
    left[3], right[4] = np.square(left[:3]).sum(0) / 4, np.square(right[:3]).sum(0)
    squares = np.empty((len(points), len(others)), np.float32)
    step = max(1, PAIRS_AT_ONCE // max(1, len(others)))
    for start in range(0, len(points), step):
        np.matmul(left.T[start : start + step], right, out=squares[start : start + step])
    return squares


def _near(points: np.ndarray, others: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    from gsir.data.links import within_reach  # Numba is slow to import

    return np.asarray(within_reach(points, others, np.full(len(points), reach, np.float32)))


def _spacing(points: np.ndarray, share: float) -> float:
    """The distance within which this share of the points has a neighbour."""
    nearest = []
    for start in range(0, len(points), ROWS_AT_ONCE):
        squares = _squared_distances(points[start : start + ROWS_AT_ONCE], points)
        np.fill_diagonal(squares[:, start:], np.inf)
        nearest.append(squares.min(1))
    return math.sqrt(max(0, _quantile(np.concatenate(nearest), share)))


def _piece(points: np.ndarray, link: float) -> np.ndarray:
    """Mark the points that a chain of links joins to the first."""
    from gsir.data.links import joined_to_first

    return np.asarray(joined_to_first(points, link))


def _pieces(points: np.ndarray, link: float) -> Iterator[np.ndarray]:
    rest = np.arange(len(points))
    while len(rest):
        joined = _piece(points[rest], link)
        yield rest[joined]
        rest = rest[~joined]


def _reach(probe: np.ndarray, piece: np.ndarray, link: float) -> float:
    """How far off a piece may lie. A large one is likelier a part than a speck."""
    extent = lengths(probe[piece] - probe[piece].mean(0)).max()
    return float(link + 2 * extent + SHARE_REACH * len(piece) / len(probe))


def _join(probe: np.ndarray, body: np.ndarray, pieces: list[tuple[np.ndarray, float]]) -> None:
    """Add to `body` each piece that it comes within the given reach of, until none is left."""
    reach = np.zeros(len(probe))
    for piece, length in pieces:
        reach[piece] = np.maximum(reach[piece], length)
    while True:
        near = ~body
        near[near] = _near(probe[near], probe[body], reach[near])
        if not near.any():
            return
        body |= near
        for piece, _ in pieces:
            body[piece] |= near[piece].any()


def _cords(probe: np.ndarray, rest: np.ndarray, link: float) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the rows of `rest` that form a broken cord, with its reach.

    Unlike scattered points, most of a cord's lie close to another. Unlike those around a speck,
    its loose ones lie along a line.
    """
    for places in _pieces(probe[rest], CORD * link):
        piece = rest[places]
        points = probe[piece] - probe[piece].mean(0)
        loose = np.delete(points, max(_pieces(points, link), key=len), axis=0)
        if len(loose) < CORD_POINTS or _spacing(points, 0.5) > link / 2:
            continue
        across = np.linalg.eigh(points.T @ points)[1][:, :2]
        if lengths(loose @ across).mean() <= link:
            yield piece, min(CORD * link, _reach(probe, piece, link))


def _body(probe: np.ndarray) -> tuple[np.ndarray, float]:
    """Mark the largest piece and the pieces near it, and return the length of a link too."""
    if (whole := _piece(probe, LINK)).all():
        return whole, LINK
    link = max(LINK, SPACINGS * _spacing(probe, 0.9))
    while True:
        *small, largest = sorted(_pieces(probe, link), key=len)
        body = np.zeros(len(probe), bool)
        body[largest] = True
        pieces = [(piece, _reach(probe, piece, link)) for piece in small]
        _join(probe, body, pieces)
        _join(probe, body, [*pieces, *_cords(probe, np.flatnonzero(~body), link)])
        if body.mean() >= BULK:
            return body, link
        link *= 2  # the shape itself is in pieces


def _unchained(points: np.ndarray, stray: np.ndarray, link: float) -> np.ndarray:
    """Unmark what a chain of links joins to the rest, such as a trunk that the probe missed."""
    from scipy.spatial import KDTree  # slow to import

    latest, rest = np.flatnonzero(~stray), np.flatnonzero(stray)
    while len(latest) and len(rest):
        tree = KDTree(points[latest[:: -(-len(latest) // CHAIN_STARTS)]], balanced_tree=False)
        near = tree.query(points[rest], distance_upper_bound=link)[0] <= link
        latest, rest = rest[near], rest[~near]
        stray[latest] = False
    return stray


@lru_cache(maxsize=1)  # a shape's sample is often its probe, and is looked at next
def _outline(content: bytes) -> tuple[np.ndarray, float, np.ndarray, float]:
    """Return the centre, bulk radius, body and link of the probe with these bytes."""
    probe = np.frombuffer(content).reshape(-1, 3)
    centre, radius = _bulk(probe)
    radius = radius or 1.0
    return centre, radius, *_body(_scaled(probe, centre, radius))


def stray_points(points: np.ndarray, probe: np.ndarray) -> np.ndarray:
    """Mark the points apart from the body that `probe`, at most PROBE distinct points, outlines."""
    centre, radius, body, link = _outline(np.asarray(probe, np.float64).tobytes())
    if points is probe:
        return ~body
    outline, scaled = _scaled(probe[body], centre, radius), _scaled(points, centre, radius)
    stray = ~_near(scaled, outline, link)
    return _unchained(scaled, stray, link) if stray.any() else stray


def _components(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number each face's connected component, and count each component's vertices.

    A corner of −1 joins nothing. Equal vertices are one, since STL repeats them for every face.
    """
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    rows = np.nonzero(faces >= 0)[0]
    used, corners = np.unique(faces[faces >= 0], return_inverse=True)
    distinct, welded = np.unique((vertices[used] + 0.0).view("V24"), return_inverse=True)
    links = (np.ones(len(rows), bool), (rows, len(faces) + welded.ravel()[corners]))
    nodes = len(faces) + len(distinct)
    labels = connected_components(coo_array(links, shape=(nodes, nodes)), directed=False)[1]
    return labels[: len(faces)], np.bincount(labels[len(faces) :], minlength=labels.max() + 1)


def spikes(vertices: np.ndarray, faces: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Mark the few faces that reach far beyond all others, to a lone vertex, edge or triangle.

    They may have any area. Distances are from the centre of the points `inner`.
    """
    distances = lengths((vertices - _bulk(inner)[0]).clip(-1e150, 1e150))
    first, second, third = distances[faces].T
    reach = np.maximum(np.maximum(first, second), third)
    outer = np.sort(reach)[-1 - int(SPIKE_FACES * len(faces)) :]

    def only_tips_beyond(limit: float) -> bool:
        corners = faces[reach > limit]
        tips = np.where(distances[corners] > limit, corners, -1)
        return not len(tips) or _components(vertices, tips)[1].max() <= 3

    if outer[-1] <= SPIKE * outer[0] or not only_tips_beyond(outer[-1] / SPIKE):
        return np.zeros(len(faces), bool)
    solid = outer[bisect_left(outer, True, key=only_tips_beyond)]
    return np.asarray(reach > SPIKE * solid)


def stray_components(vertices: np.ndarray, faces: np.ndarray, probe: np.ndarray) -> np.ndarray:
    """Mark the faces of each component that lies wholly apart from the body of a surface sample.

    A wire that no sample hit stays, since its faces join it to the body.
    """
    stray = stray_points(vertices, probe)[faces].all(1)
    if stray.any():  # a long face can pass through the body between its corners
        rows = np.resize(np.flatnonzero(stray), max(int(stray.sum()), 4 * PROBE))
        weights = np.random.default_rng(0).dirichlet(np.ones(3), len(rows))
        inner = np.einsum("nc,nci->ni", weights, vertices[faces[rows]])
        stray[rows[~stray_points(inner, probe)]] = False
    if not stray.any():
        return np.asarray(stray)
    components = _components(vertices, faces)[0]
    return ~np.isin(components, components[~stray])
