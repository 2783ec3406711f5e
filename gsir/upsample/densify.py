"""Upsamples a whole cloud with either kind of network."""

import numpy as np

from gsir.data.clouds import body
from gsir.data.scan import Scan
from gsir.heads.projector import Projector
from gsir.heads.upsample import Upsampler
from gsir.upsample.patches import decode


def densify(
    network: Upsampler | Projector, points: np.ndarray, up: str, size: int, rate: int
) -> np.ndarray:
    """Return `points` followed by new ones, `rate` times as many in all.

    Strays keep their rows and get no new points. A decoder was trained on `size` points.
    """
    rows, stray, _ = body(Scan(points), up)
    count = (rate - 1) * len(points)
    if isinstance(network, Projector):
        from gsir.upsample.growth import grow_cloud  # SciPy is slow to import

        return np.vstack([points, grow_cloud(network, points[rows], count)])
    kept = points[~stray]
    new = decode(network, kept, up, size, rate)[len(kept) :]
    return np.vstack([points, np.resize(new, (count, 3))])  # some repeat in place of the strays'
