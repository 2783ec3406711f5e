"""Turns the files, folders and arrays that users give into named scans."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gsir.data.scan import Columns, Scan
from gsir.errors import BadShape, GsirError
from gsir.inference.reading import Reading, parse_columns
from gsir.inference.wholes import EVERYTHING, Whole
from gsir.leftovers import leftovers_among, note_leftovers
from gsir.progress import track
from gsir.readers import is_shape_file, read_scans
from gsir.readers.arrays import from_array
from gsir.readers.notes import Notes
from gsir.readers.tiles import TileObject, cut_out, find_field

logger = logging.getLogger(__name__)

Source = np.typing.ArrayLike | Scan | str | os.PathLike[str]
Sources = Source | Iterable[Source]


class Shape(NamedTuple):
    name: str
    scan: Scan
    up: str  # the axis that the model takes for up
    picture_up: str  # differs where the format has an axis that the model does not use


class Files(NamedTuple):
    shapes: list[Path]
    leftovers: list[Path]  # outputs of earlier runs


def files_in(path: Path) -> Files:
    """Return a file, or the shape files anywhere under a folder in the order of their names."""
    if not path.is_dir():
        return Files([path], [])
    walk = os.walk(path, followlinks=True)
    files = [Path(folder, name) for folder, _, names in walk for name in names]
    leftovers = leftovers_among(files)
    known = sorted(file for file in files if is_shape_file(file.relative_to(path)))
    shapes = [file for file in known if file not in leftovers]
    if not shapes:
        besides = ", besides gsir's own outputs" if known else ""
        raise GsirError(f"{path} holds no file of a known format{besides}")
    return Files(shapes, [file for file in known if file in leftovers])


def _read_file(path: Path, columns: Columns | None, fields: bool) -> list[Scan]:
    if not path.is_file():
        raise BadShape("there is no such file")
    size = path.stat().st_size
    return read_scans(lambda: path.open("rb"), path.name, size, columns=columns, fields=fields)


def read(path: str | os.PathLike[str], columns: Columns | None = None) -> Scan:
    """Read a file of one shape, in its own coordinates and with its other fields."""
    try:
        first, *others = _read_file(Path(path), parse_columns(columns), fields=True)
    except BadShape as error:
        raise GsirError(f"{path}: {error}") from error
    if others:
        raise GsirError(f"{path} holds {1 + len(others)} shapes, not one")
    return first


def _as_array(source: Any) -> Any:
    """Turn tensors and nested lists into arrays. A DataFrame stays one, for its column names."""
    if hasattr(source, "detach"):
        tensor = source.detach().cpu()
        # NumPy has no bfloat16. Other types stay, so that the precision check sees their rounding.
        if str(tensor.dtype) == "torch.bfloat16":
            tensor = tensor.float()
        return tensor.numpy(force=True)
    if not isinstance(source, list | tuple):
        return source
    try:
        return np.array([_as_array(row) if hasattr(row, "detach") else row for row in source])
    except (ValueError, RuntimeError) as error:
        raise BadShape("its rows are not all lists of as many numbers") from error


def _scans(source: Source, columns: Columns | None, fields: bool) -> list[Scan]:
    if isinstance(source, Path):
        return _read_file(source, columns, fields)
    if isinstance(source, Scan):
        return [source]
    return from_array(_as_array(source), columns=columns, fields=fields)


def _dimensions(item: Any) -> int:
    """Count dimensions by the first item at each level. Whatever stands for a cloud has two."""
    if isinstance(item, list | tuple):
        is_text = bool(item) and isinstance(item[0], str)
        return 1 if is_text or not item else 1 + _dimensions(item[0])
    if isinstance(item, Scan | str | os.PathLike):
        return 2
    dimensions = int(getattr(item, "ndim", 0))
    has_fields = getattr(getattr(item, "dtype", None), "names", None)
    return dimensions + 1 if has_fields else dimensions


def _listed(sources: Any) -> list[Any]:
    """Tell one source from several, so that a cloud's rows are never taken for clouds."""
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        return [sources]
    if (is_array := hasattr(sources, "ndim")) and _dimensions(sources) in (0, 2):
        return [sources]
    items = list(sources)
    if items and _dimensions(items[0]) < 2:
        return [sources if is_array else items]
    return items


