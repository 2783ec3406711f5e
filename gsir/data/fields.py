"""What a file holds for each point or face besides geometry: names, types and colours."""

from collections.abc import Container

import numpy as np

Fields = dict[str, np.ndarray]  # each has one row a point or face, of one value or several

TEXT = np.dtypes.StringDType()
RGB = ("red", "green", "blue")
RGBA = (*RGB, "alpha")
UNNAMED = "column"  # followed by its number from 1
CRS = "crs"  # the first word of the comments that give a coordinate reference system


def unused_name(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        candidate = f"{name}_{(number := number + 1)}"
    return candidate


def is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "fiu"


def as_field(values: np.ndarray) -> np.ndarray:
    """Keep numbers as they are, and spell anything else."""
    if values.dtype.kind == "b":
        return values.astype(np.uint8)
    if is_numeric(values):
        return values
    if values.dtype.kind == "S":
        return np.strings.decode(values, errors="backslashreplace").astype(TEXT)
    return values.astype(TEXT)


def exactly_as(values: np.ndarray, *dtypes: np.typing.DTypeLike) -> np.ndarray:
    """Cast to the first type that changes no value, if there is one."""
    for dtype in dtypes:
        with np.errstate(all="ignore"):
            cast = values.astype(dtype, copy=False)
        if cast is values or np.array_equal(cast, values):
            return cast
    return values


def narrowed(values: np.ndarray) -> np.ndarray:
    """Give whole numbers that were read from text a type that suits them."""
    return exactly_as(values, np.uint8, np.uint16, np.int32, np.int64)


def colour_levels(colours: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """Scale colours to a type's range, from 0 to 1, 8 bits or 16, whichever they have."""
    colours = np.nan_to_num(colours).clip(0, None)
    top, highest = np.iinfo(dtype).max, colours.max()
    if colours.dtype.kind == "f" and highest <= 1:
        return np.asarray(np.rint(colours * np.float32(top)), dtype)
    levels = colours.clip(None, 65535 if highest > 255 else 255).astype(np.uint16)
    if highest > 255:
        return np.asarray(levels // (65536 // (top + 1)), dtype)
    return np.asarray(levels * (top // 255), dtype)


def colour_fields(colours: np.ndarray) -> Fields:
    """Name the channels of (n, 3) or (n, 4) colours, as bytes."""
    return dict(zip(RGBA, colour_levels(colours, np.uint8).T, strict=False))
