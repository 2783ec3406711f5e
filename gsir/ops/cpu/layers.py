"""The Numba kernel for a linear layer, without gradients."""

import numpy as np
from numba import njit, prange

from gsir.ops.cpu.kernel import Kernel
from gsir.ops.cpu.products import (
    aligned,
    project,
    round_rows,
    share,
    weight_panels,
)
from gsir.ops.cpu.simd import (
    LANES,
    load,
    prefetch,
    store,
)

Array = np.ndarray
BLOCK_ROWS = 48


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
