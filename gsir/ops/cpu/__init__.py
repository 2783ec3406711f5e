"""The kernels for float32 CPU tensors: allocates their outputs and calls Numba's."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gsir.ops.cpu import attention, distances, edges, layers, rectify, steps
from gsir.ops.cpu import pairs as pair_kernels
from gsir.ops.cpu.neighbours import knn as knn_kernel
from gsir.ops.cpu.simd import HAS_PAIR_PRODUCTS, LANES
from gsir.ops.portable import DIRECT_CHANNELS
from gsir.ops.precision import is_rounding_allowed

# Above this many 3-D points a cloud, a k-d tree beats comparing all pairs.
TREE_POINTS = 16_384
ROUNDED_DEPTH = 64  # a narrower product gains too little from rounding


def _empty(*shape: int) -> Tensor:
    """Allocate through NumPy, which asks for huge pages and so spares most page faults."""
    size = math.prod(shape)
    floats = np.empty(size + 16, np.float32)
    skip = -floats.ctypes.data % 64 // 4
    return torch.from_numpy(floats[skip : skip + size].reshape(shape))


def _block_sums(rows: int, channels: int) -> Tensor:
    return torch.zeros(-(-rows // rectify.BLOCK_ROWS), 2, channels, dtype=torch.float32)


def _query_trees(queries: Tensor, points: Tensor, k: int) -> Tensor:
    from scipy.spatial import KDTree  # slow to import, and only large clouds need it

    found = [
        KDTree(cloud).query(asked, range(1, k + 1), workers=torch.get_num_threads())[1]
        for asked, cloud in zip(queries.numpy(), points.numpy(), strict=True)
    ]
    return torch.from_numpy(np.stack(found))


def knn(x: Tensor, k: int) -> Tensor:
    if x.shape[2] <= DIRECT_CHANNELS and x.shape[1] > TREE_POINTS:
        found = _query_trees(x, x, k)
        # Among repeated points, a tree may list a twin where the point itself belongs.
        itself = torch.arange(x.shape[1])[:, None]
        found = torch.where(found == itself, found[..., :1], found)
        found[..., :1] = itself
        return found
    return knn_around(x, torch.arange(x.shape[1]).expand(x.shape[:2]), k)


def knn_around(x: Tensor, centres: Tensor, k: int) -> Tensor:
    _check_indices(centres, x.shape[1])
    found = torch.empty(*centres.shape, k, dtype=torch.long)
    knn_kernel(x, x.shape[2] <= DIRECT_CHANNELS, centres, torch.get_num_threads(), found)
    return found


def nearest(queries: Tensor, points: Tensor) -> Tensor:
    if points.shape[1] > TREE_POINTS:
        return _query_trees(queries, points, 1)[..., 0]
    found = _empty(*queries.shape[:2])
    distances.nearest(queries.mT, points.mT, found)
    return found.long()


def farthest(x: Tensor, count: int) -> Tensor:
    gaps = _empty(len(x), -(-x.shape[1] // LANES) * LANES).fill_(-1)
    gaps[:, : x.shape[1]] = torch.inf
    chosen = torch.empty(len(x), count, dtype=torch.long)
    distances.farthest(x.mT, gaps, chosen)
    return chosen


def window_moments(centres: Tensor, points: Tensor, counts: Tensor, reach: float) -> Tensor:
    sums = _empty(len(centres), 13, centres.shape[1])
    distances.window_moments(centres.mT, points.mT, counts, reach, sums)
    return sums.mT


def _check_indices(indices: Tensor, points: int) -> None:
    """The kernels do not check bounds. Seen as unsigned, a negative index is a large one."""
    if indices.numpy().view(np.uint64).max() >= points:
        raise IndexError(f"neighbours must lie between 0 and {points - 1}")


def _is_rounded(depth: int) -> bool:
    return is_rounding_allowed() and HAS_PAIR_PRODUCTS and depth >= ROUNDED_DEPTH and not depth % 2


def _in_turn(weight: Tensor) -> Tensor:
    """Pad the halves of (2C, in) to whole panels, and take a panel of each in turn."""
    halves = functional.pad(weight.unflatten(0, (2, -1)), (0, 0, 0, -(len(weight) // 2) % LANES))
    return halves.unflatten(1, (-1, LANES)).transpose(0, 1).flatten(0, 2)


def edge_conv(
    x: Tensor, weight: Tensor, neighbours: Tensor, shift: Tensor, pooled_only: bool
) -> tuple[Tensor, Tensor]:
    clouds, points, depth = x.shape
    _check_indices(neighbours, points)
    y = _empty(clouds, 0 if pooled_only else points, len(shift))
    pooled, settings = _empty(clouds, 2, len(shift)), (_is_rounded(depth), torch.get_num_threads())
    edges.edge_conv(x, neighbours, _in_turn(weight), shift, *settings, y, pooled)
    return y, pooled


def projected_edge_max(
    x: Tensor, weight: Tensor, neighbours: Tensor, pivot: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    clouds, points, _ = x.shape
    _check_indices(neighbours, points)
    weight = _in_turn(weight)
    ab = _empty(clouds, len(weight) // LANES, points * LANES)
    peak, sums = _empty(clouds, points, len(pivot)), _empty(clouds, 2, len(pivot))
    edges.edge_max(x, neighbours, weight, pivot, ab, peak, sums)
    return ab, peak, sums.sum(0)


def projected_edge_max_backward(
    x: Tensor,
    weight: Tensor,
    neighbours: Tensor,
    ab: Tensor,
    peak: Tensor,
    d_peak: Tensor,
    d_sums: Tensor,
    needs_d_x: bool,
) -> tuple[Tensor | None, Tensor]:
    clouds, points, inputs = x.shape
    d_x = _empty(clouds, points, inputs if needs_d_x else 0)
    shares = x.new_zeros(torch.get_num_threads(), ab.shape[1] // 2, 2, inputs, LANES)
    transposed = _in_turn(weight).T
    edges.edge_max_backward(x, neighbours, transposed, ab, peak, d_peak, d_sums, d_x, shares)
    halves = shares.sum(0).permute(1, 0, 3, 2).flatten(1, 2)
    return d_x if needs_d_x else None, halves[:, : peak.shape[2]].flatten(0, 1)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    outputs, depth = weight.shape
    if x.shape[-1] != depth:
        raise ValueError(f"x must have {depth} channels, not {x.shape[-1]}")
    y, bias = _empty(*x.shape[:-1], outputs), weight.new_zeros(outputs) if bias is None else bias
    settings = _is_rounded(depth), torch.get_num_threads()
    layers.linear(x.reshape(-1, depth), weight, bias, *settings, y.view(-1, outputs))
    return y


def pair_attention(qkv: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
    out = _empty(*qkv.shape[:2], qkv.shape[2] // 3 + bias.shape[1] * pairs.shape[3])
    attention.pair_attention(qkv.flatten(1), pairs.flatten(1), bias, out.flatten(1))
    return out


def pair_attention_backward(
    qkv: Tensor, pairs: Tensor, bias: Tensor, d_out: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    d_qkv, d_pairs, d_bias = (_empty(*x.shape) for x in (qkv, pairs, bias))
    given = qkv.flatten(1), pairs.flatten(1), bias, d_out.flatten(1)
    attention.pair_attention_backward(*given, d_qkv.flatten(1), d_pairs.flatten(1), d_bias)
    return d_qkv, d_pairs, d_bias


def step_invariants(offsets: Tensor, vectors: Tensor, tensors: Tensor) -> Tensor:
    out = _empty(*offsets.shape[:2], offsets.shape[3], 1 + vectors.shape[2] + tensors.shape[2])
    steps.step_invariants(offsets, vectors, tensors, out)
    return out


def pair_layers(
    seen: Tensor, alike: Tensor, weight: Tensor, shift: Tensor, to_biases: Tensor, heads: int
) -> tuple[Tensor, Tensor]:
    clouds, count, _, channels = seen.shape
    if (depth := 2 * channels + alike.shape[1]) != weight.shape[1]:
        raise ValueError(f"pairs must have {weight.shape[1]} channels, not {depth}")
    pairs = _empty(clouds, count, count, len(weight))
    biases = _empty(len(to_biases) // heads, clouds, heads, count, count)
    pair_kernels.pair_layers(seen, alike, weight, shift, to_biases, pairs, biases)
    return pairs, biases


def pair_layers_backward(
    seen: Tensor, alike: Tensor, to_biases: Tensor, pairs: Tensor, d_pairs: Tensor, d_biases: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    rows = [2 * seen.shape[3] + alike.shape[1], 1, len(to_biases)]
    sums = pairs.new_zeros(len(pairs), sum(rows), pairs.shape[3])
    given = seen, alike, to_biases.flatten(), pairs, d_pairs, d_biases
    pair_kernels.pair_layers_backward(*given, sums.flatten(1))
    d_weight, d_shift, d_to_biases = sums.sum(0).split(rows)
    return d_weight.T, d_shift[0], d_to_biases


def scale_relu(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    y = _empty(*x.shape)
    rectify.scale_relu(x, scale, shift, y)
    return y


def scale_relu_backward(
    x: Tensor, scale: Tensor, shift: Tensor, d_y: Tensor
) -> tuple[Tensor, Tensor]:
    d_x, sums = _empty(*x.shape), _block_sums(*x.shape)
    rectify.scale_relu_backward(x, scale, shift, d_y, d_x, sums)
    return d_x, sums.sum(0)


def scale_relu_pool(x: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    y, pooled = _empty(*x.shape), x.new_zeros(len(x), 2, x.shape[2])
    rectify.scale_relu_pool(x, scale, shift, y, pooled)
    return y, pooled


def scale_relu_pool_backward(
    x: Tensor, scale: Tensor, shift: Tensor, pooled: Tensor, *gradients: Tensor
) -> tuple[Tensor, Tensor]:
    (d_y, d_taken, d_pooled), d_x, sums = gradients, _empty(*x.shape), torch.zeros_like(pooled)
    gradients = d_y, d_taken, d_pooled.clone()
    rectify.scale_relu_pool_backward(x, scale, shift, pooled, *gradients, d_x, sums)
    return d_x, sums.sum(0)
