"""LAS and LAZ, through laspy."""

import re
from contextlib import nullcontext
from typing import IO, Any

import numpy as np

from gsir.data.fields import CRS, Fields
from gsir.data.laz import backend, quiet_panics
from gsir.data.scan import Scan, Wanted, check_claim, check_count, from_columns
from gsir.errors import BadShape
from gsir.readers.columns import choose_columns, other_columns
from gsir.readers.damage import decoding

CHUNK_POINTS = 1_000_000
RECORD_HEADER_BYTES, EXTENDED_HEADER_BYTES = 54, 60
EPSG_KEYS = (3072, 2048)  # in GeoTIFF: of a projected system, and of a geographic one
USER_DEFINED = 32767
COMMENTS_RECORD = "gsir"
UNCHUNKED = b"\1\0"  # how the earliest LAZ files' own record begins


def _number(file: IO[bytes], place: int, size: int) -> int:
    file.seek(place)
    return int.from_bytes(file.read(size), "little")


def _check_chunk_table(file: IO[bytes], header: Any, size: int) -> None:
    """lazrs allots memory for as many chunks as are claimed, and aborts if it cannot."""
    if any(vlr.record_data.startswith(UNCHUNKED) for vlr in header.vlrs.get("LasZipVlr")):
        return
    place = _number(file, header.offset_to_point_data, 8)
    if place == 2**64 - 1:  # a writer that could not seek put it last
        place = _number(file, size - 8, 8)
    if place + 8 <= size and _number(file, place + 4, 4) > header.point_count + 1:
        raise BadShape("it is damaged: it claims more chunks than points")


def _read_header(file: IO[bytes]) -> Any:
    """Read the header, and hold its counts to the file's size."""
    import laspy

    if file.read(4) != b"LASF":
        raise BadShape("it does not begin with LASF")
    size = file.seek(0, 2)
    if _number(file, 100, 4) * RECORD_HEADER_BYTES > size:  # laspy would loop over them all
        raise BadShape("it is damaged: it claims more header records than it has room for")
    file.seek(0)
    with decoding("LAS"):
        header = laspy.LasHeader.read_from(file)
    check_claim(header.point_count)
    if header.are_points_compressed:
        _check_chunk_table(file, header, size)
    else:
        room = max(0, size - header.offset_to_point_data) // header.point_format.size
        check_count(header.point_count, min(room, header.point_count))
    file.seek(0)
    return header


def _reference_system(records: list[Any]) -> str:
    """Return WKT, or else an EPSG code, or else nothing."""
    from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

    keys = {}
    for record in records:
        if isinstance(record, WktCoordinateSystemVlr):
            return " ".join(record.string.split())
        if isinstance(record, GeoKeyDirectoryVlr):
            keys = {key.id: key.value_offset for key in record.geo_keys}
    code = next((keys[key] for key in EPSG_KEYS if key in keys), 0)
    return f"EPSG:{code}" if 0 < code < USER_DEFINED else ""


def _comments(header: Any) -> list[str]:
    """Put into words what other formats can hold only as comments."""
    records = [*header.vlrs, *(header.evlrs or [])]
    # Many programs refuse a PLY file with a line of over 1,024 bytes.
    pieces = re.findall(r".{1,800}(?:,|$)|.{800}", _reference_system(records))
    own = [record.record_data for record in records if record.user_id == COMMENTS_RECORD]
    lines = b"\n".join(own).decode(errors="replace").splitlines()
    return [*(f"{CRS} {piece}" for piece in pieces), *lines]


def read_las(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    import laspy

    header = _read_header(file)
    count, is_laz = header.point_count, header.are_points_compressed
    # X, Y and Z are the stored integers; in lower case they are scaled and offset.
    names = ["x", "y", "z", *list(header.point_format.dimension_names)[3:]]
    places = choose_columns(names, wanted)
    columns, others = np.empty((len(places), count)), other_columns(names, places, wanted)
    fields: Fields = {}
    if wanted.fields and header.number_of_evlrs * EXTENDED_HEADER_BYTES > file.seek(0, 2):
        raise BadShape("it is damaged: it claims more extended records than it has room for")
    file.seek(0)
    with (
        decoding("LAZ" if is_laz else "LAS"),
        quiet_panics() if is_laz else nullcontext(),
        np.errstate(all="ignore"),
        laspy.open(
            file, closefd=False, read_evlrs=wanted.fields, laz_backend=backend(count)
        ) as reader,
    ):
        for start in range(0, count, CHUNK_POINTS):
            chunk, rows = reader.read_points(CHUNK_POINTS), slice(start, start + CHUNK_POINTS)
            columns[:, rows] = [np.asarray(chunk[names[i]]) for i in places]
            for name, place in others.items():
                values = np.asarray(chunk[names[place]])
                if not start:
                    fields[name] = np.empty((count, *values.shape[1:]), values.dtype)
                fields[name][rows] = values
    scales = np.array([header.scales[i] if i < 3 else 0 for i in places[:3]])
    rest: dict[str, Any] = {"fields": fields}
    if wanted.fields and places[:3] == [0, 1, 2]:  # the header says nothing of other axes
        rest |= {"las_header": reader.header, "comments": _comments(reader.header)}
    return [from_columns(list(columns), up="z", scales=scales, **rest)]
