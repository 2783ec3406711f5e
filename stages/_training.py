"""What the training stages share: a checkpoint that only the same run can find."""

import hashlib
import json
import os
from importlib.metadata import version
from pathlib import Path

from gsir.environment import positive_setting
from gsir.training.checkpoint import Checkpoint
from stages._stage import definition

CHECKPOINT_SECONDS = 60.0


def checkpoint_for(stage: str, name: str, inputs: list[Path]) -> Checkpoint:
    """Name a checkpoint by a run's name, its inputs and the stage's other deps in dvc.yaml."""
    # Deps with ${…} vary by run, and come in as `inputs`.
    deps = [Path(dep) for dep in definition(stage)["deps"] if "$" not in dep]
    libraries = [version(library) for library in ("torch", "numba", "numpy")]
    digest = hashlib.sha256(json.dumps([name, libraries]).encode())
    for path in deps + inputs:
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    # DVC_ROOT is the original workspace even for an experiment in a temporary folder.
    folder = Path(os.environ.get("DVC_ROOT", ".")) / ".checkpoints"
    seconds = positive_setting("GSIR_CHECKPOINT_SECONDS", CHECKPOINT_SECONDS)
    return Checkpoint(folder / f"{stage}-{digest.hexdigest()[:24]}.safetensors", seconds)
