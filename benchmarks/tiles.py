"""Times `classify`, from a cold start, on a generated LAZ tile of 10 million points."""

import os
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from benchmarks.commands import _shape
from benchmarks.processes import time_and_memory

POINTS, OBJECTS, GROUND_SHARE = 10_000_000, 5000, 0.3
SPACING, RADIUS = 12.0, 3.0  # metres
CASES = (
    "classify tile.laz --by id --out classified.laz",
    "classify tile.laz --gap 1.5 --out classified.laz",
)


def write_tile(path: Path) -> None:
    """Demo shapes of very uneven sizes stand on flat ground. Points lie in a scanner's stripes."""
    import laspy

    from gsir.data.clouds import TO_Y_UP, normalise

    rng, side = np.random.default_rng(0), int(np.ceil(np.sqrt(OBJECTS)))
    weights = rng.lognormal(0, 0.8, OBJECTS)
    counts = rng.multinomial(round(POINTS * (1 - GROUND_SHARE)), weights / weights.sum())
    ground = rng.random((POINTS - counts.sum(), 3)) * [side * SPACING, side * SPACING, 0.05]
    pieces = [ground]
    for number, count in enumerate(counts):
        shape = RADIUS * normalise(_shape(number, count)) @ TO_Y_UP["z"].T
        x, y = SPACING * (np.array(divmod(number, side)) + 0.5)
        pieces.append(shape + [x, y, -shape[:, 2].min()])
    points = np.concatenate(pieces)
    order = np.lexsort([points[:, 0], (2 * points[:, 1]).astype(int)])
    ids = np.repeat(np.arange(OBJECTS + 1), [len(ground), *counts])[order]

    header = laspy.LasHeader(point_format=7)
    header.scales, header.offsets = np.full(3, 0.001), np.array([5e5, 5.4e6, 0])
    header.add_extra_dim(laspy.ExtraBytesParams("id", np.uint32))
    tile = laspy.LasData(header)
    tile.xyz, tile.id = points[order] + header.offsets, ids
    tile.classification = np.where(ids, 1, 2).astype(np.uint8)
    tile.intensity = tile.red = tile.green = tile.blue = rng.integers(256, size=POINTS) * 257
    tile.gps_time = np.arange(POINTS) * 1e-5
    tile.write(path)


def _cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def main(
    only: Annotated[str, typer.Argument(help="Run the cases whose command holds this.")] = "",
) -> None:
    """Print each command's time and peak memory as a Markdown table."""
    print("| command | time | CPU time | memory |\n|---|---|---|---|")
    with TemporaryDirectory() as folder, chdir(folder):
        # Apart from this process, whose peak memory a command's would inherit.
        with get_context("fork").Pool(1) as pool:
            pool.apply(write_tile, [Path("tile.laz")])
        for case in (case for case in CASES if only in case):
            before = _cpu_seconds()
            taken, memory = time_and_memory(f"gsir {case}")
            busy = _cpu_seconds() - before
            print(f"| `{case}` | {taken:.0f} s | {busy:.0f} s | {memory:.1f} GB |", flush=True)


if __name__ == "__main__":
    typer.run(main)
