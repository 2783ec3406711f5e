"""Makes a pipeline project outside gsir's own checkout."""

import logging
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from gsir.errors import GsirError
from gsir.files import printable
from gsir.inference.reading import Reading, parse_columns
from gsir.inference.shipped import DEFAULT_MODEL, DEFAULT_SEGMENTER

logger = logging.getLogger(__name__)

PACKAGE = Path(__file__).parent
# A wheel carries these under gsir/template, as pyproject.toml lists them.
PIPELINE = (
    "dvc.yaml", "params.yaml", "stages", "profiles", "archives/README.md", ".gitignore",
    ".gitattributes", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "metrics/segment/.gitkeep",
    "metrics/upsample/.gitkeep",
)  # fmt: skip
# An entry of `pretrain.encoders`, its shipped model, and the points that this was trained at.
STARTS = (("objects", DEFAULT_MODEL, 1024), ("segmenter", DEFAULT_SEGMENTER, 256))


def _git(folder: Path, *arguments: str) -> str | None:
    """Return git's complaint, if it fails."""
    result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    return (result.stderr.strip().splitlines() or ["git failed"])[-1] if result.returncode else None


def _start_from_shipped_models(params: Any) -> None:
    """They need no pose, and have learnt more than a few hundred shapes could teach them."""
    encoders = params["pretrain"]["encoders"]
    for name, model, points in STARTS:
        start = {"start": f"gsir/models/{model}.safetensors", "view_points": points, "epochs": 0}
        encoders.setdefault(name, {"data": "objects", "pose": "auto"}).update(start)
    params["preprocess"]["objects"]["points"] = encoders["objects"]["view_points"]
    params["extract"]["doublings"] = 0
    params["svm"]["whiten"] = False  # a few hundred shapes estimate the covariance too poorly
    params["segment"].update(encoder="segmenter", points=encoders["segmenter"]["view_points"])
    params["segment"]["percents"][:] = [100]  # a few labelled shapes have none to spare
    # The shipped segmenter's layers suit any pose, but its weights added nothing: docs/own-data.md.
    params["segment"]["inits"][:] = ["scratch"]


def _read_as(settings: Any, reading: Reading) -> None:
    ground = None if reading.ground is None else np.ravel(reading.ground).tolist()
    given = {"up": reading.up, "columns": parse_columns(reading.columns)}
    tiling = {"by": reading.by, "gap": reading.gap, "ground": ground}
    settings.update({key: value for key, value in (given | tiling).items() if value is not None})


def _use_data(folder: Path, data: Path, reading: Reading) -> None:
    """Have `objects` read the data, and everything use `objects`, so that it is prepared once."""
    data, folder, yaml = data.resolve(), folder.resolve(), YAML()
    yaml.width = sys.maxsize
    params = yaml.load(folder / "params.yaml")
    path = data.relative_to(folder) if folder in data.parents else data
    params["download"]["objects"]["path"] = path.as_posix()
    _read_as(params["preprocess"]["objects"], reading)
    tasks = [params[name] for name in ("extract", "segment", "upsample")]
    for section in (*tasks, *params["pretrain"]["encoders"].values()):
        section["data"] = "objects"
    for stage in ("download", "preprocess"):  # the entries stay, since `-S` fails on a missing key
        params[stage].yaml_add_eol_comment("unused until a `data` key names it", "parts", column=0)
    _start_from_shipped_models(params)
    yaml.dump(params, folder / "params.yaml")


def _check_names(folder: Path, data: Path | None) -> None:
    """DVC fails on a path that is not UTF-8, without saying which."""
    for path in (folder.resolve(), *([data.resolve(), *data.rglob("*")] if data else [])):
        if (shown := printable(str(path))) != str(path):
            raise GsirError(
                f"DVC cannot track {shown}, whose name is not UTF-8: rename it, or pack such "
                "shapes in a tar file and give that as --data"
            )


def create_project(folder: Path, data: Path | None = None, reading: Reading | None = None) -> None:
    """Copy the pipeline with the package itself, so that DVC tracks changes to either."""
    template = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
    sources = {name: template / name for name in PIPELINE} | {"gsir": PACKAGE}
    # DVC would delete what stands in the place of an output.
    outputs = ("data/raw", "data/prepared", "models", "plots", "report")
    if taken := [name for name in (*sources, ".git", *outputs) if (folder / name).exists()]:
        raise GsirError(f"{folder} already has {', '.join(taken)}: choose another folder")
    if data and folder.resolve().is_relative_to(data.resolve()):
        raise GsirError(f"{folder} lies within the data, {data}: choose another folder")
    if data and (folder / "data").resolve() == data.resolve():
        raise GsirError(f"the pipeline writes to {data}: give that folder another name")
    reading = reading or Reading()
    if not data and reading != Reading():
        raise GsirError("options that say how to read shapes need --data")
    parse_columns(reading.columns)
    _check_names(folder, data)
    if not shutil.which("git"):
        raise GsirError("a project needs git, which is not installed")
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            ignored = shutil.ignore_patterns("__pycache__", "template")
            shutil.copytree(source, folder / name, ignore=ignored)
        else:
            shutil.copyfile(source, folder / name)
    if data:
        _use_data(folder, data, reading)
    if complaint := _git(folder, "init") or _git(folder, "add", "--", *sources):
        raise GsirError(f"cannot make a git repository in {folder}: {complaint}")
    if complaint := _git(folder, "commit", "-m", "Start a gsir project"):
        logger.warning(
            f"Commit the files yourself before `dvc exp run`, since git said: {complaint}"
        )
