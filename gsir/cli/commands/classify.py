from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import answer, check_output, load
from gsir.cli.options import Inputs, Model, TopK, reading_options
from gsir.inference.shipped import DEFAULT_MODEL

if TYPE_CHECKING:
    from gsir.inference.reading import Reading


@reading_options
def main(
    inputs: Inputs,
    reading: "Reading",
    model: Model = DEFAULT_MODEL,
    top_k: TopK = 1,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            help="A .csv file, not the screen. Or a cloud, or a folder for several, that gets "
            "the input's points with their classes.",
        ),
    ] = None,
) -> None:
    """Name each shape's likeliest classes, after `unknown` if it is unlike all of them."""
    from gsir.inference.classify import classify, classify_wholes, require_classifier, with_classes
    from gsir.inference.embed import embed_shapes
    from gsir.inference.targets import Targets

    loaded = load(model)
    require_classifier(loaded)
    shapes = loaded.inputs(inputs, reading)
    if not out or out.suffix.lower() == ".csv":
        check_output(out, (".csv",), inputs)
        embeddings = embed_shapes(loaded, shapes)
        return answer(embeddings.names, classify(loaded, embeddings, top_k), out)
    targets, answers = Targets(inputs, out, ending=None), []
    for whole in classify_wholes(loaded, shapes, top_k):
        targets.write(whole.name, with_classes(loaded, whole))
        answers += whole.results
    answer(shapes.names, answers, None)
