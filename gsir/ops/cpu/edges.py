"""Numba kernels for an EdgeConv's matrix product and its reduction over neighbours.

A job is one cloud's panel of channels, whose A stays in the cache while the neighbours read it.
Weights come as panels for A and for B in turn.
"""

import numpy as np
from numba import njit, prange

from gsir.ops.cpu.kernel import Kernel
from gsir.ops.cpu.products import (
    ONE,
    STEP,
    UNROUNDED,
    aligned,
    multiply,
    project,
    round_rows,
    share,
    weight_panels,
)
from gsir.ops.cpu.simd import (
    LANES,
    accumulate,
    fma,
    helper,
    item,
    load,
    maximum,
    prefetch,
    routine,
    splat,
    store,
    where,
)

Array = np.ndarray
AHEAD = 8  # rows; the processor does not foresee a walk down one panel of a wide array


@routine
def _fill_offsets(neighbours: Array, offsets: Array) -> None:
    """Say where each neighbour lies in a panel, compactly. Spare slots repeat the last."""
    k = neighbours.shape[1]
    for point in range(len(offsets)):
        for slot in range(offsets.shape[1]):
            offsets[point, slot] = item(neighbours, point * k + min(slot, k - 1)) * LANES


@helper
def _higher(a: Array, offsets: Array, at: int) -> object:
    return maximum(load(a, item(offsets, at), LANES), load(a, item(offsets, at + 1), LANES))


