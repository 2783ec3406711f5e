from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import answer, check_output, load
from gsir.cli.options import Inputs, Table, TopK, reading_options

if TYPE_CHECKING:
    from gsir.inference.reading import Reading


@reading_options
def main(
    inputs: Inputs,
    reading: "Reading",
    among: Annotated[
        Path, typer.Option("--in", help="A folder of shapes, or a file from `gsir embed`.")
    ],
    model: Annotated[
        str | None,
        typer.Option(help="As for `embed`. Default: the shipped model that made the --in file."),
    ] = None,
    top_k: TopK = 5,
    exclude_self: Annotated[
        bool, typer.Option("--exclude-self", help="Leave out each input's own file.")
    ] = False,
    out: Table = None,
) -> None:
    """Find the shapes most similar to each input."""
    from gsir.inference.embeddings import ENDINGS, Embeddings
    from gsir.inference.search import search

    check_output(out, (".csv",), [*inputs, among])
    is_saved = among.suffix.lower() in ENDINGS and not among.is_dir()
    library = Embeddings.read(among) if is_saved else None
    loaded = load(model, library)
    names, matches = search(loaded, inputs, library or among, top_k, reading, exclude_self)
    answer(names, matches, out)
