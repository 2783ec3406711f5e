"""Draws results, and keeps outputs off inputs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gsir.data.clouds import body_frame
from gsir.errors import GsirError
from gsir.files import atomic_write

DRAWN = 50_000  # points in a picture


def write_picture(path: Path, views: dict[str, tuple[np.ndarray, np.ndarray]], up: str) -> None:
    """Draw each titled pair of points and colour numbers, in the first one's frame."""
    from gsir.pictures import gallery

    rows, frame = {}, None
    for title, (points, numbers) in views.items():
        shown = np.random.default_rng(0).choice(len(points), min(len(points), DRAWN), replace=False)
        frame = frame or body_frame(points[shown], up)
        rows[title] = [(frame.enter(points[shown]), numbers[shown])]
    with atomic_write(path) as draft:
        draft.write_bytes(gallery(rows, height=7))


class Guard:
    """Refuses an output that is an input under any name, or that two shapes would share."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._inputs = {self._identity(path) for path in inputs}
        self._outputs: set[object] = set()

    @staticmethod
    def _identity(path: Path) -> object:
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()

    def allow(self, path: Path, endings: Iterable[str]) -> Path:
        if path.suffix.lower() not in endings:
            raise GsirError(f"{path} must end in one of {' '.join(endings)}")
        if self._identity(path) in self._inputs:
            raise GsirError(f"{path} is an input, and inputs are never overwritten")
        if path.resolve() in self._outputs:
            raise GsirError(f"two results would both be written to {path}")
        self._outputs.add(path.resolve())
        return path
