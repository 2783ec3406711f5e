"""PCD of every version. Early ones lack most of the header, and PCL's defaults then hold."""

import struct
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from gsir.data.fields import Fields, colour_fields, exactly_as
from gsir.data.scan import Scan, Wanted, check_claim, check_count, from_columns
from gsir.errors import BadShape
from gsir.readers.columns import choose_columns, other_columns
from gsir.readers.damage import decoding
from gsir.readers.rows import read_counted_rows, read_header

TYPES = {
    (kind, str(size)): np.dtype(f"<{kind.lower()}{size}")
    for kind, sizes in {"F": (4, 8), "I": (1, 2, 4, 8), "U": (1, 2, 4, 8)}.items()
    for size in sizes
}
PADDING_FIELD = "_"


class Field(NamedTuple):
    name: str
    dtype: np.dtype
    width: int

    @property
    def size(self) -> int:
        return self.width * self.dtype.itemsize


def _integers(header: dict[str, list[str]], key: str, default: list[int]) -> list[int]:
    words = header.get(key, list(map(str, default)))
    if len(words) != len(default) or not all(word.isdecimal() for word in words):
        raise BadShape(f"its header is damaged at {' '.join([key, *words])[:60]!r}")
    return list(map(int, words))


def _fields(header: dict[str, list[str]]) -> list[Field]:
    names = header.get("FIELDS") or header.get("COLUMNS") or []
    kinds, sizes = header.get("TYPE", ["F"] * len(names)), header.get("SIZE", ["4"] * len(names))
    types = list(zip(kinds, sizes, strict=False))
    if not len(names) == len(kinds) == len(sizes) or set(types) - set(TYPES):
        raise BadShape("its header does not give each of its FIELDS a known TYPE and SIZE")
    widths = _integers(header, "COUNT", [1] * len(names))
    fields = map(Field, names, map(TYPES.__getitem__, types), widths)
    return [field for field in fields if field.width]


def _binary_columns(body: bytes, fields: list[Field], count: int) -> list[np.ndarray]:
    """The points lie one after another, and padding may follow them."""
    stride = sum(field.size for field in fields)
    check_count(count, min(count, len(body) // stride))
    offsets = np.cumsum([0, *(field.size for field in fields[:-1])])
    return [
        np.ndarray((count, field.width), field.dtype, body, offset, (stride, field.dtype.itemsize))
        for field, offset in zip(fields, offsets, strict=True)
    ]


def _compressed_columns(body: bytes, fields: list[Field], count: int) -> list[np.ndarray]:
    """The fields lie one after another, packed by LZF."""
    import lzf

    with decoding("PCD"):
        packed_size, size = struct.unpack_from("<II", body)
    check_count(packed_size, min(packed_size, len(body) - 8), "bytes")
    sizes = [count * field.size for field in fields]
    if size != sum(sizes):  # PCL leaves padding out, where other writers pack it
        sizes = [0 if field.name == PADDING_FIELD else count * field.size for field in fields]
    check_count(sum(sizes), size, "bytes")
    with decoding("PCD"):
        content = lzf.decompress(body[8 : 8 + packed_size], size) or b""
    check_count(size, len(content), "bytes")
    offsets = np.cumsum([0, *sizes[:-1]])
    return [
        np.ndarray((length // field.size, field.width), field.dtype, content, offset)
        for field, length, offset in zip(fields, sizes, offsets, strict=True)
    ]


def _text_columns(
    file: IO[bytes], fields: list[Field], count: int, needed: list[int]
) -> dict[int, np.ndarray]:
    """Read the `needed` fields with every digit, whatever type is declared."""
    starts = np.cumsum([0, *(field.width for field in fields)]).tolist()
    places = [place for i in needed for place in range(starts[i], starts[i + 1])]
    columns = iter(read_counted_rows(file, count, starts[-1], places))
    return {i: np.stack(list(islice(columns, fields[i].width)), axis=1) for i in needed}


def _unpacked(name: str, field: Field, values: np.ndarray) -> Fields:
    """PCL packs a colour into four bytes, which it calls a float or prints as a whole number."""
    values = values[:, 0] if field.width == 1 else values
    if name not in ("rgb", "rgba") or field.size != 4 or field.width > 1:
        return {name: exactly_as(values, field.dtype)}
    if values.dtype == np.float64:  # from text
        values = exactly_as(values, "<u4")
        values = values.astype("<f4") if values.dtype == np.float64 else values
    channels = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 4)
    return colour_fields(channels[:, [2, 1, 0, 3][: len(name)]])


def read_pcd(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    header = {key: words for key, *words in read_header(file, "DATA")}
    fields = _fields(header)
    [width], [height] = _integers(header, "WIDTH", [0]), _integers(header, "HEIGHT", [1])
    [count] = _integers(header, "POINTS", [width * height])
    check_claim(max(count, sum(field.width for field in fields)))
    if not count:
        raise BadShape("it holds no points")
    names = [field.name for field in fields]
    chosen = choose_columns(names, wanted)
    others = other_columns(names, chosen, wanted)
    others = {name: i for name, i in others.items() if names[i] != PADDING_FIELD}
    match header["DATA"]:
        case ["ascii"]:
            columns = _text_columns(file, fields, count, [*chosen, *others.values()])
        case ["binary"]:
            columns = dict(enumerate(_binary_columns(file.read(), fields, count)))
        case ["binary_compressed" | "binaryscompressed"]:
            columns = dict(enumerate(_compressed_columns(file.read(), fields, count)))
        case _:
            raise BadShape("its DATA is not ascii, binary or binary_compressed")
    kept: Fields = {}
    for name, i in others.items():
        kept |= _unpacked(name, fields[i], columns[i])
    return [from_columns([columns[i][:, 0] for i in chosen], fields=kept)]
