"""Numbers the connected pieces of a cloud: points within a distance are joined, and so on."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from gsir.errors import BadShape

REACH = 2  # cells; a cell's diagonal is the distance, so all of its points are joined
LONGEST_AXIS = 1 << 20  # cells; a longer one has its empty stretches cut out
FEW_PAIRS = 256
# One of each two opposite columns of cells around a cell, the nearest first.
COLUMNS = sorted(
    ((x, y) for x in range(REACH + 1) for y in range(-REACH, REACH + 1) if (x, y) >= (0, 0)),
    key=lambda step: math.hypot(*step),
)


def _kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(function, nogil=True)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles its own
        compiled.enable_caching()
    return compiled


@_kernel
def _bounds(points: np.ndarray, start: int, end: int, axis: int) -> tuple[float, float]:
    low = high = points[start, axis]
    for row in range(start + 1, end):
        low, high = min(low, points[row, axis]), max(high, points[row, axis])
    return low, high


@_kernel
def _any_pair(points: np.ndarray, a: int, a_end: int, b: int, b_end: int, limit: float) -> bool:
    for i in range(a, a_end):
        for j in range(b, b_end):
            square = 0.0
            for axis in range(3):
                square += (points[i, axis] - points[j, axis]) ** 2
            if square <= limit:
                return True
    return False


@_kernel
def _partition(points: np.ndarray, start: int, end: int, axis: int, pivot: float) -> int:
    """Move the rows up to `pivot` to the front, and return where the others begin."""
    for row in range(start, end):
        if points[row, axis] <= pivot:
            for c in range(3):
                points[row, c], points[start, c] = points[start, c], points[row, c]
            start += 1
    return start


@_kernel
def _touch(points: np.ndarray, a: int, a_end: int, b: int, b_end: int, limit: float) -> bool:
    """Tell whether two runs of rows come within the squared distance `limit`, and reorder each.

    Dense runs are halved until their boxes lie apart, so that not all pairs are tried.
    """
    waiting = [(a, a_end, b, b_end)]
    while waiting:
        a, a_end, b, b_end = waiting.pop()
        if (a_end - a) * (b_end - b) <= FEW_PAIRS:
            if _any_pair(points, a, a_end, b, b_end, limit):
                return True
            continue
        if _any_pair(points, a, a + 1, b, b + 1, limit):
            return True
        apart, widest, cut_axis, pivot, cuts_a = 0.0, 0.0, 0, 0.0, True
        for axis in range(3):
            a_low, a_high = _bounds(points, a, a_end, axis)
            b_low, b_high = _bounds(points, b, b_end, axis)
            apart += max(0.0, a_low - b_high, b_low - a_high) ** 2
            for low, high, is_a in ((a_low, a_high, True), (b_low, b_high, False)):
                if high - low > widest:
                    widest, cut_axis, cuts_a = high - low, axis, is_a
                    pivot = (low + high) / 2 if (low + high) / 2 < high else low
        if apart <= limit and widest > 0:
            if not cuts_a:
                a, a_end, b, b_end = b, b_end, a, a_end
            middle = _partition(points, a, a_end, cut_axis, pivot)
            waiting.append((a, middle, b, b_end))
            waiting.append((middle, a_end, b, b_end))
    return False


@_kernel
def _root(parents: np.ndarray, cell: int) -> int:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


@_kernel
def _join_cells(
    points: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    limit: float,
    parents: np.ndarray,
) -> None:
    """Point each cell at the first cell of its piece. `steps` lead from a key to nearby columns."""
    for step in steps:
        first = 0
        for cell in range(len(keys)):
            while first < len(keys) and keys[first] < keys[cell] + step - REACH:
                first += 1
            other = max(first, cell + 1)
            while other < len(keys) and keys[other] <= keys[cell] + step + REACH:
                own_root, other_root = _root(parents, cell), _root(parents, other)
                if own_root != other_root and _touch(
                    points, starts[cell], starts[cell + 1], starts[other], starts[other + 1], limit
                ):
                    parents[max(own_root, other_root)] = min(own_root, other_root)
                other += 1
    for cell in range(len(keys)):
        parents[cell] = parents[parents[cell]]


def _cells_along(axis: np.ndarray, side: float) -> np.ndarray:
    cells = np.floor((axis - np.median(axis[:: len(axis) // 1000 + 1])) / side)
    if np.ptp(cells) < LONGEST_AXIS:
        return np.asarray(cells - cells.min(), np.int64)
    levels = np.unique(cells)
    places = np.r_[0, np.diff(levels).clip(None, REACH + 1)].astype(np.int64).cumsum()
    return np.asarray(places[np.searchsorted(levels, cells)])


def connected_pieces(points: np.ndarray, distance: float) -> np.ndarray:
    """Number each of (n, 3) finite points by its piece, from 0, whatever the points' order."""
    keys, sizes = np.zeros(len(points), np.int64), []
    for axis in points.T:
        cells = _cells_along(axis, distance / math.sqrt(3))
        sizes.append(int(cells.max()) + 1 + REACH)  # so that no step reaches into the next row
        if math.prod(sizes) > 2**62:
            raise BadShape(f"a gap of {distance:g} is far too small for its extent")
        keys = keys * sizes[-1] + cells
    order = keys.argsort()
    keys = keys[order]
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
    steps = np.array([(x * sizes[1] + y) * sizes[2] for x, y in COLUMNS])
    parents = np.arange(len(starts) - 1)
    _join_cells(points.take(order, 0), keys[starts[:-1]], starts, steps, distance**2.0, parents)
    numbers = np.cumsum(parents == np.arange(len(parents))) - 1
    pieces = np.empty(len(points), np.int64)
    pieces[order] = np.repeat(numbers[parents], np.diff(starts))
    return pieces
