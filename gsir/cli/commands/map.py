import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import load
from gsir.cli.options import reading_options
from gsir.errors import GsirError
from gsir.files import printable

if TYPE_CHECKING:
    from gsir.inference.reading import Reading

logger = logging.getLogger(__name__)


def _check_outputs(inputs: list[Path], out: Path, csv: Path | None) -> Path:
    """Refuse what can be refused before any shape is read, and return the table's path."""
    from gsir.inference.inputs import files_in
    from gsir.inference.outputs import Guard
    from gsir.leftovers import holds_places
    from gsir.maps.layout import check_size

    files = [file for path in inputs for file in files_in(path).shapes]
    check_size(len(files))
    guard = Guard(files)
    guard.allow(out, (".html",))
    table = csv or out.with_suffix(".csv")
    if not csv and table.exists() and not holds_places(table):  # the user never named it
        raise GsirError(f"{table} exists and is not a map's table: name another file as --csv")
    return guard.allow(table, (".csv",))


@reading_options
def main(
    reading: "Reading",
    inputs: Annotated[
        list[Path], typer.Argument(help="Files or folders of shapes, or a file from `gsir embed`.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="An .html file.")],
    csv: Annotated[
        Path | None, typer.Option(help="For clusters and places. Default: --out, ending in .csv.")
    ] = None,
    resolution: Annotated[float, typer.Option(help="Raise it for more, smaller clusters.")] = 1,
    model: Annotated[
        str | None,
        typer.Option(help="As for `embed`. Default for a library: the shipped model that made it."),
    ] = None,
) -> None:
    """Draw a collection as a page that opens offline, with its odd shapes and wrong labels."""
    from gsir.inference.embeddings import Embeddings
    from gsir.inference.map import map_shapes
    from gsir.leftovers import holds_features

    table = _check_outputs(inputs, out, csv)
    saved = next(filter(holds_features, inputs), None)
    if saved and len(inputs) > 1:
        raise GsirError(f"{saved} is a library, so it must be the only input")
    library = Embeddings.read(saved) if saved else None
    shapes = map_shapes(load(model, library), library or inputs, reading, resolution=resolution)
    shapes.save(out)
    shapes.save(table)
    logger.info(printable(f"wrote a map of {len(shapes.names):,} shapes to {out} and {table}"))
