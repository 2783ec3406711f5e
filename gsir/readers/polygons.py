"""Cuts the polygons, strips and fans of every mesh format into triangles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gsir.data.scan import Polygons, check_corners


class Lists(NamedTuple):
    """Lists of differing lengths, such as each face's corners, laid end to end."""

    values: np.ndarray
    sizes: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes


def spans(starts: np.ndarray, sizes: np.ndarray, step: int = 1) -> np.ndarray:
    """Join the ranges of `sizes[i]` places from `starts[i]`."""
    before = np.cumsum(sizes) - sizes
    return np.repeat(starts - step * before, sizes) + step * np.arange(sizes.sum())


def fan(corners: np.ndarray) -> np.ndarray:
    """Join the first of (..., k) corners to each later edge, giving (..., k - 2, 3)."""
    hub = np.broadcast_to(corners[..., :1], corners[..., 2:].shape)
    return np.stack([hub, corners[..., 1:-1], corners[..., 2:]], axis=-1)


def strip(corners: np.ndarray) -> np.ndarray:
    """Make a triangle of each three corners in a row. A corner of -1 begins a new strip."""
    triangles = np.stack([corners[:-2], corners[1:-1], corners[2:]], axis=1)
    return triangles[(triangles != -1).all(1)]


def _cut(points: np.ndarray, polygons: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield triangles of (m, k) polygons, with the row of each.

    They form fans where those stay inside, and else clip ears.
    """
    with np.errstate(all="ignore"):  # Scan reports vertices that are not finite
        spokes = points[polygons].astype(np.float64, copy=False)
        spokes = spokes - spokes[:, :1]
        blades = np.cross(spokes[:, 1:-1], spokes[:, 2:])
        normals = blades.sum(1)
        folded = (np.einsum("mkc,mc->mk", blades, normals) < 0).any(1)
    plain, rows = polygons[~folded], np.flatnonzero(~folded)
    if polygons.shape[1] == 4:
        yield plain[:, [0, 1, 2]], rows
        yield plain[:, [2, 3, 0]], rows
    else:
        yield fan(plain).reshape(-1, 3), np.repeat(rows, polygons.shape[1] - 2)
    if folded.any():
        from mapbox_earcut import triangulate_float64

        ring_ends = np.array([polygons.shape[1]], np.uint32)
        for row in np.flatnonzero(folded):
            outline = np.delete(spokes[row], abs(normals[row]).argmax(), axis=1)
            ears = triangulate_float64(np.ascontiguousarray(outline), ring_ends)
            yield polygons[row][ears].reshape(-1, 3), np.full(len(ears) // 3, row)


def triangulate(points: np.ndarray, faces: Lists) -> tuple[np.ndarray, Polygons | None]:
    """Return (m, 3) triangles that cover the faces, and the faces too unless they are those.

    Faces of under three corners have no area.
    """
    check_corners(faces.values, len(points))
    corners = faces.values.astype(np.int64, copy=False)
    if (faces.sizes == 3).all():
        return corners.reshape(-1, 3), None
    triangles, owners, starts = [np.empty((0, 3), np.int64)], [np.empty(0, np.int64)], faces.starts
    for size in np.unique(faces.sizes[faces.sizes >= 3]):
        places = np.flatnonzero(faces.sizes == size)
        polygons = corners[starts[places, None] + np.arange(size)]
        pieces = [(polygons, np.arange(len(places)))] if size == 3 else _cut(points, polygons)
        for piece, rows in pieces:
            triangles.append(piece)
            owners.append(places[rows])
    return np.concatenate(triangles), Polygons(corners, faces.sizes, np.concatenate(owners))
