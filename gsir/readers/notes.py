"""What users are told about the shapes that were read: axes, points left out and bad files."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gsir.data.clouds import FEWEST_POINTS, body
from gsir.data.scan import Scan
from gsir.errors import BadShape, GsirError
from gsir.readers.tiles import LAS_GROUND, TileObject, Tiling, split

logger = logging.getLogger(__name__)


def _total_and_names(counts: list[tuple[str, int]]) -> tuple[int, str]:
    """Return the total of named counts, and words for their shapes."""
    others = f" and {len(counts) - 1:,} more" if len(counts) > 1 else ""
    return sum(count for _, count in counts), counts[0][0] + others


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


class Notes:
    def __init__(
        self, up: str | None, setting: str, default: str | None = None, any_pose: bool = False
    ) -> None:
        """`up` overrides every format's convention; `setting` is how users give it.

        `default`, a model's or a library's axis, holds where a format has no convention. With
        `any_pose`, conventions do not count, and a shape needs no axis.
        """
        self._up, self._setting, self._default, self._any_pose = up, setting, default, any_pose
        self._known_axes: set[str | None] = set()
        self._axes: Counter[str] = Counter()
        self._dropped: list[tuple[str, int]] = []
        self.strays: dict[str, list[tuple[str, int]]] = {"point": [], "face": []}
        self._failures: list[str] = []
        self._specks: list[tuple[str, int]] = []
        self._groundless: list[tuple[str, int]] = []
        self._passed_over: list[str] = []

    def _choose_axis(self, scan: Scan) -> tuple[str | None, str | None]:
        """Return a shape's up axis if it is known, and what to tell the user about it."""
        if self._up:
            return self._up, f"{self._up}, as given"
        if scan.up and not self._any_pose:
            return scan.up, f"{scan.up}, by the format's convention"
        if self._default:
            return self._default, f"{self._default}, as the model or library was made with"
        if self._any_pose:
            return None, None
        return None, f"y, assumed; for z-up data, set {self._setting}"

    def up_axis(self, name: str, scan: Scan, report: bool = True) -> str:
        """Note a shape, and return the axis to take as its up, which `report` logs at the end."""
        known, reason = self._choose_axis(scan)
        self._known_axes.add(known)
        if report and reason:
            self._axes[reason] += 1
        if scan.dropped:
            self._dropped.append((name, scan.dropped))
        if strays := np.count_nonzero(body(scan, known or "y").stray):
            self.strays["point" if scan.faces is None else "face"].append((name, int(strays)))
        return known or "y"

    def likely_up(self, scan: Scan) -> str:
        """Return what `up_axis` would, and note nothing."""
        return self._choose_axis(scan)[0] or "y"

    def objects(self, name: str, tile: Scan, tiling: Tiling) -> list[TileObject]:
        """Split a tile, and note what that leaves out."""
        objects, specks, lacks_ground = split(tile, tiling)
        if tile.dropped:
            self._dropped.append((name, tile.dropped))
        if specks:
            self._specks.append((name, specks))
        if lacks_ground:
            self._groundless.append((name, 1))
        return objects

    @contextmanager
    def describing(self, name: str) -> Iterator[None]:
        """Pass over a bad object, which is no fault of its tile."""
        try:
            yield
        except BadShape as error:
            self._passed_over.append(f"{name}: {error}")

    @property
    def shared_up(self) -> str | None:
        """The axis of all shapes so far, or None if they differ or one was only assumed."""
        return next(iter(self._known_axes)) if len(self._known_axes) == 1 else None

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Keep a bad file's cause for `finish`, so that all are listed together."""
        try:
            yield
        except BadShape as error:
            self._failures.append(f"{name}: {error}")

    def extend(self, later: "Notes") -> None:
        """Add what was noted of later shapes, perhaps in another process."""
        self._known_axes |= later._known_axes
        self._axes += later._axes
        self._dropped += later._dropped
        self._failures += later._failures
        self._specks += later._specks
        self._groundless += later._groundless
        self._passed_over += later._passed_over
        for kind, counts in later.strays.items():
            self.strays[kind] += counts

    def _log_tiles(self) -> None:
        if self._groundless:
            logger.warning(
                f"no point of {_total_and_names(self._groundless)[1]} has the ground class "
                f"{LAS_GROUND}: objects that stand on any ground are joined by it"
            )
        if self._specks:
            total, tiles = _total_and_names(self._specks)
            specks = _counted(total, "object")
            logger.warning(f"passed over {specks} of under {FEWEST_POINTS} points in {tiles}")
        if self._passed_over:
            objects = _counted(len(self._passed_over), "object")
            logger.warning(f"could not describe {objects}, such as {self._passed_over[0]}")

    def finish(self) -> None:
        self._log_tiles()
        for reason, count in self._axes.items():
            level = logging.WARNING if "assumed" in reason else logging.INFO
            logger.log(level, f"up axis of {_counted(count, 'shape')}: {reason}")
        if self._dropped:
            total, shapes = _total_and_names(self._dropped)
            logger.warning(f"dropped {total:,} points that are NaN or infinite from {shapes}")
        for kind, counts in self.strays.items():
            if counts:
                total, shapes = _total_and_names(counts)
                strays = _counted(total, f"stray {kind}")
                logger.warning(f"set aside {strays} of {shapes}")
        if len(self._failures) > 1:
            self._failures.insert(0, f"{len(self._failures):,} files cannot be used:")
        if self._failures:
            raise GsirError("\n  ".join(self._failures))
