"""Splits a tile into objects: by the values of a field, or where its points lie apart."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from gsir.data.clouds import FEWEST_POINTS
from gsir.data.fields import UNNAMED, is_numeric
from gsir.data.precision import check_precision
from gsir.data.scan import Scan
from gsir.errors import BadShape, GsirError
from gsir.readers.columns import find_column

CLASS_FIELDS = ("classification", "class")
LAS_GROUND = 2


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """How to find a file's objects. With neither `by` nor `gap`, a file is one shape."""

    by: str | int | None = None  # a field's name, or the number from 1 of a column without one
    gap: float | None = None  # with `by`, it splits the points of each value
    ground: int | Sequence[int] | None = None  # classes to leave out; with `gap`, None is LAS's

    def __post_init__(self) -> None:
        if self.gap is not None and not (isinstance(self.gap, Real) and 0 < self.gap < math.inf):
            raise GsirError(f"gap must be a distance above 0, not {self.gap!r}")
        if self.ground is not None and not self.splits:
            raise GsirError("ground is left out of a tile's objects, so it needs gap or by")
        if self.ground is not None and not is_numeric(np.asarray(self.ground)):
            raise GsirError(f"ground must be the numbers of classes, not {self.ground!r}")

    @property
    def splits(self) -> bool:
        return self.by is not None or self.gap is not None


class TileObject(NamedTuple):
    suffix: str  # of its name, as in tile.laz[id=17]
    rows: np.ndarray | slice  # of the tile's points, in their order
    triangles: np.ndarray | slice | None = None
    number: int = 0  # from 1, where no field tells the objects apart


class Split(NamedTuple):
    objects: list[TileObject]
    specks: int  # objects left out for having too few points
    lacks_ground: bool  # a gap was meant to leave out the ground, and found none


def find_field(scan: Scan, *names: str | int) -> str | None:
    """Return the file's own spelling of the first of `names` that it has."""
    known = list(scan.fields)
    for name in map(str, names):
        for spelling in (name, UNNAMED + name):
            if (place := find_column(known, spelling)) is not None:
                return known[place]
    return None


def required_field(scan: Scan, purpose: str, *names: str | int) -> str:
    if (found := find_field(scan, *names)) is None:
        listed = ", ".join(scan.fields)[:400] or "only coordinates"
        raise BadShape(f"it has no field {names[0]} for {purpose}; it has {listed}")
    if scan.fields[found].ndim > 1:
        raise BadShape(f"its field {found} has several values a point")
    return found


def spelt(value: np.generic | str) -> str:
    """Spell a field's value, with 17.0 as 17."""
    return str(value).removesuffix(".0") if isinstance(value, np.floating) else str(value)


def has_value(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.isfinite(values) if is_numeric(values) else values != "")


def _ground(scan: Scan, tiling: Tiling) -> np.ndarray:
    classes = tiling.ground
    if classes is None:
        classes = [LAS_GROUND] if tiling.gap and find_field(scan, *CLASS_FIELDS) else []
    if not np.size(classes):
        return np.zeros(len(scan.points), bool)
    return np.isin(scan.fields[required_field(scan, "the ground", *CLASS_FIELDS)], classes)


def _groups(values: np.ndarray, rows: np.ndarray, fewest: int) -> tuple[list[np.ndarray], int]:
    """Return the `rows` of each value that has enough, and count the other values."""
    order = values.argsort(stable=True)
    values, rows = values[order], rows[order]
    bounds = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
    sizes = np.diff(bounds) if len(rows) else np.empty(0)
    kept = np.flatnonzero(sizes >= fewest)
    return [rows[bounds[i] : bounds[i + 1]] for i in kept], len(sizes) - len(kept)


def _mesh_objects(scan: Scan, field: str, usable: np.ndarray) -> Iterator[TileObject]:
    """A face belongs to the value that all of its corners have."""
    assert scan.faces is not None
    values = scan.fields[field][scan.faces]
    inner = np.flatnonzero((values == values[:, :1]).all(1) & usable[scan.faces].all(1))
    for triangles in _groups(values[inner, 0], inner, 1)[0]:
        suffix = f"[{field}={spelt(values[triangles[0], 0])}]"
        yield TileObject(suffix, np.unique(scan.faces[triangles]), triangles)


def split(scan: Scan, tiling: Tiling) -> Split:
    """Find a tile's objects, in the order of their values or, with a gap, of their places."""
    ground = _ground(scan, tiling)
    usable = scan.finite & ~ground
    field = None if tiling.by is None else required_field(scan, "its objects", tiling.by)
    if field is not None:
        usable &= has_value(scan.fields[field])
    if scan.faces is not None:
        if field is None or tiling.gap:
            raise BadShape("it is a mesh, and a gap splits only clouds")
        return Split(list(_mesh_objects(scan, field, usable)), 0, False)

    rows = np.flatnonzero(usable)
    groups, specks = [rows] if len(rows) else [], 0
    if field is not None:
        values = scan.fields[field]
        groups, specks = _groups(values[rows], rows, FEWEST_POINTS)
        if tiling.gap is None:
            objects = [TileObject(f"[{field}={spelt(values[own[0]])}]", own) for own in groups]
            return Split(objects, specks, False)

    from gsir.data.connected import connected_pieces  # slow to import

    assert tiling.gap
    pieces = []
    for group in groups:
        numbers = connected_pieces(scan.points.take(group, 0), float(tiling.gap))
        large, small = _groups(numbers, group, FEWEST_POINTS)
        pieces += large
        specks += small
    objects = [TileObject(f"[object={i}]", own, number=i) for i, own in enumerate(pieces, 1)]
    return Split(objects, specks, field is None and tiling.ground is None and not ground.any())


def cut_out(tile: Scan, member: TileObject) -> Scan:
    """Return an object's geometry and parts."""
    points, faces = tile.points[member.rows], None
    check_precision(points)  # steps that are fine for a tile may be coarse for a car
    if tile.faces is not None:
        faces = np.searchsorted(np.asarray(member.rows), tile.faces[member.triangles])
    return Scan(points, faces, None if tile.parts is None else tile.parts[member.rows], tile.up)
