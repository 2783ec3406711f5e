"""Turns an archive of raw shapes into the stored format."""

from collections import defaultdict
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import h5py
import numpy as np

from gsir.data.clouds import normalise, shuffled_distinct, to_y_up
from gsir.data.layouts import Catalogue, Entry, read_catalogue
from gsir.data.store import SPLITS, Index
from gsir.errors import GsirError
from gsir.files import whole
from gsir.params.preprocess import Preprocess
from gsir.progress import track
from gsir.seeds import derive_seed

BENCHMARK_TEST_SHAPES = {"modelnet40": 2468, "shapenetpart": 2874}
PARTS_A_CLASS = 256


def _listed_once(entries: list[Entry]) -> list[Entry]:
    """Keep a shape that several splits list in the most held-out of them."""
    by_split = sorted(entries, key=lambda entry: SPLITS.index(entry.split))
    kept = {entry.name: entry for entry in by_split}
    return [entry for entry in entries if kept[entry.name] is entry]


def _with_validation(entries: list[Entry], params: Preprocess) -> list[Entry]:
    """Move a share of each class's training shapes to validation, unless that split exists."""
    if any(entry.split == "val" for entry in entries):
        return entries
    by_class = defaultdict(list)
    for entry in entries:
        if entry.split == "train":
            by_class[entry.label].append(entry.name)
    held_out: set[str] = set()
    for names in by_class.values():
        names.sort(key=lambda name: derive_seed(params.seed, "val", name))
        held_out.update(
            names[: min(max(1, round(params.val_fraction * len(names))), len(names) - 1)]
        )
    return [entry._replace(split="val") if entry.name in held_out else entry for entry in entries]


def _sample(entry: Entry, params: Preprocess) -> tuple[np.ndarray, np.ndarray | None]:
    rows = entry.read()
    if (
        rows.ndim != 2
        or rows.shape[1] not in (3, 4)
        or not len(rows)
        or rows.dtype.kind not in "fiu"
    ):
        raise ValueError(
            f"expected rows of x, y, z and an optional part, not {rows.dtype}{rows.shape}"
        )
    rows = rows.astype(np.float64)
    if not np.isfinite(rows).all():
        raise ValueError("it holds values that are not finite")
    rows = rows[
        shuffled_distinct(rows[:, :3], derive_seed(params.seed, entry.name))[: params.points]
    ]
    if len(rows) < 2:
        raise ValueError("all of its points coincide")
    parts = rows[:, 3] if rows.shape[1] == 4 else None
    if parts is not None and (parts != parts.round().clip(0, PARTS_A_CLASS - 1)).any():
        raise ValueError(f"its part labels must be whole numbers from 0 to {PARTS_A_CLASS - 1}")
    return normalise(to_y_up(rows[:, :3], params.up)), parts


def _number_parts(
    catalogue: Catalogue, found: list[set[int]], entries: list[Entry], file: h5py.File
) -> list[list[int]]:
    """Return each class's parts, renumbering stored labels where classes number their own."""
    if catalogue.parts is not None:
        for entry, own in zip(entries, found, strict=True):
            if foreign := own - set(catalogue.parts[entry.label]):
                raise GsirError(f"{entry.name} has part {min(foreign)}, which its category lacks")
        return catalogue.parts
    if not any(found):
        return []
    known: list[set[int]] = [set() for _ in catalogue.classes]
    for entry, own in zip(entries, found, strict=True):
        if not own:
            raise GsirError(f"{entry.name} has no part labels, while other shapes have")
        if entry.split != "test":  # test labels must not shape a model
            known[entry.label] |= own
    numbers = np.full((len(known), PARTS_A_CLASS), -1)
    for label, own in enumerate(known):
        numbers[label, sorted(own)] = numbers.max() + 1 + np.arange(len(own))
    for row, entry in enumerate(entries):
        file["parts"][row] = numbers[entry.label, file["parts"][row]]
    return [own[own >= 0].tolist() for own in numbers]


def prepare(source: Path, target: Path, params: Preprocess) -> int:
    """Write `target`, and return how many listings were dropped for standing in two splits."""
    if not is_zipfile(source):
        raise GsirError(f"{source} is missing or damaged: run the download stage again")
    with ZipFile(source) as archive, whole(target) as draft, h5py.File(draft, "w") as file:
        catalogue = read_catalogue(archive)
        entries = _with_validation(_listed_once(catalogue.entries), params)
        if not any(entry.split == "train" for entry in entries):
            raise GsirError(f"{source} has no training shapes")
        shape = (len(entries), params.points)
        points = file.create_dataset("points", (*shape, 3), np.float32, fillvalue=0)
        parts = file.create_dataset("parts", shape, np.int16, fillvalue=0)
        counts, found = [], []
        for row, entry in enumerate(track(entries, "preparing")):
            try:
                cloud, labels = _sample(entry, params)
            except ValueError as error:
                raise GsirError(f"{entry.name} in {source}: {error}") from error
            points[row, : len(cloud)] = cloud.astype(np.float32)
            if labels is not None:
                parts[row, : len(cloud)] = labels.astype(np.int16)
            counts.append(len(cloud))
            found.append(set() if labels is None else set(np.unique(labels).astype(int).tolist()))
        file["counts"] = np.array(counts, np.int32)
        tested = sum(entry.split == "test" for entry in entries)
        Index(
            names=[entry.name for entry in entries],
            labels=np.array([entry.label for entry in entries]),
            splits=np.array([SPLITS.index(entry.split) for entry in entries]),
            classes=catalogue.classes,
            parts=_number_parts(catalogue, found, entries, file),
            benchmark=catalogue.layout
            if BENCHMARK_TEST_SHAPES.get(catalogue.layout) == tested
            else None,
        ).write(file, "shapes")
    return len(catalogue.entries) - len(entries)
