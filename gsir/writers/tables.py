"""Text tables and NPY: x, y and z, then what a command adds, then the input's other columns."""

import re
from itertools import chain
from typing import IO

import numpy as np

from gsir.data.fields import CRS, TEXT, UNNAMED, Fields, is_numeric, unused_name
from gsir.data.scan import Scan
from gsir.files import spreadsheet_text
from gsir.writers.result import Legend, Result, flattened, numbers_only

ROWS_AT_ONCE = 1 << 16


def _lost_crs(scan: Scan) -> list[str]:
    has_crs = any(comment.startswith(f"{CRS} ") for comment in scan.comments)
    return ["the coordinate reference system"] if has_crs else []


def _cell(text: str, separator: str) -> str:
    text = spreadsheet_text(re.sub(r"[\r\n]+", " ", text))
    is_plain = not re.search(f'["#{separator}]', text) and (text or separator == ",")
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def _cells(values: np.ndarray, separator: str, legend: Legend | None = None) -> np.ndarray:
    """Spell text, or the names of numbers, each distinct one once."""
    distinct = np.unique(values)
    texts = [legend.get(value, "") if legend else value for value in distinct.tolist()]
    cells = np.array([_cell(text, separator) for text in texts], object)
    return np.asarray(cells[np.searchsorted(distinct, values)])


def _format(values: np.ndarray) -> str:
    return "%.9g" if values.dtype == np.float32 else "%s"  # both bring the number back exactly


def write_text(file: IO[bytes], ending: str, result: Result) -> list[str]:
    scan, separator = result.scan, "," if ending == ".csv" else " "
    columns: Fields = dict(zip("xyz", scan.points.T, strict=True))
    for name, values in flattened(scan.fields).items():
        columns[unused_name(name, columns)] = (
            values if is_numeric(values) else _cells(values.astype(TEXT), separator)
        )
    if ending == ".csv":
        for name, legend in result.legends.items():
            if legend:
                title = unused_name(f"{name.removesuffix('_id')}_name", columns)
                columns[title] = _cells(columns[name], separator, legend)
    titles = separator.join(_cell(name, separator) for name in columns)
    if ending == ".csv":
        file.write(f"{titles}\n".encode())
    elif not all(re.fullmatch(rf"[xyz]|part|{UNNAMED}\d+", name) for name in columns):
        file.write(f"# {titles}\n".encode())
    line = separator.join(map(_format, columns.values())) + "\n"
    for start in range(0, len(scan.points), ROWS_AT_ONCE):  # three times as fast as np.savetxt
        block = [values[start : start + ROWS_AT_ONCE].tolist() for values in columns.values()]
        cells = tuple(chain.from_iterable(zip(*block, strict=True)))
        file.write((line * len(block[0]) % cells).encode())
    return _lost_crs(scan)


def write_npy(file: IO[bytes], ending: str, result: Result) -> list[str]:
    scan = result.scan
    columns, lost = numbers_only(flattened(scan.fields))
    np.save(file, np.column_stack([scan.points, *columns.values()]))
    if not all(re.fullmatch(rf"part|{UNNAMED}\d+", name) for name in columns):
        lost.append(f"the columns' names ({', '.join(['x', 'y', 'z', *columns])})")
    return [*_lost_crs(scan), *lost]
