"""The HDF5 format of pooled features: one row a shape, for each encoder."""

from pathlib import Path

import h5py
import numpy as np

from gsir.data.store import Index, open_indexed, reading
from gsir.files import whole


def write_features(path: Path, index: Index, features: dict[str, np.ndarray]) -> None:
    with whole(path) as draft, h5py.File(draft, "w") as file:
        index.write(file, "features")
        for name, rows in features.items():
            file[f"features/{name}"] = rows


def read_features(path: Path) -> tuple[Index, dict[str, np.ndarray]]:
    file, index = open_indexed(path, "features")
    with file, reading(path):
        return index, {name: rows[:] for name, rows in file["features"].items()}
