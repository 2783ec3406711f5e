"""What users are told about the shapes that were read: axes, dropped points and bad files."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from gsir.data.scan import Scan
from gsir.errors import GsirError
from gsir.progress import log


class Notes:
    def __init__(self, up: str | None, setting: str) -> None:
        """`up` overrides every format's convention; `setting` is how users give it."""
        self._up, self._setting = up, setting
        self._axes: Counter[str] = Counter()
        self._dropped: list[tuple[str, int]] = []
        self._failures: list[str] = []

    def up_axis(self, name: str, scan: Scan, told: bool = True) -> str:
        """Note a shape, and return the axis to take as its up. Unless `told`, it is not printed."""
        if self._up:
            reason = f"{self._up}, as given"
        elif scan.up:
            reason = f"{scan.up}, by the format's convention"
        else:
            reason = f"y, assumed; for z-up data, set {self._setting}"
        self._axes[reason] += told
        if scan.dropped:
            self._dropped.append((name, scan.dropped))
        return self._up or scan.up or "y"

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Keep a bad file's cause for `finish`, so that all are listed together."""
        try:
            yield
        except ValueError as error:
            self._failures.append(f"{name}: {error}")

    def finish(self) -> None:
        for reason, count in (+self._axes).items():
            log(f"up axis of {count:,} shape{'s' * (count > 1)}: {reason}")
        if self._dropped:
            names, counts = zip(*self._dropped, strict=True)
            others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
            log(f"dropped {sum(counts):,} points that are NaN or infinite from {names[0]}{others}")
        if len(self._failures) > 1:
            self._failures.insert(0, f"{len(self._failures):,} files cannot be used:")
        if self._failures:
            raise GsirError("\n  ".join(self._failures))