@njit(error_model="numpy")
def _edge_conv(
    jobs: tuple[int, int],
    x: Array,
    neighbours: Array,
    panels: Array,
    shift: Array,
    rounded: bool,
    y: Array,
    pooled: Array,
) -> None:
    _, points, depth = x.shape
    k, channels, count = -(-neighbours.shape[2] // 4) * 4, len(shift), len(panels) // 2
    offsets = np.empty((points, k), np.uint32)
    a, b = aligned(points * LANES), aligned(points * LANES)
    rows, ready = aligned(points * depth * rounded), -1
    for job in range(*jobs):
        cloud, panel = job // count, job % count
        if cloud != ready:
            if rounded:
                round_rows(x[cloud].ravel(), points, depth, rows)
            else:
                rows = x[cloud].ravel()
            _fill_offsets(neighbours[cloud], offsets)
            ready = cloud
        project(rows, points, depth, rounded, panels[2 * panel + 1], b)
        project(rows, points, depth, rounded, panels[2 * panel], a)
        c, first = panel * LANES, cloud * points
        n, highest, total = channels - c, splat(0), splat(0)
        offset = load(shift, c, n)
        for point in range(points):
            best, row = splat(-np.inf), first + point
            for at in range(point * k, (point + 1) * k, 4):
                best = maximum(best, maximum(_higher(a, offsets, at), _higher(a, offsets, at + 2)))
            value = maximum(splat(0), best + (load(b, point * LANES, LANES) + offset))
            highest, total = maximum(highest, value), total + value
            if y.size:
                prefetch(y, (row + 4 * AHEAD) * channels + c)
                store(y, row * channels + c, n, value)
        store(pooled, 2 * cloud * channels + c, n, highest)
        store(pooled, (2 * cloud + 1) * channels + c, n, total / splat(points))


@Kernel
def edge_conv(
    x: Array,
    neighbours: Array,
    weight: Array,
    shift: Array,
    rounded: bool,
    threads: int,
    y: Array,
    pooled: Array,
) -> None:
    panels = weight_panels(weight, rounded)
    for thread in prange(threads):
        jobs = share(thread, threads, len(x) * len(panels) // 2)
        _edge_conv(jobs, x, neighbours, panels, shift, rounded, y, pooled)


@routine
def _reduce(
    a: Array, b: Array, neighbours: Array, pivot: Array, c: int, peak: Array, sums: Array
) -> None:
    (points, k), channels = neighbours.shape, len(pivot)
    n, all_total, all_squares = channels - c, splat(0), splat(0)
    for row in range(points):
        prefetch(peak, (row + AHEAD) * channels + c)
        own = load(b, row * LANES, LANES) - load(pivot, c, n)
        store(b, row * LANES, LANES, own)
        best, total, squares = splat(-np.inf), splat(0), splat(0)
        for slot in range(k):
            edge = load(a, item(neighbours, row * k + slot) * LANES, LANES) + own
            best, total, squares = maximum(best, edge), total + edge, fma(edge, edge, squares)
        store(peak, row * channels + c, n, best)
        all_total, all_squares = all_total + total, all_squares + squares
    store(sums, c, n, all_total)
    store(sums, channels + c, n, all_squares)


@Kernel
def edge_max(
    x: Array,
    neighbours: Array,
    weight: Array,
    pivot: Array,
    ab: Array,
    peak: Array,
    sums: Array,
) -> None:
    """`ab` (B, 2 · panels, N · LANES) keeps A and B − pivot for the backward pass."""
    clouds, points, depth = x.shape
    panels = weight_panels(weight, UNROUNDED)
    count = len(panels) // 2
    for job in prange(clouds * count):
        cloud, panel = np.int64(job) // count, np.int64(job) % count
        rows, a, b = x[cloud].ravel(), ab[cloud, 2 * panel], ab[cloud, 2 * panel + 1]
        project(rows, points, depth, UNROUNDED, panels[2 * panel], a)
        project(rows, points, depth, UNROUNDED, panels[2 * panel + 1], b)
        _reduce(a, b, neighbours[cloud], pivot, panel * LANES, peak[cloud], sums[cloud])


@routine
def _scatter(
    a: Array,
    b: Array,
    neighbours: Array,
    peak: Array,
    d_peak: Array,
    d_sums: Array,
    c: int,
    d_a: Array,
    d_b: Array,
) -> None:
    (points, k), channels = neighbours.shape, peak.shape[1]
    n = channels - c
    base, slope = load(d_sums, c, n), load(d_sums, channels + c, n) * splat(2)
    for row in range(points):
        prefetch(a, row * LANES)
        store(d_a, row * LANES, LANES, splat(0))
    for row in range(points):
        prefetch(peak, (row + AHEAD) * channels + c)
        prefetch(d_peak, (row + AHEAD) * channels + c)
        best, prize = load(peak, row * channels + c, n), load(d_peak, row * channels + c, n)
        own, total = load(b, row * LANES, LANES), splat(0)
        for slot in range(k):
            at = item(neighbours, row * k + slot) * LANES
            edge = load(a, at, LANES) + own
            won = where(edge == best, prize, splat(0))
            d_edge = fma(slope, edge, base) + won
            prize = prize - won  # among equal edges, only the first wins
            accumulate(d_a, at, LANES, d_edge)
            total = total + d_edge
        store(d_b, row * LANES, LANES, total)


@njit(error_model="numpy")
def _backward(
    clouds: tuple[int, int],
    x: Array,
    neighbours: Array,
    ab: Array,
    peak: Array,
    d_peak: Array,
    d_sums: Array,
    panels: Array,
    d_x: Array,
    d_weight: Array,
) -> None:
    _, points, inputs = x.shape
    outputs = ab.shape[1] * LANES
    width = outputs + 16  # rows a power of two apart would share a cache set
    d_ab, tile = aligned(points * width), aligned(max(points, inputs) * LANES)
    pair = aligned(points * LANES), aligned(points * LANES)
    for cloud in range(*clouds):
        rows, graph = x[cloud].ravel(), neighbours[cloud]
        for first in range(0, ab.shape[1], 2):
            a, b, c = ab[cloud, first], ab[cloud, first + 1], first // 2 * LANES
            _scatter(a, b, graph, peak[cloud], d_peak[cloud], d_sums, c, pair[0], pair[1])
            for panel in range(first, first + 2):
                d_panel = pair[panel - first]
                multiply(rows, ONE, inputs, inputs, points, d_panel, STEP, tile, STEP)
                for at in range(0, inputs * LANES, LANES):
                    accumulate(d_weight, panel * inputs * LANES + at, LANES, load(tile, at, LANES))
                for row in range(points):
                    value = load(d_panel, row * LANES, LANES)
                    store(d_ab, row * width + panel * LANES, LANES, value)
        for c in range(0, d_x.shape[2], LANES):
            multiply(d_ab, width, ONE, points, outputs, panels[c // LANES], STEP, tile, STEP)
            for row in range(points):
                at = (cloud * points + row) * inputs + c
                prefetch(d_x, at + 4 * AHEAD * inputs)
                store(d_x, at, inputs - c, load(tile, row * LANES, LANES))


@Kernel
def edge_max_backward(
    x: Array,
    neighbours: Array,
    transposed: Array,
    ab: Array,
    peak: Array,
    d_peak: Array,
    d_sums: Array,
    d_x: Array,
    d_weight: Array,
) -> None:
    """`d_weight` is (threads, 2 · panels, inputs, LANES). `d_x` may have no channels."""
    panels = weight_panels(transposed, UNROUNDED)
    for thread in prange(len(d_weight)):
        clouds = share(thread, len(d_weight), len(x))
        _backward(clouds, x, neighbours, ab, peak, d_peak, d_sums, panels, d_x, d_weight[thread])
