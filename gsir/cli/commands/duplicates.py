import logging
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from gsir.cli.common import check_output, load
from gsir.cli.options import Inputs, Model, Table, reading_options
from gsir.compare import TOLERANCE
from gsir.files import atomic_write, write_csv, write_rows
from gsir.inference.shipped import DEFAULT_MODEL

if TYPE_CHECKING:
    from gsir.inference.reading import Reading

logger = logging.getLogger(__name__)

HEADER = "group,name,distance\n"


@reading_options
def main(
    reading: "Reading",
    inputs: Inputs,
    out: Table = None,
    tolerance: Annotated[
        float, typer.Option(help="How far two surfaces may lie apart, as a share of their radius.")
    ] = TOLERANCE,
    model: Model = DEFAULT_MODEL,
) -> None:
    """Group the shapes that are the same but for pose, units, format, meshing or sampling."""
    from gsir.inference.duplicates import find_duplicates

    check_output(out, (".csv",), inputs)
    loaded = load(model)
    shapes = loaded.inputs(inputs, reading)
    groups = find_duplicates(loaded, shapes, tolerance)
    rows = [
        {"group": number, "name": member.name, "distance": round(member.distance, 4)}
        for number, group in enumerate(groups, 1)
        for member in group
    ]
    if rows and out:
        write_csv(out, rows)
    elif rows:
        write_rows(sys.stdout, rows)
    elif out:
        with atomic_write(out) as draft:
            draft.write_text(HEADER, newline="\n")
    else:
        sys.stdout.write(HEADER)
    logger.info(f"duplicates: {len(rows) - len(groups):,} of {len(shapes.names):,} shapes")
