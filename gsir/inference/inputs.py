"""Turns the files, folders and arrays that users give into named scans."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from gsir.data.notes import Notes
from gsir.data.readers import is_shape_file, read_scans
from gsir.data.readers.arrays import from_array
from gsir.data.scan import Scan
from gsir.errors import GsirError
from gsir.progress import track

T = TypeVar("T")
Axis = Literal["x", "y", "z"]
Source = np.ndarray | Scan | str | os.PathLike[str]
Sources = Source | Iterable[Source]


class Shape(NamedTuple):
    name: str
    scan: Scan
    up: str


def files_in(path: Path) -> list[Path]:
    """Return a file, or the shape files anywhere under a folder in the order of their names."""
    if not path.is_dir():
        return [path]
    files = [
        Path(folder, name)
        for folder, _, names in os.walk(path, followlinks=True)
        for name in names
        if is_shape_file(Path(folder, name).relative_to(path))
    ]
    if not files:
        raise GsirError(f"{path} holds no file of a known format")
    return sorted(files)


def _read_file(path: Path) -> list[Scan]:
    if not path.is_file():
        raise ValueError("there is no such file")
    return read_scans(lambda: path.open("rb"), path.name, path.stat().st_size)


def read(path: str | os.PathLike[str]) -> Scan:
    """Read a file of one shape, in its own coordinates."""
    try:
        first, *others = _read_file(Path(path))
    except ValueError as error:
        raise GsirError(f"{path}: {error}") from error
    if others:
        raise GsirError(f"{path} holds {1 + len(others)} shapes, not one")
    return first


def _scans(source: Source) -> list[Scan]:
    if isinstance(source, Path):
        return _read_file(source)
    return [source] if isinstance(source, Scan) else from_array(np.asarray(source))


def each_shape(sources: Sources, up: Axis | None, work: Callable[[Shape], T]) -> Iterator[T]:
    """Yield `work`'s result for each shape in turn. Bad inputs are listed together at the end."""
    if up not in (None, "x", "y", "z"):
        raise GsirError(f"up must be x, y or z, not {up!r}")
    if isinstance(sources, Scan | str | os.PathLike) or getattr(sources, "ndim", 0) == 2:
        sources = [sources]  # type: ignore[list-item]
    named: list[tuple[str, Source]] = []
    for place, source in enumerate(sources):
        if isinstance(source, str | os.PathLike):
            named += [(str(file), file) for file in files_in(Path(source))]
        else:
            named.append((f"cloud {place}", source))
    notes = Notes(up, "up to z (--up z)")
    for name, source in track(named, "shapes") if len(named) > 1 else named:
        with notes.reading(name):
            scans = _scans(source)
            for place, scan in enumerate(scans):
                own = f"{name}[{place}]" if len(scans) > 1 else name
                with notes.reading(own):
                    axis = notes.up_axis(own, scan, told=isinstance(source, Path))
                    yield work(Shape(own, scan, axis))
    notes.finish()
