"""OFF, OBJ and STL."""

import io
import re
from collections.abc import Iterable
from itertools import compress, islice
from typing import IO, Any

import numpy as np

from gsir.data.fields import Fields, colour_fields
from gsir.data.scan import Scan, Wanted, check_claim, check_count, from_columns
from gsir.errors import BadShape
from gsir.readers.columns import choose_columns
from gsir.readers.damage import PADDING
from gsir.readers.polygons import Lists, triangulate
from gsir.readers.rows import counted_rows, ragged_rows, read_counted_rows

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
OFF_HEADER = re.compile(rb"(?<![4n])OFF\s*(\d+)\s+(\d+).*")  # 4OFF and nOFF are not 3-D
# A vertex or a face, with the lines that a backslash joins to it.
OBJ_STATEMENT = re.compile(rb"\n[ \t]*([vf][ \t][^#\n]*(?:(?<=\\)\n[^#\n]*)*)")
MOST_TRAILING = 9  # a normal, a colour with its opacity, and texture coordinates
STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def from_mesh(
    vertices: np.ndarray, triangles: np.ndarray, wanted: Wanted, up: str | None = None, **rest: Any
) -> list[Scan]:
    columns = [vertices[:, i] for i in choose_columns("xyz", wanted)]
    return [from_columns(columns, triangles, up, **rest)]


def _read_lines(file: IO[bytes]) -> bytes:
    content = file.read().removeprefix(BYTE_ORDER_MARK).rstrip(PADDING)
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _trailing(lines: Iterable[bytes], skipped: int | np.ndarray, what: str) -> np.ndarray:
    """Return the numbers after the first `skipped` of each line, and NaN where a line is short."""
    rows = ragged_rows(b"\n".join(lines), what)
    places = np.arange(min(MOST_TRAILING, (rows.sizes - skipped).max(initial=0)))
    values = rows.values.take((rows.starts + skipped)[:, None] + places, mode="clip")
    return np.where(places < (rows.sizes - skipped)[:, None], values, np.nan)


def _colours(trailing: np.ndarray) -> Fields:
    """Fewer than three numbers are a weight, or a place in a texture or palette."""
    return colour_fields(trailing[:, :4]) if trailing.shape[1] >= 3 else {}


def _off_fields(
    kind: bytes, lines: IO[bytes], vertex_count: int, faces: Lists
) -> dict[str, Fields]:
    """`kind` precedes OFF: C for colours, N for normals, ST for texture coordinates."""
    filled = filter(bytes.strip, lines)
    trailing, fields = _trailing(islice(filled, vertex_count), 3, "points"), {}
    if b"N" in kind:
        fields, trailing = dict(zip(("nx", "ny", "nz"), trailing.T, strict=False)), trailing[:, 3:]
    if b"C" in kind:
        fields |= _colours(trailing[:, :-2] if b"ST" in kind else trailing)
    on_faces = _trailing(islice(filled, len(faces.sizes)), faces.sizes + 1, "faces")
    return {"fields": fields, "face_fields": _colours(on_faces)}


def read_off(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    content = re.sub(rb"#.*", b"", _read_lines(file))
    if not (header := OFF_HEADER.search(content, endpos=1 << 16)):
        raise BadShape("it does not begin with OFF and its counts")
    vertex_count, face_count = map(int, header.groups())
    check_claim(max(vertex_count, face_count))
    lines = io.BytesIO(content)
    lines.seek(header.end())
    vertices = np.stack(read_counted_rows(lines, vertex_count, 3, [0, 1, 2]), axis=1)
    [faces] = counted_rows(lines, face_count, [True], "faces")  # a colour may follow the corners
    triangles, polygons = triangulate(vertices, faces)
    lines.seek(header.end())
    kind = content[: header.start()].rpartition(b"\n")[2]
    rest: dict[str, Any] = _off_fields(kind, lines, vertex_count, faces) if wanted.fields else {}
    return from_mesh(vertices, triangles, wanted, polygons=polygons, **rest)


def read_obj(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    content = b"\n" + _read_lines(file)
    if b"\\" in content:
        content = re.sub(rb"\\[ \t]+\n", rb"\\\n", content)
    statements = [line.replace(b"\\\n", b" ") for line in OBJ_STATEMENT.findall(content)]
    is_vertex = np.array([line[0] for line in statements]) == ord("v")
    vertex_count = int(is_vertex.sum())
    check_claim(max(vertex_count, len(statements) - vertex_count))
    if vertex_count == len(statements) and b"\nsurf " in content:
        raise BadShape("it holds free-form surfaces: export it as polygons")
    lines = compress(statements, is_vertex.tolist())
    vertices = np.stack(read_counted_rows(lines, vertex_count, 4, [1, 2, 3]), axis=1)

    text = b"\n".join(line[1:] for line in compress(statements, (~is_vertex).tolist()))
    corners, sizes = ragged_rows(re.sub(rb"/\S*", b"", text), "faces")  # of v/vt/vn, keep v
    if len(sizes) != len(statements) - vertex_count or (sizes < 3).any():
        raise BadShape("it is cut off or damaged: a face has fewer than three corners")
    # A negative index counts back from the vertices that precede its face.
    preceding = np.repeat(np.cumsum(is_vertex)[~is_vertex], sizes)
    corners = np.where(corners < 0, corners + preceding, corners - 1)
    triangles, polygons = triangulate(vertices, Lists(corners, sizes))
    fields = {}
    if wanted.fields:
        lines_after_v = (line[1:] for line in compress(statements, is_vertex.tolist()))
        fields = _colours(_trailing(lines_after_v, 3, "points"))
    return from_mesh(vertices, triangles, wanted, polygons=polygons, fields=fields)


def _text_stl(content: bytes) -> np.ndarray:
    content = content.rstrip(PADDING).lower()
    if b"endsolid" not in content[-1024:]:
        raise BadShape("it is cut off: it does not end with endsolid")
    lines = re.findall(rb"\svertex([ \t]+[-+.\dni][^\r\n]*)", content)
    check_claim(len(lines))
    if len(lines) != 3 * content.count(b"endloop"):
        raise BadShape("it is damaged: a face has other than three corners")
    return np.stack(read_counted_rows(lines, len(lines), 3, [0, 1, 2]), axis=1)


def _binary_stl(content: bytes) -> np.ndarray:
    check_claim(claimed := int.from_bytes(content[80:84], "little"))
    body = memoryview(content)[84:]
    found, end = len(body) // STL_FACE.itemsize, claimed * STL_FACE.itemsize
    if found < claimed or len(bytes(body[end:]).strip(PADDING)) > STL_FACE.itemsize // 2:
        check_count(claimed, found, "faces")
    return np.frombuffer(body[:end], STL_FACE)["corners"].reshape(-1, 3)


def read_stl(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    content = file.read()
    # A binary file's header may also begin with "solid".
    start = content[:1024].removeprefix(BYTE_ORDER_MARK).strip(PADDING)
    is_text = start.lower().startswith(b"solid") and b"\0" not in start
    vertices = _text_stl(content) if is_text else _binary_stl(content)
    return from_mesh(vertices, np.arange(len(vertices)).reshape(-1, 3), wanted)
