"""One file a shape, in folders that may name its class and its split."""

import logging
import os
import re
from functools import partial
from pathlib import PurePosixPath
from zipfile import ZipFile

from gsir.data.scan import Wanted
from gsir.errors import GsirError
from gsir.preprocess.layouts.catalogue import SPLIT_WORDS, UNLABELLED, Catalogue, Entry, read_member
from gsir.readers import text

logger = logging.getLogger(__name__)

SIDE_ENDINGS = (".seg", ".labels")


def _split(path: PurePosixPath) -> str | None:
    splits = (SPLIT_WORDS.get(folder.lower()) for folder in reversed(path.parent.parts))
    return next(filter(None, splits), None)


def _without_notes(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    """Leave out lists and tables that lie above the folders of the shapes."""
    above = {folder for path in paths for folder in path.parent.parents}
    notes = {path for path in paths if path.parent in above and path.suffix.lower() in text.ENDINGS}
    for note in sorted(notes):
        logger.warning(f"ignoring {note}, which lies above the folders of shapes")
    return [path for path in paths if path not in notes]


def class_names(paths: list[PurePosixPath], outside: str | None = None) -> list[str]:
    """Name each file's class after the first folder in which the files differ.

    A file in no class folder is refused, unless `outside` names a class for it.
    """
    folders = [[f for f in path.parent.parts if f.lower() not in SPLIT_WORDS] for path in paths]
    shared = os.path.commonprefix(folders)
    if not any(own[len(shared) :] for own in folders):
        return [shared[-1] if shared else UNLABELLED] * len(paths)
    names = []
    for path, own in zip(paths, folders, strict=True):
        if len(own) > len(shared):
            # In GROUP/CLASS/train, the class is the folder that holds the splits.
            names.append(own[-1] if path.parent.name.lower() in SPLIT_WORDS else own[len(shared)])
        elif outside:
            names.append(outside)
        else:
            raise GsirError(f"{path} is in no class folder, while other shapes are")
    return names


def class_folders(archive: ZipFile, paths: list[PurePosixPath], wanted: Wanted) -> Catalogue:
    paths = _without_notes(paths)
    names, splits = class_names(paths), [_split(path) for path in paths]
    if any(splits) and not all(splits):
        stray = paths[splits.index(None)]
        raise GsirError(f"{stray} is in no train, val or test folder, while other shapes are")
    side_files = {
        str(PurePosixPath(member).with_suffix("")): member
        for member in archive.namelist()
        if wanted.part == "auto" and member.lower().endswith(SIDE_ENDINGS)
    }
    labels = {name: label for label, name in enumerate(sorted(set(names)))}
    entries: dict[str, Entry] = {}
    for path, class_name, split in zip(paths, names, splits, strict=True):
        name, member = str(path.with_suffix("")), str(path)
        if name in entries:  # copies could land on both sides of a split
            raise GsirError(f"{entries[name].member} and {member} are one shape: keep one file")
        read = partial(read_member, archive, member, wanted, side_files.get(name))
        entries[name] = Entry(name, labels[class_name], split or "train", member, read)
    modelnet = r"(.*/)?(.+)/(train|test)/\2_\d{4}\.off"
    if all(re.fullmatch(modelnet, str(path)) for path in paths):
        return Catalogue("modelnet40", list(labels), None, list(entries.values()), up="z")
    return Catalogue("folders", list(labels), None, list(entries.values()))
