from pathlib import Path
from typing import Annotated

import typer

from gsir.files import printable


def main(
    folder: Annotated[Path, typer.Argument(help="Where the project goes.")],
    data: Annotated[
        Path | None, typer.Option(exists=True, help="Your shapes, in place of the demo's.")
    ] = None,
) -> None:
    """Make a pipeline project with its own git repository, ready for `dvc repro`."""
    from gsir.project import create_project

    create_project(folder, data)
    print(printable(f"Made {folder}. Run `dvc repro` there."))
