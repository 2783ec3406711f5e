"""Simple measures of size and shape, which need no learning: the control for learnt features."""

import numpy as np
from scipy.spatial.distance import pdist

POINTS = 256  # whose pairs are measured
QUANTILES = np.linspace(0.05, 0.95, 10)


def _quantiles(values: np.ndarray) -> np.ndarray:
    """As np.quantile, which takes several times as long as a vectorised sort."""
    ordered = np.sort(values.astype(np.float32))
    shares, below = np.modf(QUANTILES * (len(values) - 1))
    low, high = (ordered.take(below.astype(int) + step, mode="clip") for step in (0, 1))
    return np.asarray(low + shares * (high - low))


def descriptors(cloud: np.ndarray, radius: float, is_up_known: bool) -> np.ndarray:
    """Describe a prepared shape whose radius in its file was `radius`.

    Only the measures of height depend on its pose, and they need a known up axis.
    """
    cloud = cloud.astype(float)
    variances, axes = np.linalg.eigh(cloud.T @ cloud / len(cloud))
    spreads, extents = np.sqrt(variances.clip(0)), np.ptp(axes.T @ cloud.T, axis=1)
    lengths = [spreads, extents]
    if is_up_known:
        widest = np.hypot(cloud[:, 0], cloud[:, 2]).max()
        lengths.append(
            np.array([np.ptp(cloud[:, 1]), cloud[:, 1].std(), cloud[:, 1].max(), widest])
        )
    shape = [
        spreads[:2] / spreads[2],
        _quantiles(np.linalg.norm(cloud, axis=1)),
        _quantiles(pdist(cloud[:POINTS])),
    ]
    log_sizes = np.log(np.concatenate([[1], *lengths]).clip(1e-6)) + np.log(radius)
    return np.concatenate([*lengths, *shape, log_sizes], dtype=np.float32)
