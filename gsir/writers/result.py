"""A scan with the fields that a command adds, and how formats find its colours."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gsir.data.fields import RGB, Fields, is_numeric, unused_name
from gsir.data.scan import Scan

Legend = Mapping[int, str]  # the name of each number
# One colour a number, for viewers; a category's parts have consecutive numbers.
PALETTE = np.array(
    [[31, 119, 180], [255, 127, 14], [44, 160, 44], [214, 39, 40], [148, 103, 189],
     [140, 86, 75], [227, 119, 194], [127, 127, 127], [188, 189, 34], [23, 190, 207]],
    np.uint8,
)  # fmt: skip
UNLABELLED_GREY = 210
COLOUR_NAMES = (
    RGB,
    ("r", "g", "b"),
    tuple(f"diffuse_{channel}" for channel in RGB),
    *(tuple(f"{name}_{i}" for i in range(3)) for name in ("rgb", "color", "colors", "colours")),
)


class Result(NamedTuple):
    scan: Scan
    legends: Mapping[str, Legend] = {}  # of the fields of labels; the first colours a plain scan


def with_labels(
    scan: Scan, fields: Fields, legends: Mapping[str, Legend], face_fields: Fields | None = None
) -> Result:
    """Put new fields first. One of the user's with such a name becomes `given_NAME`."""
    taken = {*scan.fields, *scan.face_fields}
    renamed = {name: unused_name(f"given_{name}", taken) for name in fields if name in taken}

    def kept(given: Fields) -> Fields:
        return {renamed.get(name, name): values for name, values in given.items()}

    words = (comment.partition(" ") for comment in scan.comments)
    comments = [renamed.get(first, first) + space + rest for first, space, rest in words]
    for field, legend in legends.items():
        comments += [" ".join([field, str(n), *name.split()]) for n, name in sorted(legend.items())]
    labelled = replace(
        scan,
        fields=fields | kept(scan.fields),
        face_fields=(face_fields or {}) | kept(scan.face_fields),
        comments=comments,
    )
    return Result(labelled, legends)


def flattened(fields: Fields) -> Fields:
    """Give each value of a field that has several a column of its own."""
    columns: Fields = {}
    for name, values in fields.items():
        if values.ndim == 1 or values.shape[1] == 1:
            columns[unused_name(name, columns)] = values.reshape(-1)
        else:
            for place, column in enumerate(values.T):
                columns[unused_name(f"{name}_{place}", columns)] = column
    return columns


def numbers_only(fields: Fields) -> tuple[Fields, list[str]]:
    """Return the fields of numbers, and words for the others."""
    lost = [f"the text field {name}" for name, values in fields.items() if not is_numeric(values)]
    return {name: values for name, values in fields.items() if is_numeric(values)}, lost


def take_colours(columns: Fields, result: Result) -> np.ndarray | None:
    """Remove the user's colours from `columns` and return them; or else colour the labels."""
    spellings = {name.lower(): name for name in columns}
    for names in COLOUR_NAMES:
        if all(name in spellings for name in names):
            return np.stack([columns.pop(spellings[name]) for name in names], axis=1)
    if not result.legends:
        return None
    labels = result.scan.fields[next(iter(result.legends))]
    colours = PALETTE[labels % len(PALETTE)]
    colours[labels < 0] = UNLABELLED_GREY
    return np.asarray(colours)
