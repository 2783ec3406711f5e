"""Times whole jobs beside the release, each side in a project with its own copy of the package."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer
from ruamel.yaml import YAML

from benchmarks.cases import PEAK, PEAK_FLOPS, WIDTHS, Size
from benchmarks.checkout import unpack_release
from benchmarks.cpu import measure
from gsir.download.demo import CLASSES, demo_shape
from gsir.project import create_project

RECIPE = {  # the profile modelnet40's, on generated shapes
    "preprocess.objects.points": 1024,
    "pretrain.augment.rotation": "none",
    "pretrain.encoders.objects.view_points": 256,
    "pretrain.probe_every": 0,
    "preprocess.objects.val_fraction": 0.0001,  # so that only `score_test` brings many stresses
}
FLOPS_A_SHAPE = sum(Size(1024 // n, n, WIDTHS, 12, False).flops(False) for n in (256, 512))
FROM_PYTHON = "import sys, gsir, numpy; gsir.load(sys.argv[1]).embed(list(numpy.load(sys.argv[2])))"
Row = tuple[str, float, float | None, str]  # what, today's seconds, the release's, and a remark


class Project:
    def __init__(self, folder: Path, is_release: bool) -> None:
        (unpack_release if is_release else create_project)(folder)
        self.folder = folder

    def set(self, values: dict[str, Any]) -> None:
        params = (yaml := YAML()).load(self.folder / "params.yaml")
        for path, value in values.items():
            *sections, key = path.split(".")
            reduce(lambda section, name: section[name], sections, params)[key] = value
        yaml.dump(params, self.folder / "params.yaml")

    def time(self, *arguments: str | Path, cwd: Path | None = None) -> float:
        """Return the seconds that Python takes with these arguments, start-up included."""
        env = os.environ | {"PYTHONPATH": str(self.folder), "PYTHONSAFEPATH": "1"}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        start, command = time.perf_counter(), [sys.executable, *arguments]
        done = subprocess.run(command, cwd=cwd or self.folder, env=env, capture_output=True)
        if done.returncode:
            sys.exit((done.stdout + done.stderr).decode())
        return time.perf_counter() - start

    def pretrain(self, epochs: int) -> float:
        self.set({"pretrain.encoders.objects.epochs": epochs})
        return self.time("-m", "stages.pretrain", "objects")


class Bench:
    def __init__(self, folder: Path, shapes: int) -> None:
        self.folder, self.shapes, self.stored = folder, shapes, shapes // 8
        self.sides = Project(folder / "today", False), Project(folder / "release", True)
        self.clouds, self.peak = cache(self._clouds), cache(self._peak)
        self.prepare = lru_cache(1)(self._prepare)

    def _peak(self) -> float:
        return PEAK_FLOPS / min(measure(PEAK, side)[0] for side in ("gsir", "NumPy"))

    def _share(self, embedded: int, seconds: float) -> str:
        return f"{embedded * FLOPS_A_SHAPE / seconds / self.peak():.0%} of peak"

    def _clouds(self, count: int) -> tuple[Path, Path]:
        """Write shapes of 1,024 points as one stack, and as a folder of files."""
        rng, names = np.random.default_rng(0), list(CLASSES)
        shapes = (demo_shape(names[i % len(names)], rng)[:, :3] for i in range(count))
        clouds = [rng.choice(rows, 1024) + rng.normal(0, 0.005, (1024, 3)) for rows in shapes]
        stack, files = self.folder / f"{count}.npy", self.folder / str(count)
        np.save(stack, np.array(clouds, np.float32))
        files.mkdir()
        for number, cloud in enumerate(clouds):
            np.save(files / f"{number:05}.npy", cloud.astype(np.float32))
        return stack, files

    def _prepare(self, count: int) -> None:
        """Bring both projects to an encoder of so many shapes."""
        for side in self.sides:
            side.set(RECIPE | {"download.objects.demo_shapes": count})
            for stage in ("download", "preprocess"):
                side.time("-m", f"stages.{stage}", "objects")
            side.pretrain(0 if count > self.stored else 1)  # `epoch` needs training's kernels

    def _command(self, model: str, count: int, out: str = "out.npy") -> list[str | Path]:
        return ["-m", "gsir", "embed", self.clouds(count)[1], "--model", model, "--out", out]

    def embed(self) -> Iterator[Row]:
        what, today = f"`embed`, {self.shapes:,}", self.sides[0]
        for side in self.sides:  # compiles the kernels
            side.time(*self._command("modelnet40", 40))
        ways: dict[str, list[str | Path]] = {
            "arrays from Python": ["-c", FROM_PYTHON, "modelnet40", self.clouds(self.shapes)[0]],
            "files by the command": self._command("modelnet40", self.shapes),
        }
        for way, arguments in ways.items():
            ours, theirs = (side.time(*arguments) for side in self.sides)
            yield f"{what} {way}", ours, theirs, self._share(self.shapes, ours)
        today.time(*self._command("general", 40))
        ours = today.time(*self._command("general", self.shapes))
        yield f"{what} files, with the model `general`", ours, None, ""

    def extract(self) -> Iterator[Row]:
        for count, stresses in ((self.shapes, False), (self.stored, False), (self.stored, True)):
            self.prepare(count)
            for side in self.sides:
                side.set({"score_test": stresses})
            ours, theirs = (side.time("-m", "stages.extract") for side in self.sides)
            what = f"stage `extract`, {count:,} shapes, with{'' if stresses else 'out'} stresses"
            yield what, ours, theirs, "" if stresses else self._share(2 * count, ours)

    def epoch(self) -> Iterator[Row]:
        self.prepare(self.stored)
        # A difference of two short times is noisy, so each is the best of several, taken in turn.
        rounds = [[[side.pretrain(n) for n in (3, 0)] for side in self.sides] for _ in range(3)]
        ours, theirs = ((trained - idle) / 3 for trained, idle in np.min(rounds, axis=0))
        yield f"a pretraining epoch on a data set of {self.stored:,} shapes", ours, theirs, ""

    def together(self) -> Iterator[Row]:
        self.prepare(self.stored)
        today, second = self.sides[0], self.folder / "second"
        today.set({"pretrain.encoders.objects.epochs": 2})
        shutil.copytree(today.folder, second)
        today.time(*self._command("general", 40))
        jobs: dict[str, list[str | Path]] = {
            "pretrain": ["-m", "stages.pretrain", "objects"],
            "embed": self._command("general", self.stored),
        }
        for name, arguments in jobs.items():
            alone = today.time(*arguments)
            with ThreadPoolExecutor() as pool:
                both = [pool.submit(today.time, *arguments, cwd=cwd) for cwd in (None, second)]
            slower = max(run.result() for run in both)
            yield f"two `{name}` at once", slower, None, f"{slower / alone:.1f} × one alone"

    def demo(self) -> Iterator[Row]:
        sides = (Project(self.folder / f"demo{i}", is_release=bool(i)) for i in range(2))
        ours, theirs = (side.time("-m", "dvc", "repro") for side in sides)
        yield "the demo's `dvc repro`, kernels yet to compile", ours, theirs, ""


CASES: list[Callable[[Bench], Iterator[Row]]] = [
    Bench.embed, Bench.extract, Bench.epoch, Bench.together, Bench.demo,
]  # fmt: skip


def main(
    only: Annotated[
        list[str] | None, typer.Argument(help="Among embed, extract, epoch, together and demo.")
    ] = None,
    shapes: Annotated[int, typer.Option(help="Training gets an eighth.")] = 10_000,
) -> None:
    """Print today's time and the release's as a Markdown table."""
    if not (chosen := [case for case in CASES if not only or case.__name__ in only]):
        return
    print("| job | today | release | × the release | |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder), shapes)
        for what, ours, theirs, remark in (row for case in chosen for row in case(bench)):
            compared = f"{theirs:.1f} s | {theirs / ours:.2f}" if theirs else " | "
            print(f"| {what} | {ours:.1f} s | {compared} | {remark} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
