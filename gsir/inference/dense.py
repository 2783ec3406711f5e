"""Gives every point a value, in a cloud far denser than those that a network was trained on."""

from collections.abc import Callable

import numpy as np
import torch

from gsir.data.clouds import sample
from gsir.inference.inputs import Shape
from gsir.ops import nearest

ANCHORS = 8192  # points that the network sees; their spacing is well below its neighbourhoods
FURTHEST = 100  # radii


def carry_to_points(
    shape: Shape,
    seed: int,
    describe: Callable[[np.ndarray], np.ndarray],
    missing: float,
    with_faces: bool = False,
) -> np.ndarray:
    """Describe a sample of a shape, and give each row of its file the value of the nearest.

    So does a stray, which the sample never holds. A row that is not finite gets `missing`.
    `with_faces` adds a row for the centre of each triangle.
    """
    scan = shape.scan
    anchors, _, frame = sample(scan, shape.up, ANCHORS, seed)
    values = describe(anchors)
    # The squared distance of a very far stray would overflow float32.
    reach = FURTHEST * frame.radius
    within, finite = scan.real(scan.points), scan.finite
    if with_faces and scan.faces is not None:
        within = np.vstack([within, sum(within[corners] for corners in scan.faces.T) / 3])
        finite = np.ones(len(within), bool)
    within = within.clip(frame.centre - reach, frame.centre + reach)
    points = torch.from_numpy(frame.enter(within))
    places = np.full(len(finite), len(values))
    places[finite] = nearest(points[None], torch.from_numpy(anchors)[None])[0].numpy()
    return np.asarray(np.concatenate([values, np.full_like(values[:1], missing)])[places])
