"""Cuts a large cloud into compact pieces."""

import math
from collections.abc import Iterator

import numpy as np


def split_into_cells(points: np.ndarray, rows: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Split `rows` across their longest side into equal cells of at most `most` points."""
    cells = math.ceil(len(rows) / most)
    if cells == 1:
        yield rows
        return
    members = points[rows]
    longest_side = np.ptp(members, axis=0).argmax()
    left = len(rows) * (cells // 2) // cells
    order = members[:, longest_side].argpartition(left)
    yield from split_into_cells(points, rows[order[:left]], most)
    yield from split_into_cells(points, rows[order[left:]], most)
