"""Brings one cloud into the frame and order that models expect."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gsir.data.scan import Scan
from gsir.data.strays import PROBE, lengths, spikes, stray_components, stray_points
from gsir.errors import BadShape

FEWEST_POINTS = 16  # distinct ones; with fewer, features say nothing of a shape

# Rows are the images of x, y and z. Each is a quarter turn at most, as 3-D editors apply on export.
TO_Y_UP = {
    "x": np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]),
    "y": np.eye(3),
    "z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
}


class Frame(NamedTuple):
    """Maps a shape's own coordinates to a model's: y up, centred, in the unit sphere."""

    centre: np.ndarray
    radius: np.ndarray
    turn: np.ndarray

    @classmethod
    def around(cls, points: np.ndarray, up: str = "y") -> "Frame":
        """Fit a frame to each cloud of (..., N, 3)."""
        centre = points.mean(-2, keepdims=True)
        radius = lengths(points - centre).max(-1)[..., None, None]
        return cls(centre, radius, TO_Y_UP[up])

    def enter(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((points - self.centre) / self.radius @ self.turn, np.float32)

    def leave(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points @ self.turn.T * self.radius + self.centre)


def normalise(points: np.ndarray) -> np.ndarray:
    """Centre (..., N, 3) on its centroid and scale it to the unit sphere."""
    return Frame.around(points).enter(points)


def canonical_order(points: np.ndarray, up: str) -> tuple[np.ndarray, np.ndarray]:
    """Sort points whatever their order, units and up axis, and mark the first of equal ones."""
    keys = TO_Y_UP[up].T @ points.T
    order = keys[2].argsort()
    ordered, same = keys[2].take(order), np.zeros(len(order) + 1, bool)  # as the one before
    same[1:-1] = ordered[1:] == ordered[:-1]
    if same.any():  # sorting by all three keys is ten times as slow, so only ties get it
        tied = np.flatnonzero(same[1:] | same[:-1])
        runs = np.cumsum(~same[tied], dtype=np.min_scalar_type(len(tied)))  # sorted by radix
        rows = order[tied]
        order[tied] = rows[np.lexsort([keys[0].take(rows), keys[1].take(rows), runs])]
        for key in keys[:2]:
            ordered = key.take(order)
            same[1:-1] &= ordered[1:] == ordered[:-1]
    return order, ~same[:-1]


def thin(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Keep up to `count` of `rows` at random, in their order."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), count, replace=False))]


def _strays_among(distinct: np.ndarray) -> np.ndarray:
    """Mark the strays among distinct points in canonical order."""
    return stray_points(distinct, thin(distinct, PROBE, 0))


def body_frame(points: np.ndarray, up: str) -> Frame:
    """Fit a frame to finite points, leaving out their strays."""
    order, first = canonical_order(points, up)
    distinct = points[order[first]]
    return Frame.around(distinct[~_strays_among(distinct)], up)


def _draw(
    vertices: np.ndarray, faces: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw points by area, and return the face of each too."""
    import trimesh

    mesh = trimesh.Trimesh(vertices, faces, process=False)
    if not mesh.area > 0:
        raise BadShape("its faces have no area")
    points, drawn = trimesh.sample.sample_surface(mesh, count, seed=seed)[:2]
    return np.asarray(points), drawn


class Body(NamedTuple):
    """A shape without its strays."""

    rows: np.ndarray  # of a cloud's distinct points, in canonical order; or of a mesh's faces
    stray: np.ndarray  # marks rows of the file's points, or of its faces
    probe: tuple[np.ndarray, np.ndarray] | None = None  # a mesh's draw, which is dear to repeat


def _mesh_body(vertices: np.ndarray, faces: np.ndarray) -> Body:
    # Spikes can hold most of the area, and a fine detail most of the faces: try both centres.
    stray = spikes(vertices, faces, vertices[thin(faces[:, 0], PROBE, 0)])
    kept = faces[~stray] if stray.any() else faces
    probe = _draw(vertices, kept, PROBE, 0)
    for find in (spikes, stray_components):
        if (found := find(vertices, kept, probe[0])).any():
            stray[~stray], kept = found, kept[~found]
            probe = _draw(vertices, kept, PROBE, 0)
    return Body(np.flatnonzero(~stray), stray, probe)


def _cloud_body(scan: Scan, up: str) -> Body:
    order, first = canonical_order(scan.real(scan.points), up)
    if scan.dropped:
        order = np.flatnonzero(scan.finite)[order]
    rows, stray = order[first], np.zeros(len(scan.points), bool)
    if len(rows) < 2:
        raise BadShape("all of its points coincide")
    if (apart := _strays_among(scan.points.take(rows, 0))).any():
        stray[order] = apart[np.cumsum(first) - 1]
        rows = rows[~apart]
    if len(rows) < FEWEST_POINTS:
        besides = " besides its strays" if apart.any() else ""
        raise BadShape(
            f"it is too small to describe: it has {len(rows)} distinct points{besides}, "
            f"and needs {FEWEST_POINTS}"
        )
    return Body(rows, stray)


_bodies: WeakKeyDictionary[Scan, dict[str | None, Body]] = WeakKeyDictionary()


def body(scan: Scan, up: str) -> Body:
    """Set a shape's strays aside. Notes and samples both ask, so the answer lives with the scan."""
    known, key = _bodies.setdefault(scan, {}), up if scan.faces is None else None
    if key not in known:
        faces = scan.faces
        known[key] = _cloud_body(scan, up) if faces is None else _mesh_body(scan.points, faces)
    return known[key]


def surface(scan: Scan, count: int, seed: int) -> Scan:
    """Return a cloud as it is, and of a mesh's body `count` points drawn by area."""
    if scan.faces is None:
        return scan
    rows, _, probe = body(scan, "y")
    faces = scan.faces.take(rows, 0)
    is_probe = (count, seed) == (PROBE, 0)
    points, drawn = probe if probe and is_probe else _draw(scan.points, faces, count, seed)
    parts = None
    if scan.parts is not None:  # of the face's nearest corner
        corners = faces[drawn]
        nearest = np.linalg.norm(scan.points[corners] - points[:, None], axis=2).argmin(1)
        parts = scan.parts[corners[np.arange(count), nearest]]
    return Scan(points, None, parts, scan.up)


def _choose(scan: Scan, up: str, count: int, seed: int) -> np.ndarray:
    """Index up to `count` points of a cloud's body, in a random order that its own does not affect.

    Choosing again among the chosen changes nothing, so a prepared shape embeds as its source does.
    """
    chosen = thin(body(scan, up).rows, count, seed)
    while (apart := _strays_among(scan.points.take(chosen, 0))).any():  # cut off by the thinning
        chosen = chosen[~apart]
    return np.random.default_rng(seed).permutation(chosen)


class Sample(NamedTuple):
    points: np.ndarray  # float32, in `frame` and in random order
    parts: np.ndarray | None
    frame: Frame


def sample(scan: Scan, up: str, count: int, seed: int) -> Sample:
    """Prepare a shape for a model. The pipeline and inference both come through here."""
    scan = surface(scan, max(count, FEWEST_POINTS), seed)
    chosen = _choose(scan, up, count, seed)
    points = scan.points.take(chosen, 0)
    frame = Frame.around(points, up)
    if not 0 < frame.radius.item() < np.inf:
        raise BadShape("its extent is too large or too small to compute with")
    return Sample(frame.enter(points), None if scan.parts is None else scan.parts[chosen], frame)
