"""Writes clouds and meshes in full precision, with all that the format can hold of their input."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO

from gsir.files import atomic_write
from gsir.writers import las, ply, tables
from gsir.writers.result import Result

# Each takes a file, its ending and a result, and returns what the format cannot hold.
WRITERS: dict[str, Callable[[IO[bytes], str, Result], list[str]]] = {
    ".ply": ply.write_ply,
    **dict.fromkeys((".las", ".laz"), las.write_las),
    **dict.fromkeys((".xyz", ".txt", ".csv"), tables.write_text),
    ".npy": tables.write_npy,
}


def write_result(path: Path, result: Result) -> list[str]:
    """Write the finite points, and return what the format could not hold."""
    if (scan := result.scan).dropped:
        fields = {name: scan.real(values) for name, values in scan.fields.items()}
        finite = replace(scan, points=scan.real(scan.points), parts=None, fields=fields)
        result = result._replace(scan=finite)
    ending = path.suffix.lower()
    with atomic_write(path) as draft, draft.open("w+b") as file:
        lost = WRITERS[ending](file, ending, result)
    return lost if scan.faces is None or ending == ".ply" else ["the faces", *lost]
