"""The layouts in which ModelNet, ShapeNetPart and ScanObjectNN are released."""

import json
import logging
import re
from functools import lru_cache, partial
from pathlib import PurePosixPath
from zipfile import ZipFile

import h5py
import numpy as np

from gsir.data import shapenetpart
from gsir.data.scan import Scan, Wanted, from_columns
from gsir.errors import BadShape, GsirError
from gsir.preprocess.layouts.catalogue import (
    SPLIT_WORDS,
    Catalogue,
    Entry,
    lines,
    opened,
    read_member,
)
from gsir.store.shapes import SPLITS

logger = logging.getLogger(__name__)

LEADING = (1, 2, 3)  # the columns of x, y and z in every release
SCANOBJECTNN_CLASSES = [
    "bag", "bin", "box", "cabinet", "chair", "desk", "display", "door", "shelf", "table", "bed",
    "pillow", "sink", "sofa", "toilet",
]  # fmt: skip


def _shards(archive: ZipFile, members: list[str], classes: list[str]) -> list[Entry]:
    """List the clouds in HDF5 files that hold `data`, `label` and perhaps the parts, `pid`."""

    @lru_cache(maxsize=1)  # entries are read in order, so one shard at a time
    def arrays(member: str) -> list[np.ndarray]:
        with opened(archive, member) as file, h5py.File(file) as shard:
            x, y, z = np.moveaxis(shard["data"][:, :, :3], 2, 0)
            return [x, y, z, *([shard["pid"][:]] if "pid" in shard else [])]

    def read(member: str, row: int) -> Scan:
        return from_columns([array[row] for array in arrays(member)])

    entries = []
    for member in members:
        path = PurePosixPath(member)
        with opened(archive, member) as file, h5py.File(file) as shard:
            labels = shard["label"][:].ravel().astype(int).tolist()
            if len(labels) != len(shard["data"]) or set(labels) - set(range(len(classes))):
                raise BadShape("its labels do not match its clouds or the list of classes")
            [split] = {SPLIT_WORDS[w] for w in re.findall("[a-z]+", path.stem) if w in SPLIT_WORDS}
        names = [f"{path.stem}/{row}" for row in range(len(labels))]
        ids = re.sub(r"(\d+)\.h5$", r"_\1_id2file.json", member)
        if ids != member and ids in archive.NameToInfo:
            with opened(archive, ids) as file:
                listed = zip(json.load(file), labels, strict=True)
                names = [name.removesuffix(".ply") for name, _ in listed]
        entries += [
            Entry(name, labels[row], split, f"{member}[{row}]", partial(read, member, row))
            for row, name in enumerate(names)
        ]
    return entries


def _matching(archive: ZipFile, root: str, pattern: str) -> list[str]:
    return sorted(m for m in archive.namelist() if re.fullmatch(re.escape(root) + pattern, m))


def modelnet_hdf5(archive: ZipFile, root: str) -> Catalogue:
    classes = lines(archive, f"{root}shape_names.txt")
    members = [
        root + PurePosixPath(line).name
        for split in ("train", "test")
        for line in lines(archive, f"{root}{split}_files.txt")
    ]
    return Catalogue("modelnet40", classes, None, _shards(archive, members, classes), "y")


def modelnet_resampled(archive: ZipFile, root: str) -> Catalogue:
    classes, entries = lines(archive, f"{root}modelnet40_shape_names.txt"), []
    for split in ("train", "test"):
        for name in lines(archive, listing := f"{root}modelnet40_{split}.txt"):
            if (class_name := name.rpartition("_")[0]) not in classes:
                raise GsirError(f"{listing} lists {name}, which is of no known class")
            member = f"{root}{class_name}/{name}.txt"
            read = partial(read_member, archive, member, Wanted(axes=LEADING))
            entries.append(Entry(name, classes.index(class_name), split, member, read))
    return Catalogue("modelnet40", classes, None, entries, "y")


def shapenet_hdf5(archive: ZipFile, root: str) -> Catalogue:
    members = _matching(archive, root, r"ply_data_(train|val|test)\d+\.h5")
    with opened(archive, members[0]) as file, h5py.File(file) as shard:
        if "pid" not in shard:
            raise BadShape("it has neither parts (`pid`) nor a train_files.txt beside it")
    entries = _shards(archive, members, shapenetpart.CLASSES)
    return Catalogue("shapenetpart", shapenetpart.CLASSES, shapenetpart.PARTS, entries, "y")


def shapenet_text(archive: ZipFile, root: str) -> Catalogue:
    """Read the `_normal` release, or `v0`, whose labels are side files that count from 1."""
    with opened(archive, f"{root}synsetoffset2category.txt") as file:
        table = np.loadtxt(file, str, ndmin=2)
        labels = {synset: shapenetpart.CLASSES.index(name) for name, synset in table}
    v0 = [m[len(root) :] for m in _matching(archive, root, r"\d+/points/[^./][^/]*\.pts")]

    def entry(name: str, split: str) -> Entry:
        synset, shape = name.split("/")
        label, member = labels[synset], f"{root}{name}.txt"
        read = partial(read_member, archive, member, Wanted(7, LEADING))
        if v0:
            member = f"{root}{synset}/points/{shape}.pts"
            side_file = f"{root}{synset}/points_label/{shape}.seg"
            read = partial(
                read_member,
                archive,
                member,
                Wanted(axes=LEADING),
                side_file,
                shapenetpart.PARTS[label][0] - 1,
            )
        return Entry(name, label, split, member, read)

    lists = {split: f"{root}train_test_split/shuffled_{split}_file_list.json" for split in SPLITS}
    entries = []
    if v0 and lists["train"] not in archive.NameToInfo:
        names = (member.replace("/points/", "/").removesuffix(".pts") for member in v0)
        entries = [entry(name, "train") for name in names if name.split("/")[0] in labels]
        return Catalogue("folders", shapenetpart.CLASSES, shapenetpart.PARTS, entries, "y")
    for split, listing in lists.items():
        with opened(archive, listing) as file:
            entries += [entry(name.removeprefix("shape_data/"), split) for name in json.load(file)]
    return Catalogue("shapenetpart", shapenetpart.CLASSES, shapenetpart.PARTS, entries, "y")


def scanobjectnn(archive: ZipFile, root: str) -> Catalogue:
    """Read one variant, since all hold the same objects: the plain one where there are several."""
    training = _matching(archive, root, r"training_objectdataset\w*\.h5")[0]
    members = [training, root + training[len(root) :].replace("training", "test", 1)]
    logger.info(f"reading ScanObjectNN from {' and '.join(members)}")
    entries = _shards(archive, members, SCANOBJECTNN_CLASSES)
    return Catalogue("scanobjectnn", SCANOBJECTNN_CLASSES, None, entries, "y")
