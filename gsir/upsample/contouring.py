"""Meshes an implicit surface by dual contouring (Ju et al., 2002), which keeps its sharp edges."""

from collections.abc import Callable

import numpy as np

Field = Callable[[np.ndarray], np.ndarray]  # (3, n) places → (n,) values, negative inside

AXES = np.eye(3, dtype=int)
PULL = 0.01  # of a vertex to the mean of its crossings, where their planes leave it free


def _crossings(field: Field, inner: np.ndarray, outer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where the surface cuts each segment, and its normal there. All are (n, 3)."""
    for _ in range(10):
        middle = (inner + outer) / 2
        is_inside = field(middle.T)[:, None] < 0
        inner, outer = np.where(is_inside, middle, inner), np.where(is_inside, outer, middle)
    points = (inner + outer) / 2
    slopes = np.stack([field((points + 1e-5 * axis).T) for axis in AXES]) - field(points.T)
    return points, (slopes / np.linalg.norm(slopes, axis=0).clip(1e-12)).T


def contour(field: Field, resolution: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and triangles of the surface within the cube from −1 to 1."""
    step, shape = 2 / (resolution - 1), (resolution,) * 3
    nodes = np.indices(shape, np.float32).reshape(3, -1) * step - 1
    inside = field(nodes).reshape(shape) < 0
    inner, outer, quads = [], [], []
    for axis in range(3):
        along, u, v = np.roll(AXES, -axis, 0)
        starts = np.argwhere(np.diff(inside, axis=axis))
        starts = starts[(starts > 0).all(1)]
        starts_inside = inside[*starts.T][:, None]
        inner.append(starts + along * ~starts_inside)
        outer.append(starts + along * starts_inside)
        cells = starts[:, None] - np.array([0 * u, u, u + v, v])  # the four around the edge
        quads.append(np.ravel_multi_index(tuple(cells.T), shape).T)
    points, normals = _crossings(field, np.vstack(inner) * step - 1, np.vstack(outer) * step - 1)
    cells, corners = np.unique(np.vstack(quads), return_inverse=True)

    def cell_means(values: np.ndarray) -> np.ndarray:
        sums = [np.bincount(corners.ravel(), column.repeat(4)) for column in values.T]
        return np.asarray((sums / np.bincount(corners.ravel())).T)

    # A cell's vertex lies as near as it can to the tangent planes of its crossings.
    planes = normals[:, :, None] * normals[:, None]
    matrices = cell_means(planes.reshape(-1, 9)).reshape(-1, 3, 3) + PULL * np.eye(3)
    targets = cell_means(np.einsum("nij,nj->ni", planes, points) + PULL * points)
    vertices = np.linalg.solve(matrices, targets[..., None])[..., 0]
    lowest = np.stack(np.unravel_index(cells, shape), axis=1) * step - 1
    vertices = vertices.clip(lowest - step / 2, lowest + 1.5 * step)
    return vertices, corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
