"""Numba kernels for the layer on pairs of centres, a row of pairs at a time."""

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
    weight_panels,
)
from gsir.ops.cpu.simd import (
    LANES,
    accumulate,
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


@routine
def _join(seen: Array, alike: Array, i: int, joined: Array, depth: int) -> None:
    """Join the pairs (i, ·). A store runs on into channels that are written after it."""
    count, _, channels = seen.shape
    for j in range(count):
        at = j * depth
        for start in ((i * count + j) * channels, (j * count + i) * channels):
            for c in range(0, channels, LANES):
                prefetch(seen, start + c + LANES)
                store(joined, at + c, LANES, load(seen, start + c, seen.size - start - c))
            at += channels
        for c in range(len(alike)):
            joined[np.uint64(at + c)] = item(alike, (c * count + i) * count + j)


@njit(error_model="numpy")
def _pair_layers(
    cloud: int,
    seen: Array,
    alike: Array,
    panels: Array,
    shift: Array,
    bias_panels: Array,
    pairs: Array,
    biases: Array,
) -> None:
    count, depth, width = len(seen), 2 * seen.shape[2] + len(alike), len(shift)
    layers, _, heads, _, _ = biases.shape
    joined, tile = aligned(count * depth + LANES), aligned(count * LANES)
    for i in range(count):
        _join(seen, alike, i, joined, depth)
        hidden = pairs[cloud, i].ravel()
        for c in range(0, width, LANES):
            for j in range(count):
                prefetch(hidden, j * width + c)
            project(joined, count, depth, UNROUNDED, panels[c // LANES], tile)
            offset = load(shift, c, width - c)
            for j in range(count):
                value = maximum(splat(0), load(tile, j * LANES, LANES) + offset)
                store(hidden, j * width + c, width - c, value)
        for c in range(layers * heads):
            if c % LANES == 0:
                project(hidden, count, width, UNROUNDED, bias_panels[c // LANES], tile)
            row, lane = biases[c // heads, cloud, c % heads, i], c % LANES
            for j in range(count):
                row[np.uint64(j)] = item(tile, j * LANES + lane)


@Kernel
def pair_layers(
    seen: Array,
    alike: Array,
    weight: Array,
    shift: Array,
    to_biases: Array,
    pairs: Array,
    biases: Array,
) -> None:
    panels, bias_panels = weight_panels(weight, UNROUNDED), weight_panels(to_biases, UNROUNDED)
    for job in prange(len(seen)):
        cloud = np.int64(job)
        _pair_layers(cloud, seen[cloud], alike[cloud], panels, shift, bias_panels, pairs, biases)


@njit(error_model="numpy")
def _pair_layers_backward(
    cloud: int,
    seen: Array,
    alike: Array,
    to_biases: Array,
    pairs: Array,
    d_pairs: Array,
    d_biases: Array,
    sums: Array,
) -> None:
    count, depth, width = len(seen), 2 * seen.shape[2] + len(alike), pairs.shape[3]
    heads, biases = d_biases.shape[2], len(to_biases) // width
    joined, d_row = aligned(count * depth + LANES), aligned(biases * count)
    d_hidden, tile = aligned(count * LANES), aligned(max(depth, biases) * LANES)
    for i in range(count):
        _join(seen, alike, i, joined, depth)
        for b in range(biases):
            given = d_biases[b // heads, cloud, b % heads, i]
            for j in range(0, count, LANES):
                store(d_row, b * count + j, count - j, load(given, j, count - j))
        for c in range(0, width, LANES):
            hidden, d_given = pairs[cloud, i].ravel()[c:], d_pairs[cloud, i].ravel()[c:]
            multiply(d_row, ONE, count, count, biases, to_biases[c:], width, d_hidden, STEP)
            d_shift = splat(0)
            for j in range(count):
                d = load(d_hidden, j * LANES, LANES) + load(d_given, j * width, LANES)
                d = where(splat(0) < load(hidden, j * width, LANES), d, splat(0))
                store(d_hidden, j * LANES, LANES, d)
                d_shift = d_shift + d
            multiply(joined, ONE, depth, depth, count, d_hidden, STEP, tile, STEP)
            _add_rows(tile, depth, sums[c:], width)
            accumulate(sums, depth * width + c, LANES, d_shift)
            multiply(d_row, count, ONE, biases, count, hidden, width, tile, STEP)
            _add_rows(tile, biases, sums[(depth + 1) * width + c :], width)


@routine
def _add_rows(tile: Array, rows: int, out: Array, step: int) -> None:
    for row in range(rows):
        accumulate(out, row * step, LANES, load(tile, row * LANES, LANES))


@Kernel
def pair_layers_backward(
    seen: Array,
    alike: Array,
    to_biases: Array,
    pairs: Array,
    d_pairs: Array,
    d_biases: Array,
    sums: Array,
) -> None:
    """Add to each cloud's flat `sums` the gradients of weightᵀ, shift and the flat `to_biases`.

    Pairs have whole vectors of channels.
    """
    for job in prange(len(seen)):
        cloud = np.int64(job)
        _pair_layers_backward(
            cloud, seen[cloud], alike[cloud], to_biases, pairs, d_pairs, d_biases, sums[cloud]
        )
