"""Reads the columns of a text table that hold anything but coordinates."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from typing import Any

import numpy as np

from gsir.data.fields import TEXT, UNNAMED, Fields, as_field, narrowed
from gsir.errors import BadShape
from gsir.readers.damage import decoding

BLOCK_LINES = 1 << 18


def from_series(column: Any) -> np.ndarray:
    """Turn a pandas column into a field. Missing text is empty."""
    values = column.to_numpy()
    if values.dtype.kind == "O":
        values = np.where(column.isna(), "", values)
    return as_field(values)


def _parsed(column: Any, separator: str | None) -> np.ndarray:
    values = from_series(column)
    if values.dtype == TEXT and separator != ",":
        with suppress(ValueError):  # it may be numbers with decimal commas
            values = np.strings.replace(np.where(values == "", "nan", values), ",", ".").astype(
                float
            )
    return values if values.dtype == TEXT else narrowed(values)


def read_cells(
    rows: Iterator[str], count: int, separator: str | None, places: dict[str, int]
) -> Fields:
    """Read the named `places` of `count` rows, each as numbers if it can be, and else as text."""
    import pandas as pd

    titles = (separator or " ").join(map(str, range(max(places.values()) + 1)))
    blocks = []
    with decoding("text"):
        for lines in batched(rows, BLOCK_LINES):
            text = re.sub(r"[ \t]#[ \t].*", "", "".join(lines))
            block = pd.read_csv(
                io.StringIO(f"{titles}\n{text}"),  # the titles let any row be short
                sep=separator or r"\s+",
                usecols=list(places.values()),
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "nan", "NaN"],
                low_memory=False,
            )
            blocks.append(block)
    table = pd.concat(blocks)
    if len(table) != count:
        raise BadShape("a quote in one of its cells is not closed on its line")
    columns = {name: table[str(place)] for name, place in places.items()}
    return {
        name: _parsed(column, separator)
        for name, column in columns.items()
        if column.notna().any() or not name.startswith(UNNAMED)  # a separator may end each row
    }
