"""Times every stage on the demo's data, and on ten times as many shapes."""

import shutil
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from ruamel.yaml import YAML

import gsir
from benchmarks.processes import time_and_memory
from gsir.project import create_project

SCALES = 1, 10
STAGES = [
    *map(" ".join, product(("download", "preprocess", "pretrain"), ("objects", "parts"))),
    "extract",
    "svm",
    "segment 5 pretrained 0",
    "upsample 4 pretrained 0",
    "report",
]


def _project(folder: Path, scale: int) -> Path:
    """Make a demo with one epoch, and one run of each task."""
    create_project(folder)
    shutil.rmtree(folder / "gsir")
    (folder / "gsir").symlink_to(Path(gsir.__file__).parent)  # whose kernels are compiled
    params = (yaml := YAML()).load(path := folder / "params.yaml")
    for source in params["download"].values():
        source["demo_shapes"] *= scale
    params["pretrain"]["epochs"] = 1
    params["segment"] |= {"percents": [5], "inits": ["pretrained"]}
    params["upsample"] |= {"rates": [4], "inits": ["pretrained"]}
    yaml.dump(params, path)
    return folder


def _cell(project: Path, stage: str) -> str:
    with chdir(project):
        seconds, memory = time_and_memory(f"stages.{stage}")
    return f"{seconds:.1f} s, {memory:.2f} GB"


def main(
    only: Annotated[list[str] | None, typer.Argument(help="It runs if `stages` is one.")] = None,
) -> None:
    """Print each stage's time and peak memory as a Markdown table. Run `make repro` first."""
    if only and "stages" not in only:
        return
    print("| stage | the demo's shapes | ten times as many |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        projects = [_project(Path(folder, str(scale)), scale) for scale in SCALES]
        for stage in STAGES:
            cells = " | ".join(_cell(project, stage) for project in projects)
            print(f"| `{stage}` | {cells} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
