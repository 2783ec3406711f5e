"""Triton kernels for the reduction over neighbours, and for the norm and ReLU that follow it.

Each program takes a tile of ROWS points and COLUMNS channels, and has its own slot for sums.
"""

import triton
import triton.language as tl


@triton.jit
def _tile(rows: int, channels: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tuple:
    row = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    column = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    return row, column, (row < rows) & (column < channels)


@triton.jit
def _per_channel(values: tl.tensor, column: tl.tensor, channels: int) -> tl.tensor:
    return tl.load(values + column, column < channels, 0.0)


@triton.jit
def _store_sums(
    sums: tl.tensor, column: tl.tensor, channels: int, first: tl.tensor, second: tl.tensor
) -> None:
    slot = sums + tl.program_id(0).to(tl.int64) * 2 * channels + column
    tl.store(slot, tl.sum(first, 0)[None, :], column < channels)
    tl.store(slot + channels, tl.sum(second, 0)[None, :], column < channels)


@triton.jit
def edge_max(
    ab: tl.tensor,
    neighbours: tl.tensor,
    pivot: tl.tensor,
    peak: tl.tensor,
    sums: tl.tensor,
    points: int,
    rows: int,
    channels: int,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row, column, inside = _tile(rows, channels, ROWS, COLUMNS)
    b = tl.load(ab + (2 * row + 1) * channels + column, inside, 0.0)
    b -= _per_channel(pivot, column, channels)
    best = tl.full((ROWS, COLUMNS), float("-inf"), tl.float32)
    total, squares = tl.zeros_like(best), tl.zeros_like(best)
    for slot in range(K):
        other = row - row % points + tl.load(neighbours + row * K + slot, row < rows, 0)
        edge = tl.where(inside, tl.load(ab + 2 * other * channels + column, inside, 0.0) + b, 0.0)
        best, total, squares = tl.maximum(best, edge), total + edge, squares + edge * edge
    tl.store(peak + row * channels + column, best, inside)
    _store_sums(sums, column, channels, total, squares)


@triton.jit
def edge_max_backward(
    ab: tl.tensor,
    neighbours: tl.tensor,
    pivot: tl.tensor,
    peak: tl.tensor,
    d_peak: tl.tensor,
    d_sums: tl.tensor,
    d_ab: tl.tensor,
    points: int,
    rows: int,
    channels: int,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row, column, inside = _tile(rows, channels, ROWS, COLUMNS)
    b = tl.load(ab + (2 * row + 1) * channels + column, inside, 0.0)
    b -= _per_channel(pivot, column, channels)
    base = _per_channel(d_sums, column, channels)
    slope = 2 * _per_channel(d_sums + channels, column, channels)
    best = tl.load(peak + row * channels + column, inside, 0.0)
    prize = tl.load(d_peak + row * channels + column, inside, 0.0)
    d_b = tl.zeros_like(b)
    for slot in range(K):
        other = row - row % points + tl.load(neighbours + row * K + slot, row < rows, 0)
        edge = tl.load(ab + 2 * other * channels + column, inside, 0.0) + b
        d_edge = base + slope * edge + tl.where(edge == best, prize, 0.0)
        prize = tl.where(edge == best, 0.0, prize)  # among equal edges, only the first wins
        tl.atomic_add(d_ab + 2 * other * channels + column, d_edge, inside, sem="relaxed")
        d_b += d_edge
    tl.store(d_ab + (2 * row + 1) * channels + column, d_b, inside)


@triton.jit
def scale_relu(
    x: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    y: tl.tensor,
    rows: int,
    channels: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row, column, inside = _tile(rows, channels, ROWS, COLUMNS)
    value = tl.load(x + row * channels + column, inside, 0.0)
    factor = _per_channel(scale, column, channels)
    value = value * factor + _per_channel(shift, column, channels)
    tl.store(y + row * channels + column, tl.where(value < 0, 0.0, value), inside)


@triton.jit
def scale_relu_backward(
    x: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    d_y: tl.tensor,
    d_x: tl.tensor,
    sums: tl.tensor,
    rows: int,
    channels: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row, column, inside = _tile(rows, channels, ROWS, COLUMNS)
    value = tl.load(x + row * channels + column, inside, 0.0)
    factor = _per_channel(scale, column, channels)
    active = value * factor + _per_channel(shift, column, channels) > 0
    passed = tl.where(active, tl.load(d_y + row * channels + column, inside, 0.0), 0.0)
    tl.store(d_x + row * channels + column, passed * factor, inside)
    _store_sums(sums, column, channels, passed * value, passed)
