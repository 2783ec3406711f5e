"""The release that today's code is measured against."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMIT = "425db92"
PIPELINE = "gsir stages archives metrics dvc.yaml params.yaml .dvc .dvcignore .gitignore"


def unpack_release(folder: Path) -> Path:
    """Make `folder` a project of the release, from this repository's history."""
    command = ["git", "archive", COMMIT, *PIPELINE.split()]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return folder
