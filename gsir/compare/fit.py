"""Aligns two outlines closely, and weighs the gaps that remain against sampling noise."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from gsir.compare.outline import Outline, nearest
from gsir.compare.poses import inverse, likely_poses, move, poses_for_details
from gsir.compare.surface import Surface
from gsir.data.strays import lengths

# Excesses, in standard errors. The first was chosen on ModelNet40's training shapes.
SAME, NEARLY_SAME, HOPELESS = 3.0, 5.0, 9.0
# With fewer points, two cars in aerial LiDAR pass for two samples of one car.
FEWEST_POINTS = 480
SLACK = 0.04  # of the tolerance, on average; dense samples would otherwise be judged too finely
ROUGH_POINTS, FINE_POINTS = 512, 2048
DENSE, DETAILS = 2000, 16  # a cloud that shows small parts, and the points that stand for them
SOFTNESS = 0.01  # gaps above this count by their size, not by its square


class Fit(NamedTuple):
    pose: np.ndarray
    distance: float  # the mean gap from each shape's points to the other's surface
    excess: float  # of the gaps over sampling noise, in standard errors


def _refine(moving: Surface, fixed: Surface, pose: np.ndarray, count: int) -> np.ndarray:
    """Take two Gauss-Newton steps on the gaps in both directions, so that neither shape shrinks."""
    # A sparse sample's hulls cut corners, so the gaps to them count for less.
    counts = [min(count, len(each.points)) for each in (moving, fixed)]
    noise = np.array([fixed.own_gaps.mean(), moving.own_gaps.mean()]) + 1e-3
    trust = np.repeat(1 / (noise**2 * counts), counts)
    for _ in range(2):
        moved, targets = move(moving.points[:count], pose), fixed.points[:count]
        pulls = -moving.offsets(move(targets, inverse(pose))) @ pose[:3]
        places = np.vstack([moved, targets - pulls])
        offsets = np.vstack([fixed.offsets(moved), pulls])
        gaps = lengths(offsets)
        normals = offsets / (gaps[:, None] + 1e-9)
        slopes = np.column_stack([np.cross(places, normals), normals, np.vecdot(places, normals)])
        weighted = slopes.T * (trust / (gaps + SOFTNESS))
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
    independent = min(len(gaps), len(own_gaps))  # many points fall in each hole of a sparse sample

    def beyond(floor: float, slack: float) -> float:
        far, own_far = (gaps - floor).clip(0), (own_gaps - floor).clip(0)
        variance = far.var() / independent + own_far.var() / len(own_far)
        return float((far.mean() - own_far.mean() - slack) / np.sqrt(variance + 1e-12))

    # The first notices a slight difference all over, and the second a small part that one lacks.
    widest = float(np.quantile(own_gaps, 0.99))
    return max(beyond(tolerance, SLACK * tolerance), beyond(tolerance + widest, 0))


def _gaps(
    moving: Surface, fixed: Surface, pose: np.ndarray, count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance from each shape's points to the other's surface."""
    return (
        lengths(fixed.offsets(move(moving.points[:count], pose))),
        lengths(moving.offsets(move(fixed.points[:count], inverse(pose)))),
    )


def _measure(
    moving: Surface, fixed: Surface, pose: np.ndarray, tolerance: float, count: int | None = None
) -> Fit:
    there, back = _gaps(moving, fixed, pose, count)
    excesses = _excess(there, fixed.own_gaps, tolerance), _excess(back, moving.own_gaps, tolerance)
    return Fit(pose, float(there.mean() + back.mean()) / 2, max(excesses))


def _shares_points(moving: Outline, fixed: Outline, pose: np.ndarray, tolerance: float) -> bool:
    moved, points = move(moving.points(), pose), fixed.points()
    return bool(np.mean(lengths(moved - points[nearest(moved, points)]) <= tolerance) >= 0.9)


def _best_fit(
    moving: Surface, fixed: Surface, poses: np.ndarray, tolerance: float, best: Fit | None = None
) -> Fit | None:
    """Refine poses until one shows the surfaces to be the same, and return the best so far."""
    for pose in poses:
        pose = _refine(moving, fixed, pose, ROUGH_POINTS)
        found = _measure(moving, fixed, pose, tolerance, ROUGH_POINTS)
        for worth_refining in (HOPELESS, NEARLY_SAME):
            if found.excess > worth_refining:
                break
            pose = _refine(moving, fixed, found.pose, FINE_POINTS)
            found = _measure(moving, fixed, pose, tolerance)
            if found.excess <= SAME:
                return found
            if not best or found.excess < best.excess:
                best = found
    return best


def fit(moving: Outline, fixed: Outline, tolerance: float) -> Fit | None:
    """Lay the sparser of two shapes on the other. Return None if they plainly differ."""
    if not moving.resembles(fixed) or not len(poses := likely_poses(moving, fixed, tolerance)):
        return None
    sparser, denser = Surface(moving.points()), Surface(fixed.points())
    if not (best := _best_fit(sparser, denser, poses, tolerance)):
        return None
    if len(moving) < FEWEST_POINTS:
        return best if _shares_points(moving, fixed, best.pose, tolerance) else None
    if best.excess <= SAME or len(moving) < DENSE:
        return best
    # A small part, such as a mug's handle, may be all that the first search turned the wrong way.
    there, back = _gaps(sparser, denser, best.pose)
    details = sparser.points[np.argsort(-there)[:DETAILS]]
    targets = denser.points[np.argsort(-back)[:DETAILS]]
    poses = poses_for_details(moving, fixed, details, targets, tolerance)
    return _best_fit(sparser, denser, poses, tolerance, best)
