"""Reads the shapes in a zip archive, whichever known layout it has."""

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import PurePosixPath
from typing import NamedTuple
from zipfile import ZipFile

import h5py
import numpy as np

from gsir.data.archive import DAMAGE
from gsir.data.store import SPLITS
from gsir.errors import GsirError

# ShapeNetPart numbers its 50 parts category by category, in this order.
SHAPENET_PARTS = {
    "Airplane": 4, "Bag": 2, "Cap": 2, "Car": 4, "Chair": 4, "Earphone": 3, "Guitar": 3, "Knife": 2,
    "Lamp": 4, "Laptop": 2, "Motorbike": 6, "Mug": 2, "Pistol": 3, "Rocket": 3, "Skateboard": 3,
    "Table": 3,
}  # fmt: skip


class Entry(NamedTuple):
    name: str
    label: int
    split: str
    read: Callable[[], np.ndarray]  # rows of x, y, z, and the part where there is one


class Catalogue(NamedTuple):
    layout: str
    classes: list[str]
    parts: list[list[int]] | None  # None: each class numbers its own parts, if it has any
    entries: list[Entry]


@contextmanager
def _member(archive: ZipFile, name: str) -> Iterator[io.BytesIO]:
    """Yield a member's content, and name the member in any error from parsing it."""
    try:
        yield io.BytesIO(archive.read(name))
    except (*DAMAGE, OSError, KeyError, ValueError, MemoryError) as error:
        raise GsirError(f"cannot read {name} in {archive.filename}: {error}") from error


def _lines(archive: ZipFile, name: str) -> list[str]:
    with _member(archive, name) as file:
        return [
            line.strip() for line in file.read().decode("utf-8-sig").splitlines() if line.strip()
        ]


def _modelnet(archive: ZipFile, root: str) -> Catalogue:
    classes, entries = _lines(archive, f"{root}shape_names.txt"), []

    @lru_cache(maxsize=1)  # entries are read in order, so one shard at a time
    def clouds(member: str) -> np.ndarray:
        with _member(archive, member) as file, h5py.File(file) as shard:
            return np.asarray(shard["data"])[..., :3]

    def read(member: str, row: int) -> np.ndarray:
        return np.asarray(clouds(member)[row])

    for split in ("train", "test"):
        for line in _lines(archive, f"{root}{split}_files.txt"):
            path = PurePosixPath(line)
            with _member(archive, root + path.name) as file, h5py.File(file) as shard:
                labels = shard["label"][:].ravel().tolist()
                if len(labels) != len(shard["data"]) or set(labels) - set(range(len(classes))):
                    raise ValueError("its labels do not match its clouds or shape_names.txt")
            names = [f"{path.stem}/{row}" for row in range(len(labels))]
            ids = root + re.sub(r"(\d+)$", r"_\1_id2file.json", path.stem)
            if ids in archive.NameToInfo:
                with _member(archive, ids) as file:
                    listed = zip(json.load(file), labels, strict=True)
                    names = [name.removesuffix(".ply") for name, _ in listed]
            entries += [
                Entry(name, labels[row], split, partial(read, root + path.name, row))
                for row, name in enumerate(names)
            ]
    return Catalogue("modelnet40", classes, None, entries)


def _shapenetpart(archive: ZipFile, root: str) -> Catalogue:
    classes, entries = list(SHAPENET_PARTS), []
    with _member(archive, f"{root}synsetoffset2category.txt") as file:
        labels = {synset: classes.index(name) for name, synset in np.loadtxt(file, str, ndmin=2)}

    def read(name: str) -> np.ndarray:
        with _member(archive, f"{root}{name}.txt") as file:
            return np.loadtxt(file, usecols=(0, 1, 2, 6), ndmin=2)

    for split in SPLITS:
        with _member(archive, f"{root}train_test_split/shuffled_{split}_file_list.json") as file:
            for name in (listed.removeprefix("shape_data/") for listed in json.load(file)):
                entries.append(Entry(name, labels[name.split("/")[0]], split, partial(read, name)))
    counts = SHAPENET_PARTS.values()
    parts = [list(range(end - n, end)) for n, end in zip(counts, accumulate(counts), strict=True)]
    return Catalogue("shapenetpart", classes, parts, entries)


def _class_folders(archive: ZipFile, members: list[str]) -> Catalogue:
    def read(member: str) -> np.ndarray:
        with _member(archive, member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    paths = [PurePosixPath(member) for member in members]
    for path in paths:
        if len(path.parts) < 3 or path.parts[-2].lower() not in SPLITS:
            raise GsirError(f"{path} in {archive.filename} is not in CLASS/train, val or test")
    classes = sorted({path.parts[-3] for path in paths})
    entries = [
        Entry(
            member[:-4],
            classes.index(path.parts[-3]),
            path.parts[-2].lower(),
            partial(read, member),
        )
        for member, path in zip(members, paths, strict=True)
    ]
    return Catalogue("folders", classes, None, entries)


def read_catalogue(archive: ZipFile) -> Catalogue:
    # Hidden files are left by file managers, and macOS adds one to a zip for each real file.
    members = sorted(m for m in archive.namelist() if not PurePosixPath(m).name.startswith("."))
    markers = {"train_files.txt": _modelnet, "synsetoffset2category.txt": _shapenetpart}
    for member in members:
        if (name := PurePosixPath(member).name) in markers:
            return markers[name](archive, member.removesuffix(name))
    if arrays := [member for member in members if member.lower().endswith(".npy")]:
        return _class_folders(archive, arrays)
    raise GsirError(
        f"{archive.filename} has no known layout: expected ModelNet40's HDF5 release, "
        "ShapeNetPart's _normal release, or CLASS/{train,val,test}/NAME.npy"
    )
