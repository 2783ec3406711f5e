"""Groups a collection's duplicates, aligning each shape with only a few others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gsir.compare.fit import NEARLY_SAME, SAME, fit
from gsir.compare.outline import Outline
from gsir.progress import track

NEIGHBOURS, CANDIDATES = 64, 6  # shapes by their features, and groups among them
SIMILARITIES_AT_ONCE = 1 << 23


class Member(NamedTuple):
    place: int
    distance: float  # from the group's first shape


def _earlier_neighbours(features: np.ndarray) -> Iterator[list[int]]:
    """Yield the most similar rows before each row, best first. Only ranks matter."""
    directions = features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-30)
    step = max(1, SIMILARITIES_AT_ONCE // max(1, len(features)))
    for start in range(0, len(features), step):
        block = directions[start : start + step] @ directions[: start + step].T
        for row, cosines in enumerate(block, start):
            best = np.argpartition(-cosines[:row], min(NEIGHBOURS, row) - 1)[:NEIGHBOURS]
            yield best[np.argsort(-cosines[best], kind="stable")].tolist()


def _distance_to_group(
    shape: Outline, first: Outline, nearest: Outline, tolerance: float
) -> float | None:
    """Return None for a shape that does not belong.

    One that matches its nearest member need only nearly match the first. Otherwise noise would
    part two copies that lie at the edge of a group.
    """
    if not (found := fit(shape, first, tolerance)) or found.excess > NEARLY_SAME:
        return None
    if found.excess <= SAME:
        return found.distance
    second = None if nearest is first else fit(shape, nearest, tolerance)
    return found.distance if second and second.excess <= SAME else None


def duplicate_groups(
    outlines: list[Outline], features: np.ndarray, tolerance: float
) -> list[list[Member]]:
    """Return the groups of two or more, given shapes in order of falling density.

    Each member is checked against its group's first shape, so that near matches form no chains.
    """
    groups: dict[int, list[Member]] = {}
    firsts: list[int] = []
    neighbours = track(_earlier_neighbours(features), "aligning", len(outlines))
    for place, (shape, others) in enumerate(zip(outlines, neighbours, strict=True)):
        nearest_members: dict[int, int] = {}
        for other in others:
            nearest_members.setdefault(firsts[other], other)
        for first, nearest in list(nearest_members.items())[:CANDIDATES]:
            distance = _distance_to_group(shape, outlines[first], outlines[nearest], tolerance)
            if distance is not None:
                break
        else:
            first, distance = place, 0.0
        firsts.append(first)
        groups.setdefault(first, []).append(Member(place, distance))
    return [group for group in groups.values() if len(group) > 1]
