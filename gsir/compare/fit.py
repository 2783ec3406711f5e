"""Aligns two outlines closely, and weighs the gaps that remain against sampling noise."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from gsir.compare.outline import Outline, nearest
from gsir.compare.poses import inverse, likely_poses, move
from gsir.compare.surface import Surface
from gsir.data.strays import lengths

# Excesses, in standard errors. The first was chosen on ModelNet40's training shapes.
SAME, HOPELESS = 3.0, 9.0
# With fewer points, two cars in aerial LiDAR pass for two samples of one car.
FEWEST_POINTS = 450
ROUGH_POINTS, FINE_POINTS = 512, 2048
SOFTNESS = 0.01  # gaps above this count by their size, not by its square


class Fit(NamedTuple):
    pose: np.ndarray
    distance: float  # the mean gap from each shape's points to the other's surface
    excess: float  # of the gaps over sampling noise, in standard errors


def _refine(moving: Surface, fixed: Surface, pose: np.ndarray, count: int) -> np.ndarray:
    """Take two Gauss-Newton steps on the gaps in both directions, so that neither shape shrinks."""
    for _ in range(2):
        moved, targets = move(moving.points[:count], pose), fixed.points[:count]
        pulls = -moving.offsets(move(targets, inverse(pose))) @ pose[:3]
        places = np.vstack([moved, targets - pulls])
        offsets = np.vstack([fixed.offsets(moved), pulls])
        gaps = lengths(offsets)
        normals = offsets / (gaps[:, None] + 1e-9)
        slopes = np.column_stack([np.cross(places, normals), normals, np.vecdot(places, normals)])
        weighted = slopes.T.astype(float) / (gaps + SOFTNESS)
        curvature = weighted @ slopes
        damping = 1e-4 * curvature.trace() + 1e-9  # a symmetric shape leaves some turns free
        step = np.linalg.solve(curvature + damping * np.eye(7), weighted @ gaps)
        turn, shift, growth = np.split(step, [3, 6])
        pose = pose @ (Rotation.from_rotvec(turn).as_matrix().T * np.exp(growth)).astype(np.float32)
        pose[3] += shift
    return pose


def _excess(gaps: np.ndarray, own_gaps: np.ndarray, tolerance: float) -> float:
    """Return Welch's statistic for the gaps beyond the tolerance.

    If two samples are of one surface, one's points lie no farther from the other than its own do.
    """
    gaps, own_gaps = (gaps - tolerance).clip(0), (own_gaps - tolerance).clip(0)
    variance = gaps.var() / len(gaps) + own_gaps.var() / len(own_gaps)
    return float((gaps.mean() - own_gaps.mean()) / np.sqrt(variance + 1e-12))


def _measure(
    moving: Surface, fixed: Surface, pose: np.ndarray, tolerance: float, count: int | None = None
) -> Fit:
    there = lengths(fixed.offsets(move(moving.points[:count], pose)))
    back = lengths(moving.offsets(move(fixed.points[:count], inverse(pose))))
    excesses = _excess(there, fixed.own_gaps, tolerance), _excess(back, moving.own_gaps, tolerance)
    return Fit(pose, float(there.mean() + back.mean()) / 2, max(excesses))


def _shares_points(moving: Outline, fixed: Outline, pose: np.ndarray, tolerance: float) -> bool:
    moved, points = move(moving.points(), pose), fixed.points()
    return bool(np.mean(lengths(moved - points[nearest(moved, points)]) <= tolerance) >= 0.9)


def fit(moving: Outline, fixed: Outline, tolerance: float) -> Fit | None:
    """Lay the sparser of two shapes on the other. Return None if they plainly differ."""
    if not moving.resembles(fixed) or not len(poses := likely_poses(moving, fixed, tolerance)):
        return None
    surfaces = Surface(moving.points()), Surface(fixed.points())
    fits = []
    for pose in poses:
        pose = _refine(*surfaces, pose, ROUGH_POINTS)
        if _measure(*surfaces, pose, tolerance, ROUGH_POINTS).excess > HOPELESS:
            continue
        pose = _refine(*surfaces, pose, FINE_POINTS)
        if len(moving) >= FEWEST_POINTS or _shares_points(moving, fixed, pose, tolerance):
            fits.append(_measure(*surfaces, pose, tolerance))
            if fits[-1].excess <= SAME:
                break
    return min(fits, key=lambda each: each.excess, default=None)
