"""A Numba kernel for the invariants of steps between points.

Lanes hold channels. A store may run on into the next step's, which are written after it.
"""

import numpy as np
from numba import njit, prange

from gsir.ops.cpu.kernel import Kernel
from gsir.ops.cpu.simd import LANES, fma, item, load, splat, sqrt, store, where

Array = np.ndarray


@njit(error_model="numpy")
def _describe_steps(steps: Array, vectors: Array, tensors: Array, out: Array) -> None:
    (centres, _, count), channels = steps.shape, out.shape[2]
    width, first_tensor = -(-channels // LANES) * LANES, 1 + vectors.shape[1]
    # For each channel, the factors of x, y, z, xx, yy, zz, xy, xz and yz, and whether it is rooted.
    factors = np.zeros((10, width), np.float32)
    factors[9, first_tensor:] = 1
    for centre in range(centres):
        for c in range(1, first_tensor):
            for axis in range(3):
                factors[axis, c] = vectors[centre, c - 1, axis]
        for c in range(first_tensor, channels):
            t = tensors[centre, c - first_tensor]
            factors[3, c], factors[4, c], factors[5, c] = t[0], t[4], t[8]
            factors[6, c], factors[7, c], factors[8, c] = t[1] + t[3], t[2] + t[6], t[5] + t[7]
        for step in range(count):
            at = 3 * centre * count + step
            x, y, z = item(steps, at), item(steps, at + count), item(steps, at + 2 * count)
            length = np.sqrt(x * x + y * y + z * z + np.float32(1e-6))
            inverse = np.float32(1) / length
            u, v, w = splat(x * inverse), splat(y * inverse), splat(z * inverse)
            at = (centre * count + step) * channels
            for c in range(0, channels, LANES):
                by_u = fma(load(factors, 3 * width + c, LANES), u, load(factors, c, LANES))
                by_u = fma(load(factors, 6 * width + c, LANES), v, by_u)
                by_u = fma(load(factors, 7 * width + c, LANES), w, by_u)
                by_v = fma(load(factors, 4 * width + c, LANES), v, load(factors, width + c, LANES))
                by_v = fma(load(factors, 8 * width + c, LANES), w, by_v)
                by_w = load(factors, 2 * width + c, LANES)
                by_w = fma(load(factors, 5 * width + c, LANES), w, by_w)
                value = fma(by_u, u, fma(by_v, v, by_w * w))
                rooted = fma(sqrt(value + splat(1e-3)), splat(3), splat(-1.5))
                value = where(splat(0) < load(factors, 9 * width + c, LANES), rooted, value)
                store(out, at + c, out.size - at - c, value)
            out[np.uint64(centre), np.uint64(step), 0] = length


@Kernel
def step_invariants(steps: Array, vectors: Array, tensors: Array, out: Array) -> None:
    for cloud in prange(len(steps)):
        _describe_steps(steps[cloud], vectors[cloud], tensors[cloud], out[cloud])
