"""PLY: elements such as vertices and faces, whose properties are numbers or lists of them.

The permissively licensed readers round doubles, or fail on lists of differing lengths.
"""

import re
import struct
from array import array
from dataclasses import replace
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from gsir.data.fields import Fields, exactly_as
from gsir.data.scan import (
    Polygons,
    Scan,
    Wanted,
    check_claim,
    check_corners,
    check_count,
    from_columns,
)
from gsir.errors import BadShape
from gsir.readers.columns import choose_columns, find_column, other_columns, part_column
from gsir.readers.damage import PADDING
from gsir.readers.polygons import Lists, spans, strip, triangulate
from gsir.readers.rows import counted_rows, read_counted_rows, read_header

BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
# Each type's code in both NumPy and `struct`.
TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q",
    "float": "f", "double": "d", "float16": "e", "float32": "f", "float64": "d",
}  # fmt: skip
INTEGER_TYPES = [name for name, code in TYPES.items() if code not in "efd"]
CORNER_NAMES = ("vertex_indices", "vertex_index")


class Property(NamedTuple):
    name: str
    type: str
    size_type: str | None = None  # for a list


class Element(NamedTuple):
    name: str
    length: int
    properties: list[Property]

    @property
    def plural(self) -> str:
        return {"vertex": "points", "face": "faces"}.get(self.name, f"rows of {self.name}")


def _elements(header: list[list[str]]) -> tuple[bool, list[Element]]:
    """Return whether the body is text, and the elements that have content."""
    encoding = next((words[1] for words in header if words[0] == "format" and words[1:]), None)
    if encoding not in BYTE_ORDERS:
        raise BadShape(f"its header names none of the formats {', '.join(BYTE_ORDERS)}")
    types = {name: BYTE_ORDERS[encoding] + code for name, code in TYPES.items()}
    elements: list[Element] = []
    for words in header:
        match words:
            case ["element", name, length] if length.isdecimal():
                check_claim(int(length))
                elements.append(Element(name, int(length), []))
            case ["property", "list", size, kind, name] if (
                elements and size in INTEGER_TYPES and kind in types
            ):
                elements[-1].properties.append(Property(name, types[kind], types[size]))
            case ["property", kind, name, *_] if elements and kind in types:
                elements[-1].properties.append(Property(name, types[kind]))
            case ["element" | "property", *_]:
                raise BadShape(f"its header is damaged at {' '.join(words)[:60]!r}")
    return encoding == "ascii", [item for item in elements if item.length and item.properties]


def _walk(body: bytes, start: int, element: Element, count: int) -> tuple[np.ndarray, int]:
    """Step through `count` binary rows. Return each row's list sizes, and where they end."""
    steps, gap = [], 0
    for _, kind, size_type in element.properties:
        if size_type:
            size = struct.Struct(size_type)
            steps.append((gap, size.unpack_from, size.size, struct.calcsize(kind)))
        gap = 0 if size_type else gap + struct.calcsize(kind)
    sizes, place = array("Q"), start
    try:
        for _ in range(count):
            for before, unpack, size_bytes, item_bytes in steps:
                [length] = unpack(body, place + before)
                sizes.append(length)
                place += before + size_bytes + length * item_bytes
            place += gap
    except (struct.error, OverflowError):  # past the end, or a negative size
        place = len(body) + 1
    if place > len(body):
        raise BadShape(f"it is cut off or damaged within its {element.length:,} {element.plural}")
    return np.array(sizes, np.int64).reshape(count, len(steps)), place


