"""Writes a file of `gsir.store.features` a block of shapes at a time, in any order."""

from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np

from gsir.files import atomic_write
from gsir.store.features import write_features
from gsir.store.shapes import Index

# Arrays with a row for each shape that the one under ROWS lists, in rising order.
Block = dict[str, np.ndarray]
ROWS, DESCRIPTORS = "rows", "descriptors"


def plain_key(encoder: str) -> str:
    return f"features/{encoder}"


def stressed_key(encoder: str, split: str, kind: str) -> str:
    return f"stressed/{encoder}/{split}/{kind}"


def write_blocks(path: Path, index: Index, blocks: Iterable[Block], **extras: np.ndarray) -> None:
    with atomic_write(path) as draft:
        write_features(draft, index, {}, {}, **extras)
        with h5py.File(draft, "r+") as file:
            for block in blocks:
                for key in sorted(block.keys() - {ROWS}):
                    places, count, values = block[ROWS], len(index.names), block[key]
                    if key.startswith("stressed/"):  # only one split's shapes
                        held_out = index.rows(key.split("/")[2])
                        places, count = held_out.searchsorted(places), len(held_out)
                    file.require_dataset(key, (count, values.shape[1]), "f4")[places] = values