def only[T](results: Iterable[T]) -> T:
    """Return the result for the one shape or tile that there must be."""
    listed = list(results)
    if len(listed) != 1:
        raise GsirError(f"expected one shape, not {len(listed)}")
    return listed[0]


class _Read(NamedTuple):
    """A scan as it was given, which may be a tile."""

    name: str
    scan: Scan
    is_file: bool


class Inputs:
    """Shapes that are read one at a time. `Notes` says which up axis each gets."""

    def __init__(
        self, sources: Sources, reading: Reading, default_up: str | None, any_pose: bool = False
    ) -> None:
        self.names: list[str] = []  # of the shapes read so far
        # The axis of all shapes, where that is settled before any is read.
        self.fixed_up = (reading.up or default_up) if any_pose else reading.up
        self._reading = reading
        self._sources, self._columns = _listed(sources), parse_columns(reading.columns)
        self._notes = Notes(reading.up, "up to z (--up z)", default_up, any_pose)
        self._tracks_files, self._without_field = False, 0

    @property
    def up(self) -> str | None:
        """The axis of the shapes read so far, unless it was only assumed or they differ."""
        return self._notes.shared_up

    def _named_sources(self) -> list[tuple[str, Source]]:
        named: list[tuple[str, Source]] = []
        for place, source in enumerate(self._sources):
            if not isinstance(source, str | os.PathLike):
                named.append((f"cloud {place}", source))
                continue
            shapes, leftovers = files_in(Path(source))
            named += [(str(file), file) for file in shapes]
            note_leftovers(leftovers)
        return named

    def _read(self, fields: bool) -> Iterator[_Read]:
        """Yield each scan, and at the end list the bad inputs."""
        named = self._named_sources()
        self._tracks_files = len(named) > 1
        for name, source in track(named, "shapes") if self._tracks_files else named:
            with self._notes.reading(name):
                scans = _scans(source, self._columns, fields or self._reading.splits)
                for place, scan in enumerate(scans):
                    own_name = f"{name}[{place}]" if len(scans) > 1 else name
                    yield _Read(own_name, scan, isinstance(source, Path))
        if self._without_field:
            logger.warning(
                f"note: inputs without the field {self._reading.by} are one shape each: "
                f"{self._without_field:,} of them"
            )
        self._notes.finish()
        if named and not self.names:
            raise GsirError("the inputs hold no object that can be described")

    def _is_tile(self, scan: Scan) -> bool:
        reading = self._reading
        if reading.by_is_optional and reading.by and not find_field(scan, reading.by):
            self._without_field += 1
            return False
        return reading.splits

    def _picture_up(self, scan: Scan) -> str:
        return self._reading.up or scan.up or self._notes.likely_up(scan)

    def _result[T](self, read: _Read, work: Callable[[Shape], T]) -> T:
        up = self._notes.up_axis(read.name, read.scan, report=read.is_file)
        result = work(Shape(read.name, read.scan, up, self._picture_up(read.scan)))
        self.names.append(read.name)
        return result

    def _results[T](
        self, read: _Read, work: Callable[[Shape], T]
    ) -> Iterator[tuple[TileObject, T]]:
        if not self._is_tile(read.scan):
            yield EVERYTHING, self._result(read, work)
            return
        objects = self._notes.objects(read.name, read.scan, self._reading)
        for member in objects if self._tracks_files else track(objects, "objects"):
            with self._notes.describing(name := read.name + member.suffix):
                own = _Read(name, cut_out(read.scan, member), read.is_file)
                yield member, self._result(own, work)

    def map[T](self, work: Callable[[Shape], T]) -> Iterator[T]:
        """Yield `work`'s result for each shape, or each object of a tile, in turn."""
        for read in self._read(fields=False):
            with self._notes.reading(read.name):
                yield from (result for _, result in self._results(read, work))

    def wholes[T](self, work: Callable[[Shape], T], fields: bool = True) -> Iterator[Whole[T]]:
        """As `map`, but yield each file's results together, beside all that it holds."""
        for read in self._read(fields):
            with self._notes.reading(read.name):
                pairs = list(self._results(read, work))
                objects, results = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
                yield Whole(read.name, read.scan, self._picture_up(read.scan), objects, results)
