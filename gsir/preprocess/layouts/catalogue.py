"""The list of an archive's shapes, and the ways into its members that layouts share."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np

from gsir.data.scan import Scan, Wanted
from gsir.download.archive import DAMAGE
from gsir.errors import BadShape, GsirError
from gsir.readers import read_scans

logger = logging.getLogger(__name__)

SPLIT_WORDS = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
UNLABELLED = "unlabelled"


class Entry(NamedTuple):
    name: str
    label: int
    split: str
    member: str
    read: Callable[[], Scan]
    suffix: str = ""  # of `name` and `member`, for an object in a tile


class Catalogue(NamedTuple):
    layout: str
    classes: list[str]
    parts: list[list[int]] | None  # None: each class numbers its own parts, if it has any
    entries: list[Entry]
    up: str | None = None  # by the layout's convention, if it has one


@contextmanager
def opened(archive: ZipFile, name: str) -> Iterator[io.BytesIO]:
    """Yield a member's content, and name the member in any error from parsing it."""
    try:
        yield io.BytesIO(archive.read(name))
    except (*DAMAGE, OSError, KeyError, ValueError, MemoryError) as error:
        raise GsirError(f"cannot read {name} in {archive.filename}: {error}") from error


def lines(archive: ZipFile, name: str) -> list[str]:
    with opened(archive, name) as file:
        return list(filter(None, map(str.strip, file.read().decode("utf-8-sig").splitlines())))


def _content(archive: ZipFile, name: str) -> bytes:
    try:
        return archive.read(name)
    except DAMAGE as error:
        raise BadShape(f"the archive is damaged: {error}") from error


def _labelled(scan: Scan, parts: np.ndarray, side_file: str) -> Scan:
    if scan.faces is None or len(parts) == len(scan.points):
        if len(parts) == scan.face_count:
            logger.warning(f"note: {side_file} fits faces and vertices, and is read as the latter")
        return replace(scan, parts=parts)
    if len(parts) != scan.face_count:
        raise BadShape(
            f"it has {len(scan.points):,} vertices and {scan.face_count:,} faces, "
            f"but {side_file} has {len(parts):,} labels"
        )
    return scan.with_face_parts(parts)


def read_member(
    archive: ZipFile, name: str, wanted: Wanted, side_file: str | None = None, first_part: int = 0
) -> Scan:
    """Read one shape. `first_part` is added to the labels in a side file."""
    for member in filter(None, (name, side_file)):
        if member not in archive.NameToInfo:
            raise BadShape(f"the archive lacks {member}")
    size = archive.getinfo(name).file_size
    scans = read_scans(lambda: io.BytesIO(_content(archive, name)), name, size, *wanted)
    if len(scans) > 1:
        raise BadShape(f"it holds {len(scans)} shapes, where each file must hold one")
    if not side_file:
        return scans[0]
    labels = _content(archive, side_file)
    try:
        parts = np.array(labels.decode("utf-8-sig").split(), float)
    except ValueError as error:
        raise BadShape(f"{side_file} must hold one number a point or face: {error}") from error
    return _labelled(scans[0], parts + first_part, side_file)
