"""Times whole commands and stages, from a cold start, on generated files of real sizes."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from benchmarks.files import write_cloud
from benchmarks.processes import time_and_memory
from gsir.download.archive import write_zip
from gsir.download.demo import CLASSES, demo_shape
from gsir.project import create_project


def _shape(number: int, points: int) -> np.ndarray:
    """A demo shape, made as dense as asked by scattering its points."""
    rng = np.random.default_rng(number)
    rows = demo_shape(list(CLASSES)[number % len(CLASSES)], rng)[:, :3]
    return np.asarray(rng.choice(rows, points) + rng.normal(0, 0.005, (points, 3)))


def _files(count: int, points: int, ending: str) -> None:
    for number in range(count):
        write_cloud(Path(f"in/{number}.{ending}"), _shape(number, points))


def _part_archive() -> None:
    """ShapeNetPart's layout and size: 16,872 tables of 2,600 rows and seven columns."""

    def members() -> Iterator[tuple[str, bytes]]:
        yield "synsetoffset2category.txt", b"Airplane 0\n"
        np.savetxt(table := io.BytesIO(), np.pad(_shape(0, 26_000), ((0, 0), (0, 4))), "%.6f")
        rows, rng = np.array(table.getvalue().splitlines(), object), np.random.default_rng(0)
        for split, count in {"train": 12_137, "val": 1861, "test": 2874}.items():
            names = [f"0/{split}{number}" for number in range(count)]
            yield f"train_test_split/shuffled_{split}_file_list.json", json.dumps(names).encode()
            for name in names:  # each its own sample, or they would be twins
                yield f"{name}.txt", b"\n".join(rng.choice(rows, 2600, replace=False))

    Path("data/raw").mkdir(parents=True)
    write_zip(Path("data/raw/parts.zip"), members())
    params = Path("params.yaml")
    params.write_text(params.read_text().replace("    points: 512", "    points: 2048"))


def _features(count: int) -> None:
    """Forty overlapping classes, for a pretrained and an untrained encoder."""
    from gsir.store.features import write_features
    from gsir.store.shapes import Index

    rng = np.random.default_rng(0)
    labels, splits = rng.integers(40, size=count), rng.choice(3, count, p=[0.72, 0.08, 0.2])
    hidden = np.float32(0.55 * rng.normal(size=(40, 64))[labels] + rng.normal(size=(count, 64)))
    rows = (hidden @ rng.standard_normal((64, 1024), np.float32)).clip(0)
    index = Index([""] * count, labels, splits, list(map(str, range(40))), [], None)
    write_features(Path("data/features.h5"), index, {"pretrained": rows, "untrained": rows}, {})
    Path("models").mkdir()
    Path("gsir/models/modelnet40.safetensors").rename("models/embedder.safetensors")


def _library(count: int) -> None:
    from gsir.inference.embeddings import Embeddings

    _files(1, 2000, "ply")
    rows = np.random.default_rng(0).standard_normal((count, 1024), np.float32)
    Embeddings([f"shapes/{row}.ply" for row in range(count)], rows, None).save("library.h5")


CASES: dict[str, tuple[Callable[[], None], str]] = {
    "`--help`": (partial(_files, 0, 0, ""), "gsir --help"),
    "`init`": (partial(_files, 0, 0, ""), "gsir init new"),
    "`export`": (partial(_files, 0, 0, ""), "gsir export general --out out.onnx"),
    **{
        f"`{command}`, one PLY of 2,000 points": (
            partial(_files, 1, 2000, "ply"),
            f"gsir {command} in --out out.csv",
        )
        for command in ("embed", "classify", "segment", "upsample")
    },
    **{
        f"`{command}`, 1,000 {ending.upper()} files of 10,000 points": (
            partial(_files, 1000, 10_000, ending),
            f"gsir {command} in --out out.{out}",
        )
        for command, ending, out in [
            ("embed", "ply", "npy"),
            ("embed", "csv", "npy"),
            ("classify", "ply", "csv"),
        ]
    },
    **{
        f"`{command}`, {ending.upper()} of {points:,} points": (
            partial(_files, 1, points, ending),
            f"gsir {command} in --out out.{ending}",
        )
        for command, ending, points in [
            ("segment", "laz", 10**6),
            ("segment", "xyz", 10**6),
            ("segment", "ply", 10**7),
            ("upsample", "ply", 10**6),
        ]
    },
    "`search`, one PLY among 200,000 × 1,024 features (0.82 GB)": (
        partial(_library, 200_000),
        "gsir search in --in library.h5",
    ),
    "stage `preprocess`, ShapeNetPart's size": (_part_archive, "stages.preprocess parts"),
    "stage `svm`, 12,311 shapes": (partial(_features, 12_311), "stages.svm"),
    "stage `svm`, 100,000 shapes": (partial(_features, 100_000), "stages.svm"),
}


def main(
    only: Annotated[list[str] | None, typer.Argument(help="Words of the cases to run.")] = None,
) -> None:
    """Print each command's time and peak memory as a Markdown table."""
    print("| command | time | memory |\n|---|---|---|")
    for case, (set_up, command) in CASES.items():
        if only and not any(word in case for word in only):
            continue
        with TemporaryDirectory() as folder, chdir(folder):
            create_project(Path())
            # Apart from this process, whose peak memory a command's would inherit.
            with get_context("fork").Pool(1) as pool:
                pool.apply(set_up)
            runs = 2 if "one PLY" in case else 1  # the first may have kernels to compile
            taken, memory = [time_and_memory(command) for _ in range(runs)][-1]
        print(f"| {case} | {taken:.1f} s | {memory:.2f} GB |", flush=True)


if __name__ == "__main__":
    typer.run(main)
