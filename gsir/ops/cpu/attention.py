"""Numba kernels for attention that gathers pairs' channels too, a cloud at a time.

Each array but the biases is flat after its first axis. Pairs have whole vectors of channels.
Scores and weights are (heads, count, width), with rows padded to whole vectors.
"""

import math
from typing import Any

import numpy as np
from numba import njit, prange

from gsir.ops.cpu.kernel import Kernel
from gsir.ops.cpu.products import (
    ONE,
    ROUNDER,
    STEP,
    aligned,
    fill_panel,
    multiply,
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
FAINTEST = -40  # of an exponent, so that products of the result stay normal numbers
LOG_2 = math.log(2)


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


@helper
def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


@njit(error_model="numpy")
def _all_products(
    left: Array, left_step: int, right: Array, right_step: int, count: int, depth: int, out: Array
) -> None:
    """out[i, j] = left[i] · right[j], for rows of `depth` channels."""
    panel = aligned(depth * LANES)
    for j in range(0, count, LANES):
        fill_panel(right[j * right_step :], right_step, ONE, count - j, depth, panel)
        multiply(left, left_step, ONE, count, depth, panel, STEP, out[j:], _padded(count))


@njit(error_model="numpy")
def _mix(
    weights: Array,
    steps: tuple[int, int],
    rows: Array,
    row_step: int,
    count: int,
    depth: int,
    out: Array,
    out_step: int,
) -> None:
    """out[i] = Σ_j weights[i, j] rows[j], where `steps` are those of i and j."""
    panel, tile = aligned(count * LANES), aligned(count * LANES)
    for c in range(0, depth, LANES):
        for j in range(count):
            store(panel, j * LANES, LANES, load(rows, j * row_step + c, depth - c))
        multiply(weights, steps[0], steps[1], count, count, panel, STEP, tile, STEP)
        _copy_rows(tile, count, depth - c, out[c:], out_step)


@njit(error_model="numpy")
def _weights(qkv: Array, bias: Array) -> Array:
    heads, count, _ = bias.shape
    step, width = len(qkv) // count, _padded(count)
    depth, weights = step // 3 // heads, aligned(heads * count * width)
    for head in range(heads):
        queries, scores = qkv[head * depth :], weights[head * count * width :]
        _all_products(queries, step, queries[step // 3 :], step, count, depth, scores)
        _softmax(scores, width, depth**-0.5, bias[head])
    return weights


@njit(error_model="numpy")
def _attend(qkv: Array, pairs: Array, bias: Array, out: Array) -> None:
    heads, count, _ = bias.shape
    step, paired, width = len(qkv) // count, len(pairs) // count**2, _padded(count)
    channels, out_step = step // 3, len(out) // count
    depth, weights, tile = channels // heads, _weights(qkv, bias), aligned(heads * LANES)
    for head in range(heads):
        first, own = head * depth, weights[head * count * width :]
        values = qkv[2 * channels + first :]
        _mix(own, (width, ONE), values, step, count, depth, out[first:], out_step)
    for row in range(count):
        for c in range(0, paired, LANES):
            own, right = weights[row * width :], pairs[row * count * paired + c :]
            multiply(own, count * width, ONE, heads, count, right, paired, tile, STEP)
            _copy_rows(tile, heads, STEP, out[row * out_step + channels + c :], paired)


@Kernel
def pair_attention(qkv: Array, pairs: Array, bias: Array, out: Array) -> None:
    for cloud in prange(len(qkv)):
        _attend(qkv[cloud], pairs[cloud], bias[cloud], out[cloud])


@routine
def _softmax_backward(weights: Array, d: Array, width: int, scale: float, d_bias: Array) -> None:
    """Turn the weights' gradient `d` into that of the scores, and give the bias's too."""
    count = len(d_bias)
    for row in range(count):
        start, products = row * width, splat(0)
        for at in range(start, start + width, LANES):
            products = fma(load(weights, at, LANES), load(d, at, LANES), products)
        mean = splat(total(products))
        for at in range(0, count, LANES):
            d_logits = load(weights, start + at, LANES) * (load(d, start + at, LANES) - mean)
            store(d_bias, row * count + at, count - at, d_logits)
            store(d, start + at, LANES, d_logits * splat(scale))


@njit(error_model="numpy")
def _attend_backward(
    qkv: Array, pairs: Array, bias: Array, d_out: Array, d_qkv: Array, d_pairs: Array, d_bias: Array
) -> None:
    heads, count, _ = bias.shape
    step, paired, width = len(qkv) // count, len(pairs) // count**2, _padded(count)
    channels, out_step, area = step // 3, len(d_out) // count, count * width
    depth, weights, d_weights = channels // heads, _weights(qkv, bias), aligned(heads * area)
    for head in range(heads):
        first, v = head * depth, 2 * channels + head * depth
        given, d = d_out[first:], d_weights[head * area :]
        _all_products(given, out_step, qkv[v:], step, count, depth, d)
        _mix(weights[head * area :], (ONE, width), given, out_step, count, depth, d_qkv[v:], step)
    panel, tile = aligned(paired * LANES), aligned(count * LANES)
    for row in range(count):
        given, start = d_out[row * out_step + channels :], row * count * paired
        for j in range(count):  # in memory's order, since pairs do not fit the cache
            for c in range(0, paired, LANES):
                at, d_pair = start + j * paired + c, splat(0)
                prefetch(pairs, at + count * paired)
                for head in range(heads):
                    weight = splat(item(weights, head * area + row * width + j))
                    d_pair = fma(weight, load(given, head * paired + c, LANES), d_pair)
                store(d_pairs, at, LANES, d_pair)
        for first in range(0, heads, LANES):
            fill_panel(given[first * paired :], paired, ONE, heads - first, paired, panel)
            multiply(pairs[start:], paired, ONE, count, paired, panel, STEP, tile, STEP)
            for lane in range(min(LANES, heads - first)):
                d = d_weights[(first + lane) * area + row * width :]
                for j in range(count):
                    d[np.uint64(j)] += item(tile, j * LANES + lane)
    for head in range(heads):
        q, k, d = head * depth, channels + head * depth, d_weights[head * area :]
        _softmax_backward(weights[head * area :], d, width, depth**-0.5, d_bias[head])
        _mix(d, (width, ONE), qkv[k:], step, count, depth, d_qkv[q:], step)
        _mix(d, (ONE, width), qkv[q:], step, count, depth, d_qkv[k:], step)


@Kernel
def pair_attention_backward(
    qkv: Array, pairs: Array, bias: Array, d_out: Array, d_qkv: Array, d_pairs: Array, d_bias: Array
) -> None:
    """The weights are computed again, which costs less than storing and fetching them."""
    for c in prange(len(qkv)):
        _attend_backward(qkv[c], pairs[c], bias[c], d_out[c], d_qkv[c], d_pairs[c], d_bias[c])
