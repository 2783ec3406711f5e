"""Leads from a shape's name back to its file, however the path was spelt."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gsir.files import printable


class Origin(NamedTuple):
    device: int
    inode: int
    place: str  # as "[3]", in a file of several shapes


def file_and_place(name: str, folder: Path = Path()) -> tuple[Path, str] | None:
    """Split a name into a file that exists, as seen from `folder`, and the rest."""
    brackets = [at for at, letter in enumerate(name) if letter == "["]
    for end in (len(name), *reversed(brackets)):
        with suppress(OSError):  # a name that is too long, or in a closed folder
            if (file := folder / name[:end]).is_file():
                return file, name[end:]
    return None


def origin(name: str) -> Origin | None:
    """Return None for an array, and for a file that is not found from the current folder."""
    if not (found := file_and_place(name)):
        return None
    status = found[0].stat()
    return Origin(status.st_dev, status.st_ino, found[1])


def could_name(saved: str, name: str) -> bool:
    """Tell whether a saved name could be the shape `name`, as seen from some other folder."""
    if not (found := file_and_place(name)):
        return False
    file, place = found
    ending = tuple(part for part in Path(os.path.normpath(saved)).parts if part != "..")
    paths = (Path(printable(f"{path}{place}")) for path in (file.absolute(), file.resolve()))
    return any(path.parts[-len(ending) :] == ending for path in paths)
