"""The matrix product that fused kernels share: a few rows times a panel of LANES columns.

A panel is small enough for the first cache, so a kernel can use its outputs while they are there.
Arrays are flat, and positions count elements.

Rounded products scale each row and column to a length of 2¹⁵ and round it to 16-bit integers. Their
sums cannot overflow, and miss by about 10⁻⁵ of the product of the two lengths.
"""

from typing import Any

import numpy as np
from numba import njit

from gsir.ops.cpu.simd import (
    LANES,
    fma,
    from_integers,
    helper,
    inlined_routine,
    item,
    join_halves,
    load,
    pair_fma,
    routine,
    splat,
    sqrt,
    store,
    total,
)

Array = np.ndarray
ROWS = 6  # at a time: their sums fill twelve registers
LENGTH = 32760
ROUNDER = 1.5 * 2**23  # adding it leaves a number, rounded, in the sum's low bits
TINY = 1e-30
# Numba compiles a routine anew for each bare constant that it is called with.
ONE, STEP, UNROUNDED = np.int64(1), np.int64(LANES), np.False_


@njit
def aligned(size: int) -> Array:
    floats = np.empty(size + 16, np.float32)
    skip = -np.int64(floats.ctypes.data) % 64 // 4
    return floats[skip : skip + size]


@helper
def share(thread: int, threads: int, jobs: int) -> tuple[Any, Any]:
    """Return the start and stop of a thread's jobs."""
    return np.int64(thread) * jobs // threads, (np.int64(thread) + 1) * jobs // threads


def _product(step: Any, finish: Any) -> Any:
    @inlined_routine
    def multiply(
        left: Array,
        row_step: int,
        depth_step: int,
        rows: int,
        depth: int,
        panel: Array,
        panel_step: int,
        out: Array,
        out_step: int,
    ) -> None:
        """out[r] = Σ_d left[r, d] · panel[d], a vector each. Steps are in elements."""
        last = rows - 1
        for r0 in range(0, rows, ROWS):
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = splat(0)
            for d in range(depth):
                right, at = load(panel, d * panel_step, LANES), d * depth_step
                s0 = step(splat(item(left, r0 * row_step + at)), right, s0)
                s1 = step(splat(item(left, r1 * row_step + at)), right, s1)
                s2 = step(splat(item(left, r2 * row_step + at)), right, s2)
                s3 = step(splat(item(left, r3 * row_step + at)), right, s3)
                s4 = step(splat(item(left, r4 * row_step + at)), right, s4)
                s5 = step(splat(item(left, r5 * row_step + at)), right, s5)
            end = depth * panel_step
            store(out, r0 * out_step, LANES, finish(s0, left, r0 * row_step + depth, panel, end))
            store(out, r1 * out_step, LANES, finish(s1, left, r1 * row_step + depth, panel, end))
            store(out, r2 * out_step, LANES, finish(s2, left, r2 * row_step + depth, panel, end))
            store(out, r3 * out_step, LANES, finish(s3, left, r3 * row_step + depth, panel, end))
            store(out, r4 * out_step, LANES, finish(s4, left, r4 * row_step + depth, panel, end))
            store(out, r5 * out_step, LANES, finish(s5, left, r5 * row_step + depth, panel, end))

    return multiply


@helper
def _as_it_is(sums: Any, _left: Array, _row_end: int, _panel: Array, _end: int) -> Any:
    return sums


@helper
def _unscaled(sums: Any, left: Array, row_end: int, panel: Array, end: int) -> Any:
    """A rounded row ends in its unit, and a rounded panel in those of its columns."""
    return from_integers(sums) * splat(item(left, row_end)) * load(panel, end, LANES)


multiply = _product(fma, _as_it_is)
_multiply_rounded = _product(pair_fma, _unscaled)


@helper
def _round_pairs(a: Any, b: Any, scale: Any) -> Any:
    return join_halves(fma(a, scale, splat(ROUNDER)), fma(b, scale, splat(ROUNDER)))


@routine
def round_rows(x: Array, rows: int, depth: int, out: Array) -> None:
    """Write each row as depth / 2 pairs of integers, and then their unit."""
    half = depth // 2
    for row in range(rows):
        at, squares = row * depth, splat(0)
        for d in range(0, depth, LANES):
            value = load(x, at + d, depth - d)
            squares = fma(value, value, squares)
        unit = np.float32((np.sqrt(total(squares)) + TINY) / LENGTH)
        for d in range(0, half, LANES):
            a, b = load(x, at + d, half - d), load(x, at + half + d, half - d)
            store(out, row * (half + 1) + d, half - d, _round_pairs(a, b, splat(1 / unit)))
        out[row * (half + 1) + half] = unit


@routine
def fill_panel(
    matrix: Array, lane_step: int, depth_step: int, lanes: int, depth: int, panel: Array
) -> None:
    """Copy up to LANES columns of a matrix, and leave zeros in the others."""
    for d in range(depth):
        store(panel, d * LANES, LANES, splat(0))
    for lane in range(min(lanes, LANES)):
        for d in range(depth):
            panel[np.uint64(d * LANES + lane)] = item(matrix, lane * lane_step + d * depth_step)


@routine
def _round_panel(panel: Array, depth: int) -> None:
    half, squares = depth // 2, splat(0)
    for d in range(depth):
        value = load(panel, d * LANES, LANES)
        squares = fma(value, value, squares)
    unit = (sqrt(squares) + splat(TINY)) / splat(LENGTH)
    scale = splat(1) / unit
    for d in range(half):
        a, b = load(panel, d * LANES, LANES), load(panel, (half + d) * LANES, LANES)
        store(panel, d * LANES, LANES, _round_pairs(a, b, scale))
    store(panel, half * LANES, LANES, unit)


@njit
def weight_panels(weight: Array, rounded: bool) -> Array:
    """Lay (out, depth) out for `project`, one panel a row."""
    outputs, depth = weight.shape
    count, flat = -(-outputs // LANES), weight.ravel()
    panels = aligned(count * depth * LANES).reshape(count, depth * LANES)
    for index in range(count):
        first = index * LANES
        fill_panel(flat[first * depth :], depth, ONE, outputs - first, depth, panels[index])
        if rounded:
            _round_panel(panels[index], depth)
    return panels


@routine
def project(x: Array, rows: int, depth: int, rounded: bool, panel: Array, out: Array) -> None:
    """Fill (rows, LANES) with rows of x, or those from `round_rows`, times a panel of weights."""
    if rounded:
        _multiply_rounded(x, depth // 2 + 1, ONE, rows, depth // 2, panel, STEP, out, STEP)
    else:
        multiply(x, depth, ONE, rows, depth, panel, STEP, out, STEP)
