"""Sets of embeddings: saving and reading them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from gsir.errors import GsirError
from gsir.files import atomic_write, printable, spreadsheet_text
from gsir.store.formats import make_header, read_header

CHUNK_ROWS = 64


@dataclass(frozen=True)
class Embeddings:
    names: list[str]  # of the shapes
    features: np.ndarray  # one row a shape, or with `counts` one a point
    model: str | None  # a fingerprint, where the file keeps it
    counts: list[int] | None = None  # each shape's rows
    origin: str = "the set of embeddings"
    model_name: str | None = None  # a shipped model's name, or the path that it was loaded by
    up: str | None = None  # of the shapes, unless it was only assumed, not used, or they differ

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .npy (features alone), .csv (with names) or .h5 (also the model and up axis)."""
        save_blocks(Path(path), [self])

    def _csv_lines(self) -> Iterator[str]:
        width = self.features.shape[1]
        yield ",".join(["name", *(f"f{i}" for i in range(width))]) + "\n"
        quoted = [spreadsheet_text(name).replace('"', '""') for name in self.names]
        line = '"%s"' + ",%.9g" * width + "\n"  # nine digits bring a float32 back exactly
        owners = np.repeat(np.arange(len(quoted)), self.counts or 1)
        for owner, row in zip(owners, self.features, strict=True):
            yield line % (quoted[owner], *row.tolist())

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Embeddings":
        """Read a saved set with one row a shape. In an .npy file, a row's name is its number."""
        path = Path(path)
        facts: dict[str, Any] = {"model": None}
        try:
            if path.suffix.lower() == ".npy":
                features = np.load(path, allow_pickle=False)
                names = [f"row {row}" for row in range(len(features))]
            elif path.suffix.lower() == ".csv":
                import pandas as pd

                table = pd.read_csv(path, dtype={"name": str}, na_filter=False)
                names, features = table.pop("name").tolist(), table.to_numpy()
            else:
                with h5py.File(path) as container:
                    facts = read_header(path, "embeddings", container.attrs.get("gsir"))
                    names = container["names"].asstr()[:].tolist()
                    features = container["features"][:]
            features = features.astype(np.float32, copy=False)
            has_rows = features.ndim == 2 and len(features) == len(names)
            if not has_rows or not np.isfinite(features.sum(1)).all():  # sums spare a whole mask
                raise ValueError("it does not hold one row of features a shape")
        except (OSError, ValueError, KeyError, EOFError, TypeError) as error:
            raise GsirError(f"cannot read the embeddings {path}: {error}") from error
        return cls(names, features, origin=str(path), **facts)


def _write_npy(file: IO[bytes], blocks: Iterable[Embeddings]) -> None:
    def write_header(rows: int, like: np.ndarray) -> None:  # NumPy leaves room for any row count
        header = {"descr": like.dtype.str, "fortran_order": False, "shape": (rows, like.shape[1])}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)

    rows = 0
    for place, block in enumerate(blocks):
        if not place:
            write_header(0, block.features)
        file.write(np.ascontiguousarray(block.features).data)
        rows += len(block.features)
    write_header(rows, block.features)


def _write_csv(file: IO[bytes], blocks: Iterable[Embeddings]) -> None:
    for place, block in enumerate(blocks):
        lines = islice(block._csv_lines(), 1 if place else 0, None)
        file.writelines(line.encode() for line in lines)


def _append(container: h5py.File, name: str, rows: np.ndarray) -> None:
    if name not in container:
        rest = rows.shape[1:]
        shapes = {"shape": (0, *rest), "maxshape": (None, *rest), "chunks": (CHUNK_ROWS, *rest)}
        container.create_dataset(name, dtype=rows.dtype, **shapes)
    table = container[name]
    table.resize((start := len(table)) + len(rows), axis=0)
    table[start:] = rows


def _write_hdf5(file: IO[bytes], blocks: Iterable[Embeddings]) -> None:
    axes = set()
    with h5py.File(file, "w") as container:
        for block in blocks:
            names = [printable(name) for name in block.names]
            _append(container, "names", np.array(names, h5py.string_dtype()))
            _append(container, "features", block.features)
            if block.counts:
                _append(container, "counts", np.array(block.counts))
            axes.add(block.up)
        up = axes.pop() if len(axes) == 1 else None
        facts = {"model": block.model, "model_name": block.model_name, "up": up}
        container.attrs["gsir"] = make_header("embeddings", facts)


WRITERS = {".npy": _write_npy, ".csv": _write_csv, ".h5": _write_hdf5}
ENDINGS = tuple(WRITERS)


def save_blocks(path: Path, blocks: Iterable[Embeddings]) -> None:
    """Save one or more sets from the same model as one, writing each as it comes."""
    if (ending := path.suffix.lower()) not in ENDINGS:
        raise GsirError(f"{path} must end in one of {' '.join(ENDINGS)}")
    with atomic_write(path) as draft, draft.open("w+b") as file:
        WRITERS[ending](file, blocks)
