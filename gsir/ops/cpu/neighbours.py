"""A Numba kernel for exact kNN that holds the distances of only a few rows at a time."""

import numpy as np
from numba import njit, prange

from gsir.ops.cpu.kernel import Kernel
from gsir.ops.cpu.products import aligned, share
from gsir.ops.cpu.simd import (
    LANES,
    bits,
    count_bits,
    fma,
    from_integers,
    helper,
    item,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    tally,
    where,
)

Array = np.ndarray
BLOCK_ROWS = 16
# Stands in for NaN and overflow, and stays below the infinity that marks padding.
FAR = 3e38


@helper
def _pack(cloud: Array, direct: bool, panels: Array) -> None:
    """Lay a cloud out as panels[group, channel, lane], with −|p|²/2 as one more channel."""
    points, channels = cloud.shape
    for point in range(points):
        at = point // LANES * (channels + 1) * LANES + point % LANES
        for c in range(channels):
            panels[np.uint64(at + c * LANES)] = item(cloud, point * channels + c)
    if direct:
        return
    groups = -(-points // LANES)
    for group in range(groups):
        at, squares = group * (channels + 1) * LANES, splat(0)
        for c in range(channels):
            # Measured from the first point, so that a large common offset costs no precision.
            value = load(panels, at + c * LANES, LANES) - splat(item(cloud, c))
            store(panels, at + c * LANES, LANES, value)
            squares = fma(value, value, squares)
        store(panels, at + channels * LANES, LANES, squares * splat(-0.5))


@helper
def _score(panels: Array, channels: int, direct: bool, asked: Array, scores: Array) -> None:
    """Fill `scores` with values ordered as the distances are, from the points at `asked`."""
    width, size = scores.shape[1], (channels + 1) * LANES
    for group in range(width // LANES):
        panel = group * size
        for row in range(0, BLOCK_ROWS, 4):
            q0, q1 = item(asked, row), item(asked, row + 1)
            q2, q3 = item(asked, row + 2), item(asked, row + 3)
            if direct:
                s0 = s1 = s2 = s3 = splat(0)
                for c in range(channels):
                    p, at = load(panels, panel + c * LANES, LANES), c * LANES
                    d0, d1 = p - splat(item(panels, q0 + at)), p - splat(item(panels, q1 + at))
                    d2, d3 = p - splat(item(panels, q2 + at)), p - splat(item(panels, q3 + at))
                    s0, s1 = fma(d0, d0, s0), fma(d1, d1, s1)
                    s2, s3 = fma(d2, d2, s2), fma(d3, d3, s3)
            else:
                s0 = s1 = s2 = s3 = load(panels, panel + channels * LANES, LANES)
                for c in range(channels):
                    p, at = load(panels, panel + c * LANES, LANES), c * LANES
                    s0 = fma(p, splat(item(panels, q0 + at)), s0)
                    s1 = fma(p, splat(item(panels, q1 + at)), s1)
                    s2 = fma(p, splat(item(panels, q2 + at)), s2)
                    s3 = fma(p, splat(item(panels, q3 + at)), s3)
                s0, s1, s2, s3 = splat(0) - s0, splat(0) - s1, splat(0) - s2, splat(0) - s3
            at = row * width + group * LANES
            store(scores, at, LANES, minimum(s0, splat(FAR)))
            store(scores, at + width, LANES, minimum(s1, splat(FAR)))
            store(scores, at + 2 * width, LANES, minimum(s2, splat(FAR)))
            store(scores, at + 3 * width, LANES, minimum(s3, splat(FAR)))


@helper
def _count_below(values: Array, count: int, lanes: object) -> object:
    """For each lane, count how many of the first `count` values are smaller."""
    counts = splat(0)
    for at in range(0, count, 2):  # the caller pads `values` with infinity
        counts = tally(counts, splat(item(values, at)) < lanes)
        counts = tally(counts, splat(item(values, at + 1)) < lanes)
    return from_integers(counts)


@helper
def _bound(scores: Array, start: int, width: int, k: int, minima: Array) -> float:
    """Bound a row's k-th smallest score from above, by the k-th smallest of its strided minima."""
    for offset in range(0, len(minima), LANES):
        least = splat(np.inf)
        for at in range(offset, width, len(minima)):
            least = minimum(least, load(scores, start + at, LANES))
        store(minima, offset, LANES, least)
    bound = splat(-np.inf)
    for offset in range(0, len(minima), LANES):
        least = load(minima, offset, LANES)
        bound = where(
            _count_below(minima, len(minima), least) < splat(k), maximum(bound, least), bound
        )
    return largest(bound)


@helper
def _collect(scores: Array, start: int, width: int, bound: float, found: Array) -> int:
    """List the columns of a row that score at most `bound`, and return how many do."""
    count = 0
    for base in range(0, width, 64):
        word = 0
        for offset in range(0, 64, LANES):
            word |= bits(load(scores, start + base + offset, LANES) <= splat(bound)) << offset
        at, count = count, count + count_bits(word)
        while True:
            for _ in range(6):  # writing past the count is cheaper than a mispredicted branch
                found[np.uint64(at)] = base + lowest_bit(word)
                word &= word - 1
                at += 1
            if word == 0:
                break
    return count


@helper
def _rank(values: Array, found: Array, count: int, ranks: Array, taken: Array, best: Array) -> None:
    """Order a few candidates without a branch, by counting those below each."""
    for at in range(0, count, LANES):
        store(ranks, at, LANES, _count_below(values, count, load(values, at, LANES)))
        store(taken, at, LANES, splat(0))
    for at in range(count):
        rank = np.uint64(np.int64(item(ranks, at)))
        best[rank + np.uint64(np.int64(taken[rank]))] = item(found, at)  # ties keep their order
        taken[rank] += np.float32(1)


@helper
def _insert(values: Array, found: Array, count: int, k: int, ranks: Array, best: Array) -> None:
    """Keep the k smallest of many candidates, as repeated points give, in linear time."""
    for slot in range(k):
        ranks[slot] = np.inf
    for at in range(count):
        slot = k
        while slot > 0 and values[at] < ranks[slot - 1]:
            ranks[slot], best[slot] = ranks[slot - 1], best[slot - 1]
            slot -= 1
        ranks[slot], best[slot] = values[at], found[at]


@njit(error_model="numpy")
def _knn(jobs: tuple[int, int], x: Array, direct: bool, centres: Array, out: Array) -> None:
    _, points, channels = x.shape
    _, queries, k = out.shape
    width, blocks = -(-points // 64) * 64, -(-queries // BLOCK_ROWS)
    panels = aligned(width * (channels + 1))
    panels[:] = 0
    scores = aligned(BLOCK_ROWS * width).reshape(BLOCK_ROWS, width)
    minima = aligned(-(-3 * k // (2 * LANES)) * LANES)
    room = width + 80
    values, found = aligned(BLOCK_ROWS * room).reshape(-1, room), np.empty((BLOCK_ROWS, room), "i4")
    ranks, taken, best = aligned(room), aligned(room), np.empty(room, np.int32)
    asked, counts = np.empty(BLOCK_ROWS, np.int64), np.empty(BLOCK_ROWS, np.int64)
    bounds, packed = aligned(BLOCK_ROWS), -1
    for job in range(*jobs):
        cloud, first = job // blocks, job % blocks * BLOCK_ROWS
        if cloud != packed:
            _pack(x[cloud], direct, panels)
            packed = cloud
        for row in range(BLOCK_ROWS):
            point = centres[cloud, min(first + row, queries - 1)]
            asked[row] = point // LANES * (channels + 1) * LANES + point % LANES
        _score(panels, channels, direct, asked, scores)
        # Each step is a long chain for one row, so it is taken for all rows before the next.
        rows = min(BLOCK_ROWS, queries - first)
        for row in range(rows):
            for at in range(points, width, LANES):
                store(scores, row * width + at, width - at, splat(np.inf))
            scores[row, centres[cloud, first + row]] = -np.inf
        for row in range(rows):
            bounds[row] = _bound(scores, row * width, width, k, minima)
        for row in range(rows):
            counts[row] = _collect(scores, row * width, width, bounds[row], found[row])
        for row in range(rows):
            for at in range(counts[row]):
                column = item(found, row * room + at)
                values[np.uint64(row), np.uint64(at)] = item(scores, row * width + column)
            store(values, row * room + counts[row], LANES, splat(np.inf))
        for row in range(rows):
            if counts[row] <= 4 * len(minima):
                _rank(values[row], found[row], counts[row], ranks, taken, best)
            else:
                _insert(values[row], found[row], counts[row], k, ranks, best)
            nearest = out[cloud, first + row]
            for slot in range(k):
                nearest[np.uint64(slot)] = item(best, slot)


@Kernel
def knn(x: Array, direct: bool, centres: Array, threads: int, out: Array) -> None:
    """Find the neighbours of the points that `centres` (B, M) indexes."""
    for thread in prange(threads):
        jobs = share(thread, threads, len(x) * -(-out.shape[1] // BLOCK_ROWS))
        _knn(jobs, x, direct, centres, out)
