"""Kernels that space new points evenly on a surface, in time linear in their number.

Call their `serial` forms: threads take whole pieces of a cloud.
"""

import heapq

import numpy as np

from gsir.ops.cpu.kernel import Kernel

CORNERS = 8  # of the polygon that bounds a cell
LEASH = 0.4  # the longest move, as a share of how far ahead a neighbour lies


@Kernel
def thin(
    points: np.ndarray,
    near: np.ndarray,
    candidates: np.ndarray,
    spacing: np.ndarray,
    is_counted: np.ndarray,
    count: int,
    chosen: np.ndarray,
) -> None:
    """Farthest-point sampling that starts from `points` (N, 3), and looks at neighbours alone.

    Each point has candidates (N, 3, C), whose gaps are measured in its `spacing` (N,). A choice
    closes the gaps of the points `near` (N, K) its own. It ends when points that are counted have
    had `count` choices, or `chosen` is full. That gets flat indices into (N, C).
    """
    each = candidates.shape[2]
    gaps = np.full((len(points), each), np.inf, np.float32)

    def close(row: int, x: float, y: float, z: float) -> None:
        for c in range(each):
            dx, dy = candidates[row, 0, c] - x, candidates[row, 1, c] - y
            dz = candidates[row, 2, c] - z
            gaps[row, c] = min(gaps[row, c], dx * dx + dy * dy + dz * dz)

    for row in range(len(points)):
        for other in near[row]:
            close(row, points[other, 0], points[other, 1], points[other, 2])
    queue = [(-gaps[row].max() / spacing[row] ** 2, row) for row in range(len(points))]
    heapq.heapify(queue)
    made = 0
    while count and made < len(chosen):
        promised, row = queue[0]
        best = gaps[row].argmax()
        priority = -gaps[row, best] / spacing[row] ** 2
        if priority > promised:  # a neighbour's choice has narrowed it since
            heapq.heapreplace(queue, (priority, row))
            continue
        x, y, z = candidates[row, 0, best], candidates[row, 1, best], candidates[row, 2, best]
        for other in near[row]:
            close(other, x, y, z)
        gaps[row, best] = -1
        chosen[made] = row * each + best
        made += 1
        count -= is_counted[row]


@Kernel
def cell_centroids(
    points: np.ndarray, near: np.ndarray, axes: np.ndarray, reach: np.ndarray, moves: np.ndarray
) -> None:
    """Find the way from each of the last M `points` to the centroid of its Voronoi cell.

    The cell lies in the plane of two `axes` (M, 2, 3), within `reach` (M,). It is cut by the
    points `near` (M, K) as they lie in space, so the far side of a thin wall counts rightly.
    No point moves past its neighbours, which would widen a wire or a scan's rim.
    """
    first = len(points) - len(near)
    angles = np.arange(CORNERS) * (2 * np.pi / CORNERS)
    cosines, sines = np.cos(angles), np.sin(angles)
    cell = np.empty((2, 4 * (CORNERS + near.shape[1]), 2))  # its corners before and after a cut
    flat = np.empty((near.shape[1], 2))  # the steps to the neighbours, within the plane
    for row in range(len(near)):
        now, corners = 0, CORNERS
        for c in range(CORNERS):
            cell[0, c, 0], cell[0, c, 1] = reach[row] * cosines[c], reach[row] * sines[c]
        for j, other in enumerate(near[row]):
            u = v = limit = 0.0
            for i in range(3):
                step = points[other, i] - points[first + row, i]
                u, v = u + step * axes[row, 0, i], v + step * axes[row, 1, i]
                limit += step * step / 2
            flat[j, 0], flat[j, 1], kept = u, v, 0
            x0, y0 = cell[now, corners - 1, 0], cell[now, corners - 1, 1]
            excess0 = x0 * u + y0 * v - limit
            for c in range(corners):
                x, y = cell[now, c, 0], cell[now, c, 1]
                excess = x * u + y * v - limit
                if (excess > 0) != (excess0 > 0):
                    share = excess0 / (excess0 - excess)
                    cell[1 - now, kept, 0] = x0 + share * (x - x0)
                    cell[1 - now, kept, 1] = y0 + share * (y - y0)
                    kept += 1
                if not excess > 0:
                    cell[1 - now, kept, 0], cell[1 - now, kept, 1] = x, y
                    kept += 1
                x0, y0, excess0 = x, y, excess
            now, corners = 1 - now, kept
        area = u = v = 0.0
        x0, y0 = cell[now, corners - 1, 0], cell[now, corners - 1, 1]
        for c in range(corners):
            x, y = cell[now, c, 0], cell[now, c, 1]
            cross = x0 * y - x * y0
            area, u, v = area + cross, u + (x0 + x) * cross, v + (y0 + y) * cross
            x0, y0 = x, y
        u, v = u / (3 * area + 1e-300), v / (3 * area + 1e-300)
        ahead = 0.0
        for j in range(near.shape[1]):
            ahead = max(ahead, flat[j, 0] * u + flat[j, 1] * v)
        share = min(1.0, LEASH * ahead / (u * u + v * v + 1e-300))
        for i in range(3):
            moves[row, i] = share * (u * axes[row, 0, i] + v * axes[row, 1, i])
