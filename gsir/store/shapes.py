"""The HDF5 format of prepared shapes. Points stay on disk until a batch asks for them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gsir.errors import GsirError
from gsir.store.formats import make_header, read_header

SPLITS = ("train", "val", "test")
OPTIONAL_ARRAYS = ("radii", "groups")  # older files lack them


@dataclass(frozen=True)
class Index:
    """What is known of each shape besides its geometry."""

    names: list[str]
    labels: np.ndarray  # positions in `classes`
    splits: np.ndarray  # positions in SPLITS
    classes: list[str]
    parts: list[list[int]]  # of each class; empty without part labels
    benchmark: str | None  # set only for a benchmark with its whole test split
    part_labels: list[int] = field(default_factory=list)  # the source's label for each part
    seed: int = 0  # chose each shape's points
    up: str | None = None  # of all the source files, unless it was only assumed or they differ
    radii: np.ndarray | None = None  # in the source's units
    groups: np.ndarray | None = None  # shapes with one number share a split, and must share a fold
    part_names: list[str] = field(default_factory=list)  # of each part, if the source names any

    def rows(self, *splits: str) -> np.ndarray:
        return np.flatnonzero(np.isin(self.splits, [SPLITS.index(split) for split in splits]))

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.groups is None else self.groups[rows]

    def scored_splits(self, score_test: bool) -> list[str]:
        """The held-out splits that have shapes. The last one gives a run's headlines."""
        held_out = ["val", "test"] if score_test else ["val"]
        return [split for split in held_out if len(self.rows(split))]

    def write(self, file: h5py.File, kind: str) -> None:
        facts = ("classes", "parts", "benchmark", "part_labels", "part_names", "seed", "up")
        file.attrs["gsir"] = make_header(kind, {fact: getattr(self, fact) for fact in facts})
        file.create_dataset("names", data=self.names, dtype=h5py.string_dtype())
        file["labels"], file["splits"] = self.labels.astype(np.int32), self.splits.astype(np.uint8)
        for name in OPTIONAL_ARRAYS:
            if (values := getattr(self, name)) is not None:
                file[name] = values


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError) as error:
        raise GsirError(f"cannot read {path}: {error}") from error


def open_indexed(path: Path, kind: str) -> tuple[h5py.File, Index]:
    with reading(path):
        file = h5py.File(path)
        facts: dict[str, Any] = read_header(path, kind, file.attrs.get("gsir"))
        facts |= {name: file[name][:] for name in OPTIONAL_ARRAYS if name in file}
        names = file["names"].asstr()[:].tolist()
        return file, Index(names, file["labels"][:].astype(np.int64), file["splits"][:], **facts)


class Shapes:
    """Shape i has counts[i] distinct points in random order; the rest of its row is zeros."""

    def __init__(self, path: Path) -> None:
        self.path = path
        file, self.index = open_indexed(path, "shapes")
        with reading(path):
            self.counts: np.ndarray = file["counts"][:].astype(np.int64)
            self._points, self._parts = file["points"], file["parts"]
        self.bytes_a_shape: int = self._points.nbytes // len(self.counts)
        self.most_points: int = self._points.shape[1]

    def points(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """(len(rows), N, 3), float32."""
        with reading(self.path):
            return np.stack([self._points[row] for row in rows])

    def clouds(self, rows: Sequence[int] | np.ndarray) -> Iterator[np.ndarray]:
        """Yield each shape's real points."""
        return (self.points([row])[0, : self.counts[row]] for row in rows)

    def parts(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """(len(rows), N), int64."""
        with reading(self.path):
            return np.stack([self._parts[row] for row in rows]).astype(np.int64)
