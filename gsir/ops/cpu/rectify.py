"""Numba kernels for a norm's scale and shift, and the ReLU that follows.

Sums go to one slot a block of rows or a cloud, so that the number of threads changes none.
"""

import numpy as np
from numba import prange

from gsir.ops.cpu.kernel import Kernel
from gsir.ops.cpu.simd import LANES, accumulate, fma, load, maximum, splat, store, where

Array = np.ndarray
BLOCK_ROWS = 128


@Kernel
def scale_relu(x: Array, scale: Array, shift: Array, y: Array) -> None:
    rows, channels = x.shape
    for row in prange(rows):
        for c in range(0, channels, LANES):
            at, n = np.int64(row) * channels + c, channels - c
            value = fma(load(x, at, n), load(scale, c, n), load(shift, c, n))
            store(y, at, n, maximum(splat(0), value))


@Kernel
def scale_relu_backward(
    x: Array, scale: Array, shift: Array, d_y: Array, d_x: Array, sums: Array
) -> None:
    rows, channels = x.shape
    for block in prange(len(sums)):
        for row in range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, rows)):
            for c in range(0, channels, LANES):
                at, n = row * channels + c, channels - c
                value, factor = load(x, at, n), load(scale, c, n)
                active = splat(0) < fma(value, factor, load(shift, c, n))
                passed = where(active, load(d_y, at, n), splat(0))
                store(d_x, at, n, passed * factor)
                accumulate(sums, 2 * block * channels + c, n, passed * value)
                accumulate(sums, (2 * block + 1) * channels + c, n, passed)


@Kernel
def scale_relu_pool(x: Array, scale: Array, shift: Array, y: Array, pooled: Array) -> None:
    """`pooled` (B, 2, C) comes in as zeros."""
    clouds, points, channels = x.shape
    for job in prange(clouds):
        cloud = np.int64(job)
        for row in range(cloud * points, (cloud + 1) * points):
            for c in range(0, channels, LANES):
                at, own, n = row * channels + c, 2 * cloud * channels + c, channels - c
                value = fma(load(x, at, n), load(scale, c, n), load(shift, c, n))
                value = maximum(splat(0), value)
                store(y, at, n, value)
                store(pooled, own, n, maximum(load(pooled, own, n), value))
                accumulate(pooled, own + channels, n, value * splat(1 / points))


@Kernel
def scale_relu_pool_backward(
    x: Array,
    scale: Array,
    shift: Array,
    pooled: Array,
    d_y: Array,
    d_taken: Array,
    d_pooled: Array,
    d_x: Array,
    sums: Array,
) -> None:
    """`d_y` may have no rows, and `d_pooled` is used up."""
    clouds, points, channels = x.shape
    taken, has_d_y = d_taken.shape[1], d_y.size > 0
    for job in prange(clouds):
        cloud = np.int64(job)
        for point in range(points):
            for c in range(0, channels, LANES):
                at, own = (cloud * points + point) * channels + c, 2 * cloud * channels + c
                n = channels - c
                value, factor = load(x, at, n), load(scale, c, n)
                output, prize = fma(value, factor, load(shift, c, n)), load(d_pooled, own, n)
                won = where(output == load(pooled, own, n), prize, splat(0))
                store(d_pooled, own, n, prize - won)  # among equal points, only the first wins
                passed = fma(load(d_pooled, own + channels, n), splat(1 / points), won)
                if has_d_y:
                    passed = passed + load(d_y, at, n)
                if point < taken:
                    passed = passed + load(d_taken, (cloud * taken + point) * channels + c, n)
                passed = where(splat(0) < output, passed, splat(0))
                store(d_x, at, n, passed * factor)
                accumulate(sums, own, n, passed * value)
                accumulate(sums, own + channels, n, passed)
