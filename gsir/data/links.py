"""Numba loops for which points lie within reach of others. They stop as soon as they know."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

SOURCES_AT_ONCE = 16


def _compiled(function: Callable[..., np.ndarray]) -> Any:
    compiled = numba.njit(function, nogil=True)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles its own
        compiled.enable_caching()
    return compiled


@_compiled
def joined_to_first(points: np.ndarray, link: float) -> np.ndarray:
    """Mark the points of (N, 3) that a chain of links joins to the first."""
    count, limit = len(points), np.float32(link * link)
    rest, waiting = np.empty(count, np.int64), np.empty(count, np.int64)
    planes, near = np.empty((3, count), np.float32), np.empty(count, np.bool_)
    xs, ys, zs, joined = planes[0], planes[1], planes[2], np.empty(count, np.bool_)
    for row in range(count):
        xs[row], ys[row], zs[row] = points[row, 0], points[row, 1], points[row, 2]
        rest[row], near[row], joined[row] = row, row == 0, True
    left = turn = 0
    while True:
        kept = 0
        for place in range(count):  # without a branch, each point moves to one list or the other
            row, to = rest[place], np.uint64(kept)
            xs[to], ys[to], zs[to], rest[to] = xs[place], ys[place], zs[place], row
            waiting[np.uint64(left)] = row
            left, kept, near[place] = left + near[place], kept + 1 - near[place], False
        if not (count := kept) or not left:
            break
        for _ in range(min(left, SOURCES_AT_ONCE)):  # in a scattered order, to spread quickly
            turn, left = turn + 1, left - 1
            taken = turn * 7919 % (left + 1)
            source, waiting[taken] = waiting[taken], waiting[left]
            x, y, z = points[source, 0], points[source, 1], points[source, 2]
            for place in range(count):
                dx, dy, dz = xs[place] - x, ys[place] - y, zs[place] - z
                near[place] |= dx * dx + dy * dy + dz * dz <= limit
    for place in range(count):
        joined[rest[place]] = False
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
            other += count * ((other < 0) - (other >= count))
            at = np.uint64(other)
            dx, dy, dz = others[at, 0] - x, others[at, 1] - y, others[at, 2] - z
            if dx * dx + dy * dy + dz * dz <= reach[row] * reach[row]:
                near[row], start = True, other
                break
    return near
