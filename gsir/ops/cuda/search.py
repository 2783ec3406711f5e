"""Triton kernels for kNN, the nearest point and farthest-point sampling."""

import triton
import triton.language as tl


@triton.jit
def _queries(asked: int, ROWS: tl.constexpr) -> tuple:
    """Return this program's cloud and its queries. The last block repeats the last query."""
    blocks = tl.cdiv(asked, ROWS)
    row = tl.program_id(0) % blocks * ROWS + tl.arange(0, ROWS)
    return (tl.program_id(0) // blocks).to(tl.int64), tl.minimum(row, asked - 1)


@triton.jit
def _differences(queries: tl.tensor, points: tl.tensor, CHANNELS: tl.constexpr) -> tl.tensor:
    """Squared distances between the rows that two vectors of pointers start."""
    total = tl.zeros((queries.shape[0], points.shape[0]), tl.float32)
    for c in tl.static_range(CHANNELS):
        step = tl.load(queries + c)[:, None] - tl.load(points + c)[None, :]
        total += step * step
    return total


@triton.jit
def _products(
    queries: tl.tensor, points: tl.tensor, origin: tl.tensor, CHANNELS: tl.constexpr
) -> tl.tensor:
    """|p|² − 2 q·p, measured from `origin` so that a large common offset costs no precision."""
    total = tl.zeros((queries.shape[0], points.shape[0]), tl.float32)
    for start in range(0, CHANNELS, 16):
        c = (start + tl.arange(0, 16))[None, :]
        offset = tl.load(origin + c, c < CHANNELS, 0.0)
        q = tl.load(queries[:, None] + c, c < CHANNELS, 0.0) - offset
        p = tl.load(points[:, None] + c, c < CHANNELS, 0.0) - offset
        total += tl.sum(p * p, 1)[None, :] - 2 * tl.dot(q, tl.trans(p), input_precision="ieee")
    return total


@triton.jit
def knn(
    x: tl.tensor,
    out: tl.tensor,
    count: int,
    k: int,
    CHANNELS: tl.constexpr,
    DIRECT: tl.constexpr,
    ROWS: tl.constexpr,
    KEPT: tl.constexpr,
) -> None:
    """Keep each query's KEPT best keys: closeness in the high 32 bits, and the index below."""
    cloud, row = _queries(count, ROWS)
    x += cloud * count * CHANNELS
    best = tl.full((ROWS, KEPT), -(1 << 63), tl.int64)
    for start in range(0, count, KEPT):
        column = start + tl.arange(0, KEPT)
        points = x + tl.minimum(column, count - 1) * CHANNELS
        if DIRECT:
            score = _differences(x + row * CHANNELS, points, CHANNELS)
        else:
            score = _products(x + row * CHANNELS, points, x, CHANNELS)
        closeness = tl.where(row[:, None] == column[None, :], float("inf"), -score)
        order = closeness.to(tl.int32, bitcast=True)
        order = tl.where(order < 0, order ^ 0x7FFFFFFF, order)  # integers in the floats' order
        keys = (order.to(tl.int64) << 32) | column[None, :].to(tl.int64)
        keys = tl.where(column[None, :] < count, keys, -(1 << 63))
        # A falling and a rising list: their larger halves hold the best of both.
        best = tl.bitonic_merge(tl.maximum(best, tl.sort(keys)), descending=True)
    slot = tl.arange(0, KEPT)[None, :]
    tl.store(out + (cloud * count + row[:, None]) * k + slot, best & 0x7FFFFFFF, slot < k)


@triton.jit
def nearest(
    queries: tl.tensor,
    points: tl.tensor,
    out: tl.tensor,
    asked: int,
    count: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    cloud, row = _queries(asked, ROWS)
    least, winner = tl.full((ROWS,), float("inf"), tl.float32), tl.zeros((ROWS,), tl.int32)
    for start in range(0, count, COLUMNS):
        column = cloud * count + tl.minimum(start + tl.arange(0, COLUMNS), count - 1)
        distances = _differences(queries + (cloud * asked + row) * 3, points + column * 3, 3)
        distance, place = tl.min(distances, 1, return_indices=True)
        winner = tl.where(distance < least, tl.minimum(start + place, count - 1), winner)
        least = tl.minimum(least, distance)
    tl.store(out + cloud * asked + row, winner)


@triton.jit
def farthest(x: tl.tensor, out: tl.tensor, count: int, wanted: int, COLUMNS: tl.constexpr) -> None:
    """One program holds a whole cloud's gaps; −1 marks a taken point."""
    cloud, column = tl.program_id(0).to(tl.int64), tl.arange(0, COLUMNS)
    x += cloud * count * 3
    gap = tl.where(column < count, float("inf"), -1.0)[None, :]
    last = tl.zeros((1,), tl.int32)
    for step in range(wanted):
        tl.store(out + cloud * wanted + step + tl.arange(0, 1), last)
        distance = _differences(x + last * 3, x + tl.minimum(column, count - 1) * 3, 3)
        gap = tl.where(column[None, :] == last[:, None], -1.0, tl.minimum(gap, distance))
        last = tl.minimum(tl.argmax(gap, 1), count - 1)
