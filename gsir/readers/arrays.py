"""NPY, NPZ and HDF5. An array is one cloud (n, columns) or a stack of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from gsir.data.fields import Fields, as_field, unused_name
from gsir.data.scan import Columns, PartColumn, Scan, Wanted, check_claim, from_columns
from gsir.errors import BadShape
from gsir.readers.cells import from_series
from gsir.readers.columns import (
    check_leading,
    choose_columns,
    count_row_numbers,
    known_axes,
    named_axes,
    other_columns,
    part_column,
    possible_axes,
)
from gsir.readers.damage import decoding

POINT_KEYS = ("points", "xyz", "data", "pos", "coords", "vertices", "pc", "pointcloud")
MOST_COLUMNS = 32


class _Pickled(BadShape):
    """An array of Python objects."""


def _check_shape(shape: tuple[int, ...]) -> None:
    check_claim(math.prod(shape[:-1] or shape))
    check_claim(math.prod(shape) // MOST_COLUMNS)


def _is_plain(values: np.ndarray) -> bool:
    """Tell numbers and text from records and deeper arrays, which are no field."""
    return values.dtype.kind != "V" and values.ndim <= 2


def _choose(names: list[str], columns: Sequence[np.ndarray], wanted: Wanted) -> list[int]:
    """Return the places of x, y, z and perhaps the part, in a table that may not name them."""
    if not (axes := known_axes(names, wanted)):
        numeric = [place for place, column in enumerate(columns) if column.dtype.kind in "fiu"]
        places = possible_axes(names, numeric, wanted.part)
        places = places[count_row_numbers([columns[i] for i in places]) :]
        check_leading(names, places, [columns[i] for i in places])
        axes = places[:3]
    if names == [""] * 4 and wanted.part in ("auto", "part"):
        names = ["", "", "", "part"]
    return axes + part_column(names, wanted.part, axes)


def from_array(
    rows: Any, part: PartColumn = None, columns: Columns | None = None, fields: bool = False
) -> list[Scan]:
    """Read an array or a pandas DataFrame."""
    wanted = Wanted(part, columns, fields)
    if hasattr(rows, "iloc") and rows.ndim == 2:
        table = [column.to_numpy() for _, column in rows.items()]
        titles = list(map(str, rows.columns))
        chosen = _choose(titles, table, wanted)
        others = other_columns(titles, chosen, wanted).items()
        kept = {name: from_series(rows.iloc[:, i]) for name, i in others}
        return [from_columns([table[i] for i in chosen], fields=kept)]
    rows = np.asarray(rows)
    if names := rows.dtype.names:
        chosen, rows = choose_columns(names, wanted), rows.reshape(-1)
        others = other_columns(names, chosen, wanted).items()
        kept = {name: as_field(rows[names[i]]) for name, i in others if _is_plain(rows[names[i]])}
        return [from_columns([rows[names[i]] for i in chosen], fields=kept)]
    width = rows.shape[-1] if rows.ndim in (2, 3) else 0
    if (
        not 3 <= width <= MOST_COLUMNS
        or rows.shape[-2] == 3 < width
        or rows.dtype.kind not in "fiu"
    ):
        raise BadShape(f"expected rows of x, y, z, not {rows.dtype}{rows.shape}")
    if not rows.size:
        raise BadShape("it holds no points")
    clouds = rows if rows.ndim == 3 else [rows]
    chosen = _choose([""] * width, list(clouds[0].T), wanted)
    others = other_columns([""] * width, chosen, wanted).items()
    return [
        from_columns(
            [cloud[:, i] for i in chosen], fields={name: cloud[:, i] for name, i in others}
        )
        for cloud in clouds
    ]


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    old = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    return read(file)


def _load_npy(file: IO[bytes]) -> np.ndarray:
    shape, _, dtype = _npy_header(file)
    _check_shape(shape)
    if dtype.hasobject:
        raise _Pickled("Object arrays are pickled, and never loaded: save plain numbers")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def read_npy(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    with decoding("NPY"):
        rows = _load_npy(file)
    return from_array(rows, *wanted)


def _from_container(
    shapes: Mapping[str, tuple[int, ...]], load: Callable[[str], np.ndarray], wanted: Wanted
) -> list[Scan]:
    """Read the array of points among several, given the shape of each by its key."""
    keys = list(shapes)
    names = [key.rsplit("/", 1)[-1].lower() for key in keys]

    def beside(used: list[str], count: int) -> Fields:
        """The other arrays that have one row a point."""
        fields: Fields = {}
        for key in keys if wanted.fields else []:
            if key not in used and shapes[key][:1] == (count,):
                with suppress(_Pickled):
                    if _is_plain(values := load(key)):
                        fields[unused_name(key.rsplit("/", 1)[-1], fields)] = as_field(values)
        return fields

    # The user's columns are either arrays of their own or columns of one.
    asked = {str(column).lower() for column in wanted.axes or ()}
    are_arrays = asked <= set(names) if asked else named_axes(names)
    if are_arrays:
        used = [keys[i] for i in choose_columns(names, wanted)]
        fields = beside(used[:3], math.prod(shapes[used[0]]))
        return [from_columns([load(key) for key in used], fields=fields)]
    found = [key for key, name in zip(keys, names, strict=True) if name in POINT_KEYS]
    found = found or [key for key in keys if len(shapes[key]) > 1] or keys
    if len(found) != 1:
        raise BadShape(f"name its array of coordinates `points`; it has {keys}")
    rows, parts = load(found[0]), None
    if isinstance(wanted.part, str) and rows.ndim == 2:  # the parts may be an array of their own
        for place in part_column(names, wanted.part):
            if math.prod(shapes[keys[place]]) > 1:  # one number would be the shape's class
                parts, wanted = np.ravel(load(keys[place])), wanted._replace(part=None)
    scans = from_array(rows, *wanted)
    if len(scans) > 1:
        return scans
    [scan] = scans
    fields = scan.fields | beside(found, len(scan.points))
    return [replace(scan, parts=scan.parts if parts is None else parts, fields=fields)]


def read_npz(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    def load(key: str) -> np.ndarray:
        with decoding("NPZ"):
            return _load_npy(archive.open(f"{key}.npy"))

    with decoding("NPZ"):
        archive = ZipFile(file)
        shapes = {
            name.removesuffix(".npy"): _npy_header(archive.open(name))[0]
            for name in archive.namelist()
        }
    with archive:
        return _from_container(shapes, load, wanted)


def read_hdf5(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    import h5py

    shapes: dict[str, tuple[int, ...]] = {}

    def note(key: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            shapes[key] = item.shape or ()

    def load(key: str) -> np.ndarray:
        _check_shape(shapes[key])
        with decoding("HDF5"):
            if container[key].external or container[key].is_virtual:
                raise BadShape(f"its array {key} is stored in other files")
            return np.asarray(container[key])

    with decoding("HDF5"):
        container = h5py.File(file)
    with container:
        with decoding("HDF5"):
            if "gsir" in container.attrs:  # its rows would be padded shapes or features
                raise BadShape("it is one of gsir's outputs, not a scan")
            container.visititems(note)
        return _from_container(shapes, load, wanted)