def _even_rows(body: bytes, start: int, element: Element) -> tuple[list[Lists], int] | None:
    """View binary rows as one table, if each list is as long in every row as in the first."""
    first_sizes = iter(_walk(body, start, element, 1)[0][0].tolist())
    sizes = [next(first_sizes) if prop.size_type else 1 for prop in element.properties]
    layout: list[tuple[str, str, tuple[int, ...]]] = []
    for place, (prop, size) in enumerate(zip(element.properties, sizes, strict=True)):
        if prop.size_type:
            layout.append((f"size {place}", prop.size_type, ()))
        layout.append((f"values {place}", prop.type, (size,)))
    dtype = np.dtype(layout)
    room = min(element.length, (len(body) - start) // dtype.itemsize)
    rows = np.frombuffer(body, dtype, room, start)
    for place, prop in enumerate(element.properties):
        if prop.size_type and (rows[f"size {place}"] != sizes[place]).any():
            return None
    if room < element.length and len(layout) > len(sizes):  # the last rows may be shorter
        return None
    check_count(element.length, room, element.plural)
    fields = [
        Lists(rows[f"values {place}"].reshape(-1), np.broadcast_to(size, room))
        for place, size in enumerate(sizes)
    ]
    return fields, start + rows.nbytes


def _uneven_rows(body: bytes, start: int, element: Element) -> tuple[list[Lists], int]:
    list_sizes, end = _walk(body, start, element, element.length)
    remaining, ones = iter(list_sizes.T), np.broadcast_to(1, element.length)
    sizes = [next(remaining) if prop.size_type else ones for prop in element.properties]
    widths = [
        struct.calcsize(prop.size_type or "") + size * struct.calcsize(prop.type)
        for prop, size in zip(element.properties, sizes, strict=True)
    ]
    row_widths = sum(widths)
    places, fields = start + np.cumsum(row_widths) - row_widths, []
    for prop, size, width in zip(element.properties, sizes, widths, strict=True):
        item_bytes = struct.calcsize(prop.type)
        at_any_byte = np.ndarray(max(0, len(body) - item_bytes + 1), prop.type, body, strides=(1,))
        firsts = places + struct.calcsize(prop.size_type or "")
        fields.append(Lists(at_any_byte[spans(firsts, size, item_bytes)], size))
        places = places + width
    return fields, end


def _read_binary(body: bytes, elements: list[Element]) -> list[dict[int, Lists]]:
    tables, place = [], 0
    for element in elements:
        fields, place = _even_rows(body, place, element) or _uneven_rows(body, place, element)
        tables.append(dict(enumerate(fields)))
    if body[place:].strip(PADDING):  # then a count or a type is wrong
        raise BadShape(f"it has {len(body) - place:,} bytes more than its header describes")
    return tables


def _read_text(file: IO[bytes], element: Element, chosen: list[int]) -> dict[int, Lists]:
    """Read an element's rows with every digit, whatever type is declared."""
    lists = [bool(prop.size_type) for prop in element.properties]
    lines = (line.partition(b"#")[0] for line in file)
    if element.name not in ("vertex", "face", "tristrips"):
        skipped = sum(1 for _ in islice(filter(bytes.strip, lines), element.length))
        check_count(element.length, skipped, element.plural)
        return {}
    if element.name != "vertex" or any(lists):
        return dict(enumerate(counted_rows(lines, element.length, lists, element.plural)))
    columns = read_counted_rows(file, element.length, len(lists), chosen)
    ones = np.broadcast_to(1, element.length)
    return {place: Lists(column, ones) for place, column in zip(chosen, columns, strict=True)}


def _corners(element: Element, fields: dict[int, Lists]) -> Lists:
    lists = [place for place, prop in enumerate(element.properties) if prop.size_type]
    named = [place for place in lists if element.properties[place].name in CORNER_NAMES]
    if len(found := named or lists) != 1:
        raise BadShape(f"its {element.plural} have no list called vertex_indices")
    return fields[found[0]]


def _scalars(element: Element | None) -> tuple[list[str], list[int]]:
    """Return the names and places of the properties that are no lists."""
    properties = element.properties if element else []
    places = [place for place, prop in enumerate(properties) if not prop.size_type]
    return [properties[place].name for place in places], places


def _fields(element: Element, table: dict[int, Lists], others: dict[str, int]) -> Fields:
    """`others` counts among the properties that are no lists."""
    fields, places = {}, _scalars(element)[1]
    for name, i in others.items():
        dtype = np.dtype(element.properties[places[i]].type).newbyteorder("=")
        fields[name] = exactly_as(table[places[i]].values, dtype, np.float64)  # text may not fit
    return fields


def _triangles(
    elements: list[Element], tables: list[dict[int, Lists]], axes: list[np.ndarray]
) -> tuple[np.ndarray | None, Polygons | None]:
    pieces = []
    for element, table in zip(elements, tables, strict=True):
        if element.name == "face":
            pieces.append(triangulate(np.stack(axes, axis=1), _corners(element, table)))
        elif element.name == "tristrips":
            strips = _corners(element, table)
            check_corners(strips.values[strips.values != -1], len(axes[0]))
            joined = np.insert(strips.values.astype(np.int64), strips.starts, -1)
            pieces.append((strip(joined), None))
    if len(pieces) > 1:
        return np.concatenate([triangles for triangles, _ in pieces]), None
    return pieces[0] if pieces else (None, None)


def read_ply(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    header = read_header(file, "end_header")
    is_text, elements = _elements(header)
    vertex = next((element for element in elements if element.name == "vertex"), None)
    face = next((element for element in elements if element.name == "face"), None)
    if not vertex:
        raise BadShape("it holds no points")
    (names, places), (face_names, face_places) = _scalars(vertex), _scalars(face)
    is_on_faces = isinstance(wanted.part, str) and (
        find_column(names, wanted.part) is None and find_column(face_names, wanted.part) is not None
    )
    chosen = choose_columns(names, wanted._replace(part=None) if is_on_faces else wanted)
    others = other_columns(names, chosen, wanted)
    if is_text:
        needed = [places[i] for i in (*chosen, *others.values())]
        tables = [_read_text(file, element, needed) for element in elements]
        if re.match(rb"\s*-?\d", file.read(1024)):
            raise BadShape("it has more rows than its header describes")
    else:
        tables = _read_binary(file.read(), elements)
    table = tables[elements.index(vertex)]
    columns = [table[places[i]].values for i in chosen]
    triangles, polygons = _triangles(elements, tables, columns[:3])
    scan = from_columns(
        columns,
        triangles,
        polygons=polygons,
        fields=_fields(vertex, table, others),
        comments=[" ".join(words[1:]) for words in header if words[0] == "comment"],
    )
    if face and face.length == scan.face_count:
        table = tables[elements.index(face)]
        if scan.parts is None and (found := part_column(face_names, wanted.part)):
            return [scan.with_face_parts(table[face_places[found[0]]].values)]
        if face_fields := _fields(face, table, other_columns(face_names, [], wanted)):
            return [replace(scan, face_fields=face_fields)]
    return [scan]
