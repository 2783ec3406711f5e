"""One shape as its file gives it, and the rules that every format's reader shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gsir.data.fields import Fields
from gsir.data.precision import check_precision
from gsir.errors import BadShape

MOST_POINTS = 100_000_000
MOST_BYTES = 20_000_000_000

# Where part labels stand: a column's name, its number from 1, "auto", or None to read none.
PartColumn = str | int | None
# Where x, y and z stand: three names, or numbers from 1.
Columns = Sequence[str | int]


class Wanted(NamedTuple):
    """The columns that the user asks for."""

    part: PartColumn = None
    axes: Columns | None = None
    fields: bool = False  # all that the file holds besides geometry


class Polygons(NamedTuple):
    """A mesh's faces as its file has them."""

    corners: np.ndarray  # of all faces, end to end
    sizes: np.ndarray
    owners: np.ndarray  # the face that each triangle was cut from


@dataclass(frozen=True, eq=False)
class Scan:
    points: np.ndarray  # (n, 3) float64; rows that are not finite stay, so that rows keep places
    faces: np.ndarray | None = None  # (m, 3), for a mesh
    parts: np.ndarray | None = None  # (n,)
    up: str | None = None  # by the format's convention, if it has one
    polygons: Polygons | None = None  # where the file's faces are not all triangles
    # The rest is read only if `Wanted.fields` asks.
    fields: Fields = field(default_factory=dict)  # the other columns, with one row a point
    face_fields: Fields = field(default_factory=dict)  # with one row for each face of the file
    comments: Sequence[str] = ()  # of the header, which may give a reference system
    las_header: Any = None  # laspy's, with the scale, the point format and the reference system

    def __post_init__(self) -> None:
        if not len(self.points):
            raise BadShape("it holds no points")
        if self.dropped == len(self.points):
            raise BadShape("its coordinates are not finite")
        if self.parts is not None and len(self.parts) != len(self.points):
            raise BadShape(f"it has {len(self.points):,} points but {len(self.parts):,} labels")
        if self.faces is not None:
            if self.dropped:
                raise BadShape("it is a mesh with vertices that are not finite")
            check_corners(self.faces, len(self.points))

    @cached_property
    def finite(self) -> np.ndarray:
        x, y, z = np.isfinite(self.points).T
        return np.asarray(x & y & z)

    @cached_property
    def dropped(self) -> int:
        return len(self.points) - int(np.count_nonzero(self.finite))

    def real(self, rows: np.ndarray) -> np.ndarray:
        """Keep those of `rows`, one a point, whose point is finite."""
        return rows[self.finite] if self.dropped else rows

    @property
    def face_count(self) -> int:
        """As the file counts them."""
        if self.faces is None:
            return 0
        return len(self.polygons.sizes if self.polygons else self.faces)

    def with_face_parts(self, parts: np.ndarray) -> "Scan":
        """Give each triangle corners of its own, which carry the part of its face."""
        assert self.faces is not None
        parts = parts[self.polygons.owners] if self.polygons else parts
        corners = self.faces.ravel()
        fields = {name: values[corners] for name, values in self.fields.items()}
        faces = np.arange(len(corners)).reshape(-1, 3)
        return Scan(self.points[corners], faces, np.repeat(parts, 3), self.up, fields=fields)


def from_columns(
    columns: Sequence[np.ndarray],
    faces: np.ndarray | None = None,
    up: str | None = None,
    scales: np.ndarray | None = None,
    **rest: Any,
) -> Scan:
    """Make a scan of x, y, z and perhaps the part. A file may give each axis's step as `scales`."""
    axes = [np.reshape(column, -1) for column in columns[:3]]
    if any(axis.dtype.kind not in "fiu" for axis in axes):
        raise BadShape("its x, y and z are not all plain numbers")
    if len({len(axis) for axis in axes}) > 1:
        raise BadShape("its x, y and z differ in length")
    with np.errstate(invalid="ignore"):  # a signalling NaN
        points = np.stack(axes, axis=1, dtype=np.float64)
    check_precision(points, [axis.dtype for axis in axes], scales)
    parts = np.ravel(columns[3]) if len(columns) > 3 else None
    return Scan(points, faces if faces is not None and len(faces) else None, parts, up, **rest)


def check_claim(count: int) -> None:
    if count > MOST_POINTS:
        raise BadShape(f"it claims {count:,} points or faces; the limit is {MOST_POINTS:,}")


def check_count(claimed: int, found: int, what: str = "points") -> None:
    if found != claimed:
        cause = "it is cut off: " if found < claimed else ""
        raise BadShape(f"{cause}its header promises {claimed:,} {what}, and it has {found:,}")


def check_corners(corners: np.ndarray, count: int) -> None:
    if corners.size and not 0 <= corners.min() <= corners.max() < count:
        raise BadShape("a face names a vertex that the file lacks")
