"""Tables of points in text, as scanners, scripts and spreadsheets save them."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np

from gsir.data.scan import MOST_POINTS, Scan, Wanted, check_claim, check_count, from_columns
from gsir.errors import BadShape
from gsir.readers.cells import read_cells
from gsir.readers.columns import (
    check_leading,
    count_row_numbers,
    known_axes,
    named_axes,
    other_columns,
    part_column,
    possible_axes,
)

ENDINGS = (".xyz", ".pts", ".txt", ".csv", ".tsv", ".asc")
SEPARATORS = (";", "\t", ",", "|", None)  # None is any white space
FILLER = ' \t\r\n,;|"\x1a'
HEAD_LINES, FIRST_ROWS, BLOCK_LINES = 200, 16, 1 << 16
NUMBER = re.compile(r"[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)
COMMENT = re.compile(r"//|%|#(?![A-Z/0]+[!?]|N/A)")  # a spreadsheet's #DIV/0! is none
ZEROS = str.maketrans("123456789", "0" * 9)
QUOTED = re.compile(r'"[^"]*"')


class Dialect(NamedTuple):
    separator: str | None
    numeric: tuple[bool, ...]  # for each column


def _plain(line: str, separator: str | None) -> str:
    """Drop quotes and a trailing comment, and turn decimal commas into points."""
    if '"' in line:
        inside = str.maketrans({separator or " ": "_", ",": ".", '"': None})
        line = QUOTED.sub(lambda match: match[0].translate(inside), line)
    if "#" in line:
        line = re.sub(r"\s#\s.*", "", line)
    return line if separator == "," else line.replace(",", ".")


def _cells(line: str, separator: str | None) -> list[str]:
    return [cell.strip() for cell in _plain(line, separator).split(separator)]


def _numeric(line: str, separator: str | None) -> tuple[bool, ...]:
    return tuple(bool(NUMBER.fullmatch(cell)) for cell in _cells(line, separator))


def _dialect(line: str) -> Dialect | None:
    for separator in SEPARATORS:
        if sum(numeric := _numeric(line, separator)) >= 3:
            return Dialect(separator, numeric)
    return None


def _votes(lines: list[str]) -> Counter[Dialect]:
    """Count the lines' dialects. Those that differ only in their digits are examined once."""
    return Counter(filter(None, map(cache(_dialect), (line.translate(ZEROS) for line in lines))))


def _first_row(head: list[str], dialect: Dialect) -> int:
    """Find the first line that is a row of points, even a damaged one."""
    for place, line in enumerate(head):
        pairs = zip(_numeric(line, dialect.separator), dialect.numeric, strict=False)
        if [found for found, expected in pairs if expected][:3].count(True) >= 2:
            cells = [cell for cell in _cells(line, dialect.separator) if cell]
            # pandas calls unnamed columns 0, 1, 2; only among whole numbers is that a point.
            numbered = cells == [str(i) for i in range(len(cells))]
            if numbered and any("." in _plain(row, dialect.separator) for row in head[place:]):
                return place + 1
            if not COMMENT.match(line.lstrip()):
                return place
    raise BadShape("it has no rows of three numbers")


def _column_names(preamble: list[str], row: str, dialect: Dialect) -> list[str]:
    width = len(dialect.numeric)
    for line in reversed(preamble):
        line = re.sub(r" ?(\(.*?\)|\[.*?\])", "", line.lstrip("#/% "))  # units
        for separator in (dialect.separator, ",", None):
            if named_axes(names := _cells(line, separator)):
                if dialect.separator == "," and width == 2 * len(names):
                    raise BadShape("its commas separate both columns and decimals")
                if len(names) == width - 1 and row.startswith('"'):  # R's row names
                    return ["", *names]
                if separator == dialect.separator or len(names) == width:
                    return (names + [""] * width)[:width]
    last = _cells(preamble[-1], dialect.separator) if preamble else []
    return last if len(last) == width else [""] * width


def _first_values(lines: list[str], dialect: Dialect, places: list[int]) -> list[np.ndarray]:
    """Read the first rows of some columns. What is no number becomes NaN."""
    rows = (
        _cells(line, dialect.separator)
        for line in lines
        if line.strip(FILLER) and not COMMENT.match(line.lstrip())
    )
    table = np.full((len(places), FIRST_ROWS), np.nan)
    count = 0
    for count, cells in enumerate(islice(rows, FIRST_ROWS), 1):
        for column, place in zip(table, places, strict=True):
            with suppress(ValueError, IndexError):
                column[count - 1] = float(cells[place])
    return list(table[:, :count])


