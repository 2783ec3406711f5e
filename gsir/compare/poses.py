"""Searches all rotations for the few that could lay one outline on another.

A pose is a (4, 3) matrix: a rotation with its scale, over a shift.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from gsir.compare.outline import Outline, nearest

FREE_TURNS = 2000  # leave no rotation more than about 20° from a start
AXES_SLACK = 0.1  # how much worse than the best start another may match the principal axes


class Round(NamedTuple):
    poses: int
    landmarks: int
    points: int
    steps: int
    most_misfit: float  # in spacings


ROUNDS = (Round(16, 64, 512, 3, 1.2), Round(6, 128, 1024, 3, 0.95))
DETAIL_ROUNDS = (Round(16, 64, 4096, 6, np.inf), Round(6, 128, 4096, 6, np.inf))
MOST_POSES = 3
RIVAL = 1.1  # a nearly symmetric shape has several poses within this factor of the least misfit
SAME_POSE = 0.25  # about 10°


def move(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(n, 3) by (..., 4, 3) → (..., n, 3)."""
    return np.asarray(points @ poses[..., :3, :] + poses[..., 3:, :])


def inverse(pose: np.ndarray) -> np.ndarray:
    back = np.linalg.inv(pose[:3])
    return np.vstack([back, -pose[3] @ back])


def _unshifted(turns: np.ndarray) -> np.ndarray:
    return np.pad(turns, ((0, 0), (0, 1), (0, 0))).astype(np.float32)


@cache
def _starts() -> np.ndarray:
    """Swaps of the axes, spins about one for round shapes, and free turns for those with none."""
    swaps = Rotation.create_group("O").as_matrix()
    angles = np.radians(range(15, 90, 15))
    spins = Rotation.from_rotvec((angles[:, None, None] * np.eye(3)).reshape(-1, 3)).as_matrix()
    free = Rotation.random(FREE_TURNS, rng=0).as_matrix()
    return _unshifted(np.concatenate([swaps, (swaps[:, None] @ spins).reshape(-1, 3, 3), free]))


@cache
def _overlaps() -> np.ndarray:
    """The squared cosine between each axis and each turned one: (starts, 9)."""
    return np.square(_starts()[:, :3].reshape(-1, 9), dtype=float)


def _misfits(landmarks: np.ndarray, points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Return the root-mean-square distance to the nearest point, in each pose."""
    moved = move(landmarks, poses)
    steps = (moved - points.take(nearest(moved, points), 0)).reshape(len(poses), -1)
    return np.asarray(np.sqrt(np.vecdot(steps, steps) / len(landmarks)))


def _closest_point_steps(
    landmarks: np.ndarray, points: np.ndarray, poses: np.ndarray, steps: int
) -> np.ndarray:
    """Rigid ICP from each pose. With a free scale, a wrong pose would shrink to fit."""
    shares = np.full(len(landmarks), 1 / len(landmarks), np.float32)
    centre = shares @ landmarks
    for _ in range(steps):
        targets = points.take(nearest(move(landmarks, poses), points), 0)
        left, _, right = np.linalg.svd((landmarks - centre).T @ targets)
        left[..., 2] *= np.sign(np.linalg.det(left @ right))[:, None]  # never a mirror
        turns = left @ right
        poses = np.concatenate([turns, (shares @ targets - centre @ turns)[:, None]], 1)
    return poses


def _best_distinct(poses: np.ndarray, misfits: np.ndarray, count: int) -> np.ndarray:
    """Index the best poses, without those that are close to a better one."""
    order = misfits.argsort()[: 4 * count]
    turns = poses[order, :3].reshape(-1, 9)
    is_repeat = np.tril(6 - 2 * turns @ turns.T < SAME_POSE**2, -1).any(1)
    return np.asarray(order[~is_repeat][:count])


def _spacing(shape: Outline, points: np.ndarray) -> float:
    """Return the distance from a shape's landmarks to its other points, as a misfit."""
    squares = cdist(shape.landmarks[:64], points, "sqeuclidean")
    return float(np.sqrt(np.where(squares > 1e-5, squares, np.inf).min(1).mean()))


def _search(
    marks: np.ndarray, fixed: Outline, poses: np.ndarray, rounds: Sequence[Round], tolerance: float
) -> np.ndarray:
    misfits = _misfits(marks[:32], fixed.points(rounds[0].points), poses)
    for each in rounds:
        landmarks, points = marks[: each.landmarks], fixed.points(each.points)
        poses = poses[_best_distinct(poses, misfits, each.poses)]
        poses = _closest_point_steps(landmarks, points, poses, each.steps)
        misfits = _misfits(landmarks, points, poses)
        if misfits.min() > each.most_misfit * _spacing(fixed, points) + 2 * tolerance:
            return poses[:0]
    best = _best_distinct(poses, misfits, MOST_POSES)
    return np.asarray(poses[best[misfits[best] <= RIVAL * misfits.min()]])


def likely_poses(moving: Outline, fixed: Outline, tolerance: float) -> np.ndarray:
    """Return rough poses for `moving`, best first, or none if the shapes plainly differ."""
    agreement = _overlaps() @ np.outer(moving.extents, fixed.extents).ravel()
    mismatch = np.sqrt((2 - 2 * agreement).clip(0))
    starts = _starts()[mismatch <= mismatch.min() + AXES_SLACK]
    return _search(moving.landmarks, fixed, starts, ROUNDS, tolerance)


def poses_for_details(
    moving: Outline, fixed: Outline, details: np.ndarray, targets: np.ndarray, tolerance: float
) -> np.ndarray:
    """As `likely_poses`, among those that bring one of `moving`'s details to one of `targets`."""
    angles, starts = np.radians(range(0, 360, 10))[:, None], []
    for detail, target in product(details[:2], targets[:8]):
        spins = Rotation.from_rotvec(angles * target / (np.linalg.norm(target) + 1e-9))
        starts.append((spins * Rotation.align_vectors(target, detail)[0]).as_matrix().mT)
    marks = np.vstack([details, moving.landmarks])
    return _search(marks, fixed, _unshifted(np.concatenate(starts)), DETAIL_ROUNDS, tolerance)
