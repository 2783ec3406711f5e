"""Joins the results of a tile's objects into one for the whole file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gsir.data.fields import Fields
from gsir.data.scan import MOST_POINTS, Scan
from gsir.errors import GsirError
from gsir.readers.tiles import TileObject

EVERYTHING = TileObject("", slice(None), slice(None))  # the one object of a scan that is no tile


@dataclass(frozen=True)
class Whole[T]:
    """A file's scan, with a result for each of its objects that could be described."""

    name: str
    scan: Scan
    picture_up: str
    objects: list[TileObject]
    results: list[T]

    @property
    def is_tile(self) -> bool:
        return not self.objects or self.objects[0] is not EVERYTHING

    @property
    def names(self) -> list[str]:
        return [self.name + member.suffix for member in self.objects]

    def with_results[U](self, results: list[U]) -> "Whole[U]":
        return Whole(self.name, self.scan, self.picture_up, self.objects, results)

    def on_points(
        self, values: Sequence[np.typing.ArrayLike] | np.ndarray, missing: np.ndarray | np.generic
    ) -> np.ndarray:
        """Give the points each object's value or values, and all others `missing`, of its type."""
        spread = np.full((len(self.scan.points), *missing.shape), missing)
        for member, own in zip(self.objects, values, strict=True):
            spread[member.rows] = own
        return spread

    def on_faces(self, values: Sequence[np.ndarray], missing: np.generic) -> np.ndarray:
        """Give the file's faces the values of each object's triangles."""
        assert self.scan.faces is not None
        on_triangles = np.full(len(self.scan.faces), missing)
        for member, own in zip(self.objects, values, strict=True):
            on_triangles[member.triangles] = own
        if not self.scan.polygons:
            return on_triangles
        spread = np.full(self.scan.face_count, missing)
        spread[self.scan.polygons.owners] = on_triangles
        return spread

    def object_field(self) -> Fields:
        """Number the points by their objects, unless one of the file's fields does."""
        numbers = [member.number for member in self.objects]
        return {"object": self.on_points(numbers, np.int32(0))} if any(numbers) else {}


def _nearest_rows(scan: Scan, member: TileObject, new: np.ndarray, rows: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree  # slow to import

    own = rows[member.rows][scan.finite[member.rows]]
    # Without repeats, which a tree cannot split and each query would have to visit.
    distinct = own[np.unique(np.ascontiguousarray(scan.points[own]).view("V24"), True)[1]]
    tree = KDTree(scan.points[distinct], balanced_tree=False)
    return np.asarray(distinct[tree.query(new, workers=-1 if len(new) > 1 << 16 else 1)[1]])


def _new_points(whole: Whole[np.ndarray]) -> list[np.ndarray]:
    """Each result is an object's given points and then its new ones. All of a mesh's are new."""
    if whole.scan.faces is not None:
        return whole.results
    given = (np.count_nonzero(whole.scan.finite[member.rows]) for member in whole.objects)
    return [dense[count:] for dense, count in zip(whole.results, given, strict=True)]


def _given_rows(scan: Scan) -> np.ndarray:
    return np.flatnonzero(scan.finite) if scan.faces is None else np.empty(0, int)


def dense_points(whole: Whole[np.ndarray]) -> np.ndarray:
    """Return a file's points, followed by those that upsampling added to its objects."""
    if not whole.is_tile:
        return whole.results[0]
    given, new = _given_rows(whole.scan), _new_points(whole)
    if not 0 < (total := len(given) + sum(map(len, new))) <= MOST_POINTS:
        raise GsirError(f"{whole.name} would get {total:,} points, not 1 to {MOST_POINTS:,}")
    return np.concatenate([whole.scan.points[given], *new])


def dense_scan(whole: Whole[np.ndarray]) -> Scan:
    """As `dense_points`. A new point has the fields of its object's nearest point or vertex."""
    scan, points = whole.scan, dense_points(whole)
    fields = {}
    if scan.fields:
        rows, pairs = (
            np.arange(len(scan.points)),
            zip(whole.objects, _new_points(whole), strict=True),
        )
        nearest = (_nearest_rows(scan, *pair, rows) for pair in pairs)
        sources = np.concatenate([_given_rows(scan), *nearest])
        fields = {name: values[sources] for name, values in scan.fields.items()}
    return Scan(points, fields=fields, comments=scan.comments, las_header=scan.las_header)
