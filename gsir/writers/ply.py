"""Binary PLY. trimesh would round the coordinates to float32, and cut polygons up."""

from typing import IO

import numpy as np

from gsir.data.fields import RGB, Fields, colour_levels, exactly_as, unused_name
from gsir.data.scan import Scan
from gsir.readers.polygons import spans
from gsir.writers.result import Result, flattened, numbers_only, take_colours

TYPES = {
    "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint",
    "f4": "float", "f8": "double", "i8": "int64", "u8": "uint64", "f2": "float16",
}  # fmt: skip


def _table(*groups: Fields) -> tuple[list[str], np.ndarray]:
    """Return the header's lines for these columns, and their rows as bytes."""
    columns: Fields = {}
    for name, values in (item for group in groups for item in group.items()):
        if TYPES.get(values.dtype.str[1:], "")[-2:] in ("64", "16", ""):  # few programs know these
            values = exactly_as(values, np.int32, np.float64)
        little_endian = values.astype(values.dtype.newbyteorder("<"), copy=False)
        columns[unused_name("_".join(name.split()), columns)] = little_endian
    lines = [f"property {TYPES[v.dtype.str[1:]]} {name}" for name, v in columns.items()]
    rows = np.rec.fromarrays(list(columns.values()))
    return lines, np.asarray(rows).view(np.uint8).reshape(len(rows), -1)


def _columns(fields: Fields, result: Result) -> tuple[Fields, list[str]]:
    columns, lost = numbers_only(flattened(fields))
    labels = {name: columns[name].astype(np.int32) for name in result.legends if name in columns}
    return columns | labels, lost


def _faces(scan: Scan, columns: Fields) -> tuple[list[str], np.ndarray]:
    """Each face is its size, its corners and its fields."""
    assert scan.faces is not None
    triangles = scan.faces.ravel(), np.full(len(scan.faces), 3)
    corners, sizes = scan.polygons[:2] if scan.polygons else triangles
    size_type = "u1" if sizes.max() < 256 else "u4"
    heads = sizes.astype(f"<{size_type}").view(np.uint8).reshape(len(sizes), -1)
    lines, tails = _table(columns) if columns else ([], heads[:, :0])
    lists = corners.astype("<i4").view(np.uint8)
    if (sizes == sizes[0]).all():
        body = np.hstack([heads, lists.reshape(len(sizes), -1), tails])
    else:
        widths = heads.shape[1] + 4 * sizes + tails.shape[1]
        is_corner = np.zeros(widths.sum(), bool)
        is_corner[spans(np.cumsum(widths) - widths + heads.shape[1], 4 * sizes)] = True
        body = np.empty(len(is_corner), np.uint8)
        body[is_corner], body[~is_corner] = lists, np.hstack([heads, tails]).ravel()
    corner_list = f"property list {TYPES[size_type]} int vertex_indices"
    return [f"element face {len(sizes)}", corner_list, *lines], body


def write_ply(file: IO[bytes], ending: str, result: Result) -> list[str]:
    scan = result.scan
    columns, lost = _columns(scan.fields, result)
    channels = {}
    if (colours := take_colours(columns, result)) is not None:
        if scan.las_header is not None:  # LAS has 16 bits, and viewers expect 8 of a PLY
            colours = colour_levels(colours, np.uint8)
        channels = dict(zip(RGB, colours.T, strict=True))
    lines, vertices = _table(dict(zip("xyz", scan.points.T, strict=True)), channels, columns)
    header = ["ply", "format binary_little_endian 1.0", *(f"comment {c}" for c in scan.comments)]
    header += [f"element vertex {len(vertices)}", *lines]
    bodies = [vertices]
    if scan.faces is not None:
        lines, faces = _faces(scan, _columns(scan.face_fields, result)[0])
        header += lines
        bodies.append(faces)
    file.write("\n".join([*header, "end_header\n"]).encode(errors="backslashreplace"))
    for body in bodies:
        file.write(body.data)
    return lost
