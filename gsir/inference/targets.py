"""Decides where `segment`, `upsample` and `classify` write each file's result."""

import logging
import os
from pathlib import Path

from gsir.errors import GsirError
from gsir.inference.inputs import files_in
from gsir.inference.outputs import Guard
from gsir.leftovers import OutputList
from gsir.writers import WRITERS, write_result
from gsir.writers.result import Result

logger = logging.getLogger(__name__)


def _own_ending(file: Path) -> str:
    return file.suffix if file.suffix.lower() in WRITERS else ".ply"


class Targets:
    """`out` is a file for one shape, or else a folder that mirrors the inputs' folders.

    Its files have `ending`, or else their input's where that can be written.
    """

    def __init__(self, inputs: list[Path], out: Path, ending: str | None) -> None:
        files = [file for path in inputs for file in files_in(path).shapes]
        self._guard, self._list = Guard(files), OutputList(inputs)
        self._told: set[str] = set()
        self._is_file = bool(out.suffix) and not out.is_dir()
        if self._is_file and len(files) > 1:
            raise GsirError(f"--out must be a folder for {len(files):,} files, not the file {out}")
        folders = [os.path.abspath(path if path.is_dir() else path.parent) for path in inputs]  # noqa: PTH100
        root = os.path.commonpath(folders)
        # All are checked before any is written.
        self._paths = {}
        for file in files:
            mirrored = (out / os.path.relpath(file, root)).with_suffix(ending or _own_ending(file))
            self._paths[str(file)] = self._guard.allow(out if self._is_file else mirrored, WRITERS)

    def write(self, name: str, result: Result) -> Path:
        lost = write_result(path := self._path(name), result)
        self._list.add(path)
        if untold := [thing for thing in lost if thing not in self._told]:
            logger.warning(f"note: a {path.suffix} file cannot hold {', or '.join(untold)}")
            self._told.update(untold)
        return path

    def _path(self, name: str) -> Path:
        if name in self._paths:
            return self._paths[name]
        file, _, place = name.rpartition("[")  # one of several shapes in a file
        path = self._paths[file]
        if self._is_file:
            raise GsirError(f"--out must be a folder, since {file} holds several shapes")
        return self._guard.allow(path.with_stem(f"{path.stem}-{place[:-1]}"), WRITERS)
