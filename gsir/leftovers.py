"""Recognises gsir's own outputs among the files of an input folder.

Features and answers show what they are. A cloud does not, so one that is written into an input's
folder goes on a hidden list there.
"""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

from gsir.files import printable

logger = logging.getLogger(__name__)

LIST_NAME = ".gsir-outputs"
WIDEST_CLOUD = 32  # columns; the reader refuses a wider array
STAMPED_BYTES = 1 << 16


def _starts_with(path: Path, start: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(start)) == start
    return False


def holds_features(path: Path, width: int | None = None) -> bool:
    """Tell saved embeddings from shapes. An array must be too wide for a cloud, or `width` wide."""
    ending = path.suffix.lower()
    with suppress(OSError, ValueError, EOFError):  # the reader will explain a damaged file
        if ending == ".h5":
            with h5py.File(path) as file:
                return "gsir" in file.attrs and "features" in file
        if ending == ".npy":
            rows = np.lib.format.open_memmap(path, "r")
            is_wide = rows.ndim == 2 and (rows.shape[1] > WIDEST_CLOUD or rows.shape[1] == width)
            return bool(is_wide and rows.dtype == np.float32)
    return ending == ".csv" and _starts_with(path, b"name,f0,f1")


def holds_places(path: Path) -> bool:
    """Recognise a map's table, whose x and y might pass for coordinates."""
    return path.suffix.lower() == ".csv" and _starts_with(path, b"name,folder,cluster,x,y,oddness,")


def _holds_answers(path: Path) -> bool:
    headers = (b"shape,rank,", b"group,name,distance")
    return path.suffix.lower() == ".csv" and any(_starts_with(path, each) for each in headers)


def _stamp(path: Path) -> str:
    """Tell an output from a file of the user's that takes its name later."""
    with path.open("rb") as file:
        return f"{path.stat().st_size}-{hashlib.sha256(file.read(STAMPED_BYTES)).hexdigest()[:16]}"


class OutputList:
    """Lists each output in the nearest folder above it that is an input or holds an input file."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._folders = {(path if path.is_dir() else path.parent).resolve() for path in inputs}

    def add(self, output: Path) -> None:
        for path in (output.resolve(), Path(os.path.abspath(output))):  # noqa: PTH100
            if folder := next((f for f in path.parents if f.resolve() in self._folders), None):
                entry = json.dumps([path.relative_to(folder).as_posix(), _stamp(path)])
                # The folder may be read-only above the output. Appending suits parallel runs.
                with suppress(OSError), (folder / LIST_NAME).open("a") as listing:
                    listing.write(entry + "\n")
                return


def leftovers_among(files: Sequence[Path]) -> set[Path]:
    """Return the outputs among all the files under a folder, hidden ones included."""
    stamps = {}
    for listing in (file for file in files if file.name == LIST_NAME):
        for line in listing.read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a full disk may have cut a line off
                name, stamp = json.loads(line)
                stamps[listing.parent / name] = stamp
    return {
        file
        for file in files
        if (file in stamps and stamps[file] == _stamp(file))
        or holds_features(file)
        or holds_places(file)
        or _holds_answers(file)
    }


def note_leftovers(leftovers: Sequence[Path]) -> None:
    if leftovers:
        more = f" and {len(leftovers) - 1:,} more" if len(leftovers) > 1 else ""
        logger.warning(printable(f"passed over gsir's own output {leftovers[0]}{more}"))
