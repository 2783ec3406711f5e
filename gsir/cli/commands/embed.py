import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import check_output, load
from gsir.cli.options import Inputs, Model, reading_options
from gsir.files import printable
from gsir.inference.shipped import DEFAULT_MODEL

if TYPE_CHECKING:
    from gsir.inference.reading import Reading

logger = logging.getLogger(__name__)


@reading_options
def main(
    inputs: Inputs,
    reading: "Reading",
    out: Annotated[Path, typer.Option("--out", "-o", help="A .npy, .csv or .h5 file.")],
    model: Model = DEFAULT_MODEL,
    per_point: Annotated[bool, typer.Option("--per-point", help="One row a point.")] = False,
) -> None:
    """Write one row of features a shape, in input order. Under torchrun, processes share files."""
    from gsir.inference.embed import point_blocks, shape_blocks
    from gsir.inference.embeddings import ENDINGS
    from gsir.inference.sharing import own_files, save_together
    from gsir.leftovers import OutputList, holds_features

    loaded = load(model)
    check_output(out, ENDINGS, inputs)
    describe = point_blocks if per_point else shape_blocks
    blocks = describe(loaded, loaded.inputs(own_files(inputs), reading))
    if not (written := save_together(out, blocks)):
        return
    if not holds_features(out):  # so few that they pass for a cloud
        OutputList(inputs).add(out)
    rows, width = written
    logger.info(printable(f"wrote {rows:,} × {width:,} features to {out}"))
