"""Writes plain clouds, as inputs for benchmarks and tests."""

from pathlib import Path

import numpy as np

from gsir.data.scan import Scan
from gsir.writers import write_result
from gsir.writers.result import Result, with_labels


def write_cloud(path: Path, points: np.ndarray, parts: np.ndarray | None = None) -> None:
    scan = Scan(np.asarray(points, np.float64))
    if parts is None:
        write_result(path, Result(scan))
    else:
        write_result(path, with_labels(scan, {"part": parts.astype(np.int16)}, {"part": {}}))
