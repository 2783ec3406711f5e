"""What the training stages share: a checkpoint that only the same run can find."""

import hashlib
import json
import os
from functools import reduce
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from gsir.params import Params
from gsir.runtime import positive_setting
from gsir.training.checkpoint import Checkpoint

CHECKPOINT_SECONDS = 60.0


def checkpoint_for(
    stage: str, params: Params, item: dict[str, Any], inputs: list[Path]
) -> Checkpoint:
    """Name a checkpoint by the stage's code and params in dvc.yaml, its item and its inputs."""
    definition = YAML(typ="safe").load(Path("dvc.yaml"))["stages"][stage]
    definition = definition.get("do", definition)
    # Entries with ${…} vary by item, and come in as `item` and `inputs`.
    code = [Path(dep) for dep in definition["deps"] if "$" not in dep]
    keys = [key for key in definition["params"] if "$" not in key]
    values = [reduce(dict.__getitem__, key.split("."), params.model_dump()) for key in keys]
    libraries = [version(name) for name in ("torch", "numba", "numpy")]
    digest = hashlib.sha256(json.dumps([values, item, libraries], sort_keys=True).encode())
    for path in code + inputs:
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    # DVC_ROOT is the original workspace even for an experiment in a temporary folder.
    folder = Path(os.environ.get("DVC_ROOT", ".")) / ".checkpoints"
    seconds = positive_setting("GSIR_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS)
    return Checkpoint(folder / f"{stage}-{digest.hexdigest()[:24]}.safetensors", seconds)
