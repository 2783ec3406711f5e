from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.options import reading_options
from gsir.files import printable

if TYPE_CHECKING:
    from gsir.inference.reading import Reading


@reading_options
def main(
    folder: Annotated[Path, typer.Argument(help="Where the project goes.")],
    reading: "Reading",
    data: Annotated[
        Path | None, typer.Option(exists=True, help="Your shapes, in place of the demo's.")
    ] = None,
) -> None:
    """Make a pipeline project with its own git repository, ready for `dvc repro`."""
    from gsir.project import create_project

    create_project(folder, data, reading)
    print(printable(f"Made {folder}. Run `dvc repro` there."))
