from gsir.cli.common import answer, check_output, load
from gsir.cli.options import Columns, Inputs, Model, Table, TopK, Up
from gsir.inference.shipped import DEFAULT_MODEL


def main(
    inputs: Inputs,
    model: Model = DEFAULT_MODEL,
    top_k: TopK = 1,
    up: Up = None,
    columns: Columns = None,
    out: Table = None,
) -> None:
    """Name each shape's likeliest classes, after `unknown` if it is unlike all of them."""
    from gsir.inference.classify import classify, require_classifier
    from gsir.inference.embed import embed_shapes

    loaded = load(model)
    check_output(out, (".csv",), inputs)
    require_classifier(loaded)
    embeddings = embed_shapes(loaded, loaded.inputs(inputs, up, columns))
    answer(embeddings.names, classify(loaded, embeddings, top_k), out)