class _Rows:
    """Hands rows to NumPy, and keeps what an error message or a check of counts needs."""

    def __init__(self, separator: str | None, columns: list[int], passed: int) -> None:
        self._separator, self._columns, self._passed = separator, columns, passed
        self.number, self.line, self.claimed = passed, "", 0

    def _with_nan(self, line: str) -> str:
        """pandas and spreadsheets save a NaN point as empty cells."""
        cells = _cells(line, self._separator)
        if any(cell for place, cell in enumerate(cells) if place in self._columns[:3]):
            return _plain(line, self._separator)
        return str(self._separator).join(cell or "nan" for cell in cells)

    def is_row(self, line: str) -> bool:
        content = line.strip(FILLER)
        if not content or (content[0] in "#/%" and COMMENT.match(content)):
            return False
        return not (self.claimed and content.isdigit())  # a PTS file counts each of its scans

    def _cleaned(self, lines: list[str]) -> Iterator[str]:
        gap = 2 * (self._separator or "\0")
        for number, line in enumerate(lines, self._passed + 1):
            if self.is_row(line):
                self.number, self.line = number, line
                yield self._with_nan(line) if gap in line else _plain(line, self._separator)
            elif (content := line.strip(FILLER)).isdigit():
                self.claimed += int(content)

    def _block(self, lines: list[str]) -> np.ndarray:
        """Parse lines as they are where that is safe, since cleaning takes as long as parsing."""
        load = partial(
            np.loadtxt, delimiter=self._separator, usecols=self._columns, comments=None, ndmin=2
        )
        text = "".join(lines)
        if not any(mark in text for mark in '"#/%'):
            with suppress(ValueError):
                block = load(lines)
                self.number, self.line = self._passed + len(lines), lines[-1]
                return block
        return load(self._cleaned(lines))

    def table(self, lines: Iterator[str]) -> np.ndarray:
        blocks = [np.empty((0, len(self._columns)))]
        with warnings.catch_warnings(action="ignore"):  # about a block without rows
            while block_lines := list(islice(lines, BLOCK_LINES)):
                blocks.append(self._block(block_lines))
                self._passed += len(block_lines)
                if sum(map(len, blocks)) > MOST_POINTS:
                    break
        return np.concatenate(blocks)


def read_text(file: IO[bytes], wanted: Wanted) -> list[Scan]:
    lines = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
    head = list(islice(lines, HEAD_LINES))
    if any("\0" in line for line in head):
        raise BadShape("it is not UTF-8 text: save it with that encoding")
    votes = _votes(head[-20:] + head[:20]) or _votes(head)
    if not votes:
        raise BadShape("it has no rows of three numbers")
    dialect = votes.most_common(1)[0][0]
    start = _first_row(head, dialect)
    preamble = [line for line in head[:start] if line.strip(FILLER)]
    names = _column_names(preamble, "".join(head[start : start + 1]), dialect)
    if axes := known_axes(names, wanted):
        places, first_values = axes, []
    else:
        numeric = [place for place, is_number in enumerate(dialect.numeric) if is_number]
        # Words between spaces, such as "Time of flight scan", need not be names.
        may_be_title = dialect.separator is None and not {"x", "X"} & set(names)
        places = possible_axes(names, numeric, wanted.part, may_be_title)
        first_values = _first_values(head[start:], dialect, places) if len(places) > 3 else []
    # Columns that begin by numbering the rows may go on to do so, and then later ones are needed.
    numbering = count_row_numbers(first_values) if first_values else 0
    parsed = places[: numbering + 3]
    parts = part_column(names, wanted.part, parsed)

    rows = _Rows(dialect.separator, parsed + parts, start)
    counts = [line.strip(FILLER) for line in preamble if line.strip(FILLER).isdigit()]
    rows.claimed = int(counts[-1]) if counts else 0
    check_claim(rows.claimed)
    try:
        table = rows.table(chain(head[start:], lines))
    except ValueError as error:
        shown = rows.line.strip()[:60]
        cause = "is cut off, or a coordinate is no plain number such as -1234.5"
        raise BadShape(f"line {rows.number} {cause}: {shown!r}") from error
    check_claim(len(table))
    check_count(rows.claimed or len(table), len(table))
    is_open = rows.line.strip() and not rows.line.endswith("\n")
    if is_open and len(_cells(rows.line, dialect.separator)) < len(names):
        raise BadShape(f"it is cut off within line {rows.number}")
    columns = list(table.T[: len(parsed)])
    skipped = count_row_numbers(columns)
    columns = columns[skipped : skipped + 3]
    check_leading(names, places[skipped:], columns + first_values[skipped + 3 :])
    fields = {}
    if others := other_columns(names, places[skipped:], wanted):
        lines.seek(0)
        body = filter(rows.is_row, islice(lines, start, None))
        fields = read_cells(body, len(table), dialect.separator, others)
    return [from_columns([*columns, *table.T[len(parsed) :]], fields=fields)]
