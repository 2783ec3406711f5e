"""Numba kernels for the invariant encoder's layers, without gradients."""

import math
from typing import Any

import numpy as np
from numba import njit, prange

from gsir.ops.cpu.kernel import Kernel
from gsir.ops.cpu.products import (
    ONE,
    ROUNDER,
    STEP,
    UNROUNDED,
    aligned,
    fill_panel,
    multiply,
    project,
    round_rows,
    share,
    weight_panels,
)
from gsir.ops.cpu.simd import (
    LANES,
    fma,
    helper,
    item,
    largest,
    load,
    maximum,
    prefetch,
    routine,
    shift_bits,
    splat,
    store,
    total,
)

Array = np.ndarray
BLOCK_ROWS = 48
FAINTEST = -40  # of an exponent, so that products of the result stay normal numbers
LOG_2 = math.log(2)


@njit(error_model="numpy")
def _linear(
    blocks: tuple[int, int], x: Array, panels: Array, bias: Array, rounded: bool, y: Array
) -> None:
    (count, depth), channels = x.shape, len(bias)
    rows, tile = aligned(BLOCK_ROWS * depth), aligned(BLOCK_ROWS * LANES)
    for block in range(*blocks):
        first = block * BLOCK_ROWS
        size = min(BLOCK_ROWS, count - first)
        if rounded:
            round_rows(x[first:].ravel(), size, depth, rows)
        else:
            rows = x[first:].ravel()
        for c in range(0, channels, LANES):
            for row in range(size):
                prefetch(y, (first + row) * channels + c)
            project(rows, size, depth, rounded, panels[c // LANES], tile)
            offset = load(bias, c, channels - c)
            for row in range(size):
                value = load(tile, row * LANES, LANES) + offset
                store(y, (first + row) * channels + c, channels - c, value)


@Kernel
def linear(x: Array, weight: Array, bias: Array, rounded: bool, threads: int, y: Array) -> None:
    panels = weight_panels(weight, rounded)
    for thread in prange(threads):
        _linear(share(thread, threads, -(-len(x) // BLOCK_ROWS)), x, panels, bias, rounded, y)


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


@helper
def _exp(x: Any) -> Any:
    """For x ≤ 0: a power of two, built in the exponent's bits, times a series for the rest."""
    x = maximum(splat(FAINTEST), x)
    whole = fma(x, splat(1 / LOG_2), splat(ROUNDER + 127))
    rest = fma(whole - splat(ROUNDER + 127), splat(-LOG_2), x)
    series = fma(fma(splat(1 / 720), rest, splat(1 / 120)), rest, splat(1 / 24))
    series = fma(fma(series, rest, splat(1 / 6)), rest, splat(1 / 2))
    return fma(fma(series, rest, splat(1)), rest, splat(1)) * shift_bits(whole, 23)


@routine
def _softmax(scores: Array, width: int, scale: float, bias: Array) -> None:
    """Turn rows that are padded to `width` into softmax(scale · scores + bias)."""
    count = len(bias)
    for row in range(count):
        start, highest, mass = row * width, splat(-np.inf), splat(0)
        if count < width:
            store(scores, start + count, width - count, splat(-np.inf))
        for at in range(0, count, LANES):
            offset = load(bias, row * count + at, count - at)
            logits = fma(load(scores, start + at, LANES), splat(scale), offset)
            store(scores, start + at, LANES, logits)
            highest = maximum(highest, logits)
        highest = splat(largest(highest))
        for at in range(start, start + width, LANES):
            weights = _exp(load(scores, at, LANES) - highest)
            store(scores, at, LANES, weights)
            mass = mass + weights
        inverse = splat(1 / total(mass))
        for at in range(start, start + width, LANES):
            store(scores, at, LANES, load(scores, at, LANES) * inverse)


@routine
def _copy_rows(tile: Array, rows: int, lanes: int, out: Array, step: int) -> None:
    for row in range(rows):
        store(out, row * step, lanes, load(tile, row * LANES, LANES))


@njit(error_model="numpy")
def _attend(qkv: Array, pairs: Array, bias: Array, out: Array) -> None:
    heads, count, _ = bias.shape
    step, paired, width = len(qkv) // count, len(pairs) // count**2, -(-count // LANES) * LANES
    channels, out_step = step // 3, len(out) // count
    depth = channels // heads
    weights = aligned(heads * count * width)
    panel, tile = aligned(max(count, depth) * LANES), aligned(max(count, heads) * LANES)
    for head in range(heads):
        first, scores = head * depth, weights[head * count * width :]
        for key in range(0, count, LANES):
            fill_panel(qkv[key * step + channels + first :], step, ONE, count - key, depth, panel)
            multiply(qkv[first:], step, ONE, count, depth, panel, STEP, scores[key:], width)
        _softmax(scores, width, depth**-0.5, bias[head])
        for c in range(first, first + depth, LANES):
            lanes = first + depth - c
            for key in range(count):
                store(panel, key * LANES, LANES, load(qkv, key * step + 2 * channels + c, lanes))
            multiply(scores, width, ONE, count, count, panel, STEP, tile, STEP)
            _copy_rows(tile, count, lanes, out[c:], out_step)
    for row in range(count):
        for c in range(0, paired, LANES):
            own, right = weights[row * width :], pairs[row * count * paired + c :]
            multiply(own, count * width, ONE, heads, count, right, paired, tile, STEP)
            _copy_rows(tile, heads, STEP, out[row * out_step + channels + c :], paired)


@Kernel
def pair_attention(qkv: Array, pairs: Array, bias: Array, out: Array) -> None:
    """Each array but `bias` is flat after its first axis. Pairs have whole vectors of channels."""
    for cloud in prange(len(qkv)):
        _attend(qkv[cloud], pairs[cloud], bias[cloud], out[cloud])
