"""LAS and LAZ, through laspy. A LAS input keeps its header, and each point its record."""

import io
from copy import deepcopy
from typing import IO, Any

import numpy as np

from gsir.data.fields import CRS, RGB, Fields, colour_levels, exactly_as, unused_name
from gsir.data.laz import LazPanic, backend, quiet_panics
from gsir.data.scan import Scan
from gsir.readers.las import CHUNK_POINTS, COMMENTS_RECORD
from gsir.writers.result import Result, flattened, numbers_only, take_colours

NAME_BYTES = 28  # of 32, which leaves room to tell equal names apart
RECORD_BYTES = 65535
# These describe the order and packing of the input's points, or are written anew.
STALE_RECORDS = ("copc", "laszip encoded", COMMENTS_RECORD)
SPATIAL_INDEX = ("LAStools", 30)


def _is_stale(record: Any) -> bool:
    return record.user_id in STALE_RECORDS or (record.user_id, record.record_id) == SPATIAL_INDEX


def _kept_header(scan: Scan) -> Any:
    from laspy.header import Version

    header = deepcopy(scan.las_header)
    header.version = max(header.version, Version(1, 1))  # laspy reads 1.0, and cannot write it
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if not _is_stale(record)]
    replaced = [
        extra.name
        for extra in header.point_format.extra_dimensions
        if scan.fields[extra.name].dtype != (np.float64 if extra.is_scaled else extra.dtype.base)
    ]
    if replaced:  # by a result of that name
        header.remove_extra_dims(replaced)
    return header


def _fits(values: np.ndarray, dimension: Any) -> bool:
    is_exact = dimension.dtype == np.float64 or exactly_as(values, np.int64).dtype == np.int64
    return bool(is_exact and dimension.min <= values.min() and values.max() <= dimension.max)


def _new_header(result: Result, columns: Fields) -> tuple[Any, Fields]:
    """Make a header for a scan of another format, and name its columns as LAS does."""
    import laspy
    from laspy.vlrs.known import WktCoordinateSystemVlr

    points, colours = result.scan.points, take_colours(columns, result)
    header = laspy.LasHeader(point_format=6 if colours is None else 7, version="1.4")
    header.global_encoding.wkt = True  # these point formats require it
    # The finest power of ten at which the cloud fits LAS's 32-bit integers.
    scale = 10 ** np.ceil(np.log10(np.ptp(points, axis=0).max() / 2**30))
    header.scales = np.full(3, scale)
    header.offsets = np.round(points[0] / (1e6 * scale)) * 1e6 * scale
    words = (comment.partition(" ") for comment in result.scan.comments)
    if "[" in (wkt := "".join(rest for first, _, rest in words if first == CRS)):
        header.vlrs.append(WktCoordinateSystemVlr(wkt))

    named: Fields = {}
    if colours is not None:
        named |= zip(RGB, colour_levels(colours, np.uint16).T, strict=True)
    standard = {dimension.name: dimension for dimension in header.point_format.dimensions[3:]}
    reserved = {*"xyzXYZ", *standard, *header.point_format.dtype().names}
    for name, values in columns.items():
        own = standard.get(name.lower().removeprefix("scalar_"))
        if own and own.name not in named and _fits(values, own):
            named[own.name] = values.astype(own.dtype or np.uint8)
        else:
            short = name.encode(errors="replace")[:NAME_BYTES].decode(errors="ignore")
            wide_enough = np.float32 if values.dtype == np.float16 else values.dtype.type
            named[unused_name(short, {*reserved, *named})] = values.astype(wide_enough, copy=False)
    single = np.broadcast_to(np.uint8(1), len(points))  # 0 is invalid
    return header, {"return_number": single, "number_of_returns": single} | named


def _add_comments(header: Any, scan: Scan) -> None:
    import laspy

    has_crs = scan.las_header is not None or header.vlrs.get("WktCoordinateSystemVlr")
    lines = [line for line in scan.comments if not (has_crs and line.startswith(f"{CRS} "))]
    content = "\n".join(lines).encode(errors="backslashreplace")
    while content:
        end = (
            len(content) if len(content) <= RECORD_BYTES else content.rfind(b"\n", 1, RECORD_BYTES)
        )
        end = end if end > 0 else RECORD_BYTES
        header.vlrs.append(laspy.VLR(COMMENTS_RECORD, 1, "Comments", content[:end]))
        content = content[end:].removeprefix(b"\n")


def _write_points(
    file: IO[bytes], header: Any, points: np.ndarray, columns: Fields, is_laz: bool
) -> None:
    import laspy

    packer = backend(len(points)) if is_laz else None
    with laspy.LasWriter(file, header, is_laz, packer, False, "ignore") as writer:
        for start in range(0, len(points), CHUNK_POINTS):
            rows = slice(start, start + CHUNK_POINTS)
            record = laspy.ScaleAwarePointRecord.zeros(len(points[rows]), header=header)
            record.x, record.y, record.z = points[rows].T
            for name, values in columns.items():
                record[name] = values[rows]
            writer.write_points(record)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)


def write_las(file: IO[bytes], ending: str, result: Result) -> list[str]:
    import laspy
    from lazrs import LazrsError

    scan = result.scan
    if scan.las_header is None:
        columns, lost = numbers_only(flattened(scan.fields))
        header, columns = _new_header(result, columns)
    else:
        header, columns, lost = _kept_header(scan), scan.fields, []
    known = set(header.point_format.dimension_names)
    added = [
        laspy.ExtraBytesParams(name, np.dtype((values.dtype, values.shape[1:])))
        for name, values in columns.items()
        if name not in known
    ]
    if added:
        header.add_extra_dims(added)
    _add_comments(header, scan)
    try:
        if ending == ".las":
            _write_points(file, header, scan.points, columns, is_laz=False)
            return lost
        # lazrs would hide the cause of a failed write, such as a full disk, or panic.
        with io.BytesIO() as packed:
            with quiet_panics():
                _write_points(packed, header, scan.points, columns, is_laz=True)
            file.write(packed.getvalue())
    except (LazPanic, LazrsError) as error:
        raise OSError(f"{error}; write .las instead") from error
    except (OverflowError, laspy.LaspyException) as error:
        raise OSError(f"{error}; write .ply instead") from error
    return lost
