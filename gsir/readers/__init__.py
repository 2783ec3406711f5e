"""The one reader of users' files. A format's library is imported when first needed."""

from collections.abc import Callable
from pathlib import PurePath
from typing import IO

from gsir.data.scan import MOST_BYTES, Columns, PartColumn, Scan, Wanted
from gsir.errors import BadShape
from gsir.readers import arrays, gltf, las, meshes, pcd, ply, text
from gsir.readers.damage import one_line

READERS: dict[str, Callable[[IO[bytes], Wanted], list[Scan]]] = {
    ".ply": ply.read_ply,
    ".off": meshes.read_off,
    ".obj": meshes.read_obj,
    ".stl": meshes.read_stl,
    ".glb": gltf.read_glb,
    ".pcd": pcd.read_pcd,
    ".las": las.read_las,
    ".laz": las.read_las,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".h5": arrays.read_hdf5,
    ".hdf5": arrays.read_hdf5,
    **dict.fromkeys(text.ENDINGS, text.read_text),
}


def is_shape_file(path: PurePath) -> bool:
    """Tell a shape from the hidden files and notes that also lie in its folder."""
    hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    note = path.stem.lower() in ("readme", "license", "licence")
    return path.suffix.lower() in READERS and not hidden and not note


def read_scans(
    open_file: Callable[[], IO[bytes]],
    name: str,
    size: int,
    part: PartColumn = None,
    columns: Columns | None = None,
    fields: bool = False,
) -> list[Scan]:
    """Read a file's shapes. A BadShape gives the cause in one line, for the caller to name."""
    ending = PurePath(name).suffix.lower()
    if ending not in READERS:
        raise BadShape(f"its ending is not one of {' '.join(READERS)}")
    if not size:
        raise BadShape("it is empty")
    if size > MOST_BYTES:
        raise BadShape(f"it has {size:,} bytes; the limit is {MOST_BYTES:,}")
    try:
        with open_file() as file:
            return READERS[ending](file, Wanted(part, columns, fields))
    except OSError as error:
        raise BadShape(f"it cannot be read: {error.strerror or one_line(error)}") from error
