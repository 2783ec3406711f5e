"""The options that several subcommands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Inputs = Annotated[list[Path], typer.Argument(help="Files or folders of point clouds or meshes.")]
Model = Annotated[str, typer.Option(help="A shipped model's name, or a model from the pipeline.")]
Up = Annotated[
    Literal["x", "y", "z"] | None,
    typer.Option(
        case_sensitive=False,
        help="The up axis. A model for any pose needs none. Others default to the format's "
        "(LAS: z), else the library's or model's, else y.",
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(metavar="X,Y,Z", help="The coordinates' columns, by name or by number from 1."),
]
TopK = Annotated[int, typer.Option("--top-k", "-k", min=1, help="Answers for each shape.")]
Table = Annotated[Path | None, typer.Option("--out", "-o", help="A .csv file, not the screen.")]
Clouds = Annotated[
    Path, typer.Option("--out", "-o", help="A file for one shape, or a folder for any number.")
]
Format = Annotated[
    Literal["ply", "las", "laz", "xyz", "txt", "csv", "npy"],
    typer.Option("--format", help="Of the files in an --out folder."),
]
Picture = Annotated[bool, typer.Option("--picture", help="Also draw each result, as NAME.png.")]
