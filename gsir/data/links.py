"""Numba loops for which points lie within reach of others. They stop as soon as they know."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np


def _compiled(function: Callable[..., np.ndarray]) -> Any:
    compiled = numba.njit(function, nogil=True)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles its own
        compiled.enable_caching()
    return compiled


@_compiled
def joined_to_first(points: np.ndarray, link: float) -> np.ndarray:
    """Mark the points of (N, 3) that a chain of links joins to the first."""
    count = len(points)
    # Joined points move to the front. They take turns in a scattered order, to spread quickly.
    rows, waiting = np.empty(count, np.int64), np.empty(count, np.int64)
    for place in range(count):
        rows[place] = place
    waiting[0], found, left, turn = 0, 1, 1, 0
    while left and found < count:
        turn, left = turn + 1, left - 1
        taken = turn * 7919 % (left + 1)
        source, waiting[taken] = waiting[taken], waiting[left]
        x, y, z = points[source, 0], points[source, 1], points[source, 2]
        for place in range(found, count):
            row = np.uint64(rows[place])
            dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
            if dx * dx + dy * dy + dz * dz <= link * link:
                rows[place], rows[found], waiting[left] = rows[found], row, row
                found, left = found + 1, left + 1
    joined = np.empty(count, np.bool_)
    for place in range(count):
        joined[rows[place]] = place < found
    return joined


@_compiled
def within_reach(points: np.ndarray, others: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Mark the points that have one of `others` within their own reach.

    The search starts where the last one ended, which suits points that are sorted alike.
    """
    near, start, count = np.empty(len(points), np.bool_), 0, len(others)
    for row in range(len(points)):
        x, y, z, near[row] = points[row, 0], points[row, 1], points[row, 2], False
        for tried in range(count):
            other = start + (-(tried + 1) // 2 if tried % 2 else tried // 2)
            other = np.uint64(other + count * ((other < 0) - (other >= count)))
            dx, dy, dz = others[other, 0] - x, others[other, 1] - y, others[other, 2] - z
            if dx * dx + dy * dy + dz * dz <= reach[row] * reach[row]:
                near[row], start = True, np.int64(other)
                break
    return near
