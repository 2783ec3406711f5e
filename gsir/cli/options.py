"""The options that several subcommands share."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from gsir.inference.reading import Reading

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
By = Annotated[
    str | None,
    typer.Option(metavar="FIELD", help="Take each value of this field of a tile as a shape."),
]
Gap = Annotated[
    float | None,
    typer.Option(help="Split a tile into objects that lie further apart than this, in its units."),
]
Ground = Annotated[
    str | None,
    typer.Option(
        metavar="CLASSES",
        help="Classes that belong to no object, such as 2,9, or none. Default with --gap: 2.",
    ),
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


def _reading(
    up: Up = None, columns: Columns = None, by: By = None, gap: Gap = None, ground: Ground = None
) -> "Reading":
    from gsir.inference.reading import Reading

    if ground is not None and not re.fullmatch(r"none|\d+(,\d+)*", ground):
        raise typer.BadParameter("give numbers such as 2,9, or none", param_hint="--ground")
    classes = None if ground is None else list(map(int, re.findall(r"\d+", ground)))
    return Reading(up, columns, by=by, gap=gap, ground=classes)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that say how to read files, as its one argument `reading`."""
    shared = inspect.signature(_reading).parameters

    def main(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, reading=reading)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters = [*own, *shared.values()]
    main.__doc__, main.__annotations__ = command.__doc__, {p.name: p.annotation for p in parameters}
    main.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return main
